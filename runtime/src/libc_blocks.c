/* Aligned blocks of the system allocator. Nothing is remembered of them here. */

static size_t resolve_alignment(size_t alignment, unsigned flags)
{
    if (UNLIKELY(alignment == MEMSHIFT_PAGE || flags & MEMSHIFT_MAPPED))
        return larger(alignment, page_size());
    return alignment;
}

static size_t libc_usable_size(const void *block)
{
    return malloc_usable_size((void *)(uintptr_t)block);
}

/* Under ASan a block keeps its exact size, since padding would hide small overflows. */
static size_t padded_size(size_t size, unsigned flags)
{
    size = larger(size, 1);
    return flags & MEMSHIFT_PAD_64 && !under_asan() ? round_up(size, 64) : size;
}

static void *libc_allocate(size_t size, size_t alignment)
{
    void *block;
    return posix_memalign(&block, larger(alignment, sizeof block), size) ? NULL : block;
}

/* calloc leaves the pages of a huge block untouched, and sparse tables count on that. */
static void zero_lazily(char *block, size_t size)
{
    if (size >= (size_t)32 << 20) {
        size_t page = page_size(), before = round_up((uintptr_t)block, page) - (uintptr_t)block;
        size_t whole = (size - before) / page * page;
        if (discard_pages(block + before, whole)) {
            memset(block, 0, before);
            memset(block + before + whole, 0, size - before - whole);
            return;
        }
    }
    memset(block, 0, size);
}

static bool aligned_fits(void *block, size_t size, size_t alignment, unsigned flags)
{
    size_t capacity = libc_usable_size(block);
    size = padded_size(size, flags);
    return is_aligned(block, alignment) &&
           (under_asan() ? size == capacity : is_good_fit(capacity, size, GPU_CACHE_LINE));
}

/* Not through realloc: if that moved the block to a bad address and the copy to a good one then
 * failed, the original would be gone. */
static void *move_aligned(void *block, size_t size, size_t alignment, unsigned flags)
{
    size_t old_size = libc_usable_size(block);
    size = padded_size(size, flags);
    void *moved = under_asan() ? NULL : libc_allocate(grown_capacity(old_size, size), alignment);
    if (!moved && !(moved = libc_allocate(size, alignment)))
        return size <= old_size && is_aligned(block, alignment) ? block : NULL;
    memcpy(moved, block, smaller(old_size, size));
    free(block);
    return moved;
}
