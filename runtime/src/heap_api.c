/* The public functions that pass straight to the heap. */

void memshift_free(void *pointer) MEMSHIFT_NOEXCEPT { HEAP(untyped_free)(pointer); }
void memshift_release(void *pointer) { HEAP(untyped_release)(pointer); }

size_t memshift_release_sized(void *pointer, size_t size)
{
    size_t header_size = HEAP(untyped_release)(pointer);
    return size < header_size ? header_size : size;
}

size_t memshift_usable_size(const void *pointer) { return HEAP(untyped_usable_size)(pointer); }

/* The USM family's realloc is the one that asks no alignment of libc's blocks. */
void *memshift_realloc(void *pointer, size_t size)
{
    if (!pointer)
        return malloc(size);
    return HEAP(untyped_resize)(pointer, size, GPU_CACHE_LINE, MEMSHIFT_USM);
}

void *memshift_object_malloc(const memshift_layout *layout, size_t total)
{
    return HEAP(object_allocate)(layout, total, 0);
}

void *memshift_object_calloc(const memshift_layout *layout, size_t count, size_t size)
{
    return HEAP(object_allocate)(layout, memshift_product(count, size), ZEROED);
}

void *memshift_object_realloc(const memshift_layout *layout, void *object, size_t total)
{
    return HEAP(object_resize)(layout, object, total);
}

void *memshift_object_reallocarray(const memshift_layout *layout, void *object, size_t count,
                                   size_t size)
{
    return HEAP(object_resize)(layout, object, memshift_product(count, size));
}

void memshift_object_release(const memshift_layout *layout, void *object)
{
    HEAP(object_release)(layout, object);
}

void memshift_object_free(const memshift_layout *layout, void *object)
{
    HEAP(object_release)(layout, object);
    HEAP(untyped_free)(object);
}
