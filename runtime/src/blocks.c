/* Blocks of any heap: flags choose the heap for a new one, and the address finds it again. */

static size_t resolve_alignment(size_t alignment, unsigned flags)
{
    if (UNLIKELY(alignment == MEMSHIFT_PAGE || flags & MEMSHIFT_MAPPED))
        return larger(alignment, page_size());
    return alignment;
}

SLOW_PATH static void *allocate_anywhere(size_t size, size_t alignment, unsigned flags)
{
    if (UNLIKELY(alignment & (alignment - 1)))
        return fail_with(EINVAL);
    if (UNLIKELY((size | alignment) > LARGEST_REQUEST))
        return fail_with(ENOMEM);
    alignment = resolve_alignment(alignment, flags);
    void *block;
    if (flags & (MEMSHIFT_USM | MEMSHIFT_HEADER_ON_HEAP))
        block = usm_allocate(size, alignment, flags);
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

/* An empty block to take over from `old`, with room to spare if it is growing. */
static void *block_allocate_successor(const void *old, size_t size, size_t alignment,
                                      unsigned flags)
{
    size_t roomy = under_asan() ? size : grown_capacity(block_usable_size(old), size);
    void *block = roomy > size ? block_allocate(roomy, alignment, flags) : NULL;
    return block ? block : block_allocate(size, alignment, flags);
}

static void block_hand_over(void *successor, void *old, size_t size)
{
    if (old)
        memcpy(successor, old, smaller(block_usable_size(old), size));
    block_release(old);
}

/* A block that cannot move to a smaller home stays where it is. */
static void *block_move(void *block, size_t size, size_t alignment, unsigned flags)
{
    void *successor = block_allocate_successor(block, size, alignment, flags);
    if (!successor)
        return size <= block_usable_size(block) ? block : NULL;
    block_hand_over(successor, block, size);
    return successor;
}

/* A block stays in its heap. MEMSHIFT_USM leaves libc's blocks to libc's realloc. */
static void *block_resize(void *block, size_t size, size_t alignment, unsigned flags)
{
    table_record record;
    if (size > LARGEST_REQUEST)
        return fail_with(ENOMEM);
    run *owner = usm_find(block);
    if (owner) {
        alignment = usm_alignment_after_resize(owner, block, resolve_alignment(alignment, flags));
        return usm_resize_in_place(owner, block, size, alignment)
                   ? block
                   : block_move(block, size, alignment, MEMSHIFT_USM);
    }
    if (find_mapped_block(block, &record))
        return mapped_resize_in_place(block, record, size)
                   ? block
                   : block_move(block, size, record.block.alignment, MEMSHIFT_MAPPED);
    alignment = flags & MEMSHIFT_USM ? 0 : resolve_alignment(alignment, flags);
    void *resized = aligned_resize(block, size, alignment, flags);
    return resized ? resized : fail_with(ENOMEM);
}
