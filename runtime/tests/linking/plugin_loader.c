/* Has no runtime of its own. One plugin frees a block of another that has been closed. */
#ifdef _WIN32
#include <windows.h>
#define dlopen(name, mode) LoadLibraryA(name)
#define dlsym (void *)GetProcAddress
#define dlclose !FreeLibrary
#else
#include <dlfcn.h>
#endif

int main(int argc, char **argv)
{
    (void)argc;
    void *first = dlopen(argv[1], RTLD_NOW), *second = dlopen(argv[2], RTLD_NOW);
    void *block = ((void *(*)(void))dlsym(first, "plugin_allocate"))();
    dlclose(first);
    ((void (*)(void *))dlsym(second, "plugin_free"))(block);
    return dlclose(second);
}
