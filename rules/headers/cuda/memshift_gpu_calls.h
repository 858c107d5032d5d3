/* The calls that CUDA and HIP share. It is included once with each one's prefix. */

#define _N MEMSHIFT_API_NAME
#define _CALL(name) _N(Error_t) _N(name)
#define _STREAM _N(Stream_t)
#define _KIND enum _N(MemcpyKind)
#ifdef __cplusplus
#define _OR(value) = value
#else
#define _OR(value)
#endif

typedef enum _N(Error) {
    _N(Success), _N(ErrorInvalidValue), _N(ErrorMemoryAllocation), _N(ErrorOutOfMemory),
    _N(ErrorNoDevice) = 100, _N(ErrorNotReady) = 600, _N(ErrorUnknown) = 999
} _N(Error_t);
_KIND {
    _N(MemcpyHostToHost), _N(MemcpyHostToDevice), _N(MemcpyDeviceToHost),
    _N(MemcpyDeviceToDevice), _N(MemcpyDefault)
};
enum {
    _N(HostAllocDefault) = 0, _N(HostAllocPortable) = 1, _N(HostAllocMapped) = 2,
    _N(HostRegisterDefault) = 0, _N(HostRegisterPortable) = 1, _N(HostRegisterMapped) = 2,
    _N(MemAttachGlobal) = 1, _N(MemAttachHost) = 2, _N(CpuDeviceId) = -1,
    _N(StreamDefault) = 0, _N(StreamNonBlocking) = 1, _N(EventDisableTiming) = 2,
    _N(MemAdviseSetReadMostly) = 1, _N(MemAdviseSetPreferredLocation) = 3,
    _N(MemAdviseSetAccessedBy) = 5, _N(DeviceMapHost) = 8
};
typedef struct _N(Stream_st) *_STREAM;
typedef struct _N(Event_st) *_N(Event_t);
typedef struct _N(DeviceProp) {
    char name[256];
    size_t totalGlobalMem, totalConstMem, sharedMemPerBlock, sharedMemPerMultiprocessor, memPitch;
    int major, minor, multiProcessorCount, warpSize, regsPerBlock, maxThreadsPerBlock;
    int maxThreadsPerMultiProcessor, maxThreadsDim[3], maxGridSize[3], clockRate, l2CacheSize;
    int memoryClockRate, memoryBusWidth, integrated, canMapHostMemory, unifiedAddressing;
    int managedMemory, concurrentManagedAccess, pageableMemoryAccess, concurrentKernels;
} _N(DeviceProp);

#ifdef __cplusplus
extern "C" {
#endif
_CALL(Malloc)(void **, size_t);
_CALL(MallocHost)(void **, size_t);
_CALL(MallocManaged)(void **, size_t, unsigned _OR(1));
_CALL(MallocAsync)(void **, size_t, _STREAM);
_CALL(MallocPitch)(void **, size_t *, size_t, size_t);
_CALL(HostAlloc)(void **, size_t, unsigned);
_CALL(HostMalloc)(void **, size_t, unsigned _OR(0));
_CALL(HostGetDevicePointer)(void **, void *, unsigned);
_CALL(HostRegister)(void *, size_t, unsigned);
_CALL(HostUnregister)(void *);
_CALL(Free)(void *);
_CALL(FreeHost)(void *);
_CALL(HostFree)(void *);
_CALL(FreeAsync)(void *, _STREAM);
_CALL(Memcpy)(void *, const void *, size_t, _KIND);
_CALL(MemcpyAsync)(void *, const void *, size_t, _KIND, _STREAM _OR(0));
_CALL(Memcpy2D)(void *, size_t, const void *, size_t, size_t, size_t, _KIND);
_CALL(Memcpy2DAsync)(void *, size_t, const void *, size_t, size_t, size_t, _KIND, _STREAM _OR(0));
_CALL(Memset)(void *, int, size_t);
_CALL(MemsetAsync)(void *, int, size_t, _STREAM _OR(0));
_CALL(MemPrefetchAsync)(const void *, size_t, int, _STREAM _OR(0));
_CALL(MemAdvise)(const void *, size_t, int, int);
_CALL(MemGetInfo)(size_t *, size_t *);
_CALL(LaunchKernel)(const void *, dim3, dim3, void **, size_t _OR(0), _STREAM _OR(0));
_CALL(DeviceSynchronize)(void);
_CALL(DeviceReset)(void);
_CALL(GetLastError)(void);
_CALL(PeekAtLastError)(void);
_CALL(GetDevice)(int *);
_CALL(GetDeviceCount)(int *);
_CALL(GetDeviceProperties)(_N(DeviceProp) *, int);
_CALL(SetDevice)(int);
_CALL(SetDeviceFlags)(unsigned);
_CALL(StreamCreate)(_STREAM *);
_CALL(StreamCreateWithFlags)(_STREAM *, unsigned);
_CALL(StreamDestroy)(_STREAM);
_CALL(StreamSynchronize)(_STREAM);
_CALL(StreamWaitEvent)(_STREAM, _N(Event_t), unsigned _OR(0));
_CALL(EventCreate)(_N(Event_t) *);
_CALL(EventCreateWithFlags)(_N(Event_t) *, unsigned);
_CALL(EventDestroy)(_N(Event_t));
_CALL(EventRecord)(_N(Event_t), _STREAM _OR(0));
_CALL(EventSynchronize)(_N(Event_t));
_CALL(EventElapsedTime)(float *, _N(Event_t), _N(Event_t));
const char *_N(GetErrorName)(_N(Error_t));
const char *_N(GetErrorString)(_N(Error_t));
#ifdef __cplusplus
}

extern "C++" {
template <class T> _CALL(Malloc)(T **, size_t);
template <class T> _CALL(MallocHost)(T **, size_t, unsigned = 0);
template <class T> _CALL(MallocManaged)(T **, size_t, unsigned = 1);
template <class T> _CALL(MallocAsync)(T **, size_t, _STREAM);
template <class T> _CALL(MallocPitch)(T **, size_t *, size_t, size_t);
template <class T> _CALL(HostAlloc)(T **, size_t, unsigned);
template <class T> _CALL(HostMalloc)(T **, size_t, unsigned = 0);
template <class T> _CALL(HostGetDevicePointer)(T **, void *, unsigned);
template <class T> _CALL(LaunchKernel)(T *, dim3, dim3, void **, size_t = 0, _STREAM = 0);
template <class T>
_CALL(MemcpyToSymbol)(const T &, const void *, size_t, size_t = 0, _KIND = _N(MemcpyDefault));
template <class T>
_CALL(MemcpyFromSymbol)(void *, const T &, size_t, size_t = 0, _KIND = _N(MemcpyDefault));
}
#endif

#undef _N
#undef _CALL
#undef _STREAM
#undef _KIND
#undef _OR
