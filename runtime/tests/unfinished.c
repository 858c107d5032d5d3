/* An allocator that jumps past finish. A block that is left over shows in the statistics. */
#include "twins.h"

#include <setjmp.h>

static _Thread_local jmp_buf recovery;
static const memshift_layout usm_wave = LAYOUT_OF(wave, length, double,
                                                  MEMSHIFT_TRACKED | MEMSHIFT_USM);

static void *jump_away(void *old, size_t size)
{
    (void)old, (void)size;
    longjmp(recovery, 1);
}

static void fail_in(resizer wrapper, const memshift_layout *layout, void *old, size_t size)
{
    if (!setjmp(recovery)) {
        twin(layout, wrapper, old, size, 0);
        CHECK(!"the allocator jumps");
    }
}

/* Each depth gives the twin's memshift_pending another address. */
static void fail_at_depth(int depth, const memshift_layout *layout, void *old, size_t size)
{
    volatile int remaining = depth;
    if (depth)
        fail_at_depth(depth - 1, layout, old, size);
    else
        fail_in(jump_away, layout, old, size);
    CHECK(remaining == depth);
}

static size_t usm_bytes(void)
{
    size_t sizes[256], total = 0;
    memshift_usm_trim();
    size_t count = memshift_usm_chunks(NULL, sizes, COUNT_OF(sizes));
    CHECK(count <= COUNT_OF(sizes));
    while (count)
        total += sizes[--count];
    return total;
}

static void stays_whole(const memshift_layout *layout)
{
    const size_t sizes[] = {1, 90000, SIZE_MAX / 2};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        void *object = filled_object(layout, 5000, 6), *payload = payload_of(layout, object);
        fail_in(jump_away, layout, NULL, sizes[i]);
        fail_in(jump_away, layout, object, sizes[i]);
        CHECK(payload_of(layout, object) == payload && object_holds(layout, object, 5000, 6));
        CHECK(!(layout->flags & MEMSHIFT_TRACKED) || memshift_usable_size(object) >= 5000);
        discard(layout, object);
    }
}

static void stays_usable(const memshift_layout *layout)
{
    void *object = filled_object(layout, 500, 6);
    fail_in(jump_away, layout, object, 9000);
    object = twin(layout, always_move, object, 7000, 0);
    fail_in(jump_away, layout, object, 9000);
    object = memshift_object_realloc(layout, object, layout->old_offset + 40000);
    fail_in(jump_away, layout, object, 9000);
    if (layout->flags & MEMSHIFT_TRACKED)
        object = memshift_realloc(object, layout->old_offset + 300000);
    CHECK(object_holds(layout, object, 500, 6));
    fill_object(layout, object, layout->flags & MEMSHIFT_TRACKED ? 300000 : 40000, 1);
    memshift_object_free(layout, object);
}

static void the_old_object_stays_whole(void) { for_each_layout(stays_whole); }
static void the_old_object_can_be_resized_again(void) { for_each_layout(stays_usable); }

static void a_spare_header_is_released(void)
{
    memshift_pending pending;
    for (int i = 0; i < 100; i++)
        CHECK(memshift_object_begin_apart(&pending, &tracked_wave, NULL, 99, 0) == sizeof(wave));
}

static void repeated_failures_do_not_grow(void)
{
    void *kept = filled_object(&usm_wave, 100, 2);
    for (int i = 0; i < 500; i++) {
        void *object = memshift_object_malloc(&usm_wave, MIB);
        fail_at_depth(i, &usm_wave, NULL, MIB);
        fail_at_depth(i, &usm_wave, kept, MIB);
        fail_at_depth(i % 4, &usm_wave, object, 2 * MIB);
        memshift_free(object);
    }
    CHECK(usm_bytes() < 100 * MIB && object_holds(&usm_wave, kept, 100, 2));
    memshift_free(kept);
}

static void *garbage;

/* Frees one object and allocates another, of which the first attempt fails and is caught. */
static void collect(void)
{
    jmp_buf outer;
    memcpy(outer, recovery, sizeof outer);
    memshift_free(garbage);
    for (int depth = 0; depth < 20; depth++)
        fail_at_depth(depth, &tracked_wave, NULL, 64);
    garbage = twin(&tracked_wave, always_move, NULL, 64, 0);
    memcpy(recovery, outer, sizeof outer);
}

static void *collect_and_move(void *old, size_t size)
{
    collect();
    void *header = always_move(old, size);
    collect();
    return header;
}

static void *collect_and_jump(void *old, size_t size)
{
    collect();
    return jump_away(old, size);
}

static void the_allocator_may_run_a_collector(void)
{
    wave *object = twin(&tracked_wave, collect_and_move, NULL, 800, 1);
    CHECK(is_zero(object->data, 800));
    fail_in(collect_and_jump, &tracked_wave, fill_object(&tracked_wave, object, 800, 3), 9000);
    object = twin(&tracked_wave, collect_and_move, object, 9000, 0);
    CHECK(object_holds(&tracked_wave, object, 800, 3));
    memshift_free(fill_object(&tracked_wave, object, 9000, 4));
    memshift_free(garbage);
}

static _Atomic(void *) handed_over;

/* libc's realloc frees addresses unseen, which the other threads then get. */
static void *fail_and_resize(void *number)
{
    const resizer wrappers[] = {realloc, memshift_realloc, always_move};
    unsigned seed = (unsigned)(uintptr_t)number;
    for (size_t i = 0; i < 600; i++) {
        void *object = filled_object(&tracked_wave, 200, seed);
        object = twin(&tracked_wave, wrappers[i % COUNT_OF(wrappers)], object, 3000, 0);
        fail_at_depth((int)(i % 12), &tracked_wave, object, 9000);
        CHECK(object_holds(&tracked_wave, object, 200, seed));
        memshift_free(memshift_realloc(malloc(sizeof(wave)), 100));
        memshift_free(atomic_exchange(&handed_over, object));
    }
    return NULL;
}

static void threads_fail_and_free_each_others_objects(void)
{
    run_threads(fail_and_resize, 6);
    memshift_free(handed_over);
}

static void *fail_once(void *unused)
{
    fail_in(jump_away, &usm_wave, NULL, MIB);
    return unused;
}

static void a_thread_that_ends_leaves_nothing(void)
{
    run_threads(fail_once, 8);
    CHECK(usm_heap_is_empty());
}

TEST_MAIN(CASE(the_old_object_stays_whole), CASE(the_old_object_can_be_resized_again),
          CASE(a_spare_header_is_released), CASE(repeated_failures_do_not_grow),
          CASE(the_allocator_may_run_a_collector), CASE(threads_fail_and_free_each_others_objects),
          CASE(a_thread_that_ends_leaves_nothing))
