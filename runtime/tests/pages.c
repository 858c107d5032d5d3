/* What the heaps do to pages. Sanitizers change all of that, so this runs without them. */
#include "families.h"

#include <malloc.h>
#include <sys/mman.h>

static bool is_mapped(void *block) { return msync(block, page(), MS_ASYNC) == 0; }

/* qemu answers for the host's pages, so the number of flags says how large each is. */
static size_t resident_bytes(void *start, size_t size)
{
    enum { UNWRITTEN = 0x80 };
    size_t room = size / 4096, count = 0, resident = 0;
    unsigned char *flags = memset(malloc(room), UNWRITTEN, room);
    CHECK(mincore(start, size, flags) == 0);
    for (; count < room && flags[count] != UNWRITTEN; count++)
        resident += flags[count] & 1;
    free(flags);
    return resident * (size / count);
}

static size_t resident_in_heap(void)
{
    void *starts[256];
    size_t sizes[256], count = memshift_usm_chunks(starts, sizes, 256), resident = 0;
    CHECK(count <= 256);
    for (size_t i = 0; i < count; i++)
        resident += resident_bytes(starts[i], sizes[i]);
    return resident;
}

static void *forbidden_pages(size_t size, void *context)
{
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    (void)context;
    CHECK(pages != MAP_FAILED && mprotect(pages, size, PROT_NONE) == 0);
    return pages;
}

static void unmap(void *pages, size_t size, void *context)
{
    (void)context;
    CHECK(munmap(pages, size) == 0);
}

static void *churn_without_touching(void *seed)
{
    static _Atomic(void *) blocks[4000];
    uint64_t state = (uintptr_t)seed;
    for (size_t step = 0; step < 100000; step++) {
        size_t size = 1 + random_size(&state, 21);
        void *block = memshift_usm_alloc(size, (size_t)1 << next_random(&state) % 18);
        CHECK(block && memshift_usable_size(block) >= size);
        CHECK(memshift_usm_realloc(block, size) == block);
        memshift_free(atomic_exchange(&blocks[next_random(&state) % COUNT_OF(blocks)], block));
    }
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        memshift_free(atomic_exchange(&blocks[i], NULL));
    return NULL;
}

static void touch_a_block(void) { *(volatile char *)memshift_usm_malloc(1) = 1; }

static void allocating_and_freeing_touch_no_payload_page(void)
{
    CHECK(memshift_use_custom(forbidden_pages, unmap, NULL) == 0);
    CHECK(!succeeds_in_child(touch_a_block));
    run_threads(churn_without_touching, 2);
    CHECK(usm_heap_is_empty());
}

static int compare_pages(const void *a, const void *b)
{
    uintptr_t left = *(const uintptr_t *)a, right = *(const uintptr_t *)b;
    return (left > right) - (left < right);
}

/* Only a block's first and last page could hold anything else. */
static void no_page_is_shared_with_malloc(void)
{
    enum { COUNT = 20000 };
    static uintptr_t ours[2 * COUNT], theirs[2 * COUNT];
    uint64_t state = 1;
    for (size_t i = 0; i < 2 * COUNT; i += 2) {
        size_t size = 1 + random_size(&state, i % 64 ? 12 : 20);
        uintptr_t usm = (uintptr_t)memshift_usm_malloc(size), libc = (uintptr_t)malloc(size);
        CHECK(usm && libc && !memshift_usm_contains((void *)libc));
        ours[i] = usm / page(), ours[i + 1] = (usm + size - 1) / page();
        theirs[i] = libc / page(), theirs[i + 1] = (libc + size - 1) / page();
    }
    qsort(ours, COUNT_OF(ours), sizeof *ours, compare_pages);
    for (size_t i = 0; i < COUNT_OF(theirs); i++)
        CHECK(!bsearch(&theirs[i], ours, COUNT_OF(ours), sizeof *ours, compare_pages));
}

static void *from_malloc(size_t size, void *context) { return (void)context, malloc(size); }
static void to_free(void *p, size_t size, void *context) { (void)size, (void)context, free(p); }

static void no_page_is_shared_even_if_chunks_come_from_malloc(void)
{
#ifdef __GLIBC__
    CHECK(mallopt(M_MMAP_MAX, 0));
#endif
    CHECK(memshift_use_custom(from_malloc, to_free, NULL) == 0);
    no_page_is_shared_with_malloc();
}

static void usm_blocks_are_whole_cache_lines_with_little_waste(void)
{
    for (size_t size = 1; size < 2 * MIB; size += 1 + size / 300) {
        void *block = memshift_usm_malloc(size);
        size_t usable = memshift_usable_size(block);
        CHECK(usable % 128 == 0 && usable >= size && usable <= size + 127 + size / 4);
        memshift_free(block);
    }
}

