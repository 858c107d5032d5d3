/* cuda-host and cuda-managed, in the first device's primary context, which the CUDA runtime
 * uses too. */

typedef struct {
    int (DRIVER_CALL *cuInit)(unsigned);
    int (DRIVER_CALL *cuDeviceGet)(int *, int);
    int (DRIVER_CALL *cuDeviceGetAttribute)(int *, int, int);
    int (DRIVER_CALL *cuDevicePrimaryCtxRetain)(void **, int);
    int (DRIVER_CALL *cuCtxPushCurrent_v2)(void *);
    int (DRIVER_CALL *cuCtxPopCurrent_v2)(void **);
    int (DRIVER_CALL *cuMemHostRegister_v2)(void *, size_t, unsigned);
    int (DRIVER_CALL *cuMemHostUnregister)(void *);
    int (DRIVER_CALL *cuMemAllocManaged)(uintptr_t *, size_t, unsigned);
    int (DRIVER_CALL *cuMemFree_v2)(uintptr_t);
    int device;
    void *context;
} cuda_driver;

static bool cuda_succeeds(int status)
{
    if (status == OUR_CUDA_ERROR_NOT_PERMITTED)
        is_driver_barred = true;
    return status == 0;
}

static bool enter_context(const cuda_driver *cuda)
{
    return cuda_succeeds(cuda->cuCtxPushCurrent_v2(cuda->context));
}

/* After cudaDeviceReset the context refuses every call until it is retained again. */
static bool enter_context_to_allocate(const cuda_driver *cuda)
{
    void *context;
    return cuda_succeeds(cuda->cuDevicePrimaryCtxRetain(&context, cuda->device)) &&
           enter_context(cuda);
}

static void leave_context(const cuda_driver *cuda)
{
    void *popped;
    cuda->cuCtxPopCurrent_v2(&popped);
}

static void *cuda_host_allocate(const void *driver, size_t size)
{
    const cuda_driver *cuda = driver;
    unsigned flags = OUR_CU_MEMHOSTREGISTER_PORTABLE | OUR_CU_MEMHOSTREGISTER_DEVICEMAP;
    if (!enter_context_to_allocate(cuda))
        return NULL;
    void *pages = map_pages(size);
    if (pages && !cuda_succeeds(cuda->cuMemHostRegister_v2(pages, size, flags))) {
        unmap_pages(pages, size);
        pages = NULL;
    }
    leave_context(cuda);
    return pages;
}

static void cuda_host_release(const void *driver, void *pages, size_t size)
{
    const cuda_driver *cuda = driver;
    if (enter_context(cuda)) {
        cuda_succeeds(cuda->cuMemHostUnregister(pages));
        leave_context(cuda);
    }
    if (!is_driver_barred)
        unmap_pages(pages, size);
}

static void *cuda_managed_allocate(const void *driver, size_t size)
{
    const cuda_driver *cuda = driver;
    uintptr_t address;
    if (!enter_context_to_allocate(cuda))
        return NULL;
    int status = cuda->cuMemAllocManaged(&address, size, OUR_CU_MEM_ATTACH_GLOBAL);
    leave_context(cuda);
    return cuda_succeeds(status) ? (void *)address : NULL;
}

static void cuda_managed_release(const void *driver, void *allocation, size_t size)
{
    const cuda_driver *cuda = driver;
    (void)size;
    if (enter_context(cuda)) {
        cuda_succeeds(cuda->cuMemFree_v2((uintptr_t)allocation));
        leave_context(cuda);
    }
}

static bool cuda_device_has(const cuda_driver *cuda, int attribute)
{
    int value;
    return cuda_succeeds(cuda->cuDeviceGetAttribute(&value, attribute, cuda->device)) && value;
}

static bool cuda_says_ok(const char *function, int status)
{
    return cuda_succeeds(status) || driver_says_ok(function, status);
}

static bool open_cuda(provider *opened, int required_attribute, const char *requirement)
{
    cuda_driver driver, *cuda = &driver;
    void *library = load_driver((const char *const[]){CUDA_DRIVERS, NULL});
    opened->has_driver = true;
    return library && BIND(library, cuda, cuInit) && BIND(library, cuda, cuDeviceGet) &&
           BIND(library, cuda, cuDeviceGetAttribute) &&
           BIND(library, cuda, cuDevicePrimaryCtxRetain) &&
           BIND(library, cuda, cuCtxPushCurrent_v2) && BIND(library, cuda, cuCtxPopCurrent_v2) &&
           BIND(library, cuda, cuMemHostRegister_v2) && BIND(library, cuda, cuMemHostUnregister) &&
           BIND(library, cuda, cuMemAllocManaged) && BIND(library, cuda, cuMemFree_v2) &&
           CALL(cuda, cuInit, 0) && /* which alone succeeds in a callback */
           cuda_says_ok("cuDeviceGet", cuda->cuDeviceGet(&cuda->device, 0)) &&
           (cuda_device_has(cuda, required_attribute) ||
            provider_fails("the device cannot use %s", requirement)) &&
           cuda_says_ok("cuDevicePrimaryCtxRetain",
                        cuda->cuDevicePrimaryCtxRetain(&cuda->context, cuda->device)) &&
           keep_driver(opened, cuda, sizeof *cuda);
}

static bool open_cuda_host(provider *opened, const void *unused)
{
    (void)unused;
    opened->allocate = cuda_host_allocate;
    opened->release = cuda_host_release;
    opened->gives_zeros = true;
    return open_cuda(opened, OUR_CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM,
                     "host addresses for registered memory");
}

static bool open_cuda_managed(provider *opened, const void *unused)
{
    (void)unused;
    opened->allocate = cuda_managed_allocate;
    opened->release = cuda_managed_release;
    if (!open_cuda(opened, OUR_CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY, "managed memory"))
        return false;
    if (!cuda_device_has(opened->driver, OUR_CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS))
        write_to_stderr("memshift: this device has no concurrent managed access, so the host must "
                        "not touch any USM block while a kernel runs\n");
    return true;
}
