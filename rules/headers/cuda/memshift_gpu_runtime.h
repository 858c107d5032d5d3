/* What host code sees of CUDA's and HIP's runtimes, in C or C++. */
#ifndef MEMSHIFT_GPU_RUNTIME_H
#define MEMSHIFT_GPU_RUNTIME_H

/* An installed library's header may ask for these. */
#define __DRIVER_TYPES_H__
#define __HOST_DEFINES_H__
#define __VECTOR_TYPES_H__

#include <stddef.h>

#ifdef __CUDA__
#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#else
#define __host__
#define __device__
#define __global__
#endif
#define __shared__
#define __constant__
#define __managed__
#define __grid_constant__
#define __launch_bounds__(...)
#define __forceinline__ inline
#define __align__(n) __attribute__((aligned(n)))
#define CUDARTAPI
#define CUDART_CB
#define CUDART_VERSION 12000

#define MEMSHIFT_VECTORS(name, type)                                      \
    typedef struct name##1 { type x; } name##1;                           \
    typedef struct __align__(2 * sizeof(type)) name##2 { type x, y; } name##2; \
    typedef struct name##3 { type x, y, z; } name##3;                     \
    typedef struct __align__(sizeof(type) > 4 ? 16 : 4 * sizeof(type)) name##4 { \
        type x, y, z, w;                                                  \
    } name##4;                                                            \
    name##1 make_##name##1(type);                                         \
    name##2 make_##name##2(type, type);                                   \
    name##3 make_##name##3(type, type, type);                             \
    name##4 make_##name##4(type, type, type, type);
MEMSHIFT_VECTORS(char, signed char)
MEMSHIFT_VECTORS(uchar, unsigned char)
MEMSHIFT_VECTORS(short, short)
MEMSHIFT_VECTORS(ushort, unsigned short)
MEMSHIFT_VECTORS(int, int)
MEMSHIFT_VECTORS(uint, unsigned)
MEMSHIFT_VECTORS(long, long)
MEMSHIFT_VECTORS(ulong, unsigned long)
MEMSHIFT_VECTORS(longlong, long long)
MEMSHIFT_VECTORS(ulonglong, unsigned long long)
MEMSHIFT_VECTORS(float, float)
MEMSHIFT_VECTORS(double, double)

typedef struct dim3 {
    unsigned x, y, z;
#ifdef __cplusplus
    dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1);
    dim3(uint3);
#endif
} dim3;

#define MEMSHIFT_API_NAME(name) cuda##name
#include "memshift_gpu_calls.h"
#undef MEMSHIFT_API_NAME
#define MEMSHIFT_API_NAME(name) hip##name
#include "memshift_gpu_calls.h"
#undef MEMSHIFT_API_NAME

typedef hipDeviceProp hipDeviceProp_t;
#define hipHostMallocDefault 0
#define hipHostMallocMapped 2
#define HIP_SYMBOL(name) name
#define HIP_KERNEL_NAME(...) __VA_ARGS__

#endif
