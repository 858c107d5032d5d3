/* What only Windows has. */
#include "../families.h"

#include <windows.h>

static void *volatile kept;

static void WINAPI allocate_and_return(void *caller)
{
    kept = memshift_usm_malloc(100);
    SwitchToFiber(caller);
}

static void a_fiber_ends_without_its_threads_cache(void)
{
    void *fiber = CreateFiber(0, allocate_and_return, ConvertThreadToFiber(NULL));
    SwitchToFiber(fiber);
    DeleteFiber(fiber);
    memshift_free(memshift_usm_malloc(100));
    memshift_free(kept);
    CHECK(usm_heap_is_empty());
}

static DWORD WINAPI use_the_heap(void *unused)
{
    memshift_free(memshift_usm_malloc(100));
    return unused != NULL;
}

static void a_thread_of_the_systems_returns_its_cache(void)
{
    HANDLE thread = CreateThread(NULL, 0, use_the_heap, NULL, 0, NULL);
    CHECK(WaitForSingleObject(thread, INFINITE) == WAIT_OBJECT_0 && usm_heap_is_empty());
}

/* Among so many, some of malloc's start on a boundary, some of them where ours have been. */
static void a_block_of_mallocs_is_never_taken_for_ours(void)
{
    static void *blocks[4000];
    uint64_t state = 1;
    size_t on_a_boundary = 0;
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        blocks[i] = memshift_aligned_malloc(1 + random_size(&state, 9));
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        memshift_free(blocks[i]);
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        size_t size = 1 + random_size(&state, 9);
        on_a_boundary += aligned_to(blocks[i] = malloc(size), 128);
        CHECK(memshift_usable_size(blocks[i]) == size);
    }
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        free(memshift_aligned_realloc(blocks[i], 600));
    CHECK(on_a_boundary > 100);
}

FOR_EACH_FAMILY(free_keeps_the_last_error)
{
    void *small = heap->malloc(1), *huge = heap->malloc(40 * MIB);
    SetLastError(1234);
    memshift_free(small);
    memshift_free(huge);
    CHECK(GetLastError() == 1234);
}

static void a_mapped_block_is_a_reservation_of_its_own(void)
{
    MEMORY_BASIC_INFORMATION region;
    void *block = metal_memalign(MIB, page() + 1);
    CHECK(aligned_to(block, MIB) && VirtualQuery(block, &region, sizeof region));
    CHECK(region.AllocationBase == block && region.RegionSize == 2 * page());
    memshift_free(block);
    CHECK(VirtualQuery(block, &region, sizeof region) && region.State == MEM_FREE);
}

TEST_MAIN(CASE(a_fiber_ends_without_its_threads_cache),
          CASE(a_thread_of_the_systems_returns_its_cache),
          CASE(a_block_of_mallocs_is_never_taken_for_ours), CASE(free_keeps_the_last_error),
          CASE(a_mapped_block_is_a_reservation_of_its_own))