static void idle_memory_goes_back_unasked(void)
{
    enum { COUNT = 20000, SIZE = 8000 };
    static void *blocks[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        blocks[i] = memset(memshift_usm_malloc(SIZE), 1, SIZE);
    CHECK(resident_in_heap() >= (size_t)COUNT * SIZE);
    /* The survivors keep most chunks alive, so whole chunks are not all that must go back. */
    for (size_t step = 0; step < COUNT; step++)
        if (step * 7919 % COUNT % 500)
            memshift_free(blocks[step * 7919 % COUNT]);
    CHECK(resident_in_heap() < 40 * MIB);
    memshift_usm_trim();
    CHECK(resident_in_heap() < 4 * MIB);
    for (size_t i = 0; i < COUNT; i += 500) {
        CHECK(((char *)blocks[i])[0] == 1 && ((char *)blocks[i])[SIZE - 1] == 1);
        memshift_free(blocks[i]);
    }
    CHECK(usm_heap_is_empty());
}

static void scattered_frees_leave_little_in_the_thread_cache(void)
{
    enum { COUNT = 400000 };
    static void *blocks[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        blocks[i] = memset(memshift_usm_malloc(128 + i % 4 * 128), 1, 128 + i % 4 * 128);
    CHECK(resident_in_heap() > 120 * MIB);
    for (size_t step = 0; step < COUNT; step++)
        memshift_free(blocks[step * 7919 % COUNT]);
    CHECK(resident_in_heap() < 40 * MIB);
}

static void freed_runs_coalesce(void)
{
    void *quarters[4];
    for (size_t i = 0; i < 4; i++)
        quarters[i] = memshift_usm_malloc(MIB);
    uintptr_t first = (uintptr_t)quarters[0];
    for (size_t i = 0; i < 4; i++)
        memshift_free(quarters[(size_t[]){1, 3, 0, 2}[i]]);
    CHECK((uintptr_t)memshift_usm_malloc(4 * MIB) == first && usm_chunk_count() == 1);
}

static void a_repeated_large_request_reuses_its_chunk(void)
{
    for (int i = 0; i < 10; i++) {
        memshift_free(memshift_usm_malloc(9 * MIB + 1));
        CHECK(usm_chunk_count() == 1);
    }
}

static void libc_may_reuse_a_returned_chunks_addresses(void)
{
    uintptr_t start = (uintptr_t)memshift_usm_malloc(100 * MIB);
    memshift_free((void *)start);
    CHECK(usm_chunk_count() == 0);
    char *foreign = malloc(50 * MIB);
    CHECK((uintptr_t)foreign - start < 100 * MIB && !memshift_usm_contains(foreign));
    void *first_page = (void *)((uintptr_t)foreign / page() * page());
    memshift_free(foreign);
    CHECK(!is_mapped(first_page));
}

FOR_EACH_FAMILY(a_large_calloc_stays_untouched)
{
    for (size_t size = MIB; size <= 64 * MIB; size *= 4) {
        char *block = heap->calloc(size, 1);
        CHECK(resident_bytes((void *)((uintptr_t)block / page() * page()), size) < size / 4);
        CHECK(!block[0] && !block[size / 2] && !block[size - 1]);
        memshift_free(block);
    }
}

static void zero_copy_sizes_are_multiples_of_64(void)
{
    for (size_t size = 1; size < 300; size++) {
        void *block = zero_copy_malloc(size);
        CHECK(aligned_to(block, 4096) && memshift_usable_size(block) >= memshift_round_size(size));
        free(block);
    }
}

static size_t bytes_in_malloc(void)
{
#ifdef __GLIBC__
    return mallinfo2().uordblks + mallinfo2().hblkhd;
#else
    return 0;
#endif
}

static void metal_blocks_are_mappings_of_their_own(void)
{
    size_t in_malloc = bytes_in_malloc();
    void *block = metal_malloc(page() + 1);
    CHECK(aligned_to(block, page()) && memshift_usable_size(block) == 2 * page());
    CHECK(bytes_in_malloc() == in_malloc && is_mapped(block));
    memshift_free(block);
    CHECK(!is_mapped(block));
}

static size_t mapped_pages(void)
{
    size_t count;
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(fscanf(file, "%zu", &count) == 1 && fclose(file) == 0);
    return count;
}

/* Linux allows a process 65,530 mappings unless told otherwise, and each hole makes one more. */
static void mapped_blocks_all_go_back_however_scattered(void)
{
    static void *blocks[150000];
    size_t before = mapped_pages();
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        CHECK(blocks[i] = metal_malloc(1));
    for (size_t first = 0; first < 2; first++)
        for (size_t i = first; i < COUNT_OF(blocks); i += 2)
            memshift_free(blocks[i]);
    CHECK(mapped_pages() < before + 1000);
}

TEST_MAIN(CASE(allocating_and_freeing_touch_no_payload_page), CASE(no_page_is_shared_with_malloc),
          CASE(no_page_is_shared_even_if_chunks_come_from_malloc),
          CASE(usm_blocks_are_whole_cache_lines_with_little_waste),
          CASE(idle_memory_goes_back_unasked),
          CASE(scattered_frees_leave_little_in_the_thread_cache), CASE(freed_runs_coalesce),
          CASE(a_repeated_large_request_reuses_its_chunk),
          CASE(libc_may_reuse_a_returned_chunks_addresses), CASE(a_large_calloc_stays_untouched),
          CASE(zero_copy_sizes_are_multiples_of_64), CASE(metal_blocks_are_mappings_of_their_own),
          CASE(mapped_blocks_all_go_back_however_scattered))
