/* Aligned blocks where libc has them, so that its own free takes one like any other. */

#define LIBC(function) function

enum { LARGE_CALLOC = 256 << 10 };

/* calloc leaves the fresh pages of a large block untouched, and sparse tables count on that. */
#if defined(__linux__) && !defined(__alpha__)
/* Judges by the first 64 KiB. */
static bool seems_resident(char *pages)
{
    unsigned char flags[16];
    memset(flags, 1, sizeof flags);
    return !mincore(pages, 64 << 10, flags) && !memchr(flags, 0, sizeof flags);
}

static void zero_lazily(char *block, size_t size)
{
    enum { ALWAYS_LAZY = 32 << 20 };
    if (size >= LARGE_CALLOC) {
        size_t page = page_size(), before = round_up((uintptr_t)block, page) - (uintptr_t)block;
        size_t pages = (size - before) / page, after = before + pages * page;
        /* Memory that is being reused is quicker to clear than to fault in again. */
        bool is_warm = size < ALWAYS_LAZY && seems_resident(block + before + pages / 2 * page);
        if (!is_warm && !madvise(block + before, pages * page, MADV_DONTNEED)) {
            memset(block, 0, before);
            memset(block + after, 0, size - after);
            return;
        }
    }
    memset(block, 0, size);
}

#define try_calloc(size, alignment) ((void *)0)
#else
static void zero_lazily(char *block, size_t size) { memset(block, 0, size); }

/* The allocators of macOS and the BSDs start a large block on a page. */
static void *try_calloc(size_t size, size_t alignment)
{
    void *block = size >= LARGE_CALLOC ? calloc(1, size) : NULL;
    if (is_aligned(block, alignment))
        return block;
    free(block);
    return NULL;
}
#endif

static void *libc_allocate(size_t size, size_t alignment, unsigned flags)
{
    void *block = flags & ZEROED ? try_calloc(size, alignment) : NULL;
    if (block)
        return block;
    if (posix_memalign(&block, larger(alignment, sizeof block), size))
        return NULL;
    if (flags & ZEROED)
        zero_lazily((char *)block, size);
    return block;
}

static size_t libc_usable_size(const void *block)
{
    return malloc_usable_size((void *)(uintptr_t)block);
}

static void libc_release(void *block) { free(block); }

/* Whether a resize is ours to do. If not, it is left to realloc. */
#define can_realign(block, alignment) ((alignment) != 0)
