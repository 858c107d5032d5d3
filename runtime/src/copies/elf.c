/* Finding another copy's core among ELF modules, by a note that points at it. */
#include <link.h>

#define NOTE_NAME "memshift"

/* Not static, so that the note's assembly can name it even under link-time optimisation. */
HIDDEN __attribute__((used)) BINDING core_pointer CORE_IN_USE;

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
