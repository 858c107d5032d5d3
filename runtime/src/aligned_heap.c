/* The aligned heap: blocks of the system allocator, so that sanitizers see each one and, but for
 * Windows, a stray free() works. Pointers that the runtime never allocated end up here too. */

/* Holds every block while statistics are on. */
static address_table aligned_blocks;
/* A bit for each alignment that was ever asked for, so that a resize keeps no other by chance. */
static atomic_size_t alignments_in_use;

static void note_alignment(size_t alignment)
{
    size_t known = LOAD_RELAXED(alignments_in_use);
    while (UNLIKELY(!(known & alignment)) &&
           !atomic_compare_exchange_strong(&alignments_in_use, &known, known | alignment)) {}
}

static bool record_aligned_block(void *block)
{
    table_outcome outcome = table_put(&aligned_blocks, block, (table_record){.block.size = 0});
    if (outcome == TABLE_REPLACED)
        count_free(); /* the last block at this address went to a stray free() */
    return outcome != TABLE_FULL;
}

static void *aligned_allocate(size_t size, size_t alignment, unsigned flags)
{
    void *block = libc_allocate(padded_size(size, flags), alignment, flags);
    if (!block)
        return NULL;
    if (stats_enabled && !record_aligned_block(block)) {
        libc_release(block);
        return NULL;
    }
    note_alignment(alignment);
    count_allocation(&aligned_allocations);
    return block;
}

static void aligned_release(void *block)
{
    int saved = errno;
    table_record record;
    if (table_take(&aligned_blocks, block, &record))
        count_free();
    libc_release(block);
    errno = saved;
}

/* A foreign block stays foreign: it is not counted, since its owner may call free() on it. */
static void *aligned_resize(void *block, size_t size, size_t alignment, unsigned flags)
{
    table_record record;
    bool recorded = table_take(&aligned_blocks, block, &record);
    uintptr_t old_address = hide_address(block);
    if (!(flags & MEMSHIFT_USM))
        note_alignment(resolve_alignment(alignment, flags));
    void *resized = libc_resize(block, size, alignment, flags, LOAD_RELAXED(alignments_in_use));
    if (!recorded)
        return resized;
    record_aligned_block(resized ? resized : reveal_address(old_address));
    if (resized && hide_address(resized) != old_address) {
        count_allocation(&aligned_allocations); /* as in the other heaps, a move is a new block */
        count_free();
    }
    return resized;
}
