/* A block of any heap that takes the place of another. */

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
