/* Has a copy of the runtime, and so holds the core before it loads a DLL that has another. */
#include "memshift.h"

#include <windows.h>

int main(int argc, char **argv)
{
    HMODULE dll = LoadLibraryA(argv[argc - 1]);
    void *block = ((void *(*)(void))(void (*)(void))GetProcAddress(dll, "plugin_allocate"))();
    int is_shared = memshift_usm_contains(block);
    FreeLibrary(dll);
    memshift_free(block);
    memshift_free(malloc(10));
    return !is_shared;
}
