/* The aligned heap: plain blocks of the system allocator, so that a stray free() works and
 * sanitizers see each one. Pointers that the runtime never allocated end up here too. */

/* Holds every block while statistics are on, and otherwise only those with OWN_ALIGNMENT. */
static address_table aligned_blocks;

/* `alignment` is 0 unless the block has to remember its own. */
static bool record_aligned_block(void *block, size_t alignment)
{
    table_outcome outcome =
        table_put(&aligned_blocks, block, (table_record){.block.alignment = alignment});
    if (outcome == TABLE_REPLACED)
        count_free(); /* the last block at this address went to a stray free() */
    return outcome != TABLE_FULL;
}

static void *aligned_allocate(size_t size, size_t alignment, unsigned flags)
{
    size = padded_size(size, flags);
    void *block = libc_allocate(size, alignment);
    if (!block)
        return NULL;
    size_t own_alignment = flags & OWN_ALIGNMENT ? alignment : 0;
    if ((own_alignment || stats_enabled) && !record_aligned_block(block, own_alignment)) {
        free(block);
        return NULL;
    }
    if (flags & ZEROED)
        zero_lazily(block, size);
    count_allocation(&aligned_allocations);
    return block;
}

static void aligned_release(void *block)
{
    int saved = errno;
    table_record record;
    if (table_take(&aligned_blocks, block, &record))
        count_free();
    free(block);
    errno = saved;
}

/* With `alignment` 0, a block that remembers none of its own goes to libc's realloc.
 * A foreign block stays foreign: it is not counted, since its owner may call free() on it. */
static void *aligned_resize(void *block, size_t size, size_t alignment, unsigned flags)
{
    table_record record = {.block.alignment = 0};
    bool recorded = table_take(&aligned_blocks, block, &record);
    uintptr_t old_address = hide_address(block);
    void *resized = block;
    alignment = larger(alignment, record.block.alignment);
    if (!alignment)
        resized = realloc(block, size);
    else if (!aligned_fits(block, size, alignment, flags))
        resized = move_aligned(block, size, alignment, flags);
    if (!recorded)
        return resized;
    record_aligned_block(resized ? resized : reveal_address(old_address), record.block.alignment);
    if (resized && hide_address(resized) != old_address) {
        count_allocation(&aligned_allocations); /* as in the other heaps, a move is a new block */
        count_free();
    }
    return resized;
}
