/* A program built with ASan keeps its checks, although the library is built without. */
#include "families.h"

#include <sanitizer/asan_interface.h>

static bool ends_at(const char *block, size_t size)
{
    return !__asan_region_is_poisoned((void *)(uintptr_t)block, size) &&
           __asan_address_is_poisoned(block + size);
}

FOR_EACH_FAMILY(bytes_past_the_size_are_poisoned)
{
    const size_t sizes[] = {1, 100, 101, 128, 120, 4096, 262144, MIB, MIB - 5, 7};
    char *resized = NULL;
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        char *first = heap->malloc(sizes[i]), *second = heap->calloc(1, sizes[i]);
        resized = heap->realloc(resized, sizes[i]);
        CHECK(ends_at(first, sizes[i]) && ends_at(second, sizes[i]) && ends_at(resized, sizes[i]));
        CHECK(memshift_usable_size(resized) == sizes[i]);
        memshift_free(first);
        memshift_free(second);
    }
    memshift_free(resized);
}

static void overflow(void) { ((volatile char *)opaque(memshift_usm_malloc(128)))[128] = 1; }

static void use_after_free(void)
{
    volatile char *block = memshift_usm_malloc(10);
    memshift_free((void *)(uintptr_t)block);
    block[0] = 1;
}

static void bad_accesses_are_reported(void)
{
    CHECK(dies_saying(overflow, "AddressSanitizer: use-after-poison"));
    CHECK(dies_saying(use_after_free, "AddressSanitizer: use-after-poison"));
}

static void returned_chunks_lose_their_poison(void)
{
    void *block = memshift_usm_malloc(10);
    memshift_free(block);
    CHECK(__asan_address_is_poisoned(block));
    CHECK(usm_heap_is_empty() && !__asan_address_is_poisoned(block));
}

TEST_MAIN(CASE(bytes_past_the_size_are_poisoned), CASE(bad_accesses_are_reported),
          CASE(returned_chunks_lose_their_poison))
