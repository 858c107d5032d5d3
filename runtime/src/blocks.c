/* Blocks of any heap: flags choose the heap for a new one, and the address finds it again. */

/* The program's malloc worked in a stream's callback too, so this may not fail there. */
static void *allocate_shared(size_t size, size_t alignment, unsigned flags)
{
    static atomic_bool has_warned;
    void *block = usm_allocate(size, alignment, flags);
    if (LIKELY(block) || !is_driver_barred)
        return block;
    is_driver_barred = false;
    warn_once(&has_warned, "memshift: the USM heap cannot grow inside a stream's callback, so a "
                           "block that was allocated there is plain host memory\n");
    return aligned_allocate(size, larger(alignment, GPU_CACHE_LINE), flags);
}

SLOW_PATH static void *allocate_anywhere(size_t size, size_t alignment, unsigned flags)
{
    if (UNLIKELY(alignment & (alignment - 1)))
        return fail_with(EINVAL);
    if (is_too_large(size, alignment))
        return fail_with(ENOMEM);
    alignment = resolve_alignment(alignment, flags);
    void *block;
    if (flags & (MEMSHIFT_USM | MEMSHIFT_HEADER_ON_HEAP))
        block = allocate_shared(size, alignment, flags);
    else if (flags & MEMSHIFT_MAPPED)
        block = mapped_allocate(size, alignment);
    else
        block = aligned_allocate(size, alignment, flags);
    return LIKELY(block) ? block : fail_with(ENOMEM);
}

static void *block_allocate(size_t size, size_t alignment, unsigned flags)
{
    void *block = flags == MEMSHIFT_USM && alignment == GPU_CACHE_LINE ? usm_try_cache(size) : NULL;
    return LIKELY(block) ? block : allocate_anywhere(size, alignment, flags);
}

SLOW_PATH static void release_anywhere(void *block)
{
    run *owner = usm_find(block);
    if (owner)
        usm_release(owner, block);
    else if (block && !mapped_release(block))
        aligned_release(block);
}

static inline void block_release(void *block)
{
    if (!usm_try_release(block))
        release_anywhere(block);
}

static size_t block_usable_size(const void *block)
{
    table_record record;
    if (!block)
        return 0;
    run *owner = usm_find(block);
    if (owner)
        return usm_usable_size(owner, block);
    return find_mapped_block(block, &record) ? mapped_usable_size(&record)
                                             : libc_usable_size(block);
}

static bool block_resize_in_place(void *block, size_t size, size_t alignment, unsigned flags)
{
    table_record record;
    if (!block || size > LARGEST_REQUEST)
        return false;
    run *owner = usm_find(block);
    if (owner)
        return usm_resize_in_place(owner, block, size, resolve_alignment(alignment, flags));
    if (find_mapped_block(block, &record))
        return mapped_resize_in_place(block, record, size);
    return aligned_fits(block, size, resolve_alignment(alignment, flags), flags);
}
