/* Objects whose header comes from the program's own allocator, which runs between begin and
 * finish. It may fail, collect garbage or longjmp, so an old object is left alone until finish. */

static atomic_uintptr_t oom_handler;

static memshift_oom_handler set_oom_handler(memshift_oom_handler handler)
{
    return (memshift_oom_handler)atomic_exchange(&oom_handler, (uintptr_t)handler);
}

static void *report_out_of_memory(size_t size)
{
    memshift_oom_handler handler = (memshift_oom_handler)atomic_load(&oom_handler);
    if (!handler)
        die("out of memory for an array of %zu bytes", size);
    handler(size);
    return fail_with(ENOMEM);
}

/* The bits of memshift_state. Its low byte is what a new object is filled with. */
enum {
    FILL_BYTE = 0xff,
    BEGUN_ZEROED = 1 << 8,
    BEGUN_FILLED = 1 << 9,
    BEGUN_APART = 1 << 10,
    BEGIN_FAILED = 1 << 11,
};

static void *allocate_new_payload(const memshift_pending *pending, const void *old)
{
    const memshift_layout *layout = pending->memshift_shape;
    unsigned zeroed = pending->memshift_state & BEGUN_ZEROED ? ZEROED : 0;
    return block_allocate_successor(old, pending->memshift_payload_size, layout->alignment,
                                    layout->flags | zeroed);
}

/* Allocates what `blocks` lacks. On failure, releases them all. */
static bool complete_blocks(const memshift_pending *pending, void *old, reserved_blocks *blocks)
{
    const memshift_layout *layout = pending->memshift_shape;
    size_t size = pending->memshift_payload_size;
    bool has_payload =
        blocks->payload ||
        (old && (size <= block_usable_size(old) ||
                 block_resize_in_place(old, size, layout->alignment, layout->flags)));
    if ((has_payload || (blocks->payload = allocate_new_payload(pending, old))) &&
        (!(pending->memshift_state & BEGUN_APART) || blocks->spare_header ||
         (blocks->spare_header = LIBC(calloc)(1, layout->header_size))))
        return true;
    release_reserved(*blocks);
    return false;
}

static bool lends_header(const memshift_pending *pending)
{
    return pending->memshift_old_header && pending->memshift_shape->flags & MEMSHIFT_TRACKED;
}

/* Everything is allocated now, since nothing should fail once the allocator has succeeded. */
static size_t object_begin(memshift_pending *pending, const memshift_layout *layout, void *old,
                           size_t total, int state)
{
    *pending = (memshift_pending){
        .memshift_shape = layout,
        .memshift_old_header = old,
        .memshift_old_payload = old ? load_payload(layout, old) : NULL,
        .memshift_payload_size = payload_size(layout, total),
        .memshift_state = state,
    };
    reservation_book *book = own_book();
    reservation *entry = book ? vacate_entry(book, pending) : NULL;
    loan *lent = lends_header(pending) ? libc_allocate(sizeof *lent, 1, 0) : NULL;
    reserved_blocks blocks = {NULL, NULL};
    if (!entry || (lends_header(pending) && !lent) ||
        !complete_blocks(pending, pending->memshift_old_payload, &blocks)) {
        block_release(lent);
        pending->memshift_state |= BEGIN_FAILED;
        return PTRDIFF_MAX;
    }
    pending->memshift_reservation = entry;
    pending->memshift_ticket = reserve(book, entry, blocks);
    if (lent) {
        *lent = (loan){
            .payload = detach_payload(layout, old),
            .layout = *layout,
            .book = book,
            .frame = FRAME_ADDRESS(),
        };
        start_loan(lent, pending, old);
    }
    return layout->header_size;
}

static void *move_to_spare(const memshift_layout *layout, void *block, void *spare)
{
    memcpy(spare, block, smaller(layout->header_size, block_usable_size(block)));
    block_release(block);
    return spare;
}

static void *settle_payload(const memshift_pending *pending, void *old, void *successor)
{
    const memshift_layout *layout = pending->memshift_shape;
    size_t size = pending->memshift_payload_size;
    if (successor) {
        if (pending->memshift_state & BEGUN_FILLED)
            memset(successor, pending->memshift_state & FILL_BYTE, size);
        block_hand_over(successor, old, size);
        return successor;
    }
    if (block_resize_in_place(old, size, layout->alignment, layout->flags))
        return old;
    return block_move(old, size, layout->alignment, layout->flags);
}

static void *join(const memshift_pending *pending, void *header, void *old, reserved_blocks blocks)
{
    const memshift_layout *layout = pending->memshift_shape;
    if (!complete_blocks(pending, old, &blocks)) {
        block_release(old);
        return report_out_of_memory(pending->memshift_payload_size);
    }
    if (blocks.spare_header)
        header = move_to_spare(layout, header, blocks.spare_header);
    if (!pending->memshift_old_header)
        fill_added_members(layout, header, pending->memshift_state & FILL_BYTE);
    void *payload = settle_payload(pending, old, blocks.payload);
    if (attach_payload(layout, header, payload))
        return header;
    block_release(payload);
    return report_out_of_memory(pending->memshift_payload_size);
}

/* The old object was never lent, so a rewritten free in the allocator has released all of it. */
static void *finish_after_failure(const memshift_pending *pending, void *header, bool drops)
{
    if (header)
        return report_out_of_memory(pending->memshift_payload_size);
    if (drops && lends_header(pending))
        untyped_release(pending->memshift_old_header);
    else if (drops)
        block_release(pending->memshift_old_payload);
    return NULL;
}

/* `drops` says that an allocator which returns NULL has freed the old header. */
static void *object_finish(memshift_pending *pending, void *header, bool drops)
{
    if (pending->memshift_state & BEGIN_FAILED)
        return finish_after_failure(pending, header, drops);
    reserved_blocks blocks =
        claim_reservation(pending->memshift_reservation, pending->memshift_ticket);
    void *old_header = pending->memshift_old_header, *old = pending->memshift_old_payload;
    if (lends_header(pending))
        old = finish_loan(pending, &old_header);
    if (header)
        return join(pending, header, old, blocks);
    release_reserved(blocks);
    if (drops || !old_header)
        block_release(old);
    else if (!attach_payload(pending->memshift_shape, old_header, old))
        report_out_of_memory(pending->memshift_payload_size);
    return NULL;
}
