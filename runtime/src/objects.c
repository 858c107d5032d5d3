/* The life of an object. */

static void *allocate_header(const memshift_layout *layout, unsigned zeroed)
{
    if (layout->flags & MEMSHIFT_HEADER_ON_HEAP)
        return block_allocate(layout->header_size, GPU_CACHE_LINE, MEMSHIFT_USM | zeroed);
    return zeroed ? LIBC(calloc)(1, layout->header_size) : LIBC(malloc)(layout->header_size);
}

/* Takes ownership of `payload`, which is NULL if its allocation failed. */
static void *wrap_in_header(const memshift_layout *layout, void *payload, unsigned zeroed)
{
    if (!payload)
        return NULL;
    void *header = allocate_header(layout, zeroed);
    if (header && attach_payload(layout, header, payload))
        return fill_added_members(layout, header, 0);
    block_release(header);
    block_release(payload);
    return fail_with(ENOMEM);
}

static void *object_allocate(const memshift_layout *layout, size_t total, unsigned zeroed)
{
    size_t size = payload_size(layout, total);
    return wrap_in_header(layout, block_allocate(size, layout->alignment, layout->flags | zeroed),
                          zeroed);
}

static void object_release(const memshift_layout *layout, void *object)
{
    if (object) {
        block_release(detach_payload(layout, object));
        store_payload(layout, object, NULL);
    }
}

/* The new object is complete before the old one is touched. Its header is new as well, since
 * old code repairs its pointers into the array only if the result differs from the argument. */
static void *object_move(const memshift_layout *layout, void *object, size_t size)
{
    void *old = load_payload(layout, object);
    void *payload = block_allocate_successor(old, size, layout->alignment, layout->flags);
    void *header = wrap_in_header(layout, payload, 0);
    if (!header)
        return old && size <= block_usable_size(old) ? object : NULL;
    memcpy(header, object, layout->header_size);
    store_payload(layout, header, payload);
    block_hand_over(payload, detach_payload(layout, object), size);
    block_release(object);
    return header;
}

static void *object_resize(const memshift_layout *layout, void *object, size_t total)
{
    if (!object)
        return object_allocate(layout, total, 0);
    if (!total) {
        object_release(layout, object);
        block_release(object);
        return NULL;
    }
    size_t size = payload_size(layout, total);
    if (block_resize_in_place(load_payload(layout, object), size, layout->alignment, layout->flags))
        return object;
    return object_move(layout, object, size);
}
