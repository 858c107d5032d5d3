/* begin and finish around a program's own allocator, however that one behaves. */
#include "twins.h"

static size_t reported;

static void *refuse(void *old, size_t size)
{
    (void)old, (void)size;
    errno = EDOM;
    return NULL;
}

static void *free_on_failure(void *old, size_t size)
{
    void *header = memshift_realloc(old, size);
    if (!header)
        memshift_free(old);
    return header;
}

/* As a wrapper whose parameter is too narrow for PTRDIFF_MAX. */
static void *always_succeed(void *old, size_t size)
{
    static wave header;
    (void)old, (void)size;
    return &header;
}

static void *collect_garbage(void *old, size_t size)
{
    ((wave *)old)->data[0] = 42;
    return memshift_realloc(old, size);
}

static void resizes_through(const memshift_layout *layout, resizer wrapper)
{
    void *object = twin(layout, wrapper, NULL, 300, 1);
    CHECK(requested == layout->header_size && is_zero(payload_of(layout, object), 300));
    object = twin(layout, wrapper, fill_object(layout, object, 300, 1), 200000, 0);
    CHECK(object_holds(layout, object, 300, 1));
    object = twin(layout, wrapper, fill_object(layout, object, 200000, 2), 20, 0);
    CHECK(object_holds(layout, object, 20, 2));
    CHECK(memshift_usable_size(payload_of(layout, object)) < 200000);
    memshift_object_free(layout, object);
}

static void resizes(const memshift_layout *layout)
{
    resizes_through(layout, memshift_realloc);
    resizes_through(layout, always_move);
}

static void survives_refusal(const memshift_layout *layout)
{
    const size_t sizes[] = {1, 90000, SIZE_MAX / 2};
    void *object = filled_object(layout, 5000, 6), *payload = payload_of(layout, object);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        CHECK_FAILS(twin(layout, refuse, NULL, sizes[i], 0), EDOM);
        CHECK_FAILS(twin(layout, refuse, object, sizes[i], 0), EDOM);
        CHECK(payload_of(layout, object) == payload && object_holds(layout, object, 5000, 6));
    }
    CHECK(requested == PTRDIFF_MAX);
    discard(layout, object);
}

static void resizing(void) { for_each_layout(resizes); }
static void refusal(void) { for_each_layout(survives_refusal); }

static void wrapper_may_free_on_failure(void)
{
    void *object = filled_object(&tracked_wave, 100, 1);
    CHECK(twin(&tracked_wave, free_on_failure, object, SIZE_MAX / 2, 0) == NULL);
}

static void *always_drop(void *old, size_t size)
{
    (void)size;
    memshift_free(old);
    errno = EDOM;
    return NULL;
}

static void *dropping_twin(const memshift_layout *layout, resizer wrapper, void *old, size_t size)
{
    memshift_pending pending;
    requested = memshift_object_begin(&pending, layout, old, layout->old_offset + size, 0);
    return memshift_object_finish_or_drop(&pending, wrapper(old, requested));
}

/* A payload that is left over shows in the statistics, and one freed twice under ASan. */
static void drops(const memshift_layout *layout)
{
    const size_t sizes[] = {1, 90000, SIZE_MAX / 2};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        void *object = dropping_twin(layout, free_on_failure, filled_object(layout, 50, 6), 5000);
        CHECK(object_holds(layout, object, 50, 6));
        CHECK_FAILS(dropping_twin(layout, always_drop, object, sizes[i]), EDOM);
        CHECK_FAILS(dropping_twin(layout, always_drop, NULL, sizes[i]), EDOM);
    }
    CHECK(usm_heap_is_empty());
}

static void a_dropped_header_takes_its_payload(void) { for_each_layout(drops); }

static void writes_during_the_wrapper_are_kept(void)
{
    wave *object = filled_object(&tracked_wave, 8, 1);
    object = twin(&tracked_wave, collect_garbage, object, 9000, 0);
    CHECK(object->data[0] == 42);
    memshift_free(object);
}

static void ask_the_impossible(void)
{
    CHECK(twin(&tracked_wave, always_succeed, NULL, SIZE_MAX / 2, 0) == NULL);
}

static void note_size(size_t size) { reported = size; }

static void impossible_success_calls_the_handler(void)
{
    CHECK(dies_saying(ask_the_impossible, "memshift: out of memory"));
    CHECK(memshift_set_oom_handler(note_size) == NULL);
    ask_the_impossible();
    CHECK(reported == SIZE_MAX / 2 && memshift_set_oom_handler(NULL) == note_size);
}

TEST_MAIN(CASE(resizing), CASE(refusal), CASE(wrapper_may_free_on_failure),
          CASE(writes_during_the_wrapper_are_kept),
          CASE(a_dropped_header_takes_its_payload), CASE(impossible_success_calls_the_handler))
