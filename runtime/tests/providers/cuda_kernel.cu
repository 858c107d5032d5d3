// The device's half of cuda_device.c.
struct node { node *next; long length; float *data; };

__global__ void double_list(node *n)
{
    for (; n; n = n->next)
        for (long i = blockIdx.x * blockDim.x + threadIdx.x; i < n->length;
             i += gridDim.x * blockDim.x)
            n->data[i] *= 2;
}

extern "C" int double_list_on_gpu(node *list)
{
    double_list<<<64, 256>>>(list);
    return cudaGetLastError() == cudaSuccess && cudaDeviceSynchronize() == cudaSuccess;
}

extern "C" int is_registered_with_cuda(const void *address)
{
    cudaPointerAttributes attributes;
    return cudaSetDevice(0) == cudaSuccess && // devicePointer is null without a current context
           cudaPointerGetAttributes(&attributes, address) == cudaSuccess &&
           attributes.type == cudaMemoryTypeHost && attributes.devicePointer == address;
}

extern "C" int reset_own_context(void) { return cudaDeviceReset() == cudaSuccess; }

extern "C" int call_on_stream(void (*function)(void *), void *argument)
{
    return cudaLaunchHostFunc(0, function, argument) == cudaSuccess &&
           cudaDeviceSynchronize() == cudaSuccess;
}
