// The kernel. It compiles against either wave.h, so the benchmark runs it on both layouts.
#ifndef CALIBRATE_CUH
#define CALIBRATE_CUH

extern "C" {
#include "wave.h"
}

enum { BLOCKS = 1024, THREADS_PER_BLOCK = 256 };

__global__ void calibrate(Wave *wave)
{
    // The header may lie across the bus, so read it once.
    const double gain = wave->gain, offset = wave->offset;
    const long count = wave->count;
    double *samples = wave->samples;
    for (long i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
        samples[i] = __builtin_fma(gain, samples[i], offset);
}

#endif
