/* A stand-in for libcuda.so.1, with the real header's names and signatures. It prints each memory
 * call, and aborts on one that the real driver would not survive or accept.
 * FAKE_FAILS names a function that fails, and FAKE_LACKS the number of an attribute that is 0.
 * While FAKE_IN_CALLBACK is set, the program is in a stream's callback. */
#define _GNU_SOURCE
#include <assert.h>
#include <cuda.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef _WIN32
#define IS_MAPPED(pages, size) ((void)(pages), (void)(size), 1)
#else
#include <sys/mman.h>
#define IS_MAPPED(pages, size) (msync(pages, size, MS_ASYNC) == 0)
#endif

static char primary_context;
static _Thread_local int pushed;
static atomic_int running_in; /* the process, or 0 once shut down */

static void shut_down(void) { running_in = 0; }

static int is_set_to(const char *variable, const char *value)
{
    return getenv(variable) && strcmp(getenv(variable), value) == 0;
}

#define REFUSE_IN_CALLBACK()                  \
    do {                                      \
        if (getenv("FAKE_IN_CALLBACK")) {     \
            printf("%s refused\n", __func__); \
            return CUDA_ERROR_NOT_PERMITTED;  \
        }                                     \
    } while (0)

static CUresult record(const char *function, unsigned flags)
{
    assert(running_in == getpid() && pushed == 1);
    printf("%s %u\n", function, flags);
    return is_set_to("FAKE_FAILS", function) ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_SUCCESS;
}

CUresult cuInit(unsigned flags)
{
    assert(flags == 0);
    if (is_set_to("FAKE_FAILS", __func__))
        return CUDA_ERROR_NO_DEVICE;
    if (!atomic_exchange(&running_in, getpid()))
        atexit(shut_down);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    REFUSE_IN_CALLBACK();
    *device = 100 + ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    assert(device == 100);
    *value = !getenv("FAKE_LACKS") || atoi(getenv("FAKE_LACKS")) != (int)attribute;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    assert(device == 100);
    REFUSE_IN_CALLBACK();
    *context = (CUcontext)(void *)&primary_context;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context)
{
    REFUSE_IN_CALLBACK();
    assert(running_in == getpid() && (void *)context == &primary_context && pushed++ == 0);
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *context)
{
    assert(pushed-- == 1);
    *context = (CUcontext)(void *)&primary_context;
    return CUDA_SUCCESS;
}

CUresult cuMemHostRegister(void *pages, size_t size, unsigned flags)
{
    assert(IS_MAPPED(pages, size));
    return record(__func__, flags);
}

CUresult cuMemHostUnregister(void *pages)
{
    assert(IS_MAPPED(pages, 1));
    return record(__func__, 0);
}

#ifdef _WIN32
CUresult cuMemAllocManaged(CUdeviceptr *address, size_t size, unsigned flags) { abort(); }
CUresult cuMemFree(CUdeviceptr address) { abort(); }
#else
/* Like the real one, it promises no page alignment, and a forked child cannot touch the memory. */
enum { LEAD = 256 };

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t size, unsigned flags)
{
    assert(size > 0);
    CUresult status = record(__func__, flags);
    if (status == CUDA_SUCCESS) {
        size += LEAD;
        size_t *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        madvise(pages, *pages = size, MADV_DONTFORK);
        *address = (CUdeviceptr)pages + LEAD;
    }
    return status;
}

CUresult cuMemFree(CUdeviceptr address)
{
    size_t *pages = (size_t *)(address - LEAD);
    CUresult status = record(__func__, 0);
    if (status == CUDA_SUCCESS)
        munmap(pages, *pages);
    return status;
}
#endif
