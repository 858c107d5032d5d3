/* When a driver may be called: not once exit has begun, and not in the child of a fork. */

static atomic_bool is_exiting, lost_at_fork;
static atomic_size_t driver_calls;
static THREAD_LOCAL bool is_in_driver_call;
#define is_in_driver_call PER_THREAD(is_in_driver_call)

static bool provider_is_callable(const provider *source)
{
    return gives_plain_pages(source) || !(atomic_load(&is_exiting) || atomic_load(&lost_at_fork));
}

static void end_driver_call(void)
{
    is_in_driver_call = false;
    atomic_fetch_sub(&driver_calls, 1);
}

static bool begin_driver_call(const provider *source)
{
    if (is_in_driver_call)
        die("the %s provider called back into the USM heap for memory: mark its own allocations "
            "`// memshift: keep`", source->name);
    is_in_driver_call = true;
    is_driver_barred = false;
    atomic_fetch_add(&driver_calls, 1);
    if (provider_is_callable(source))
        return true;
    end_driver_call();
    return false;
}

/* Waits for other threads' calls, so that none is under way when the driver shuts down. */
static void close_drivers(void)
{
    atomic_store(&is_exiting, true);
    while (atomic_load(&driver_calls) > is_in_driver_call)
        yield_to_other_threads();
}

/* Handlers run last to first, so this one precedes any that the driver has registered so far. */
static void close_drivers_at_exit(void) { atexit(close_drivers); }

#ifdef __GLIBC__
#include <sys/syscall.h>

int __cxa_thread_atexit_impl(void (*)(void *), void *, void *);

static void close_drivers_for_main_thread(void *unused)
{
    (void)unused;
    close_drivers();
}

/* exit runs its caller's thread-local destructors before any handler, however late registered. */
static void watch_for_exit(void)
{
    if (syscall(SYS_gettid) == getpid())
        __cxa_thread_atexit_impl(close_drivers_for_main_thread, NULL, &is_exiting);
}
#else
static void watch_for_exit(void) {}
#endif

/* For when only the calling thread is left. */
static void forget_other_threads_calls(void) { atomic_store(&driver_calls, is_in_driver_call); }
