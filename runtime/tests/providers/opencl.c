/* The opencl provider, on the first platform's first device. */
#include "wave_list.h"

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>

static const char *source =
    "typedef struct node { global struct node *next; long length; global float *data; } node;"
    "kernel void double_list(global node *n) {"
    "    for (; n; n = n->next)"
    "        for (long i = get_global_id(0); i < n->length; i += get_global_size(0))"
    "            n->data[i] *= 2;"
    "}";

static cl_device_id device;

static cl_context use_new_context(void)
{
    cl_platform_id platform;
    CHECK(clGetPlatformIDs(1, &platform, NULL) == CL_SUCCESS);
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL) == CL_SUCCESS);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    CHECK(memshift_use_opencl(context) == 0 && provider_is("opencl"));
    return context;
}

static void kernel_follows_stored_pointers(void)
{
    cl_context context = use_new_context();
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    CHECK(clBuildProgram(program, 1, &device, NULL, NULL, NULL) == CL_SUCCESS);
    cl_kernel kernel = clCreateKernel(program, "double_list", NULL);
    node *list = make_list();
    void *chunks[16];
    size_t count = memshift_usm_chunks(chunks, NULL, COUNT_OF(chunks)), items = 4;
    CHECK(clSetKernelArgSVMPointer(kernel, 0, list) == CL_SUCCESS);
    CHECK(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, count * sizeof *chunks,
                              chunks) == CL_SUCCESS);
    CHECK(!clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL));
    CHECK(clFinish(queue) == CL_SUCCESS);
    check_doubled_and_free(list);
}

static void heap_outlives_the_programs_reference(void)
{
    CHECK(clReleaseContext(use_new_context()) == CL_SUCCESS);
    exercise_usm_heap();
}

static void more_than_the_device_allows_fails(void)
{
    cl_ulong limit;
    use_new_context();
    CHECK(!clGetDeviceInfo(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE, sizeof limit, &limit, NULL));
    CHECK_FAILS(memshift_usm_malloc(limit + 1), ENOMEM);
}

TEST_MAIN(CASE(kernel_follows_stored_pointers), CASE(heap_outlives_the_programs_reference),
          CASE(more_than_the_device_allows_fails))
