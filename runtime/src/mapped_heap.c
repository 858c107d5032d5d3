/* The mapped heap: each block is a mapping of its own, as Metal's no-copy buffers require. */

enum { SMALLEST_PAGE = 4096 };

static address_table mapped_blocks;

/* Freed blocks whose addresses the kernel would not take back yet. */
typedef struct stranded_block {
    struct stranded_block *next;
    void *start;
    size_t size;
} stranded_block;

static mutex stranded_lock;
static stranded_block *stranded_blocks;

/* Each mapping that goes may let the kernel cut another in two. */
static void unmap_block(void *start, size_t size)
{
    int saved = errno;
    bool is_gone = unmap_pages(start, size);
    stranded_block *entry = is_gone ? NULL : malloc(sizeof *entry);
    mutex_lock(&stranded_lock);
    if (entry) {
        *entry = (stranded_block){stranded_blocks, start, size};
        stranded_blocks = entry;
    }
    while (is_gone && (entry = stranded_blocks) && unmap_pages(entry->start, entry->size)) {
        stranded_blocks = entry->next;
        free(entry);
    }
    mutex_unlock(&stranded_lock);
    errno = saved;
}

static bool find_mapped_block(const void *block, table_record *record)
{
    return is_aligned(block, SMALLEST_PAGE) && table_get(&mapped_blocks, block, record);
}

/* Under ASan one more byte, so that even a block of whole pages ends in poison. */
static size_t mapped_capacity(size_t size)
{
    return round_up(larger(size + under_asan(), 1), page_size());
}

static size_t mapped_usable_size(const table_record *record)
{
    return under_asan() ? record->block.size : record->block.capacity;
}

static void *mapped_allocate(size_t size, size_t alignment)
{
    size_t capacity = mapped_capacity(size);
    void *block = map_aligned_pages(capacity, alignment);
    table_record record = {.block = {size, capacity, alignment}};
    if (!block)
        return NULL;
    if (table_put(&mapped_blocks, block, record) == TABLE_FULL) {
        unmap_pages(block, capacity);
        return NULL;
    }
    sanitizers_adopt_region(block, capacity);
    expose_only(block, size, capacity);
    count_allocation(&aligned_allocations);
    return block;
}

/* Returns false if the block is not of this heap. */
static bool mapped_release(void *block)
{
    table_record record;
    if (!is_aligned(block, SMALLEST_PAGE) || !table_take(&mapped_blocks, block, &record))
        return false;
    sanitizers_forget_region(block, record.block.capacity);
    unmap_block(block, record.block.capacity);
    count_free();
    return true;
}

static bool mapped_resize_in_place(void *block, table_record record, size_t size)
{
    if (!is_good_fit(record.block.capacity, mapped_capacity(size), 0))
        return false;
    if (under_asan()) {
        record.block.size = size;
        if (table_put(&mapped_blocks, block, record) == TABLE_FULL)
            return false;
        expose_only(block, size, record.block.capacity);
    }
    return true;
}
