/* Aligned blocks on Windows, whose free takes none. Each lies inside a block of the process's heap,
 * which all DLLs share, behind a tag that tells it from a block of malloc's. */

enum { LEAST_ALIGNMENT = 64 };

typedef struct {
    void *allocation;
    size_t size;
    uint64_t seal; /* of the two, and of the block's address */
} block_tag;

static void zero_lazily(char *block, size_t size) { memset(block, 0, size); }

static uint64_t seal_of(const void *block, const void *allocation, size_t size)
{
    uint64_t odd = (uint64_t)0x9e3779b9 << 32 | 0x7f4a7c15, mixed = (uintptr_t)block * odd;
    mixed = (mixed ^ mixed >> 32 ^ (uintptr_t)allocation) * odd;
    return (mixed ^ mixed >> 32 ^ size) * odd | 1;
}

#if defined(__GNUC__) || defined(__clang__)
#define UNSANITIZED __attribute__((__no_sanitize_address__))
#elif defined(__SANITIZE_ADDRESS__)
#define UNSANITIZED __declspec(no_sanitize_address)
#else
#define UNSANITIZED
#endif

/* NULL for a block of malloc's. What precedes one is not ours, and may be no memory at all. */
static UNSANITIZED block_tag *tag_of(const void *block)
{
    block_tag *tag = (block_tag *)((uintptr_t)block - sizeof *tag);
    if (!block || !is_aligned(block, LEAST_ALIGNMENT) ||
        (is_aligned(block, page_size()) && IsBadReadPtr(tag, sizeof *tag)))
        return NULL;
    return tag->seal == seal_of(block, tag->allocation, tag->size) ? tag : NULL;
}

static void *libc_allocate(size_t size, size_t alignment, unsigned flags)
{
    size_t boundary = larger(alignment, LEAST_ALIGNMENT);
    char *allocation = (char *)HeapAlloc(GetProcessHeap(), flags & ZEROED ? HEAP_ZERO_MEMORY : 0,
                                         sizeof(block_tag) + boundary + size);
    if (!allocation)
        return NULL;
    size_t start = round_up((uintptr_t)allocation + sizeof(block_tag), boundary);
    block_tag *tag = (block_tag *)(void *)(allocation + (start - (uintptr_t)allocation)) - 1;
    tag->allocation = allocation;
    tag->size = size;
    tag->seal = seal_of(tag + 1, allocation, size);
    return tag + 1;
}

static size_t libc_usable_size(const void *block)
{
    block_tag *tag = tag_of(block);
    return tag ? tag->size : LIBC(malloc_usable_size)((void *)(uintptr_t)block);
}

static void libc_release(void *block)
{
    block_tag *tag = tag_of(block);
    if (tag) {
        *(volatile uint64_t *)&tag->seal = 0;
        HeapFree(GetProcessHeap(), 0, tag->allocation);
    } else {
        LIBC(free)(block);
    }
}

/* A block of malloc's stays one, since its owner may yet give it to free. */
#define can_realign(block, alignment) (tag_of(block) != NULL)
