// Runs calibrate.cuh on the first CUDA device.
#include "calibrate.cuh"
#include "device.h"
#include "memshift.h"
#include "require_cuda.h"

const char *device_open(void)
{
    static cudaDeviceProp properties;
    REQUIRE(memshift_use_provider("cuda-host") == 0, "%s", memshift_provider_error());
    REQUIRE_CUDA(cudaSetDevice(0));
    REQUIRE_CUDA(cudaGetDeviceProperties(&properties, 0));
    return properties.name;
}

// Some systems let a GPU fault in any host page, which would hide a failure to register.
static void require_registered(const void *address)
{
    cudaPointerAttributes attributes;
    REQUIRE_CUDA(cudaPointerGetAttributes(&attributes, address));
    REQUIRE(attributes.type == cudaMemoryTypeHost && attributes.devicePointer == address,
            "%p is not registered host memory", address);
}

void device_calibrate(Wave *wave)
{
    require_registered(wave);
    require_registered(wave->samples);
    calibrate<<<BLOCKS, THREADS_PER_BLOCK>>>(wave);
    REQUIRE_CUDA(cudaGetLastError());
    REQUIRE_CUDA(cudaDeviceSynchronize());
}

// CUDA releases its context at exit.
void device_close(void) {}
