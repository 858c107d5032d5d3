/* Three ways to share the heap with the application's OpenCL context. Coarse-grained SVM is none,
 * since the host would lose a whole chunk whenever a kernel used one block of it. */

typedef enum { OPENCL_SVM, OPENCL_INTEL_USM, OPENCL_BUFFERS } opencl_sharing;

typedef struct {
    int32_t (DRIVER_CALL *clGetContextInfo)(void *, uint32_t, size_t, void *, size_t *);
    int32_t (DRIVER_CALL *clGetDeviceInfo)(void *, uint32_t, size_t, void *, size_t *);
    int32_t (DRIVER_CALL *clRetainContext)(void *);

    void *(DRIVER_CALL *clSVMAlloc)(void *, uint64_t, size_t, uint32_t);
    void (DRIVER_CALL *clSVMFree)(void *, void *);

    void *(DRIVER_CALL *clGetExtensionFunctionAddressForPlatform)(void *, const char *);
    void *(DRIVER_CALL *clHostMemAllocINTEL)(void *, const uint64_t *, size_t, uint32_t, int32_t *);
    int32_t (DRIVER_CALL *clMemFreeINTEL)(void *, void *);
    int32_t (DRIVER_CALL *clSetKernelArgMemPointerINTEL)(void *, uint32_t, const void *);

    /* For handing over. Each is NULL in a library that is too old for it, and so unneeded. */
    int32_t (DRIVER_CALL *clFinish)(void *);
    int32_t (DRIVER_CALL *clSetKernelExecInfo)(void *, uint32_t, size_t, const void *);
    int32_t (DRIVER_CALL *clSetKernelArgSVMPointer)(void *, uint32_t, const void *);
    void *(DRIVER_CALL *clCreateBuffer)(void *, uint64_t, size_t, void *, int32_t *);
    int32_t (DRIVER_CALL *clSetKernelArg)(void *, uint32_t, size_t, const void *);
    void *(DRIVER_CALL *clEnqueueMapBuffer)(void *, void *, uint32_t, uint64_t, size_t, size_t,
                                            uint32_t, const void *, void *, int32_t *);
    int32_t (DRIVER_CALL *clEnqueueUnmapMemObject)(void *, void *, void *, uint32_t, const void *,
                                                   void *);
    int32_t (DRIVER_CALL *clReleaseMemObject)(void *);

    opencl_sharing sharing;
    void *library, *context, *devices[64];
    size_t device_count;
    uint64_t svm_flags;
} opencl_driver;

static bool load_opencl(opencl_driver *cl, const void *context)
{
    size_t size = 0;
    if (!context)
        return provider_fails("pass the program's cl_context to memshift_use_opencl first");
    void *library = cl->library = load_driver((const char *const[]){OPENCL_DRIVERS, NULL});
    cl->context = (void *)(uintptr_t)context;
    bool is_loaded = library && BIND(library, cl, clGetContextInfo) &&
                     BIND(library, cl, clGetDeviceInfo) && BIND(library, cl, clRetainContext) &&
                     CALL(cl, clGetContextInfo, cl->context, OUR_CL_CONTEXT_DEVICES,
                          sizeof cl->devices, cl->devices, &size);
    cl->device_count = size / sizeof *cl->devices;
    return is_loaded;
}

static bool keep_opencl(provider *opened, opencl_driver *cl)
{
    BIND(cl->library, cl, clFinish);
    BIND(cl->library, cl, clSetKernelExecInfo);
    BIND(cl->library, cl, clSetKernelArgSVMPointer);
    BIND(cl->library, cl, clCreateBuffer);
    BIND(cl->library, cl, clSetKernelArg);
    BIND(cl->library, cl, clEnqueueMapBuffer);
    BIND(cl->library, cl, clEnqueueUnmapMemObject);
    BIND(cl->library, cl, clReleaseMemObject);
    return CALL(cl, clRetainContext, cl->context) && keep_driver(opened, cl, sizeof *cl);
}

