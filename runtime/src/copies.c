/* One core for the process, however many programs and libraries link the static archive.
 *
 * Symbol interposition cannot promise that: version scripts, -Bsymbolic and dlopen each defeat
 * it, and a block would then be freed by a heap that never saw it. So each copy carries an ELF
 * note that points at the core it uses, and a new copy adopts the core of any that came before. */

typedef _Atomic(const core_functions *) core_pointer;

/* Not static, so that the note's assembly can name it even under link-time optimisation. Copies
 * in one module share it if they have the same version. */
#define JOINED(first, second) first##second
#define VERSIONED(name, version) JOINED(name, version)
#define CORE_IN_USE VERSIONED(memshift_core_, CORE_VERSION)
__attribute__((visibility("hidden"), used)) BINDING core_pointer CORE_IN_USE;

#ifdef __ELF__
#include <link.h>

#define NOTE_NAME "memshift"
#define QUOTED(text) #text
#define QUOTED_VALUE(macro) QUOTED(macro)

__asm__(".pushsection .note.memshift, \"a\", %note\n"
        ".balign 4\n"
        ".long 9, 4, " QUOTED_VALUE(CORE_VERSION) "\n"
        ".asciz \"" NOTE_NAME "\"\n"
        ".balign 4\n"
        ".long " QUOTED_VALUE(CORE_IN_USE) " - .\n"
        ".popsection");

/* Notes sit between other sections' redzones, as far as ASan can tell. */
__attribute__((no_sanitize_address)) static const core_functions *
core_in_notes(uintptr_t at, uintptr_t end, size_t alignment)
{
    while (at + sizeof(ElfW(Nhdr)) <= end) {
        const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)at;
        uintptr_t body = round_up(at + sizeof *note + note->n_namesz, alignment);
        at = round_up(body + note->n_descsz, alignment);
        if (at <= end && note->n_type == CORE_VERSION && note->n_namesz == sizeof NOTE_NAME &&
            memcmp(note + 1, NOTE_NAME, sizeof NOTE_NAME) == 0)
            return atomic_load((core_pointer *)(body + (uintptr_t)(intptr_t)*(int32_t *)body));
    }
    return NULL;
}

static int search_module(struct dl_phdr_info *module, size_t size, void *result)
{
    const core_functions **found = result;
    (void)size;
    for (size_t i = 0; i < module->dlpi_phnum && !*found; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        uintptr_t start = module->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_NOTE)
            *found = core_in_notes(start, start + segment->p_memsz, segment->p_align == 8 ? 8 : 4);
    }
    return *found != NULL;
}

static const core_functions *find_running_core(void)
{
    const core_functions *found = NULL;
    dl_iterate_phdr(search_module, &found);
    return found;
}
#else
static const core_functions *find_running_core(void) { return atomic_load(&CORE_IN_USE); }
#endif

/* Blocks, thread caches and other copies all outlive a dlclose of the library that leads. */
static void stay_loaded(void)
{
    Dl_info module;
    if (dladdr(&own_core, &module) && module.dli_fname &&
        !dlopen(module.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE))
        dlerror();
}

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
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, choose_core);
    return atomic_load(&CORE_IN_USE);
}

/* Another constructor may call the runtime before ours has run. */
static inline const core_functions *core(void)
{
    const core_functions *chosen = atomic_load_explicit(&CORE_IN_USE, memory_order_acquire);
    return LIKELY(chosen) ? chosen : join_core();
}

#define HEAP(function) core()->heap.function

const heap_functions *memshift_heap_v1(void) { return &core()->heap; }

/* 101 is the first priority open to programs: first to start, and last to finish. */
__attribute__((constructor(101))) static void load_copy(void)
{
    int saved = errno;
    if (join_core() == &own_core)
        stay_loaded();
    errno = saved;
}

__attribute__((destructor(101))) static void unload_copy(void) { core()->remove_copy(); }
