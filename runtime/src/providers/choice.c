/* Which provider serves the process: a call decides, else the environment, else the build.
 * No lock is held while one opens, since a driver may fork or wait for the dynamic loader. */

#ifndef MEMSHIFT_DEFAULT_PROVIDER
#define MEMSHIFT_DEFAULT_PROVIDER "auto"
#endif

static const struct {
    const char *name;
    bool (*open)(provider *, const void *argument);
} known_providers[] = {
    {"cuda-host", open_cuda_host}, {"cuda-managed", open_cuda_managed},
    {"opencl", open_opencl_svm},   {"opencl-usm", open_opencl_usm},
    {"opencl-buffers", open_opencl_buffers},
    {"openmp", open_openmp},       {"hip", open_hip},
    {"custom", open_custom},
};

static _Atomic(const provider *) chosen_provider;

static const char *configured_provider(void)
{
    const char *name = getenv("MEMSHIFT_PROVIDER");
    return name && *name ? name : MEMSHIFT_DEFAULT_PROVIDER;
}

static const provider *open_named(const char *name, const void *argument)
{
    if (strcmp(name, host_provider.name) == 0)
        return &host_provider;
    for (size_t i = 0; i < COUNT_OF(known_providers); i++) {
        if (strcmp(name, known_providers[i].name) != 0)
            continue;
        provider opened = {.name = known_providers[i].name}, *lasting;
        if (!known_providers[i].open(&opened, argument))
            return NULL;
        if ((lasting = malloc(sizeof opened)))
            return memcpy(lasting, &opened, sizeof opened);
        free(opened.driver);
        provider_fails("out of memory");
        return NULL;
    }
    provider_fails("the providers are auto, host, cuda-host, cuda-managed, opencl, opencl-usm, "
                   "opencl-buffers, openmp, hip and custom");
    return NULL;
}

static const provider *open_automatically(void)
{
    const provider *opened = open_named("cuda-host", NULL);
    if (is_driver_barred)
        return opened;
#ifdef __linux__
    /* HIP is slow to load, and without AMD's kernel driver it has no device to find. */
    if (!opened && access("/dev/kfd", F_OK) == 0)
        opened = open_named("hip", NULL);
#endif
    return opened ? opened : &host_provider;
}

static bool is_opencl(const char *name) { return strncmp(name, "opencl", strlen("opencl")) == 0; }

/* The best way that the context's devices have, unless the user has named one. */
static const provider *open_for_context(const void *context)
{
    const char *named = configured_provider();
    if (is_opencl(named) && strcmp(named, "opencl") != 0)
        return open_named(named, context);
    const provider *opened = open_named("opencl", context);
    if (!opened)
        opened = open_named("opencl-usm", context);
    return opened ? opened : open_named("opencl-buffers", context);
}

static void discard_provider(const provider *unused)
{
    if (unused != &host_provider) {
        free(unused->driver);
        free((void *)(uintptr_t)unused);
    }
}

/* Blocks of two providers would mix in the spans, so the first choice stands. */
static int keep_choice(const provider *chosen, const char *name, const void *argument)
{
    if (!argument && (strcmp(name, "auto") == 0 || strcmp(name, chosen->name) == 0))
        return 0;
    provider_fails("%s is already in use: choose before the first USM allocation", chosen->name);
    return EBUSY;
}

static int use_provider(const char *name, const void *argument)
{
    const provider *chosen = LOAD_POINTER(chosen_provider);
    if (chosen)
        return keep_choice(chosen, name, argument);
    is_driver_barred = false;
    const provider *opened = strcmp(name, "auto") == 0     ? open_automatically()
                             : strcmp(name, "opencl") == 0 ? open_for_context(argument)
                                                           : open_named(name, argument);
    if (!opened)
        return ENODEV;
    if (!atomic_compare_exchange_strong(&chosen_provider, &chosen, opened)) {
        discard_provider(opened);
        return keep_choice(chosen, name, argument);
    }
    if (!gives_plain_pages(opened))
        close_drivers_at_exit();
    return 0;
}

static void *refuse_in_callback(const void *driver, size_t size)
{
    (void)driver;
    (void)size;
    is_driver_barred = true;
    return NULL;
}

/* A driver cannot be opened from its own callback, so the choice is left to a later call. */
static const provider undecided_provider = {.name = "host", .allocate = refuse_in_callback};

/* Host pages stand in where the driver may no longer be called. */
static const provider *current_provider(void)
{
    const provider *chosen = LOAD_POINTER(chosen_provider);
    if (!chosen && !atomic_load(&is_exiting)) {
        const char *name = configured_provider();
        if (use_provider(name, NULL) == ENODEV) {
            if (is_driver_barred)
                return &undecided_provider;
            die("cannot use the provider \"%s\": %s", name, provider_error());
        }
        chosen = LOAD_POINTER(chosen_provider);
    }
    return chosen && provider_is_callable(chosen) ? chosen : &host_provider;
}

static const char *provider_name(void) { return current_provider()->name; }

/* For statistics, which must not start a driver. */
static const char *chosen_provider_name(void)
{
    const provider *chosen = LOAD_POINTER(chosen_provider);
    return chosen ? chosen->name : host_provider.name;
}

#ifndef _WIN32
/* Returns whether the driver is lost by this fork. */
static bool providers_after_fork_in_child(void)
{
    const provider *chosen = LOAD_POINTER(chosen_provider);
    forget_other_threads_calls();
    return chosen && chosen->has_driver && !atomic_exchange(&lost_at_fork, true);
}
#endif

static void *provider_allocate(size_t size, const provider **source)
{
    static atomic_bool has_warned;
    *source = current_provider();
    if (!gives_plain_pages(*source) && begin_driver_call(*source)) {
        void *allocation = (*source)->allocate((*source)->driver, size);
        end_driver_call();
        return allocation;
    }
    if (atomic_load(&lost_at_fork))
        warn_once(&has_warned, "memshift: a GPU driver does not survive fork, so this child's new "
                               "USM blocks are plain host memory\n");
    *source = &host_provider;
    return map_pages(size);
}

/* Returns false if the driver wants it at a better time. If the driver may no longer be called, the
 * chunk stays until the process ends. */
static bool provider_release(const provider *source, void *allocation, size_t size)
{
    if (gives_plain_pages(source)) {
        unmap_pages(allocation, size);
    } else if (begin_driver_call(source)) {
        source->release(source->driver, allocation, size);
        end_driver_call();
        return !is_driver_barred;
    }
    return true;
}
