#ifndef SHAPES_H
#define SHAPES_H
#include <stddef.h>
#include "memshift.h"

typedef struct Wave { int n; double *samples; /* memshift: was data[1] */ } Wave;

/* Sizes in the code still count the array as if it followed the header. */
#define WAVE_OLD_OFFSET MEMSHIFT_OFFSET_AFTER(Wave, n, double)
#define WAVE_OLD_SIZE MEMSHIFT_ROUND_UP(WAVE_OLD_OFFSET + sizeof(double), MEMSHIFT_ALIGNOF(double))
static const memshift_layout Wave_layout =
    MEMSHIFT_LAYOUT(Wave, samples, WAVE_OLD_OFFSET, 128, 0);

MEMSHIFT_INLINE void Wave_free(void *object)
{
    memshift_object_free(&Wave_layout, object);
}

struct label { int length; char *text; /* memshift: was text[] */ };

static const memshift_layout label_layout =
    MEMSHIFT_LAYOUT(struct label, text, sizeof(struct label), 128, 0);

MEMSHIFT_INLINE void *label_alloc(size_t bytes)
{
    return memshift_object_malloc(&label_layout, sizeof(struct label) + bytes);
}

MEMSHIFT_INLINE void *label_resize(void *object, size_t bytes)
{
    return memshift_object_realloc(&label_layout, object, sizeof(struct label) + bytes);
}

MEMSHIFT_INLINE void label_free(void *object)
{
    memshift_object_free(&label_layout, object);
}

struct row { long n; float *cells; /* memshift: was cells[] */ };

/* Sizes in the code still count the array as if it followed the header. */
#define ROW_OLD_OFFSET MEMSHIFT_OFFSET_AFTER(struct row, n, float)
#define ROW_OLD_SIZE MEMSHIFT_ROUND_UP(ROW_OLD_OFFSET, MEMSHIFT_ALIGNOF(long))
static const memshift_layout row_layout =
    MEMSHIFT_LAYOUT(struct row, cells, ROW_OLD_OFFSET, 64, 0);

struct packet { int size; char bytes[]; }; /* memshift: keep */

Wave *wave_new(int n);
float solve(int n);
#endif
