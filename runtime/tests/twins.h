/* A twin as memshift writes it, around any allocator. */
#ifndef TWINS_H
#define TWINS_H

#include "layouts.h"

typedef void *(*resizer)(void *, size_t);

static _Thread_local size_t requested;

__attribute__((noinline, unused)) static void *
twin(const memshift_layout *layout, resizer wrapper, void *old, size_t size, int zero)
{
    memshift_pending pending;
    requested = memshift_object_begin(&pending, layout, old, layout->old_offset + size, zero);
    return memshift_object_finish(&pending, wrapper(old, requested));
}

static inline void *always_move(void *old, size_t size)
{
    void *header = malloc(size);
    if (old)
        memcpy(header, old, size);
    memshift_free(old);
    return header;
}

/* By the owner table where there is one. */
static inline void discard(const memshift_layout *layout, void *object)
{
    if (layout->flags & MEMSHIFT_TRACKED)
        memshift_free(object);
    else
        memshift_object_free(layout, object);
}

#endif
