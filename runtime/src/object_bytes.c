/* Where the bytes of an object's old layout are now, and libc's byte functions over them. */

static size_t payload_size(const memshift_layout *layout, size_t total)
{
    return total > layout->old_offset ? total - layout->old_offset : 0;
}

/* The old offset names the member that came last, and so does not follow one added after it. What
 * lies between it and the pointer is therefore padding, added members, or both. */
static bool covers_fixed_part(const memshift_layout *layout, size_t total)
{
    return total && total >= layout->old_offset;
}

static size_t head_size(const memshift_layout *layout, size_t total)
{
    return covers_fixed_part(layout, total) ? layout->pointer_offset
                                            : smaller(total, layout->pointer_offset);
}

static size_t pointer_end(const memshift_layout *layout)
{
    return layout->pointer_offset + sizeof(void *);
}

/* Of the members that were added or moved behind the pointer. */
static size_t rear_size(const memshift_layout *layout, size_t total)
{
    return covers_fixed_part(layout, total) ? layout->header_size - pointer_end(layout) : 0;
}

static void *move_members(const memshift_layout *layout, void *to, const void *from, size_t total)
{
    size_t rear = pointer_end(layout);
    memmove((char *)to + rear, (const char *)from + rear, rear_size(layout, total));
    return memmove(to, from, head_size(layout, total));
}

/* Whether more lies before the pointer than its alignment explains. */
static bool has_added_members(const memshift_layout *layout)
{
    size_t natural = MEMSHIFT_ALIGNOF(void *);
    size_t alignment = layout->pointer_offset % natural ? 1 : natural;
    return !(layout->flags & MEMSHIFT_EXACT_OFFSET) &&
           layout->pointer_offset > round_up(layout->old_offset, alignment);
}

/* For a new header, so that memcmp finds the padding among added members initialised. */
static void *fill_added_members(const memshift_layout *layout, void *header, int byte)
{
    if (has_added_members(layout))
        memset((char *)header + layout->old_offset, byte,
               layout->pointer_offset - layout->old_offset);
    if (layout->flags & MEMSHIFT_HAS_REAR)
        memset((char *)header + pointer_end(layout), byte,
               layout->header_size - pointer_end(layout));
    return header;
}

/* Through memcpy, because in a packed struct the pointer is unaligned. */
static void *load_payload(const memshift_layout *layout, const void *header)
{
    void *payload;
    memcpy(&payload, (const char *)header + layout->pointer_offset, sizeof payload);
    return payload;
}

static void store_payload(const memshift_layout *layout, void *header, void *payload)
{
    memcpy((char *)header + layout->pointer_offset, &payload, sizeof payload);
}

void *memshift_object_memset(const memshift_layout *layout, void *object, int byte, size_t total)
{
    size_t size = payload_size(layout, total);
    if (size)
        memset(load_payload(layout, object), byte, size);
    memset((char *)object + pointer_end(layout), byte, rear_size(layout, total));
    return memset(object, byte, head_size(layout, total));
}

void *memshift_object_memmove(const memshift_layout *layout, void *to, const void *from,
                              size_t total)
{
    size_t size = payload_size(layout, total);
    if (size)
        memmove(load_payload(layout, to), load_payload(layout, from), size);
    return move_members(layout, to, from, total);
}

void *memshift_object_assign(const memshift_layout *layout, void *to, const void *from,
                             size_t total)
{
    size_t size = payload_size(layout, total);
    if (!size || load_payload(layout, from))
        return memshift_object_memmove(layout, to, from, total);
    memset(load_payload(layout, to), 0, size);
    return move_members(layout, to, from, total);
}

int memshift_object_memcmp(const memshift_layout *layout, const void *a, const void *b,
                           size_t total)
{
    size_t size = payload_size(layout, total);
    size_t head = head_size(layout, total);
    int order = memcmp(a, b, has_added_members(layout) ? head : smaller(head, layout->old_offset));
    if (!order && layout->flags & MEMSHIFT_HAS_REAR)
        order = memcmp((const char *)a + pointer_end(layout), (const char *)b + pointer_end(layout),
                       rear_size(layout, total));
    return order || !size ? order : memcmp(load_payload(layout, a), load_payload(layout, b), size);
}
