/* Enough of CUDA and HIP for clang to compile device code without an SDK. Fences and atomics are
 * defined, so that their instructions show; the rest is only declared. */
#include <stddef.h>
#include <stdint.h>

#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __host__ __attribute__((host))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __managed__ __attribute__((device))
#define __forceinline__ inline __attribute__((always_inline))
#define __launch_bounds__(...)
#define __align__(n) __attribute__((aligned(n)))
#define MEMSHIFT_BUILTIN static __device__ __forceinline__

#define MEMSHIFT_VECTORS(name, T)                      \
    struct __align__(2 * sizeof(T)) name##2 { T x, y; }; \
    struct name##3 { T x, y, z; };                     \
    struct __align__(4 * sizeof(T)) name##4 { T x, y, z, w; };
MEMSHIFT_VECTORS(int, int)
MEMSHIFT_VECTORS(uint, unsigned)
MEMSHIFT_VECTORS(uchar, unsigned char)
MEMSHIFT_VECTORS(float, float)
MEMSHIFT_VECTORS(double, double)

struct dim3 {
    unsigned x, y, z;
    __host__ __device__ dim3(unsigned a = 1, unsigned b = 1, unsigned c = 1) : x(a), y(b), z(c) {}
};
extern __device__ const uint3 threadIdx, blockIdx, blockDim, gridDim;
static constexpr int warpSize = 32;

/* What clang turns a <<<...>>> launch into. */
extern "C" int cudaConfigureCall(dim3, dim3, size_t = 0, void * = 0);
extern "C" int hipConfigureCall(dim3, dim3, size_t = 0, void * = 0);
extern "C" int __cudaPushCallConfiguration(dim3, dim3, size_t = 0, void * = 0);
extern "C" int __hipPushCallConfiguration(dim3, dim3, size_t = 0, void * = 0);
extern "C" __device__ int printf(const char *, ...);
extern "C" __device__ void *malloc(size_t);
extern "C" __device__ void free(void *);

#ifdef __HIP__
#define MEMSHIFT_FENCE(amd_scope, nvidia_scope) __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, amd_scope)
#define MEMSHIFT_UPDATE(operation, p, value, scope) \
    __scoped_atomic_##operation(p, value, __ATOMIC_RELAXED, scope)
#define MEMSHIFT_WRAP(operation, p, bound, amd_scope) \
    __builtin_amdgcn_atomic_##operation##32(p, bound, __ATOMIC_RELAXED, amd_scope)
MEMSHIFT_BUILTIN void __syncthreads()
{
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
#else
#define MEMSHIFT_FENCE(amd_scope, nvidia_scope) __nvvm_membar_##nvidia_scope()
#define MEMSHIFT_UPDATE(operation, p, value, scope) __atomic_##operation(p, value, __ATOMIC_RELAXED)
#define MEMSHIFT_WRAP(operation, p, bound, amd_scope) __nvvm_atom_##operation##_gen_ui(p, bound)
#endif

#define MEMSHIFT_ATOMIC(name, operation, scope)                            \
    template <class T, class V> MEMSHIFT_BUILTIN T name(T *p, V value)     \
    { return MEMSHIFT_UPDATE(operation, p, (T)value, scope); }
#define MEMSHIFT_SCOPE(suffix, scope, amd_scope, nvidia_scope)                             \
    MEMSHIFT_BUILTIN void __threadfence##suffix() { MEMSHIFT_FENCE(amd_scope, nvidia_scope); } \
    MEMSHIFT_ATOMIC(atomicAdd##suffix, fetch_add, scope)                                   \
    MEMSHIFT_ATOMIC(atomicSub##suffix, fetch_sub, scope)                                   \
    MEMSHIFT_ATOMIC(atomicMin##suffix, fetch_min, scope)                                   \
    MEMSHIFT_ATOMIC(atomicMax##suffix, fetch_max, scope)                                   \
    MEMSHIFT_ATOMIC(atomicAnd##suffix, fetch_and, scope)                                   \
    MEMSHIFT_ATOMIC(atomicOr##suffix, fetch_or, scope)                                     \
    MEMSHIFT_ATOMIC(atomicXor##suffix, fetch_xor, scope)                                   \
    MEMSHIFT_ATOMIC(atomicExch##suffix, exchange_n, scope)                                 \
    MEMSHIFT_BUILTIN unsigned atomicInc##suffix(unsigned *p, unsigned bound)               \
    { return MEMSHIFT_WRAP(inc, p, bound, amd_scope); }                                    \
    MEMSHIFT_BUILTIN unsigned atomicDec##suffix(unsigned *p, unsigned bound)               \
    { return MEMSHIFT_WRAP(dec, p, bound, amd_scope); }                                    \
    template <class T, class U, class V> __device__ T atomicCAS##suffix(T *, U, V);

MEMSHIFT_SCOPE(_block, __MEMORY_SCOPE_WRKGRP, "workgroup", cta)
MEMSHIFT_SCOPE(, __MEMORY_SCOPE_DEVICE, "agent", gl)
MEMSHIFT_SCOPE(_system, __MEMORY_SCOPE_SYSTEM, "", sys)

__device__ void __syncwarp(unsigned = ~0u);
template <class T> __device__ T __ldg(const T *);
template <class T> __device__ T __shfl_down(T, unsigned, int = 32);
template <class T> __device__ T __shfl_down_sync(unsigned, T, unsigned, int = 32);
template <class T> __device__ T __shfl_xor_sync(unsigned, T, int, int = 32);
template <class T> __device__ T __shfl_sync(unsigned, T, int, int = 32);
