/* Objects that start some way into their block, so that their array lands on a boundary.
 * The owner table leads from each back to its block. */

static bool is_shifted(const table_record *record) { return !record->shifted.header_size; }

static bool find_shifted(const void *object, table_record *record)
{
    return table_get(&owners, object, record) && is_shifted(record);
}

static size_t shift_alignment(const memshift_shift *shift)
{
    return resolve_alignment(shift->memshift_alignment, shift->memshift_flags);
}

/* The bytes that may lie unused between the regions of a carved tail. */
static size_t gap_room(const memshift_shift *shift)
{
    return shift->memshift_gaps * shift_alignment(shift);
}

/* How far into a block at `start` the object goes. */
static size_t lead_at(uintptr_t start, const memshift_shift *shift)
{
    uintptr_t array = start + shift->memshift_offset;
    return round_up(array, shift_alignment(shift)) - array;
}

/* Returns the object, or NULL if the table has no room for it. */
static void *enter_shifted(void *block, const memshift_shift *shift)
{
    char *object = (char *)block + lead_at((uintptr_t)block, shift);
    table_record record = {.shifted = {hide_address(block), 0, *shift}};
    return table_put(&owners, object, record) == TABLE_FULL ? NULL : object;
}

/* Forgets a shifted object, and returns its block. Returns any other pointer as it is. */
static void *unshift(void *pointer)
{
    table_record record;
    if (!find_shifted(pointer, &record) || !table_take(&owners, pointer, &record))
        return pointer;
    return reveal_address(record.shifted.hidden_block);
}

static size_t shifted_block_size(size_t size, const memshift_shift *shift)
{
    return memshift_sum(size, lead_at(0, shift) + gap_room(shift));
}

/* Takes ownership of `block`, which is NULL if its allocation failed. */
static void *object_in_block(void *block, const memshift_shift *shift)
{
    void *object = block ? enter_shifted(block, shift) : NULL;
    if (block && !object)
        block_release(block);
    return object ? object : fail_with(ENOMEM);
}

static void *shifted_allocate(size_t size, const memshift_shift *shift, unsigned zeroed)
{
    void *block = block_allocate(shifted_block_size(size, shift), shift->memshift_alignment,
                                 shift->memshift_flags | zeroed);
    char *object = object_in_block(block, shift);
    if (object) /* a caller that zeroes `size` bytes means the last region too */
        memset(object + size, 0, gap_room(shift));
    return object;
}

static size_t shifted_usable_size(const void *object, const table_record *record)
{
    const char *block = reveal_address(record->shifted.hidden_block);
    size_t lead = (size_t)((const char *)object - block);
    return block_usable_size(block) - lead - gap_room(&record->shifted.shift);
}

/* `old` may also be a plain block, whose bytes become an object. On failure it is whole. */
static void *shifted_resize(void *old, size_t size, const memshift_shift *shift)
{
    if (!old)
        return shifted_allocate(size, shift, 0);
    if (!size) {
        block_release(unshift(old));
        return NULL;
    }
    table_record record;
    bool was_shifted = find_shifted(old, &record);
    char *block = was_shifted ? reveal_address(record.shifted.hidden_block) : old;
    size_t alignment = shift->memshift_alignment, wanted = shifted_block_size(size, shift);
    bool is_placed = was_shifted && block + lead_at(0, shift) == old;
    if (is_placed && block_resize_in_place(block, wanted, alignment, shift->memshift_flags))
        return old;
    size_t held = block_usable_size(block) - (size_t)((char *)old - block);
    size_t kept = memshift_sum(size, gap_room(shift));
    void *successor = block_allocate_successor(block, wanted, alignment, shift->memshift_flags);
    void *object = object_in_block(successor, shift);
    if (!object)
        return is_placed && kept <= held ? old : NULL;
    memcpy(object, old, smaller(held, kept));
    block_release(unshift(old));
    return object;
}

/* For a block of the program's own allocator, which may start anywhere. */
static size_t shifted_request(size_t size, const memshift_shift *shift)
{
    size_t padding = shift->memshift_flags & MEMSHIFT_PAD_64 ? shift_alignment(shift) : 0;
    size_t room = shift_alignment(shift) + gap_room(shift) + padding;
    return size > LARGEST_REQUEST ? size : size + room;
}

static void *shifted_place(void *block, const memshift_shift *shift)
{
    void *object = block ? enter_shifted(block, shift) : NULL;
    if (block && !object)
        die("there is no memory left to record the object at %p", block);
    return object;
}

static size_t unshifted_size(const void *pointer, size_t size)
{
    table_record record;
    return find_shifted(pointer, &record) ? shifted_request(size, &record.shifted.shift) : size;
}
