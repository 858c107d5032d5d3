/* What libc promises of the malloc family, in each heap and profile. */
#include "families.h"

static const size_t sizes[] = {1, 127, 128, 129, 1025, 5000, 65536, 65537, 262144, 262145, 5 * MIB};

FOR_EACH_FAMILY(blocks_are_aligned_and_usable)
{
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        char *block = heap->malloc(sizes[i]);
        CHECK(aligned_to(block, heap->alignment) && memshift_usable_size(block) >= sizes[i]);
        memset(block, 1, memshift_usable_size(block));
        CHECK(memshift_usm_contains(block + sizes[i] - 1) == heap->is_usm);
        memshift_free(block);
    }
}

FOR_EACH_FAMILY(calloc_zeroes_reused_memory)
{
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        for (int round = 0; round < 2; round++) {
            void *block = heap->calloc(sizes[i], 1);
            CHECK(aligned_to(block, heap->alignment) && is_zero(block, sizes[i]));
            memshift_free(memset(block, 0xff, sizes[i]));
        }
    }
}

FOR_EACH_FAMILY(strings_are_copied)
{
    char unterminated[3] = {'a', 'b', 'c'};
    char *copies[] = {heap->strdup("abc"), heap->strndup("abcdef", 3), heap->strndup("abc", 99),
                      heap->strndup(unterminated, 3)};
    for (size_t i = 0; i < COUNT_OF(copies); i++) {
        CHECK(aligned_to(copies[i], heap->alignment) && strcmp(copies[i], "abc") == 0);
        memshift_free(copies[i]);
    }
}

FOR_EACH_FAMILY(bad_alignments_are_refused)
{
    void *result = &result;
    CHECK_FAILS(heap->memalign(48, 10), EINVAL);
    errno = 0;
    CHECK(heap->posix_memalign(&result, 48, 10) == EINVAL);
    CHECK(heap->posix_memalign(&result, 2, 10) == EINVAL);
    CHECK(heap->posix_memalign(&result, 0, 10) == EINVAL);
    CHECK(heap->posix_memalign(&result, 64, SIZE_MAX) == ENOMEM);
    CHECK(result == &result && errno == 0);
    CHECK(heap->posix_memalign(&result, 8, 10) == 0 && aligned_to(result, heap->alignment));
    memshift_free(result);
}

FOR_EACH_FAMILY(free_keeps_errno)
{
    void *small = heap->malloc(1), *huge = heap->malloc(40 * MIB);
    errno = EDOM;
    memshift_free(small);
    memshift_free(huge);
    memshift_free(NULL);
    CHECK(errno == EDOM);
}

FOR_EACH_FAMILY(a_block_stays_in_its_heap)
{
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        void *block = heap->malloc(100);
        fill(block, 100, 1);
        block = families[i].realloc(block, 70000);
        CHECK(holds(block, 100, 1) && memshift_usm_contains(block) == heap->is_usm);
        memshift_free(block);
    }
}

static void alloc_takes_size_then_alignment(void)
{
    void *(*const allocators[])(size_t, size_t) = {memshift_usm_alloc, memshift_aligned_alloc};
    for (size_t i = 0; i < COUNT_OF(allocators); i++) {
        void *loose = allocators[i](1000, 1), *strict = allocators[i](3, 8192);
        void *paged = allocators[i](3, MEMSHIFT_PAGE);
        CHECK(aligned_to(loose, 128) && memshift_usable_size(loose) >= 1000);
        CHECK(aligned_to(strict, 8192) && aligned_to(paged, page()));
        CHECK_FAILS(allocators[i](128, 100), EINVAL);
        memshift_free(loose);
        memshift_free(strict);
        memshift_free(paged);
    }
}

static void size_helpers_saturate(void)
{
    CHECK(memshift_product(6, 7) == 42 && memshift_product(SIZE_MAX / 2 + 1, 2) == SIZE_MAX);
    CHECK(memshift_sum(40, 2) == 42 && memshift_sum(SIZE_MAX - 2, 1) == SIZE_MAX - 1);
    CHECK(memshift_sum(SIZE_MAX, 1) == SIZE_MAX && memshift_sum(2, SIZE_MAX - 1) == SIZE_MAX);
    CHECK(memshift_round_size(64) == 64 && memshift_round_size(65) == 128);
    CHECK(memshift_round_size(SIZE_MAX - 3) == SIZE_MAX);
}

TEST_MAIN(CASE(blocks_are_aligned_and_usable), CASE(calloc_zeroes_reused_memory),
          CASE(strings_are_copied), CASE(bad_alignments_are_refused), CASE(free_keeps_errno),
          CASE(a_block_stays_in_its_heap), CASE(alloc_takes_size_then_alignment),
          CASE(size_helpers_saturate))
