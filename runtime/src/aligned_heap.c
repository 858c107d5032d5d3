/* The aligned heap: plain blocks of the system allocator, so that a stray free() works and
 * sanitizers see each one. Pointers that the runtime never allocated end up here too. */
#if defined(__APPLE__)
#include <malloc/malloc.h>
#define malloc_usable_size malloc_size
#elif defined(__FreeBSD__)
#include <malloc_np.h>
#else
#include <malloc.h>
#endif

/* Holds every block while statistics are on, and otherwise only those with OWN_ALIGNMENT. */
static address_table aligned_blocks;

static size_t libc_usable_size(const void *block)
{
    return malloc_usable_size((void *)(uintptr_t)block);
}

/* Under ASan a block keeps its exact size, since padding would hide small overflows. */
static size_t padded_size(size_t size, unsigned flags)
{
    size = larger(size, 1);
    return flags & MEMSHIFT_PAD_64 && !under_asan() ? round_up(size, 64) : size;
}

static void *libc_allocate(size_t size, size_t alignment)
{
    void *block;
    return posix_memalign(&block, larger(alignment, sizeof block), size) ? NULL : block;
}

/* calloc leaves the pages of a huge block untouched, and sparse tables count on that. */
static void zero_lazily(char *block, size_t size)
{
    if (size >= (size_t)32 << 20) {
        size_t page = page_size(), before = round_up((uintptr_t)block, page) - (uintptr_t)block;
        size_t whole = (size - before) / page * page;
        if (discard_pages(block + before, whole)) {
            memset(block, 0, before);
            memset(block + before + whole, 0, size - before - whole);
            return;
        }
    }
    memset(block, 0, size);
}

/* `alignment` is 0 unless the block has to remember its own. */
static bool record_aligned_block(void *block, size_t alignment)
{
    table_outcome outcome =
        table_put(&aligned_blocks, block, (table_record){.block.alignment = alignment});
    if (outcome == TABLE_REPLACED)
        count_free(); /* the last block at this address went to a stray free() */
    return outcome != TABLE_FULL;
}

static void *aligned_allocate(size_t size, size_t alignment, unsigned flags)
{
    size = padded_size(size, flags);
    void *block = libc_allocate(size, alignment);
    if (!block)
        return NULL;
    size_t own_alignment = flags & OWN_ALIGNMENT ? alignment : 0;
    if ((own_alignment || stats_enabled) && !record_aligned_block(block, own_alignment)) {
        free(block);
        return NULL;
    }
    if (flags & ZEROED)
        zero_lazily(block, size);
    count_allocation(&aligned_allocations);
    return block;
}

static void aligned_release(void *block)
{
    int saved = errno;
    table_record record;
    if (table_take(&aligned_blocks, block, &record))
        count_free();
    free(block);
    errno = saved;
}

static bool aligned_fits(void *block, size_t size, size_t alignment, unsigned flags)
{
    size_t capacity = libc_usable_size(block);
    size = padded_size(size, flags);
    return is_aligned(block, alignment) &&
           (under_asan() ? size == capacity : is_good_fit(capacity, size, GPU_CACHE_LINE));
}

/* Not through realloc: if that moved the block to a bad address and the copy to a good one then
 * failed, the original would be gone. */
static void *move_aligned(void *block, size_t size, size_t alignment, unsigned flags)
{
    size_t old_size = libc_usable_size(block);
    size = padded_size(size, flags);
    void *moved = under_asan() ? NULL : libc_allocate(grown_capacity(old_size, size), alignment);
    if (!moved && !(moved = libc_allocate(size, alignment)))
        return size <= old_size && is_aligned(block, alignment) ? block : NULL;
    memcpy(moved, block, smaller(old_size, size));
    free(block);
    return moved;
}

/* With `alignment` 0, a block that remembers none of its own goes to libc's realloc.
 * A foreign block stays foreign: it is not counted, since its owner may call free() on it. */
static void *aligned_resize(void *block, size_t size, size_t alignment, unsigned flags)
{
    table_record record = {.block.alignment = 0};
    bool recorded = table_take(&aligned_blocks, block, &record);
    uintptr_t old_address = hide_address(block);
    void *resized = block;
    alignment = larger(alignment, record.block.alignment);
    if (!alignment)
        resized = realloc(block, size);
    else if (!aligned_fits(block, size, alignment, flags))
        resized = move_aligned(block, size, alignment, flags);
    if (!recorded)
        return resized;
    record_aligned_block(resized ? resized : reveal_address(old_address), record.block.alignment);
    if (resized && hide_address(resized) != old_address) {
        count_allocation(&aligned_allocations); /* as in the other heaps, a move is a new block */
        count_free();
    }
    return resized;
}
