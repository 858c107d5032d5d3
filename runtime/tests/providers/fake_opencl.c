/* A stand-in for OpenCL with two devices, whose capabilities are the numbers in FAKE_SVM_0, FAKE_SVM_1
 * and FAKE_USM. It prints the flags of each allocation. Like a GPU, it keeps a copy of a buffer,
 * and a kernel adds 1 to the first byte of that. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_ext.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char svm_variables[2][16] = {"FAKE_SVM_0", "FAKE_SVM_1"};

cl_int clRetainContext(cl_context context) { return CL_SUCCESS; }

cl_int clGetContextInfo(cl_context context, cl_context_info query, size_t room, void *value,
                        size_t *size)
{
    void *devices[] = {svm_variables[0], svm_variables[1]};
    memcpy(value, devices, *size = sizeof devices);
    return CL_SUCCESS;
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info query, size_t room, void *value,
                       size_t *size)
{
    const char *setting = getenv(query == CL_DEVICE_SVM_CAPABILITIES ? (char *)device : "FAKE_USM");
    if (!setting)
        return CL_INVALID_VALUE;
    *(cl_bitfield *)value = (cl_bitfield)atoi(setting);
    return CL_SUCCESS;
}

void *clSVMAlloc(cl_context context, cl_svm_mem_flags flags, size_t size, cl_uint alignment)
{
    printf("%s%s\n", __func__, flags & CL_MEM_SVM_ATOMICS ? " with atomics" : "");
    return malloc(size);
}

void clSVMFree(cl_context context, void *allocation) { free(allocation); }

void *clHostMemAllocINTEL(cl_context context, const cl_mem_properties_intel *properties,
                          size_t size, cl_uint alignment, cl_int *status)
{
    puts(__func__);
    return malloc(size);
}

cl_int clMemFreeINTEL(cl_context context, void *allocation)
{
    free(allocation);
    return CL_SUCCESS;
}

void *clGetExtensionFunctionAddressForPlatform(cl_platform_id platform, const char *name)
{
    return strcmp(name, "clHostMemAllocINTEL") ? (void *)clMemFreeINTEL : (void *)clHostMemAllocINTEL;
}

struct _cl_mem {
    char *host, *copy;
};

static cl_mem argument;

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host, cl_int *status)
{
    cl_mem buffer = malloc(sizeof *buffer);
    *buffer = (struct _cl_mem){host, memcpy(malloc(size), host, size)};
    *status = flags & CL_MEM_USE_HOST_PTR ? CL_SUCCESS : CL_INVALID_HOST_PTR;
    return buffer;
}

cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t size, const void *value)
{
    memcpy(&argument, value, size);
    return CL_SUCCESS;
}

cl_int clFinish(cl_command_queue queue)
{
    if (argument)
        argument->copy[0]++;
    argument = NULL;
    return CL_SUCCESS;
}

void *clEnqueueMapBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, cl_map_flags flags,
                         size_t offset, size_t size, cl_uint count, const cl_event *events,
                         cl_event *event, cl_int *status)
{
    *status = blocks && flags & CL_MAP_READ ? CL_SUCCESS : CL_INVALID_VALUE;
    return memcpy(buffer->host + offset, buffer->copy + offset, size);
}

cl_int clEnqueueUnmapMemObject(cl_command_queue queue, cl_mem buffer, void *mapped, cl_uint count,
                               const cl_event *events, cl_event *event)
{
    puts(__func__);
    return CL_SUCCESS;
}

cl_int clReleaseMemObject(cl_mem buffer)
{
    puts(__func__);
    free(buffer->copy);
    free(buffer);
    return CL_SUCCESS;
}
