/* Sizing and resizing the system allocator's blocks. Nothing is remembered of them here. */

static size_t resolve_alignment(size_t alignment, unsigned flags)
{
    if (UNLIKELY(alignment == MEMSHIFT_PAGE || flags & MEMSHIFT_MAPPED))
        return larger(alignment, page_size());
    return alignment;
}

/* Under ASan a block keeps its exact size, since padding would hide small overflows. */
static size_t padded_size(size_t size, unsigned flags)
{
    size = larger(size, 1);
    return flags & MEMSHIFT_PAD_64 && !under_asan() ? round_up(size, 64) : size;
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
    void *moved = under_asan() ? NULL : libc_allocate(grown_capacity(old_size, size), alignment, 0);
    if (!moved && !(moved = libc_allocate(size, alignment, 0)))
        return size <= old_size && is_aligned(block, alignment) ? block : NULL;
    memcpy(moved, block, smaller(old_size, size));
    libc_release(block);
    return moved;
}

/* The largest of `alignments`, a set of bits, that the block has. 0 unless that is more than
 * malloc gives anyway. */
static size_t apparent_alignment(const void *block, size_t alignments)
{
    size_t address = (uintptr_t)block, alignment = address & (0 - address);
    while (alignment && !(alignment & alignments))
        alignment /= 2;
    return alignment > 2 * sizeof(void *) ? alignment : 0;
}

/* Only its address tells how a block was aligned, so it keeps whichever of `alignments` it has,
 * and the padding that may have gone with that. MEMSHIFT_USM asks for no alignment of its own. */
static void *libc_resize(void *block, size_t size, size_t alignment, unsigned flags,
                         size_t alignments)
{
    size_t asked = flags & MEMSHIFT_USM ? 0 : resolve_alignment(alignment, flags);
    alignment = larger(asked, apparent_alignment(block, alignments));
    if (!can_realign(block, alignment))
        return LIBC(realloc)(block, size);
    if (alignment > asked)
        flags |= MEMSHIFT_PAD_64;
    alignment = larger(alignment, 1);
    return aligned_fits(block, size, alignment, flags) ? block
                                                       : move_aligned(block, size, alignment, flags);
}
