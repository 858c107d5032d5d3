/* Makes 4 aligned and 3 USM blocks, from before main until after it, and leaves one of each. */
#include "memshift.h"

#include <stdio.h>
#include <stdlib.h>

static void *early, *late;

__attribute__((constructor)) static void before_main(void) { early = memshift_usm_malloc(1); }
__attribute__((destructor)) static void after_handlers(void) { memshift_free(early); }

static void at_exit(void)
{
    memshift_free(late);
    fputs("handler\n", stderr);
    fflush(stderr); /* Windows buffers it */
}

int main(void)
{
    static void *volatile kept[2];
    atexit(at_exit);
    late = memshift_aligned_realloc(memshift_aligned_malloc(1), 100000);
    kept[0] = memshift_usm_realloc(memshift_usm_malloc(1), 100000);
    kept[1] = memshift_aligned_calloc(1, 1);
    memshift_free(memshift_placed_malloc(1, MEMSHIFT_PAGE, MEMSHIFT_MAPPED));
    memshift_free(memshift_usm_realloc(malloc(1), 100000));
    return !kept[0] || !kept[1] || memshift_usm_alloc((size_t)-1, 128);
}
