/* Faults that other allocators have shipped. Deadlock after fork is in threads.c, and a free
 * after the driver has shut down is in providers/configured.c. */
#include "families.h"

FOR_EACH_FAMILY(realloc_keeps_alignment)
{
    const size_t sizes[] = {10, 300, 9000, 300000, 70000, 1};
    for (size_t alignment = 128; alignment <= MIB; alignment *= 8) {
        void *block = heap->memalign(alignment, 1);
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            block = heap->realloc(block, sizes[i]);
            CHECK(aligned_to(block, alignment) && aligned_to(block, heap->alignment));
        }
        memshift_free(block);
    }
}

static void keeps_alignment_through(const family *heap, void *(*resize)(void *, size_t))
{
    void *blocks[20];
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        blocks[i] = resize(resize(heap->malloc(8), 5000 + 16 * i), 300000);
        CHECK(aligned_to(blocks[i], heap->alignment));
    }
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        memshift_free(blocks[i]);
}

FOR_EACH_FAMILY(any_realloc_keeps_alignment)
{
    keeps_alignment_through(heap, memshift_realloc);
    for (size_t i = 0; i < COUNT_OF(families); i++)
        keeps_alignment_through(heap, families[i].realloc);
}

FOR_EACH_FAMILY(realloc_copies_from_the_start)
{
    for (size_t alignment = 128; alignment <= MIB; alignment *= 8) {
        void *block = heap->memalign(alignment, 777);
        fill(block, 777, 9);
        CHECK(holds(block = heap->realloc(block, 400000), 777, 9));
        CHECK(holds(block = heap->realloc(block, 33), 33, 9));
        memshift_free(block);
    }
}

FOR_EACH_FAMILY(realloc_spares_its_neighbours)
{
    for (size_t size = 128; size <= 512 * KIB; size *= 8) {
        void *blocks[5];
        for (unsigned i = 0; i < COUNT_OF(blocks); i++)
            fill(blocks[i] = heap->malloc(size), size, i);
        blocks[1] = memset(heap->realloc(blocks[1], size + 1), 0, size + 1);
        blocks[3] = memset(heap->realloc(blocks[3], 2 * size), 0, 2 * size);
        for (unsigned i = 0; i < COUNT_OF(blocks); i++) {
            CHECK(i % 2 || holds(blocks[i], size, i));
            memshift_free(blocks[i]);
        }
    }
}

FOR_EACH_FAMILY(failed_realloc_keeps_the_original)
{
    void *block = heap->malloc(500);
    fill(block, 500, 2);
    CHECK_FAILS(heap->realloc(block, HOPELESS), ENOMEM);
    CHECK_FAILS(heap->realloc(block, SIZE_MAX), ENOMEM);
    CHECK_FAILS(heap->reallocarray(block, SIZE_MAX / 2 + 2, 2), ENOMEM);
    void *other = memset(heap->malloc(500), 0, 500);
    CHECK(other != block && holds(block, 500, 2));
    memshift_free(other);
    memshift_free(block);
}

FOR_EACH_FAMILY(rounding_never_wraps)
{
    for (size_t below = 1; below <= 4 * MIB; below *= 2) {
        CHECK_FAILS(heap->malloc(SIZE_MAX - below + 1), ENOMEM);
        CHECK_FAILS(heap->malloc(HOPELESS - below), ENOMEM);
        CHECK_FAILS(heap->memalign(below, SIZE_MAX - below), ENOMEM);
    }
    CHECK_FAILS(heap->memalign(SIZE_MAX / 2 + 1, 1), ENOMEM);
    CHECK_FAILS(heap->memalign(HOPELESS, 1), ENOMEM);
    CHECK_FAILS(heap->calloc(SIZE_MAX / 2 + 2, 2), ENOMEM);
}

FOR_EACH_FAMILY(size_zero_is_a_block)
{
    void *blocks[] = {heap->malloc(0), heap->calloc(0, 8), heap->realloc(NULL, 0),
                      heap->memalign(MIB, 0)};
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        CHECK(aligned_to(blocks[i], heap->alignment) && (!i || blocks[i] != blocks[i - 1]));
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        CHECK(heap->realloc(blocks[i], 0) == NULL);
}

/* The closing free() would crash on a block that had left libc. */
FOR_EACH_FAMILY(foreign_pointers_go_to_libc)
{
    void *ours = heap->malloc(1);
    char *text = heap->realloc(strdup("from libc"), 300000);
    CHECK(strcmp(text, "from libc") == 0 && memshift_usable_size(text) >= 300000);
    CHECK(!memshift_usm_contains(text) && !memshift_usm_contains(&text));
    CHECK(!memshift_usm_contains(NULL) && !memshift_usm_contains((void *)UINTPTR_MAX));
    free(text);
    memshift_free(malloc(10));
    memshift_free(ours);
}

FOR_EACH_FAMILY(pooled_blocks_honour_alignment)
{
    for (size_t alignment = 256; alignment <= 8 * MIB; alignment *= 2) {
        const size_t sizes[] = {1, alignment + 1, 3 * alignment, 5 * alignment - 1};
        void *blocks[3];
        for (size_t i = 0; i < COUNT_OF(sizes) && sizes[i] < 2 * MIB; i++) {
            memshift_free(heap->malloc(sizes[i]));
            for (size_t n = 0; n < COUNT_OF(blocks); n++)
                CHECK(aligned_to(blocks[n] = heap->memalign(alignment, sizes[i]), alignment));
            for (size_t n = 0; n < COUNT_OF(blocks); n++)
                memshift_free(blocks[n]);
        }
    }
}

TEST_MAIN(CASE(realloc_keeps_alignment), CASE(any_realloc_keeps_alignment),
          CASE(realloc_copies_from_the_start),
          CASE(realloc_spares_its_neighbours), CASE(failed_realloc_keeps_the_original),
          CASE(rounding_never_wraps), CASE(size_zero_is_a_block), CASE(foreign_pointers_go_to_libc),
          CASE(pooled_blocks_honour_alignment))
