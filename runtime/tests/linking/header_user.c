/* Uses each macro of the header. Valid as C89 and as C++. */
#include "memshift.h"

typedef struct { char tag; double data[1]; } old_wave;
typedef struct { char tag; double *data; } wave;

static const memshift_layout layout = MEMSHIFT_LAYOUT(
    wave, data, MEMSHIFT_OFFSET_AFTER(wave, tag, double), 4096, MEMSHIFT_USM | MEMSHIFT_TRACKED);

MEMSHIFT_DEFINE_ALLOC(wave_alloc, wave, layout)
MEMSHIFT_DEFINE_ALLOC_ZEROED(wave_alloc_zeroed, wave, layout)
MEMSHIFT_DEFINE_ALLOC_WITH(wave_get, wave, layout, memshift_aligned_malloc)
MEMSHIFT_DEFINE_ALLOC_ZEROED_WITH(wave_get_zeroed, void, layout, memshift_aligned_malloc)
MEMSHIFT_DEFINE_RESIZE(wave_resize, wave, layout)
MEMSHIFT_DEFINE_FREE(wave_free, layout)
MEMSHIFT_DEFINE_FREE_WITH(wave_put, layout, memshift_free)
MEMSHIFT_DEFINE_FILL(wave_fill, layout)
MEMSHIFT_DEFINE_COPY(wave_copy, layout)
MEMSHIFT_DEFINE_COMPARE(wave_compare, layout)
MEMSHIFT_DEFINE_ASSIGN(wave_assign, wave, layout, sizeof(double))

MEMSHIFT_ALLOCATORS(paged, MEMSHIFT_PAGE, MEMSHIFT_MAPPED)

int main(void)
{
    static MEMSHIFT_ALIGNED(4096) double lasting[3];
    MEMSHIFT_ALIGNED(4096) double automatic[3] = {0};
    void *volatile arrays[2];
    wave *w = (wave *)memshift_object_calloc(&layout, 1, sizeof(old_wave));
    char *text = paged_strdup("text");
    int is_right = layout.old_offset == offsetof(old_wave, data) && (size_t)w->data % 4096 == 0 &&
                   (size_t)text % 4096 == 0;
    arrays[0] = lasting;
    arrays[1] = automatic;
    is_right = is_right && (size_t)arrays[0] % 4096 == 0 && (size_t)arrays[1] % 4096 == 0;
    memshift_free(w);
    memshift_free(text);
    return !is_right;
}
