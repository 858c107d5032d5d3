/* The public functions for shifted objects. */

void *memshift_shifted_malloc(size_t size, const memshift_shift *shift)
{
    return core()->shifted_allocate(size, shift, 0);
}

void *memshift_shifted_calloc(size_t count, size_t size, const memshift_shift *shift)
{
    return core()->shifted_allocate(memshift_product(count, size), shift, ZEROED);
}

void *memshift_shifted_realloc(void *object, size_t size, const memshift_shift *shift)
{
    return core()->shifted_resize(object, size, shift);
}

void *memshift_shifted_reallocarray(void *object, size_t count, size_t size,
                                    const memshift_shift *shift)
{
    return core()->shifted_resize(object, memshift_product(count, size), shift);
}

size_t memshift_shifted_request(size_t size, const memshift_shift *shift)
{
    return shifted_request(size, shift);
}

void *memshift_shifted_place(void *block, const memshift_shift *shift)
{
    return core()->shifted_place(block, shift);
}

void *memshift_unshift(void *pointer) { return core()->unshift(pointer); }

size_t memshift_unshifted_size(const void *pointer, size_t size)
{
    return core()->unshifted_size(pointer, size);
}

void *memshift_region(void *start, size_t skipped, const memshift_shift *shift)
{
    size_t alignment = shift_alignment(shift);
    size_t padding = round_up((uintptr_t)start, alignment) - (uintptr_t)start;
    return (char *)start + padding + skipped * alignment;
}

size_t memshift_with_gaps(size_t size, const memshift_shift *shift)
{
    return size + gap_room(shift);
}
