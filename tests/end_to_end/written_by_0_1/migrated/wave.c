#include <stdlib.h>
#include "shapes.h"

static void *checked(size_t size)
{
    void *block = malloc(size);
    if (!block) abort();
    return block;
}

MEMSHIFT_INLINE void *Wave_checked(size_t size)
{
    memshift_pending pending;
    size_t wanted = memshift_object_begin(&pending, &Wave_layout, NULL, size, 0);
    return memshift_object_finish(&pending, checked(wanted));
}

Wave *wave_new(int n)
{
    Wave *w = Wave_checked(WAVE_OLD_SIZE + (n - 1) * sizeof(double));
    for (w->n = 0; w->n < n; w->n++) w->samples[w->n] = w->n;
    return w;
}
