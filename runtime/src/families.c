/* libc's malloc family, for any placement and for the aligned heap. */

void *memshift_placed_malloc(size_t size, size_t alignment, unsigned flags)
{
    return HEAP(block_allocate)(size, alignment, flags);
}

void *memshift_placed_calloc(size_t count, size_t size, size_t alignment, unsigned flags)
{
    return HEAP(block_allocate)(memshift_product(count, size), alignment, flags | ZEROED);
}

void *memshift_placed_realloc(void *pointer, size_t size, size_t alignment, unsigned flags)
{
    return pointer ? HEAP(untyped_resize)(pointer, size, alignment, flags)
                   : HEAP(block_allocate)(size, alignment, flags);
}

void *memshift_placed_memalign(size_t asked, size_t size, size_t alignment, unsigned flags)
{
    if (asked && !is_power_of_two(asked))
        return fail_with(EINVAL);
    return HEAP(block_allocate)(size, larger(asked, resolve_alignment(alignment, flags)), flags);
}

int memshift_placed_posix_memalign(void **result, size_t asked, size_t size, size_t alignment,
                                   unsigned flags)
{
    if (!is_power_of_two(asked) || asked < sizeof(void *))
        return EINVAL;
    int saved = errno;
    void *block = memshift_placed_memalign(asked, size, alignment, flags);
    errno = saved;
    if (!block)
        return ENOMEM;
    *result = block;
    return 0;
}

char *memshift_placed_strndup(const char *text, size_t limit, size_t alignment, unsigned flags)
{
    size_t length = limit > LARGEST_REQUEST ? strlen(text) : strnlen(text, limit);
    char *copy = (char *)HEAP(block_allocate)(length + 1, alignment, flags);
    if (copy) {
        memcpy(copy, text, length);
        copy[length] = '\0';
    }
    return copy;
}

MEMSHIFT_DEFINE_FAMILY(extern, memshift_aligned, GPU_CACHE_LINE, 0)

void *memshift_aligned_alloc(size_t size, size_t alignment)
{
    return memshift_aligned_memalign(resolve_alignment(alignment, 0), size);
}
