/* A DLL with a C library of its own, as /MT gives it. Each of its blocks starts a page that follows
 * no memory, and it ends the process when it is given any other. */
#include "memshift.h"

#include <errno.h>
#include <stdlib.h>
#include <windows.h>

enum { PAGE = 4096, ROOM = 16 * PAGE, BLOCKS = 256 };

static char *heap;
static size_t taken;
static int live, own_errno;

void *__wrap_calloc(size_t count, size_t size)
{
    if (!heap)
        heap = VirtualAlloc(NULL, BLOCKS * ROOM, MEM_RESERVE, PAGE_NOACCESS);
    live++;
    return VirtualAlloc(heap + taken++ * ROOM + PAGE, count * size, MEM_COMMIT, PAGE_READWRITE);
}

void *__wrap_malloc(size_t size) { return __wrap_calloc(1, size); }

void __wrap_free(void *block)
{
    if (block && (size_t)((char *)block - heap) >= BLOCKS * ROOM)
        ExitProcess(9);
    live -= block != NULL;
}

static int *errno_location(void) { return &own_errno; }
int *(*__wrap___imp__errno)(void) = errno_location;

typedef struct { long length; double *data; } wave;

static const memshift_layout layout = MEMSHIFT_LAYOUT(wave, data, 8, 128, MEMSHIFT_TRACKED);

static int keeps_to_its_own(void)
{
    int before = live;
    wave *w = memshift_object_malloc(&layout, 100);
    memshift_object_release(&layout, w);
    free(w);
    memshift_free(malloc(10));
    memshift_free(memshift_object_calloc(&layout, 1, 100));
    return live == before && !memshift_usm_malloc((size_t)-1) && own_errno == ENOMEM;
}

void *plugin_allocate(void) { return keeps_to_its_own() ? memshift_usm_malloc(100) : NULL; }
void plugin_free(void *block) { memshift_free(block); }