/* The bits that every device of the context has. */
static uint64_t common_capabilities(const opencl_driver *cl, uint32_t query)
{
    uint64_t common = UINT64_MAX;
    for (size_t i = 0; i < cl->device_count; i++) {
        uint64_t own = 0; /* stays 0 where a device rejects the query */
        cl->clGetDeviceInfo(cl->devices[i], query, sizeof own, &own, NULL);
        common &= own;
    }
    return common;
}

/* ---- opencl: fine-grained SVM buffers ---- */

static void *svm_allocate(const void *driver, size_t size)
{
    const opencl_driver *cl = driver;
    return cl->clSVMAlloc(cl->context, cl->svm_flags, size, 0);
}

static void svm_release(const void *driver, void *allocation, size_t size)
{
    const opencl_driver *cl = driver;
    (void)size;
    cl->clSVMFree(cl->context, allocation);
}

static bool open_opencl_svm(provider *opened, const void *context)
{
    opencl_driver driver = {.sharing = OPENCL_SVM}, *cl = &driver;
    if (!load_opencl(cl, context))
        return false;
    uint64_t svm = common_capabilities(cl, OUR_CL_DEVICE_SVM_CAPABILITIES);
    if (!(svm & OUR_CL_DEVICE_SVM_FINE_GRAIN_BUFFER))
        return provider_fails("a device of the context has no fine-grained SVM buffers");
    cl->svm_flags = OUR_CL_MEM_READ_WRITE | OUR_CL_MEM_SVM_FINE_GRAIN_BUFFER;
    /* Without this, a kernel's atomics of system scope would reach no further than its device. */
    if (svm & OUR_CL_DEVICE_SVM_ATOMICS)
        cl->svm_flags |= OUR_CL_MEM_SVM_ATOMICS;
    opened->allocate = svm_allocate;
    opened->release = svm_release;
    opened->has_driver = opened->limits_size = true;
    return BIND(cl->library, cl, clSVMAlloc) && BIND(cl->library, cl, clSVMFree) &&
           keep_opencl(opened, cl);
}

/* ---- opencl-usm: host allocations of cl_intel_unified_shared_memory. Shared ones would migrate,
 * and take the blocks that the host is using with them ---- */

static void *intel_usm_allocate(const void *driver, size_t size)
{
    const opencl_driver *cl = driver;
    return cl->clHostMemAllocINTEL(cl->context, NULL, size, 0, NULL);
}

static void intel_usm_release(const void *driver, void *allocation, size_t size)
{
    const opencl_driver *cl = driver;
    (void)size;
    cl->clMemFreeINTEL(cl->context, allocation);
}

#define BIND_EXTENSION(cl, platform, function)                                        \
    bind_address((cl)->clGetExtensionFunctionAddressForPlatform(platform, #function), \
                 #function, &(cl)->function)

static bool open_opencl_usm(provider *opened, const void *context)
{
    opencl_driver driver = {.sharing = OPENCL_INTEL_USM}, *cl = &driver;
    void *platform;
    if (!load_opencl(cl, context))
        return false;
    if (!(common_capabilities(cl, OUR_CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL) &
          OUR_CL_UNIFIED_SHARED_MEMORY_ACCESS_INTEL))
        return provider_fails("a device of the context lacks Intel's unified shared memory");
    opened->allocate = intel_usm_allocate;
    opened->release = intel_usm_release;
    opened->has_driver = opened->limits_size = true;
    return CALL(cl, clGetDeviceInfo, cl->devices[0], OUR_CL_DEVICE_PLATFORM, sizeof platform,
                &platform, NULL) &&
           BIND(cl->library, cl, clGetExtensionFunctionAddressForPlatform) &&
           BIND_EXTENSION(cl, platform, clHostMemAllocINTEL) &&
           BIND_EXTENSION(cl, platform, clMemFreeINTEL) &&
           BIND_EXTENSION(cl, platform, clSetKernelArgMemPointerINTEL) && keep_opencl(opened, cl);
}

/* ---- opencl-buffers: plain pages, which a buffer covers while they are handed over ---- */

static bool open_opencl_buffers(provider *opened, const void *context)
{
    opencl_driver driver = {.sharing = OPENCL_BUFFERS}, *cl = &driver;
    opened->gives_zeros = true;
    return load_opencl(cl, context) && keep_opencl(opened, cl);
}
