/* One core for the process, however many programs and libraries link the static archive.
 *
 * Symbol interposition cannot promise that: version scripts, -Bsymbolic and dlopen each defeat
 * it, and a block would then be freed by a heap that never saw it. So each copy says in its module's
 * image which core it uses, and a new copy adopts the core of any that came before. */

static void choose_core(void)
{
    int saved = errno;
    const core_functions *chosen = find_running_core();
    if (!chosen) {
        chosen = &own_core;
        core_start();
    }
    chosen->add_copy();
    atomic_store(&CORE_IN_USE, chosen);
    errno = saved;
}

SLOW_PATH static const core_functions *join_core(void)
{
    run_once(choose_core);
    return LOAD_POINTER(CORE_IN_USE);
}

/* Another constructor may call the runtime before ours has run. */
static inline const core_functions *core(void)
{
    const core_functions *chosen = LOAD_POINTER(CORE_IN_USE);
    if (UNLIKELY(!chosen))
        chosen = join_core();
#ifdef _WIN32
    chosen->use_c_library(&own_c_library);
#endif
    return chosen;
}

#define HEAP(function) core()->heap.function

#ifdef __ELF__
const heap_functions *memshift_heap_v1(void) { return &core()->heap; }
#endif

/* Blocks, thread caches and other copies all outlive the unloading of the library that leads. */
static void load_copy(void)
{
    int saved = errno;
    if (join_core() == &own_core)
        keep_module_loaded(&own_core);
    errno = saved;
}

static void unload_copy(void) { core()->remove_copy(); }

/* First to start, and last to finish. */
#ifdef _MSC_VER
static void start_copy(void)
{
    load_copy();
    atexit(unload_copy);
}

#pragma section(".CRT$XCB", read)
#pragma comment(linker, "/include:" SYMBOL_PREFIX "memshift_constructor")
__declspec(allocate(".CRT$XCB")) void (*const memshift_constructor)(void) = start_copy;
#else
__attribute__((constructor(101))) static void start_copy(void) { load_copy(); }
__attribute__((destructor(101))) static void end_copy(void) { unload_copy(); }
#endif
