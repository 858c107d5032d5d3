/* realloc for a block of any heap. */

/* A block that cannot move to a smaller home stays where it is. */
static void *block_move(void *block, size_t size, size_t alignment, unsigned flags)
{
    void *successor = block_allocate_successor(block, size, alignment, flags);
    if (!successor)
        return size <= block_usable_size(block) ? block : NULL;
    block_hand_over(successor, block, size);
    return successor;
}

/* A block stays in its heap. */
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
    void *resized = aligned_resize(block, size, alignment, flags);
    return resized ? resized : fail_with(ENOMEM);
}
