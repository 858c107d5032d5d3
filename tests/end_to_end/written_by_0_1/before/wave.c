#include <stdlib.h>
#include "shapes.h"

static void *checked(size_t size)
{
    void *block = malloc(size);
    if (!block) abort();
    return block;
}

Wave *wave_new(int n)
{
    Wave *w = checked(sizeof(Wave) + (n - 1) * sizeof(double));
    for (w->n = 0; w->n < n; w->n++) w->data[w->n] = w->n;
    return w;
}
