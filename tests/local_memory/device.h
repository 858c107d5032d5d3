/* What each test's host starts with. The first platform's first device runs one work-item. */
#define CL_TARGET_OPENCL_VERSION 120
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(call) do { cl_int e_ = (call); if (e_) exit(-e_); } while (0)

static cl_command_queue queue;
static cl_mem out;

static cl_program build(const char *path)
{
    static char text[16384];
    const char *source = text;
    cl_platform_id platform;
    cl_device_id device;
    FILE *file = fopen(path, "rb");
    if (!file || !fread(text, 1, sizeof text - 1, file)) exit(1);
    fclose(file);
    CHECK(clGetPlatformIDs(1, &platform, NULL));
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);
    out = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof(cl_int), NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    CHECK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    return program;
}

static void run(cl_kernel launched)
{
    size_t one = 1;
    cl_int result;
    CHECK(clSetKernelArg(launched, 0, sizeof out, &out));
    CHECK(clEnqueueNDRangeKernel(queue, launched, 1, NULL, &one, &one, 0, NULL, NULL));
    CHECK(clEnqueueReadBuffer(queue, out, CL_TRUE, 0, sizeof result, &result, 0, NULL, NULL));
    printf("%d\n", result);
}
