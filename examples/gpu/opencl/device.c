/* Runs calibrate.cl on the first device of the first OpenCL platform. */
#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>
#include <string.h>

#include "device.h"
#include "memshift.h"
#include "require.h"

#define KERNEL_PATH "opencl/calibrate.cl"

#define REQUIRE_CL(call)                                                         \
    do {                                                                         \
        cl_int result = (call);                                                  \
        REQUIRE(result == CL_SUCCESS, "OpenCL error %d from %s", result, #call); \
    } while (0)

_Static_assert(offsetof(Wave, count) == 16 && offsetof(Wave, samples) == 24 && sizeof(Wave) == 32,
               "calibrate.cl repeats this layout");

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_kernel kernel;

static int follows_pointers(void) { return strcmp(memshift_provider(), "opencl-buffers") != 0; }

static cl_program load_program(void)
{
    char text[4096];
    FILE *file = fopen(KERNEL_PATH, "r");
    REQUIRE(file, "cannot open " KERNEL_PATH);
    size_t length = fread(text, 1, sizeof text, file);
    REQUIRE(feof(file), "cannot read all of " KERNEL_PATH);
    fclose(file);

    const char *source = text;
    cl_int status;
    cl_program program = clCreateProgramWithSource(context, 1, &source, &length, &status);
    REQUIRE_CL(status);
    return program;
}

static void build_kernel(void)
{
    cl_program program = load_program();
    cl_int status = clBuildProgram(program, 1, &device, NULL, NULL, NULL);
    char log[16384] = "";
    clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL);
    REQUIRE(status == CL_SUCCESS, "OpenCL error %d building " KERNEL_PATH "\n%s", status, log);
    kernel = clCreateKernel(program, follows_pointers() ? "calibrate" : "calibrate_apart", &status);
    REQUIRE_CL(status);
    REQUIRE_CL(clReleaseProgram(program));
}

const char *device_open(void)
{
    static char name[256];
    cl_platform_id platform;
    cl_int status;
    REQUIRE_CL(clGetPlatformIDs(1, &platform, NULL));
    REQUIRE_CL(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    REQUIRE_CL(clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name, name, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    REQUIRE_CL(status);
    REQUIRE(memshift_use_opencl(context) == 0, "%s", memshift_provider_error());
    queue = clCreateCommandQueueWithProperties(context, device, NULL, &status);
    REQUIRE_CL(status);
    build_kernel();
    return name;
}

void device_calibrate(Wave *wave)
{
    const size_t work_items = 4096;
    memshift_opencl_data header, samples;
    REQUIRE_CL(memshift_opencl_hand_over(&samples, wave->samples, wave->count * sizeof(double)));
    REQUIRE_CL(memshift_opencl_hand_over(&header, wave, sizeof *wave));
    REQUIRE_CL(memshift_opencl_set_arg(kernel, 0, &header));
    if (!follows_pointers())
        REQUIRE_CL(memshift_opencl_set_arg(kernel, 1, &samples));
    REQUIRE_CL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &work_items, NULL, 0, NULL, NULL));
    REQUIRE_CL(memshift_opencl_take_back(queue, &header));
    REQUIRE_CL(memshift_opencl_take_back(queue, &samples));
}

void device_close(void)
{
    REQUIRE_CL(clReleaseKernel(kernel));
    REQUIRE_CL(clReleaseCommandQueue(queue));
    REQUIRE_CL(clReleaseContext(context));
}
