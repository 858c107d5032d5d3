#ifndef REQUIRE_CUDA_H
#define REQUIRE_CUDA_H
#include "require.h"

#define REQUIRE_CUDA(call)                                                               \
    do {                                                                                 \
        cudaError_t result = (call);                                                     \
        REQUIRE(result == cudaSuccess, "%s from %s", cudaGetErrorString(result), #call); \
    } while (0)

#endif
