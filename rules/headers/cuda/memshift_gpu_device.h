/* What nvcc and hipcc give every file. */
#include <new>
#if __has_include(<bits/stl_algobase.h>)
/* <math.h> would bring these below, and other headers declare them again for the host alone. */
#include <bits/stl_algobase.h>
#include <limits>
#endif

__attribute__((device)) void *operator new(std::size_t, void *) throw();

/* Both sides can call all that follows. */
#pragma clang force_cuda_host_device begin

#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "memshift_gpu_runtime.h"

/* The parser turns `<<<...>>>` into a call of one of these. */
extern "C" int cudaConfigureCall(dim3, dim3, size_t = 0, const void * = 0);
extern "C" int __cudaPushCallConfiguration(dim3, dim3, size_t = 0, const void * = 0);
#define hipLaunchKernelGGL(kernel, grid, block, bytes, stream, ...) \
    kernel<<<grid, block, bytes, stream>>>(__VA_ARGS__)

extern const uint3 threadIdx, blockIdx;
extern const dim3 blockDim, gridDim;
extern const int warpSize, hipThreadIdx_x, hipThreadIdx_y, hipThreadIdx_z, hipBlockIdx_x,
    hipBlockIdx_y, hipBlockIdx_z, hipBlockDim_x, hipBlockDim_y, hipBlockDim_z, hipGridDim_x,
    hipGridDim_y, hipGridDim_z;

void __syncwarp(unsigned = ~0u), __trap();
void __threadfence(), __threadfence_block(), __threadfence_system();
int __syncthreads_count(int), __syncthreads_and(int), __syncthreads_or(int);
int __any_sync(unsigned, int), __all_sync(unsigned, int), __any(int), __all(int);
unsigned __ballot_sync(unsigned, int), __ballot(int), __activemask(), __brev(unsigned);
int __popc(unsigned), __popcll(unsigned long long), __ffs(int), __clz(int), __mul24(int, int);
int __float_as_int(float), __float2int_rn(float), __float2int_rd(float);
long long clock64(), __double_as_longlong(double);
double __longlong_as_double(long long);
extern "C" double rsqrt(double);
extern "C" float rsqrtf(float), __expf(float), __logf(float), __log2f(float), __sinf(float),
    __cosf(float), __powf(float, float), __fdividef(float, float), __saturatef(float),
    __fmaf_rn(float, float, float), __fadd_rn(float, float), __fmul_rn(float, float),
    __int_as_float(int);

/* Not templates, so that those of `std` go before them or are told apart. */
#define MEMSHIFT_ORDERED(type) type min(type, type), max(type, type);
MEMSHIFT_ORDERED(int)
MEMSHIFT_ORDERED(unsigned)
MEMSHIFT_ORDERED(long)
MEMSHIFT_ORDERED(unsigned long)
MEMSHIFT_ORDERED(long long)
MEMSHIFT_ORDERED(unsigned long long)
MEMSHIFT_ORDERED(float)
MEMSHIFT_ORDERED(double)
unsigned min(int, unsigned), min(unsigned, int), max(int, unsigned), max(unsigned, int);
double min(float, double), min(double, float), max(float, double), max(double, float);

#define MEMSHIFT_ATOMIC(name) template <class T, class U> T name(T *, U);
MEMSHIFT_ATOMIC(atomicAdd)
MEMSHIFT_ATOMIC(atomicSub)
MEMSHIFT_ATOMIC(atomicExch)
MEMSHIFT_ATOMIC(atomicMin)
MEMSHIFT_ATOMIC(atomicMax)
MEMSHIFT_ATOMIC(atomicInc)
MEMSHIFT_ATOMIC(atomicDec)
MEMSHIFT_ATOMIC(atomicAnd)
MEMSHIFT_ATOMIC(atomicOr)
MEMSHIFT_ATOMIC(atomicXor)
template <class T, class U, class V> T atomicCAS(T *, U, V);
template <class T> T __ldg(const T *);

#define MEMSHIFT_SHUFFLE(name)                     \
    template <class T> T name(T, int, int = 32);   \
    template <class T> T name##_sync(unsigned, T, int, int = 32);
MEMSHIFT_SHUFFLE(__shfl)
MEMSHIFT_SHUFFLE(__shfl_up)
MEMSHIFT_SHUFFLE(__shfl_down)
MEMSHIFT_SHUFFLE(__shfl_xor)

#pragma clang force_cuda_host_device end
