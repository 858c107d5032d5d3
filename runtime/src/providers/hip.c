/* hip: managed memory from AMD's runtime. */

typedef struct {
    int (*hipGetDeviceCount)(int *);
    int (*hipMallocManaged)(void **, size_t, unsigned);
    int (*hipFree)(void *);
} hip_driver;

static void *hip_allocate(const void *driver, size_t size)
{
    const hip_driver *hip = driver;
    void *allocation;
    return hip->hipMallocManaged(&allocation, size, OUR_hipMemAttachGlobal) ? NULL : allocation;
}

static void hip_release(const void *driver, void *allocation, size_t size)
{
    const hip_driver *hip = driver;
    (void)size;
    hip->hipFree(allocation);
}

static bool open_hip(provider *opened, const void *unused)
{
    hip_driver driver, *hip = &driver;
    int devices = 0;
    void *library;
    /* A program that links HIP must not get a second version of it. */
    if (!find_library_with("hipMallocManaged", &library) &&
        !(library = load_driver((const char *const[]){HIP_DRIVERS, NULL})))
        return false;
    (void)unused;
    opened->allocate = hip_allocate;
    opened->release = hip_release;
    opened->has_driver = true;
    return BIND(library, hip, hipGetDeviceCount) &&
           BIND(library, hip, hipMallocManaged) && BIND(library, hip, hipFree) &&
           ((hip->hipGetDeviceCount(&devices) == 0 && devices > 0) ||
            provider_fails("HIP finds no device")) &&
           keep_driver(opened, hip, sizeof *hip);
}
