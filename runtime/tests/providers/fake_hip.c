/* A stand-in for HIP with one device, with the real header's signatures. It prints each call. */
#include <hip/hip_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>

hipError_t hipGetDeviceCount(int *count)
{
    *count = 1;
    return hipSuccess;
}

hipError_t hipMallocManaged(void **allocation, size_t size, unsigned flags)
{
    printf("%s %u\n", __func__, flags);
    *allocation = malloc(size);
    return hipSuccess;
}

hipError_t hipFree(void *allocation)
{
    printf("%s 0\n", __func__);
    free(allocation);
    return hipSuccess;
}
