/* Objects whose header comes from the program's own allocator, which runs between begin and
 * finish. It may fail, collect garbage or longjmp, so an old object is left alone until finish. */

static _Atomic(memshift_oom_handler) oom_handler;

static memshift_oom_handler set_oom_handler(memshift_oom_handler handler)
{
    return atomic_exchange(&oom_handler, handler);
}

static void *report_out_of_memory(size_t size)
{
    memshift_oom_handler handler = atomic_load(&oom_handler);
    if (!handler)
        die("out of memory for an array of %zu bytes", size);
    handler(size);
    return fail_with(ENOMEM);
}

/* Returns false if the object needs a new payload and there is no room for one. */
static bool reserve_payload(memshift_pending *pending, unsigned zeroed)
{
    const memshift_layout *layout = pending->memshift_shape;
    size_t size = pending->memshift_payload_size;
    void *old = pending->memshift_old_payload;
    if (old && (size <= block_usable_size(old) ||
                block_resize_in_place(old, size, layout->alignment, layout->flags)))
        return true;
    pending->memshift_new_payload =
        block_allocate_successor(old, size, layout->alignment, layout->flags | zeroed);
    return pending->memshift_new_payload != NULL;
}

static size_t object_begin(memshift_pending *pending, const memshift_layout *layout, void *old,
                           size_t total, int zero)
{
    *pending = (memshift_pending){
        .memshift_shape = layout,
        .memshift_old_header = old,
        .memshift_old_payload = old ? load_payload(layout, old) : NULL,
        .memshift_payload_size = payload_size(layout, total),
    };
    if (!reserve_payload(pending, zero ? ZEROED : 0)) {
        /* The entry stays: an allocator that fails is likely to longjmp, or to free `old`. */
        pending->memshift_failed = 1;
        return PTRDIFF_MAX;
    }
    if (old)
        detach_payload(layout, old);
    return layout->header_size;
}

static void undo_begin(const memshift_pending *pending)
{
    block_release(pending->memshift_new_payload);
    if (pending->memshift_old_header &&
        !attach_payload(pending->memshift_shape, pending->memshift_old_header,
                        pending->memshift_old_payload))
        report_out_of_memory(pending->memshift_payload_size);
}

static void *settle_payload(const memshift_pending *pending)
{
    const memshift_layout *layout = pending->memshift_shape;
    size_t size = pending->memshift_payload_size;
    void *old = pending->memshift_old_payload;
    if (pending->memshift_new_payload) {
        block_hand_over(pending->memshift_new_payload, old, size);
        return pending->memshift_new_payload;
    }
    if (block_resize_in_place(old, size, layout->alignment, layout->flags))
        return old;
    return block_move(old, size, layout->alignment, layout->flags);
}

static void *object_finish(memshift_pending *pending, void *header)
{
    if (pending->memshift_failed)
        return header ? report_out_of_memory(pending->memshift_payload_size) : NULL;
    if (!header) {
        undo_begin(pending);
        return NULL;
    }
    void *payload = settle_payload(pending);
    if (attach_payload(pending->memshift_shape, header, payload))
        return header;
    block_release(payload);
    return report_out_of_memory(pending->memshift_payload_size);
}
