/* openmp: shared memory from LLVM's offload runtime, for the default device. It binds to the copy
 * that the program links, because only a program's own device images start that runtime. */

typedef struct {
    int (*omp_get_num_devices)(void);
    int (*omp_get_default_device)(void);
    void *(*llvm_omp_target_alloc_shared)(size_t, int);
    void (*llvm_omp_target_free_shared)(void *, int);
    int device;
} openmp_driver;

static void *openmp_allocate(const void *driver, size_t size)
{
    const openmp_driver *omp = driver;
    return omp->llvm_omp_target_alloc_shared(size, omp->device);
}

static void openmp_release(const void *driver, void *allocation, size_t size)
{
    const openmp_driver *omp = driver;
    (void)size;
    omp->llvm_omp_target_free_shared(allocation, omp->device);
}

static bool open_openmp(provider *opened, const void *unused)
{
    openmp_driver driver, *omp = &driver;
    void *library;
    (void)unused;
    if (!find_library_with("llvm_omp_target_alloc_shared", &library) ||
        !BIND(library, omp, llvm_omp_target_alloc_shared) ||
        !BIND(library, omp, llvm_omp_target_free_shared) ||
        !BIND(library, omp, omp_get_num_devices) ||
        !BIND(library, omp, omp_get_default_device))
        return provider_fails("the program does not link LLVM's libomptarget: build it with "
                              "clang -fopenmp -fopenmp-targets=...");
    omp->device = omp->omp_get_default_device();
    /* Past the last device is the host, for which libomptarget would return malloc's memory. */
    if (omp->device < 0 || omp->device >= omp->omp_get_num_devices())
        return provider_fails("OpenMP has no offload device %d", omp->device);
    opened->allocate = openmp_allocate;
    opened->release = openmp_release;
    opened->has_driver = true;
    return keep_driver(opened, omp, sizeof *omp);
}
