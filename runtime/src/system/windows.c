/* What posix.c gives, on Windows, and the C library of the module that is calling. */

static size_t page_size(void) { return MEMSHIFT_LARGEST_PAGE; }

static void write_to_stderr(const char *text)
{
    DWORD written;
    WriteFile(GetStdHandle(STD_ERROR_HANDLE), text, (DWORD)strlen(text), &written, NULL);
}

/* ---- The caller's C library ----
 *
 * Each DLL may have its own, with its own heap and errno. What the program would have had from
 * its own malloc, or given to its own free, has to go there, whichever module holds the core. */

typedef struct {
    void *(*malloc)(size_t);
    void *(*calloc)(size_t, size_t);
    void *(*realloc)(void *, size_t);
    void (*free)(void *);
    size_t (*malloc_usable_size)(void *);
    int *(*errno_location)(void);
} c_library;

/* The address of an imported function is no constant. */
static void *own_malloc(size_t size) { return malloc(size); }
static void *own_calloc(size_t count, size_t size) { return calloc(count, size); }
static void *own_realloc(void *block, size_t size) { return realloc(block, size); }
static void own_free(void *block) { free(block); }
static size_t own_usable_size(void *block) { return _msize(block); }
static int *own_errno(void) { return &errno; }

static const c_library own_c_library = {own_malloc, own_calloc,      own_realloc,
                                        own_free,   own_usable_size, own_errno};
static THREAD_LOCAL const c_library *callers_c_library = &own_c_library;
#define callers_c_library PER_THREAD(callers_c_library)

static void use_c_library(const c_library *library) { callers_c_library = library; }

#define LIBC(function) (callers_c_library->function)
#undef errno
#define errno (*LIBC(errno_location)())

/* ---- Pages ---- */

static void *map_pages_at(void *address, size_t size)
{
    return VirtualAlloc(address, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

static void *map_pages(size_t size) { return map_pages_at(NULL, size); }

/* Not by decommitting, since committing again may fail. So the contents are anything. */
static bool discard_pages(void *pages, size_t size)
{
    VirtualAlloc(pages, size, MEM_RESET, PAGE_READWRITE);
    return false;
}

static bool unmap_pages(void *pages, size_t size)
{
    return !size || VirtualFree(pages, 0, MEM_RELEASE);
}

/* A reservation cannot be trimmed. So find room and let it go, and hope to be first to take it. */
static void *map_aligned_pages(size_t size, size_t alignment)
{
    enum { RESERVATION_ALIGNMENT = 64 << 10, ATTEMPTS = 16 };
    if (alignment <= RESERVATION_ALIGNMENT)
        return map_pages(size);
    void *pages = NULL, *room;
    for (int i = 0; !pages && i < ATTEMPTS; i++) {
        if (!(room = VirtualAlloc(NULL, size + alignment, MEM_RESERVE, PAGE_NOACCESS)))
            break;
        VirtualFree(room, 0, MEM_RELEASE);
        pages = map_pages_at((char *)room + (0 - (uintptr_t)room) % alignment, size);
    }
    return pages;
}

static bool is_mapped(const void *address)
{
    MEMORY_BASIC_INFORMATION region;
    return VirtualQuery(address, &region, sizeof region) && region.State != MEM_FREE;
}

/* ---- Threads ---- */

typedef SRWLOCK mutex;
typedef size_t thread_key;

static void mutex_create(mutex *lock) { InitializeSRWLock(lock); }
static inline void mutex_lock(mutex *lock) { AcquireSRWLockExclusive(lock); }
static inline void mutex_unlock(mutex *lock) { ReleaseSRWLockExclusive(lock); }
static void yield_to_other_threads(void) { SwitchToThread(); }

/* Not FlsAlloc's keys, which belong to a fiber and end with it. */
enum { KEY_COUNT = 2 };
static void (*key_destructors[KEY_COUNT])(void *);
static THREAD_LOCAL void *key_values[KEY_COUNT];
#define key_values PER_THREAD(key_values)
static size_t keys_in_use;

static bool key_create(thread_key *key, void (*destructor)(void *))
{
    if (keys_in_use == KEY_COUNT)
        return false;
    key_destructors[*key = keys_in_use++] = destructor;
    return true;
}

static bool key_set(thread_key key, void *value)
{
    key_values[key] = value;
    return true;
}

static void *key_get(thread_key key) { return key_values[key]; }

static void run_key_destructors(void)
{
    use_c_library(&own_c_library);
    for (thread_key key = 0; key < keys_in_use; key++) {
        void *value = key_values[key];
        key_values[key] = NULL;
        if (value)
            key_destructors[key](value);
    }
}

static void run_once(void (*action)(void))
{
    static SRWLOCK lock = SRWLOCK_INIT;
    static bool has_run;
    mutex_lock(&lock);
    if (!has_run)
        action();
    has_run = true;
    mutex_unlock(&lock);
}

/* ---- DLLs ---- */

#define DRIVER_CALL __stdcall

static void *library_symbol(void *library, const char *name)
{
    return (void *)(uintptr_t)GetProcAddress(library, name);
}

/* From the program's folder or the system's, and never the working directory. */
static void *library_open(const char *name, char *problem, size_t size)
{
    HMODULE library = LoadLibraryExA(name, NULL, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
    if (!library)
        snprintf(problem, size, "cannot load %s: error %lu", name, GetLastError());
    return library;
}

/* The first answer that is not NULL, from each module of the process in turn. */
static void *search_modules(void *(*search)(void *module, const char *name), const char *name)
{
    HMODULE *modules = NULL;
    DWORD room = 0, needed = 0;
    void *found = NULL;
    while (K32EnumProcessModules(GetCurrentProcess(), modules, room, &needed) && needed > room) {
        free(modules);
        if (!(modules = calloc(1, room = needed)))
            return NULL;
    }
    for (size_t i = 0; !found && i < (needed < room ? needed : room) / sizeof *modules; i++)
        found = modules[i] ? search(modules[i], name) : NULL;
    free(modules);
    return found;
}

static void *module_if_it_has(void *module, const char *function)
{
    return library_symbol(module, function) ? module : NULL;
}

static bool find_library_with(const char *function, void **library)
{
    *library = search_modules(module_if_it_has, function);
    return *library != NULL;
}

static void keep_module_loaded(const void *address)
{
    HMODULE module;
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                       address, &module);
}
