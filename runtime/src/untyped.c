/* free, realloc and usable size for a pointer that may be a tracked header, a shifted object or
 * any block. */

/* Returns the size of the header, or 0 if this is none. */
static size_t untyped_release(void *pointer)
{
    table_record record;
    if (find_shifted(pointer, &record))
        return 0;
    if (!table_take(&owners, pointer, &record))
        return may_be_on_loan(pointer) ? release_lent_header(pointer) : 0;
    block_release(reveal_address(record.owner.hidden_payload));
    return record.owner.layout.header_size;
}

SLOW_PATH static void free_possible_header(void *pointer)
{
    table_record record;
    if (!table_take(&owners, pointer, &record)) {
        if (may_be_on_loan(pointer))
            release_lent_header(pointer);
    } else if (is_shifted(&record)) {
        pointer = reveal_address(record.shifted.hidden_block);
    } else {
        block_release(reveal_address(record.owner.hidden_payload));
    }
    block_release(pointer);
}

static void untyped_free(void *pointer)
{
    if (table_may_hold(&owners, pointer) || may_be_on_loan(pointer))
        free_possible_header(pointer);
    else
        block_release(pointer);
}

/* As object_move, into a header's block of `size` bytes. */
static void *grow_lent_object(loan *lent, void *old, size_t size)
{
    memshift_layout layout = lent->layout;
    size_t wanted = payload_size(&layout, size);
    layout.header_size = larger(size, layout.header_size);
    void *payload = block_allocate_successor(lent->payload, wanted, layout.alignment, layout.flags);
    void *header = payload ? allocate_header(&layout, 0) : NULL;
    if (!header) {
        block_release(payload);
        return fail_with(ENOMEM);
    }
    memcpy(header, old, smaller(block_usable_size(old), layout.header_size));
    store_payload(&layout, header, payload);
    block_hand_over(payload, lent->payload, wanted);
    lent->payload = payload;
    block_release(old);
    return header;
}

/* The allocator would mean the header's size, and other code a total. Both get what they need. */
SLOW_PATH static void *resize_possible_loan(void *block, size_t size, size_t alignment,
                                            unsigned flags)
{
    mutex_lock(&loans_lock);
    loan *lent = loan_of_block(block);
    void *resized;
    if (lent && payload_size(&lent->layout, size) > block_usable_size(lent->payload))
        resized = grow_lent_object(lent, block, size);
    else
        resized = block_resize(block, larger(size, lent ? lent->layout.header_size : 0), alignment,
                               flags);
    if (lent && resized)
        set_loan_header(lent, resized);
    mutex_unlock(&loans_lock);
    return resized;
}

static void *untyped_resize(void *pointer, size_t size, size_t alignment, unsigned flags)
{
    table_record record;
    if (table_get(&owners, pointer, &record))
        return is_shifted(&record) ? shifted_resize(pointer, size, &record.shifted.shift)
                                   : object_resize(&record.owner.layout, pointer, size);
    if (!size) {
        untyped_free(pointer);
        return NULL;
    }
    return may_be_on_loan(pointer) ? resize_possible_loan(pointer, size, alignment, flags)
                                   : block_resize(pointer, size, alignment, flags);
}

/* A caller that may be the allocator is told of the header's own block. */
SLOW_PATH static size_t usable_size_of_possible_loan(const void *block, uintptr_t frame)
{
    mutex_lock(&loans_lock);
    const loan *lent = loan_of_block(block);
    bool is_abandoned =
        lent && (!lent->pending || (is_own_book(lent->book) && frame > lent->frame));
    size_t size = is_abandoned ? lent->layout.old_offset + block_usable_size(lent->payload)
                               : block_usable_size(block);
    mutex_unlock(&loans_lock);
    return size;
}

/* For a tracked header: the largest old total that its payload can hold. */
static size_t untyped_usable_size(const void *pointer)
{
    table_record record;
    if (find_shifted(pointer, &record))
        return shifted_usable_size(pointer, &record);
    if (table_get(&owners, pointer, &record))
        return record.owner.layout.old_offset +
               block_usable_size(reveal_address(record.owner.hidden_payload));
    if (may_be_on_loan(pointer))
        return usable_size_of_possible_loan(pointer, FRAME_ADDRESS());
    return block_usable_size(pointer);
}
