/* The OpenCL providers, on the first platform's first device. */
#include "wave_list.h"

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>

static const char *source =
    "typedef struct node { global struct node *next; long length; global float *data; } node;"
    "kernel void double_list(global node *n) {"
    "    for (; n; n = n->next)"
    "        for (long i = get_global_id(0); i < n->length; i += get_global_size(0))"
    "            n->data[i] *= 2;"
    "}"
    "kernel void double_array(global float *data) { if (data) data[get_global_id(0)] *= 2; }";

static cl_device_id device;
static cl_command_queue queue;

static cl_context use_new_context(void)
{
    cl_platform_id platform;
    CHECK(clGetPlatformIDs(1, &platform, NULL) == CL_SUCCESS);
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL) == CL_SUCCESS);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    CHECK(memshift_use_opencl(context) == 0);
    return context;
}

static cl_kernel ready_kernel(const char *name)
{
    cl_context context = use_new_context();
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    CHECK(clBuildProgram(program, 1, &device, NULL, NULL, NULL) == CL_SUCCESS);
    return clCreateKernel(program, name, NULL);
}

static void launch(cl_kernel kernel, void *start, size_t size, size_t items, int times)
{
    memshift_opencl_data data;
    CHECK(memshift_opencl_hand_over(&data, start, size) == CL_SUCCESS);
    CHECK(memshift_opencl_set_arg(kernel, 0, &data) == CL_SUCCESS);
    while (times--)
        CHECK(!clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL));
    CHECK(memshift_opencl_take_back(queue, &data) == CL_SUCCESS);
}

static void kernel_follows_stored_pointers(void)
{
    cl_kernel kernel = ready_kernel("double_list");
    CHECK(!provider_is("opencl-buffers"));
    node *list = make_list();
    launch(kernel, list, sizeof *list, 4, 1);
    check_doubled_and_free(list);
}

/* The host halves the values between the kernels, so a stale copy on either side would show. */
static void data_changes_hands(void)
{
    cl_kernel kernel = ready_kernel("double_array");
    node *list = make_list();
    launch(kernel, NULL, 0, 3, 1);
    for (node *n = list; n; n = n->next) {
        size_t count = (size_t)n->length;
        launch(kernel, n->data, count * sizeof(float), count, 2);
        for (size_t i = 0; i < count; i++)
            n->data[i] /= 4;
        launch(kernel, n->data + 1, (count - 1) * sizeof(float), count - 1, 1);
    }
    check_doubled_and_free(list);
}

static void only_the_heap_can_be_handed_over(void)
{
    memshift_opencl_data data;
    CHECK(memshift_opencl_hand_over(&data, &device, 1) == CL_INVALID_CONTEXT);
    use_new_context();
    CHECK(memshift_opencl_hand_over(&data, &device, 1) == CL_INVALID_HOST_PTR);
}

static void heap_outlives_the_programs_reference(void)
{
    CHECK(clReleaseContext(use_new_context()) == CL_SUCCESS);
    exercise_usm_heap();
}

static void a_block_may_be_as_large_as_the_device_allows(void)
{
    cl_ulong limit;
    use_new_context();
    CHECK(!clGetDeviceInfo(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE, sizeof limit, &limit, NULL));
    for (int round = 0; round < 2; round++) {
        char *block = memshift_usm_malloc(limit);
        CHECK(aligned_to(block, 128) && memshift_usable_size(block) >= limit);
        CHECK(memshift_usm_contains(block + limit - 1) && usm_chunk_count() == 1);
        block[0] = block[limit - 1] = 7;
        if (round)
            CHECK((block = memshift_realloc(block, 1)) && *block == 7);
        memshift_free(block);
    }
    CHECK(provider_is("opencl-buffers") || !memshift_usm_malloc(limit + 1));
    CHECK(usm_heap_is_empty());
}

TEST_MAIN(CASE(kernel_follows_stored_pointers), CASE(data_changes_hands),
          CASE(only_the_heap_can_be_handed_over), CASE(heap_outlives_the_programs_reference),
          CASE(a_block_may_be_as_large_as_the_device_allows))
