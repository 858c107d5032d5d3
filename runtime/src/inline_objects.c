/* Objects whose array is aligned inside the header's own block. They have no state here. */

static size_t inline_alignment(const memshift_layout *layout)
{
    return layout->alignment == MEMSHIFT_PAGE ? page_size() : layout->alignment;
}

size_t memshift_inline_room(const memshift_layout *layout)
{
    size_t padding = layout->flags & MEMSHIFT_PAD_64 ? 64 : 0;
    /* A multiple of any scalar's alignment, so that what follows the object stays aligned. */
    return round_up(layout->header_size + inline_alignment(layout) + padding, 16);
}

size_t memshift_inline_size(const memshift_layout *layout, size_t total)
{
    return total > LARGEST_REQUEST ? PTRDIFF_MAX : total + memshift_inline_room(layout);
}

static void *array_in_block(const memshift_layout *layout, void *header)
{
    uintptr_t start = (uintptr_t)header;
    size_t offset = round_up(start + layout->header_size, inline_alignment(layout)) - start;
    return (char *)header + offset;
}

/* A caller's buffer may be placed again when it already holds an object. */
void *memshift_inline_place(const memshift_layout *layout, void *header)
{
    if (!header)
        return NULL;
    void *array = array_in_block(layout, header);
    unsigned compared = MEMSHIFT_EXACT_OFFSET | MEMSHIFT_HAS_REAR;
    bool has_padding = has_added_members(layout) || (layout->flags & compared) == compared;
    if (has_padding && load_payload(layout, header) != array)
        fill_added_members(layout, header, 0);
    store_payload(layout, header, array);
    return header;
}

size_t memshift_inline_offset(const memshift_layout *layout, const void *header)
{
    return header ? (size_t)((const char *)load_payload(layout, header) - (const char *)header) : 0;
}

void *memshift_inline_moved(const memshift_layout *layout, void *header, size_t offset,
                            size_t total)
{
    if (!header || !offset)
        return memshift_inline_place(layout, header);
    store_payload(layout, header, array_in_block(layout, header));
    if (offset != memshift_inline_offset(layout, header))
        memmove(load_payload(layout, header), (char *)header + offset, payload_size(layout, total));
    return header;
}
