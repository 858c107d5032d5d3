/* The custom provider, with chunks that are misaligned and dirty, and calls that fail. */
#include "layouts.h"
#include "model.h"

typedef struct {
    size_t calls, first_failure, last_failure, held_bytes;
} ledger;

static ledger books;

static void *awkward_chunk(size_t size, void *context)
{
    ledger *own = context;
    if (++own->calls >= own->first_failure && own->calls <= own->last_failure)
        return NULL;
    char *memory = malloc(size + 24);
    for (size_t i = 0; i < size; i += 16 * KIB)
        memory[24 + i] = 1;
    memcpy(memory, &size, sizeof size);
    own->held_bytes += size;
    return memory + 24;
}

static void release_chunk(void *chunk, size_t size, void *context)
{
    char *memory = (char *)chunk - 24;
    CHECK(memcmp(memory, &size, sizeof size) == 0);
    ((ledger *)context)->held_bytes -= size;
    memshift_free(memory);
}

static void use_ledger(void)
{
    CHECK(memshift_use_custom(awkward_chunk, release_chunk, &books) == 0);
}

static void chunks_are_aligned_and_returned(void)
{
    use_ledger();
    CHECK(strcmp(memshift_provider(), "custom") == 0);
    exercise_usm_heap();
    CHECK(books.calls > 1 && books.held_bytes == 0);
}

static void chunks_are_listed_as_the_provider_gave_them(void)
{
    void *starts[3] = {0};
    size_t sizes[3] = {0};
    use_ledger();
    void *small = memshift_usm_malloc(1), *large = memshift_usm_malloc(9 * MIB);
    CHECK(memshift_usm_chunks(starts, NULL, 1) == 2 && starts[0] && !starts[1]);
    CHECK(memshift_usm_chunks(starts, sizes, 3) == 2 && !starts[2]);
    CHECK(sizes[0] + sizes[1] == books.held_bytes);
    CHECK(memcmp((char *)starts[1] - 24, &sizes[1], sizeof *sizes) == 0);
    memshift_free(small);
    memshift_free(large);
}

static size_t failures_between(size_t first_call, size_t last_call)
{
    books = (ledger){.first_failure = first_call, .last_failure = last_call};
    size_t failures = run_model(3, 250, 22, 2);
    CHECK(usm_heap_is_empty() && books.held_bytes == 0);
    return failures;
}

static void provider_fails_at_its_nth_call(void)
{
    use_ledger();
    CHECK(failures_between(0, 0) == 0);
    size_t calls = books.calls;
    CHECK(calls >= 5 && failures_between(1, 1) == 1);
    for (size_t n = 1; n <= calls; n++) {
        CHECK(failures_between(n, n) <= 1);
        CHECK(failures_between(n, SIZE_MAX) >= 1);
    }
}

static void objects_survive_a_failing_provider(void)
{
    memshift_layout layout = tracked_wave;
    layout.flags |= MEMSHIFT_USM | MEMSHIFT_HEADER_ON_HEAP;
    use_ledger();
    void *object = filled_object(&layout, 100, 1);
    books.last_failure = SIZE_MAX;
    CHECK_FAILS(memshift_object_malloc(&layout, 8 * MIB), ENOMEM);
    CHECK_FAILS(memshift_realloc(object, 8 * MIB), ENOMEM);
    CHECK(object_holds(&layout, object, 100, 1));
    memshift_free(object);
    CHECK(usm_heap_is_empty());
}

static void idle_chunks_make_room_when_the_provider_is_full(void)
{
    use_ledger();
    memshift_free(memshift_usm_malloc(5 * MIB));
    books.first_failure = books.last_failure = 2;
    void *block = memshift_usm_malloc(8 * MIB);
    CHECK(block && books.held_bytes < 9 * MIB);
    memshift_free(block);
}

static void *from_own_heap(size_t size, void *context)
{
    (void)context;
    return memshift_usm_malloc(size);
}

static void allocate_in_a_circle(void)
{
    memshift_use_custom(from_own_heap, release_chunk, NULL);
    memshift_free(memshift_usm_malloc(1));
}

static void a_callback_that_needs_the_heap_is_reported(void)
{
    CHECK(dies_saying(allocate_in_a_circle, "custom provider called back into the USM heap"));
}

static void the_first_choice_stands(void)
{
    CHECK(memshift_use_provider("vulkan") == ENODEV);
    CHECK(strstr(memshift_provider_error(), "cuda-host"));
    CHECK(memshift_use_custom(awkward_chunk, NULL, NULL) == ENODEV);
    CHECK(memshift_use_provider("custom") == ENODEV && memshift_use_opencl(NULL) == ENODEV);
    CHECK(memshift_use_provider("host") == 0 && memshift_use_provider("host") == 0);
    CHECK(memshift_use_custom(awkward_chunk, release_chunk, &books) == EBUSY);
    CHECK(strstr(memshift_provider_error(), "host is already in use"));
    CHECK(strcmp(memshift_provider(), "host") == 0);
}

TEST_MAIN(CASE(chunks_are_aligned_and_returned), CASE(chunks_are_listed_as_the_provider_gave_them),
          CASE(provider_fails_at_its_nth_call), CASE(objects_survive_a_failing_provider),
          CASE(idle_chunks_make_room_when_the_provider_is_full),
          CASE(a_callback_that_needs_the_heap_is_reported), CASE(the_first_choice_stands))
