/* Objects with a libc header, in each placement and each shape of struct. */
#include "layouts.h"

static void allocates_aligned_payloads(const memshift_layout *layout)
{
    const size_t totals[] = {0, 1, layout->old_offset, layout->old_offset + 1, 5000, 300000};
    for (size_t i = 0; i < COUNT_OF(totals); i++) {
        void *object = memshift_object_malloc(layout, totals[i]);
        CHECK(aligned_to(payload_of(layout, object), alignment_of(layout)));
        if (totals[i] > layout->old_offset)
            memset(payload_of(layout, object), 1, totals[i] - layout->old_offset);
        memshift_object_free(layout, object);
    }
    memshift_object_free(layout, NULL);
    memshift_object_release(layout, NULL);
}

static void calloc_zeroes_head_and_payload(const memshift_layout *layout)
{
    memshift_object_free(layout, filled_object(layout, 1000, 7));
    void *object = memshift_object_calloc(layout, 1, layout->old_offset + 1000);
    CHECK(is_zero(object, head_of(layout)) && is_zero(payload_of(layout, object), 1000));
    memshift_object_free(layout, object);
}

static void header_moves_with_payload(const memshift_layout *layout)
{
    const size_t sizes[] = {10, 11, 200, 5000, 70000, 4000, 3, 0};
    void *object = filled_object(layout, sizes[0], 3);
    for (size_t i = 1; i < COUNT_OF(sizes); i++) {
        uintptr_t header = (uintptr_t)object, payload = (uintptr_t)payload_of(layout, object);
        object = memshift_object_realloc(layout, object, layout->old_offset + sizes[i]);
        CHECK(object_holds(layout, object, sizes[i] < sizes[i - 1] ? sizes[i] : sizes[i - 1], 3));
        CHECK((uintptr_t)payload_of(layout, object) == payload || (uintptr_t)object != header);
        fill(payload_of(layout, object), sizes[i], 3);
    }
    CHECK(memshift_object_realloc(layout, object, 0) == NULL);
}

static void failure_leaves_object_whole(const memshift_layout *layout)
{
    void *object = memshift_object_reallocarray(layout, NULL, 2, 100);
    memshift_object_free(layout, object);
    object = filled_object(layout, 100, 5);
    CHECK_FAILS(memshift_object_malloc(layout, SIZE_MAX), ENOMEM);
    CHECK_FAILS(memshift_object_calloc(layout, SIZE_MAX / 2 + 2, 2), ENOMEM);
    CHECK_FAILS(memshift_object_realloc(layout, object, HOPELESS), ENOMEM);
    CHECK_FAILS(memshift_object_reallocarray(layout, object, SIZE_MAX / 2 + 2, 2), ENOMEM);
    CHECK(object_holds(layout, object, 100, 5));
    memshift_object_free(layout, object);
}

static void byte_functions_keep_pointers(const memshift_layout *layout)
{
    size_t total = layout->old_offset + 50;
    char *a = filled_object(layout, 60, 1), *b = filled_object(layout, 60, 2);
    char *a_payload = payload_of(layout, a), *b_payload = payload_of(layout, b);
    CHECK(memshift_object_memcmp(layout, a, b, total) < 0);
    CHECK(memshift_object_memmove(layout, b, a, total) == b);
    CHECK(memshift_object_memmove(layout, b, b, total) == b);
    CHECK(object_holds(layout, b, 50, 1) && b_payload[50] != a_payload[50]);
    CHECK(memshift_object_memcmp(layout, a, b, total) == 0);
    CHECK(memshift_object_memcmp(layout, a, b, total + 1) < 0);
    CHECK(memshift_object_memset(layout, a, 0, total) == a);
    CHECK(is_zero(a, head_of(layout)) && is_zero(a_payload, 50) && a_payload[50]);
    memshift_object_memset(layout, a, 9, 1);
    CHECK(a[0] == 9 && a[1] == 0 && a_payload[0] == 0);
    CHECK(payload_of(layout, a) == a_payload && payload_of(layout, b) == b_payload);
    memshift_object_free(layout, a);
    memshift_object_free(layout, b);
}

static void assigns_literals_as_zeros(const memshift_layout *layout)
{
    char literal[64] = {42};
    char *a = filled_object(layout, 9, 1), *b = filled_object(layout, 9, 2);
    memshift_object_assign(layout, a, b, layout->old_offset + 8);
    CHECK(object_holds(layout, a, 8, 2));
    memshift_object_assign(layout, a, literal, layout->old_offset + 8);
    CHECK(a[0] == 42 && is_zero(payload_of(layout, a), 8) && payload_of(layout, a)[8]);
    memshift_object_free(layout, a);
    memshift_object_free(layout, b);
}

static void untyped_calls_find_payloads(const memshift_layout *untracked)
{
    memshift_layout layout = *untracked, *unloaded = malloc(sizeof layout);
    layout.flags |= MEMSHIFT_TRACKED;
    *unloaded = layout;
    void *object = filled_object(unloaded, 100, 4);
    memset(opaque(unloaded), 0xff, sizeof layout);
    free(unloaded);
    object = memshift_realloc(object, layout.old_offset + 9000);
    object = memshift_aligned_realloc(object, layout.old_offset + 90000);
    CHECK(object_holds(&layout, object, 100, 4));
    CHECK(memshift_usable_size(object) >= layout.old_offset + 90000);
    memset(object, 0xdd, layout.header_size);
    memshift_free(object);
}

static void allocation(void) { for_each_layout(allocates_aligned_payloads); }
static void zeroing(void) { for_each_layout(calloc_zeroes_head_and_payload); }
static void resizing(void) { for_each_layout(header_moves_with_payload); }
static void failure(void) { for_each_layout(failure_leaves_object_whole); }
static void byte_functions(void) { for_each_layout(byte_functions_keep_pointers); }
static void assignment(void) { for_each_layout(assigns_literals_as_zeros); }
static void untyped_calls(void) { for_each_layout(untyped_calls_find_payloads); }

static void release_keeps_the_header(void)
{
    wave *typed = filled_object(&tracked_wave, 8, 1), *untyped = filled_object(&tracked_wave, 8, 1);
    memshift_object_release(&tracked_wave, typed);
    memshift_object_release(&tracked_wave, typed);
    memshift_release(untyped);
    memshift_release(untyped);
    CHECK(holds(typed, sizeof typed->length, 1) && holds(untyped, sizeof typed->length, 1));
    free(typed);
    free(untyped);
}

static void table_grows_and_shrinks(void)
{
    enum { COUNT = 30000 };
    static wave *waves[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        waves[i] = filled_object(&tracked_wave, 300, (unsigned)i);
    for (size_t step = 0; step < COUNT; step++) {
        size_t i = step * 7919 % COUNT;
        CHECK(memshift_usable_size(waves[i]) >= 300 && holds(waves[i]->data, 300, (unsigned)i));
        memshift_free(waves[i]);
    }
}

static void attach_twice(void)
{
    static wave header;
    for (int i = 0; i < 2; i++) {
        memshift_pending pending;
        memshift_object_begin(&pending, &tracked_wave, NULL, 100, 0);
        memshift_object_finish(&pending, &header);
    }
}

static void attaching_to_a_live_key_aborts(void)
{
    CHECK(dies_saying(attach_twice, "already owns a payload"));
}

TEST_MAIN(CASE(allocation), CASE(zeroing), CASE(resizing), CASE(failure), CASE(byte_functions),
          CASE(assignment), CASE(untyped_calls), CASE(release_keeps_the_header),
          CASE(table_grows_and_shrinks), CASE(attaching_to_a_live_key_aborts))
