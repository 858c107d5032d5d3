// The ways to put a wave before the GPU. Those without memshift are built against original/.
#ifndef METHODS_CUH
#define METHODS_CUH
#include <cstddef>

#include "cuda/calibrate.cuh"
#include "cuda/require_cuda.h"

struct Method {
    const char *name;
    bool registers;
    bool copies;
};

#ifdef MIGRATED
constexpr Method METHODS[] = {{"migrated", false, false}};
#else
constexpr Method METHODS[] = {
    {"malloc-copy", false, true},
    {"registered-copy", true, true},
    {"registered-in-place", true, false},
};
#endif

// A wave that kernels can reach for as long as this object lives.
class SharedWave {
public:
    Wave *const host;

    SharedWave(Method method, long count)
        : host(wave_new(count)), method(method),
          bytes(offsetof(Wave, samples) + count * sizeof(double)), device(host)
    {
        REQUIRE(host, "no room for %ld samples", count);
        if (method.registers)
            REQUIRE_CUDA(cudaHostRegister(host, bytes, cudaHostRegisterMapped));
        if (method.copies)
            REQUIRE_CUDA(cudaMalloc(&device, bytes));
        else if (method.registers)
            REQUIRE_CUDA(cudaHostGetDevicePointer(&device, host, 0));
    }

    ~SharedWave()
    {
        if (method.copies)
            REQUIRE_CUDA(cudaFree(device));
        if (method.registers)
            REQUIRE_CUDA(cudaHostUnregister(host));
        wave_free(host);
    }

    // Returns once the CPU can read the result.
    void update(int kernels)
    {
        if (method.copies)
            REQUIRE_CUDA(cudaMemcpy(device, host, bytes, cudaMemcpyHostToDevice));
        for (int i = 0; i < kernels; i++)
            calibrate<<<BLOCKS, THREADS_PER_BLOCK>>>(device);
        REQUIRE_CUDA(cudaGetLastError());
        if (method.copies)
            REQUIRE_CUDA(cudaMemcpy(host, device, bytes, cudaMemcpyDeviceToHost));
        REQUIRE_CUDA(cudaDeviceSynchronize());
    }

private:
    const Method method;
    const size_t bytes;
    Wave *device;
};

#endif
