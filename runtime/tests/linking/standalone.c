/* What the header alone has to do. Valid as C89 and as C++, among names that a program may have. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define block 1
#define size 2
#define round_up(n) 3
#define realloc 4
int larger, layout;

#include "memshift.h"

#define CHECK(condition) if (!(condition)) return __LINE__
#define STARTS_ON(pointer, boundary) ((pointer) && (size_t)(pointer) % (boundary) == 0)

typedef struct { long length; double *data; } wave;

static const memshift_layout shape =
    MEMSHIFT_LAYOUT(wave, data, MEMSHIFT_OFFSET_AFTER(wave, length, double), 256, 0);

MEMSHIFT_ALLOCATORS(paged, MEMSHIFT_PAGE, MEMSHIFT_PAD_64)

static int blocks(void)
{
    static volatile size_t huge = (size_t)-1 / 2;
    size_t n, large = (size_t)40 << 20;
    char *text = memshift_aligned_strndup("kept, not this", 4), *zeros;
    for (n = 5; n < 100000; n = n * 3 / 2) {
        text = (char *)memshift_aligned_realloc(text, n);
        CHECK(STARTS_ON(text, 128) && !strcmp(text, "kept") && memshift_usable_size(text) >= n);
    }
    CHECK(!memshift_aligned_realloc(text, huge) && errno == ENOMEM && !strcmp(text, "kept"));
    CHECK(!memshift_aligned_calloc(huge, 4) && !memshift_aligned_memalign(24, 8) && errno == EINVAL);
    CHECK(!memshift_aligned_realloc(text, 0));
    memshift_free(memset(memshift_aligned_malloc(300), 1, 300));
    zeros = (char *)memshift_aligned_calloc(3, 100);
    CHECK(STARTS_ON(zeros, 128) && !zeros[0] && !memcmp(zeros, zeros + 1, 299));
    memshift_free(zeros);
    zeros = (char *)paged_calloc(1, large);
    CHECK(STARTS_ON(zeros, 4096) && !zeros[0] && !zeros[large / 2] && !zeros[large - 1]);
    memshift_free(zeros);
    memshift_free(memshift_realloc(malloc(1), 1000));
    for (n = 0; n < 20; n++) {
        text = (char *)memshift_realloc(paged_malloc(8), 5000 + 16 * n);
        CHECK(STARTS_ON(text, 4096));
        memshift_free(text);
    }
    return 0;
}

static int objects(void)
{
    wave *w = (wave *)memshift_object_calloc(&shape, 1, shape.old_offset + 2 * sizeof(double));
    CHECK(STARTS_ON(w->data, 256) && !w->length && !(int)w->data[1]);
    w->length = 2;
    w->data[1] = 7;
    w = (wave *)memshift_object_realloc(&shape, w, shape.old_offset + 9000 * sizeof(double));
    w->data[8999] = 1;
    CHECK(STARTS_ON(w->data, 256) && w->length == 2 && (int)w->data[1] == 7);
    memshift_object_free(&shape, w);
    w = (wave *)memshift_inline_place(&shape, malloc(memshift_inline_size(&shape, 64)));
    CHECK(STARTS_ON(w->data, 256));
    free(w);
    return 0;
}

int main(int argc, char **argv)
{
    memshift_layout tracked = shape;
    int line = blocks();
    (void)argv;
    tracked.flags = MEMSHIFT_TRACKED;
    if (argc > 1)
        memshift_free(memshift_object_malloc(&tracked, 100));
    return line ? line : objects();
}
