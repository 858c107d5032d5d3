/* Finding another copy's core among DLLs, in a section that holds only its pointer, and hearing
 * from the loader when a thread or the process ends. */

#if CORE_VERSION != 5
#error "put the version in the section's name, which Microsoft's pragma wants spelled out"
#endif
#define CORE_SECTION ".mshift5"

#ifdef _MSC_VER
#pragma section(".mshift5", read, write)
#pragma section(".CRT$XLB", read)
#define IN_SECTION(name) __declspec(allocate(name))
#else
#define IN_SECTION(name) __attribute__((used, section(name)))
#endif

IN_SECTION(CORE_SECTION) core_pointer CORE_IN_USE = NULL;

/* An incremental link pads the section with zeros. */
static void *core_in_module(void *module, const char *section_name)
{
    char *image = module;
    IMAGE_NT_HEADERS *headers = (void *)(image + ((IMAGE_DOS_HEADER *)module)->e_lfanew);
    IMAGE_SECTION_HEADER *section = IMAGE_FIRST_SECTION(headers);
    void *found = NULL;
    for (unsigned left = headers->FileHeader.NumberOfSections; left; left--, section++) {
        if (memcmp(section->Name, section_name, sizeof section->Name) != 0)
            continue;
        _Atomic(void *) *pointers = (void *)(image + section->VirtualAddress);
        for (size_t i = 0; !found && i < section->Misc.VirtualSize / sizeof *pointers; i++)
            found = LOAD_POINTER(pointers[i]);
    }
    return found;
}

static const core_functions *find_running_core(void)
{
    return search_modules(core_in_module, CORE_SECTION);
}

static void NTAPI on_loader_event(void *module, DWORD event, void *reserved)
{
    (void)module, (void)reserved;
    if (event == DLL_THREAD_DETACH && keys_in_use) {
        run_key_destructors();
    } else if (event == DLL_PROCESS_DETACH) {
        forget_other_threads_calls(); /* those threads have been killed */
        close_drivers();
    }
}

IN_SECTION(".CRT$XLB") const PIMAGE_TLS_CALLBACK memshift_loader_callback = on_loader_event;

#ifdef _MSC_VER
#ifdef _M_IX86
#define SYMBOL_PREFIX "_"
#else
#define SYMBOL_PREFIX ""
#endif
#pragma comment(linker, "/include:" SYMBOL_PREFIX "_tls_used")
#pragma comment(linker, "/include:" SYMBOL_PREFIX "memshift_loader_callback")
#endif
