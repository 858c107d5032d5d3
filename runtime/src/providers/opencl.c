/* opencl: fine-grained SVM buffers in the application's context. Coarse-grained ones would need
 * a map call around every access by the host. */

typedef struct {
    int32_t (DRIVER_CALL *clGetContextInfo)(void *, uint32_t, size_t, void *, size_t *);
    int32_t (DRIVER_CALL *clGetDeviceInfo)(void *, uint32_t, size_t, void *, size_t *);
    int32_t (DRIVER_CALL *clRetainContext)(void *);
    void *(DRIVER_CALL *clSVMAlloc)(void *, uint64_t, size_t, uint32_t);
    void (DRIVER_CALL *clSVMFree)(void *, void *);
    void *context;
} opencl_driver;

static void *opencl_allocate(const void *driver, size_t size)
{
    const opencl_driver *cl = driver;
    return cl->clSVMAlloc(cl->context, OUR_CL_MEM_READ_WRITE | OUR_CL_MEM_SVM_FINE_GRAIN_BUFFER,
                          size, 0);
}

static void opencl_release(const void *driver, void *allocation, size_t size)
{
    const opencl_driver *cl = driver;
    (void)size;
    cl->clSVMFree(cl->context, allocation);
}

static bool all_devices_are_fine_grained(const opencl_driver *cl)
{
    void *devices[64];
    size_t size;
    if (!CALL(cl, clGetContextInfo, cl->context, OUR_CL_CONTEXT_DEVICES, sizeof devices, devices,
              &size))
        return false;
    for (size_t i = 0; i < size / sizeof *devices; i++) {
        uint64_t svm = 0; /* stays 0 where a 1.2 device rejects the query */
        cl->clGetDeviceInfo(devices[i], OUR_CL_DEVICE_SVM_CAPABILITIES, sizeof svm, &svm, NULL);
        if (!(svm & OUR_CL_DEVICE_SVM_FINE_GRAIN_BUFFER))
            return provider_fails("device %zu of the context has no fine-grained SVM buffers", i);
    }
    return true;
}

static bool open_opencl(provider *opened, const void *context)
{
    opencl_driver driver = {.context = (void *)(uintptr_t)context}, *cl = &driver;
    if (!context)
        return provider_fails("pass the program's cl_context to memshift_use_opencl first");
    void *library = load_driver((const char *const[]){OPENCL_DRIVERS, NULL});
    opened->allocate = opencl_allocate;
    opened->release = opencl_release;
    return library && BIND(library, cl, clGetContextInfo) && BIND(library, cl, clGetDeviceInfo) &&
           BIND(library, cl, clRetainContext) && BIND(library, cl, clSVMAlloc) &&
           BIND(library, cl, clSVMFree) && all_devices_are_fine_grained(cl) &&
           CALL(cl, clRetainContext, cl->context) && keep_driver(opened, cl, sizeof *cl);
}
