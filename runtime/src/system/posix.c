/* Pages, threads and shared libraries on POSIX. */

static size_t page_size(void) { return (size_t)sysconf(_SC_PAGESIZE); }

/* Bypasses stdio, whose stderr may be locked or closed by now. */
static void write_to_stderr(const char *text)
{
    while (write(STDERR_FILENO, text, strlen(text)) < 0 && errno == EINTR) {}
}

/* ---- Pages ---- */

static void *map_pages(size_t size)
{
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

/* Gives the memory of pages from map_pages back. Returns whether they now read as zeros. */
static bool discard_pages(void *pages, size_t size)
{
#ifdef __linux__
    return madvise(pages, size, MADV_DONTNEED) == 0;
#else
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;
    return mmap(pages, size, PROT_READ | PROT_WRITE, flags, -1, 0) != MAP_FAILED;
#endif
}

/* Linux refuses to cut a mapping in two once the process has too many. The memory still goes back
 * then, and the result is false. */
static bool unmap_pages(void *pages, size_t size)
{
    int saved = errno;
    bool is_gone = !size || munmap(pages, size) == 0;
    if (!is_gone)
        discard_pages(pages, size);
    errno = saved;
    return is_gone;
}

/* `size` and `alignment` are multiples of the page size. */
static void *map_aligned_pages(size_t size, size_t alignment)
{
    size_t spare = alignment - page_size();
    char *pages = map_pages(size + spare);
    if (!pages)
        return NULL;
    size_t before = round_up((uintptr_t)pages, alignment) - (uintptr_t)pages;
    unmap_pages(pages, before);
    unmap_pages(pages + before + size, spare - before);
    return pages + before;
}

static bool is_mapped(const void *address)
{
    int saved = errno;
    void *page = (void *)((uintptr_t)address & ~(page_size() - 1));
    bool mapped = msync(page, 1, MS_ASYNC) == 0 || errno != ENOMEM;
    errno = saved;
    return mapped;
}

/* ---- Threads ---- */

typedef pthread_mutex_t mutex;
typedef pthread_key_t thread_key;

static void mutex_create(mutex *lock) { pthread_mutex_init(lock, NULL); }
static inline void mutex_lock(mutex *lock) { pthread_mutex_lock(lock); }
static inline void mutex_unlock(mutex *lock) { pthread_mutex_unlock(lock); }
static void yield_to_other_threads(void) { sched_yield(); }

static bool key_create(thread_key *key, void (*destructor)(void *))
{
    return pthread_key_create(key, destructor) == 0;
}

static bool key_set(thread_key key, void *value) { return pthread_setspecific(key, value) == 0; }
static void *key_get(thread_key key) { return pthread_getspecific(key); }

/* There is one such action in the library. */
static void run_once(void (*action)(void))
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, action);
}

/* ---- Shared libraries ---- */

#define DRIVER_CALL

static void *library_symbol(void *library, const char *name) { return dlsym(library, name); }

/* On failure, returns NULL and says why. */
static void *library_open(const char *name, char *problem, size_t size)
{
    /* In a static program, dlopen would bring in a second libc, which crashes the drivers. */
    bool is_static = !dlsym(RTLD_DEFAULT, "dlopen");
    void *library = is_static ? NULL : dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        snprintf(problem, size, "%s",
                 is_static ? "a program linked with -static cannot load a driver" : dlerror());
    return library;
}

/* Finds the library in which the process already has this function. */
static bool find_library_with(const char *function, void **library)
{
    *library = RTLD_DEFAULT;
    return dlsym(*library, function);
}

static void keep_module_loaded(const void *address)
{
    Dl_info module;
    if (dladdr(address, &module) && module.dli_fname &&
        !dlopen(module.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE))
        dlerror();
}
