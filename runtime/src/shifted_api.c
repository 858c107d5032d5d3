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

void *memshift_shifted_memalign(size_t asked, size_t size, const memshift_shift *shift)
{
    memshift_shift stricter = *shift;
    if (asked && !is_power_of_two(asked))
        return fail_with(EINVAL);
    if (asked > LARGEST_REQUEST / (shift->memshift_gaps + 1))
        return fail_with(ENOMEM);
    stricter.memshift_alignment = larger(asked, shift_alignment(shift));
    return core()->shifted_allocate(size, &stricter, 0);
}

int memshift_shifted_posix_memalign(void **result, size_t asked, size_t size,
                                    const memshift_shift *shift)
{
    if (!is_power_of_two(asked) || asked < sizeof(void *))
        return EINVAL;
    int saved = errno;
    void *object = memshift_shifted_memalign(asked, size, shift);
    errno = saved;
    if (!object)
        return ENOMEM;
    *result = object;
    return 0;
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
