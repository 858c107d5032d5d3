/* Converted structs for the tests, in every placement. */
#ifndef LAYOUTS_H
#define LAYOUTS_H

#include "harness.h"

typedef struct { long length; double *data; } wave;
typedef struct { short length; char *data; } pointer_after_old_offset;
typedef struct { long length; long double *data; } pointer_before_old_offset;
typedef struct __attribute__((packed)) { char tag[3]; char *data; } unaligned_pointer;

#define LAYOUT_OF(type, previous, element, flags) \
    MEMSHIFT_LAYOUT(type, data, MEMSHIFT_OFFSET_AFTER(type, previous, element), 128, flags)

static const memshift_layout tracked_wave = LAYOUT_OF(wave, length, double, MEMSHIFT_TRACKED);

static inline void for_each_layout(void (*check)(const memshift_layout *))
{
    static const memshift_layout shapes[] = {
        LAYOUT_OF(wave, length, double, 0),
        LAYOUT_OF(pointer_after_old_offset, length, char, 0),
        LAYOUT_OF(pointer_before_old_offset, length, long double, 0),
        LAYOUT_OF(unaligned_pointer, tag, char, 0),
    };
    static const struct { size_t alignment; unsigned flags; } placements[] = {
        {128, 0},
        {4, MEMSHIFT_TRACKED},
        {4096, MEMSHIFT_PAD_64 | MEMSHIFT_TRACKED},
        {MEMSHIFT_PAGE, MEMSHIFT_MAPPED},
        {65536, MEMSHIFT_MAPPED | MEMSHIFT_TRACKED},
        {128, MEMSHIFT_USM},
        {4096, MEMSHIFT_USM | MEMSHIFT_PAD_64 | MEMSHIFT_TRACKED},
        {MEMSHIFT_PAGE, MEMSHIFT_USM | MEMSHIFT_MAPPED},
        {128, MEMSHIFT_USM | MEMSHIFT_HEADER_ON_HEAP | MEMSHIFT_TRACKED},
    };
    for (size_t shape = 0; shape < COUNT_OF(shapes); shape++) {
        for (size_t place = 0; place < COUNT_OF(placements); place++) {
            memshift_layout layout = shapes[shape];
            layout.alignment = placements[place].alignment;
            layout.flags = placements[place].flags;
            check(&layout);
        }
    }
}

static inline size_t alignment_of(const memshift_layout *layout)
{
    return layout->alignment == MEMSHIFT_PAGE ? page() : layout->alignment;
}

static inline size_t head_of(const memshift_layout *layout)
{
    return layout->old_offset < layout->pointer_offset ? layout->old_offset
                                                       : layout->pointer_offset;
}

static inline char *payload_of(const memshift_layout *layout, const void *object)
{
    char *payload;
    CHECK(object);
    memcpy(&payload, (const char *)object + layout->pointer_offset, sizeof payload);
    return payload;
}

static inline void *fill_object(const memshift_layout *layout, void *object, size_t size,
                                unsigned seed)
{
    fill(payload_of(layout, object), size, seed);
    fill(object, head_of(layout), seed);
    return object;
}

static inline void *filled_object(const memshift_layout *layout, size_t size, unsigned seed)
{
    return fill_object(layout, memshift_object_malloc(layout, layout->old_offset + size), size,
                       seed);
}

static inline bool object_holds(const memshift_layout *layout, const void *object, size_t size,
                                unsigned seed)
{
    return aligned_to(payload_of(layout, object), alignment_of(layout)) &&
           holds(object, head_of(layout), seed) && holds(payload_of(layout, object), size, seed);
}

#endif
