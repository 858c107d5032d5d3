/* free, realloc and usable size for a pointer that may be a tracked header or any block. */

/* Returns the size of the header, or 0 if this is none. */
static size_t untyped_release(void *pointer)
{
    table_record record;
    if (!table_take(&owners, pointer, &record))
        return 0;
    block_release(reveal_address(record.owner.hidden_payload));
    return record.owner.layout.header_size;
}

SLOW_PATH static void free_possible_header(void *pointer)
{
    untyped_release(pointer);
    block_release(pointer);
}

static void untyped_free(void *pointer)
{
    if (table_may_hold(&owners, pointer))
        free_possible_header(pointer);
    else
        block_release(pointer);
}

static void *untyped_resize(void *pointer, size_t size, size_t alignment, unsigned flags)
{
    table_record record;
    if (table_get(&owners, pointer, &record))
        return object_resize(&record.owner.layout, pointer, size);
    if (size)
        return block_resize(pointer, size, alignment, flags);
    block_release(pointer);
    return NULL;
}

/* For a tracked header: the largest old total that its payload can hold. */
static size_t untyped_usable_size(const void *pointer)
{
    table_record record;
    if (!table_get(&owners, pointer, &record))
        return block_usable_size(pointer);
    return record.owner.layout.old_offset +
           block_usable_size(reveal_address(record.owner.hidden_payload));
}
