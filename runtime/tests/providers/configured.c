/* Programs that leave the choice of provider to the environment. */
#include "wave_list.h"

static void *kept;

static void print_provider(void) { puts(memshift_provider()); }
static void random_operations(void) { exercise_usm_heap(); }

static void one_chunk(void)
{
    void *block = memshift_usm_malloc(1);
    puts(block ? "allocated" : strerror(errno));
    memshift_free(block);
    CHECK(usm_heap_is_empty());
}

static void aligned_heap_only(void) { memshift_free(memshift_aligned_malloc(1)); }

static void call_overrides_environment(void)
{
    CHECK(memshift_use_provider("host") == 0 && provider_is("host"));
    one_chunk();
}

static void free_and_allocate(void)
{
    memshift_free(kept);
    memshift_usm_trim();
    memshift_free(memset(memshift_usm_malloc(200 * MIB), 1, 100));
}

static void handler_older_than_the_driver(void)
{
    atexit(free_and_allocate);
    kept = memshift_usm_malloc(100 * MIB);
}

static void handler_younger_than_the_driver(void)
{
    kept = memshift_usm_malloc(100 * MIB);
    atexit(free_and_allocate);
}

static void *exit_now(void *unused)
{
    (void)unused;
    exit(0);
}

static void exit_from_another_thread(void)
{
    handler_older_than_the_driver();
    run_threads(exit_now, 1);
}

static pthread_t main_thread;

static void *carry_on_alone(void *unused)
{
    (void)unused;
    CHECK(pthread_join(main_thread, NULL) == 0 && !provider_is("host"));
    exit(0);
}

static void main_thread_ends_early(void)
{
    pthread_t other;
    main_thread = pthread_self();
    CHECK(pthread_create(&other, NULL, carry_on_alone, NULL) == 0);
    pthread_exit(NULL);
}

static void use_inherited_heap(void)
{
    CHECK(holds(kept, 100, 1) && provider_is("host"));
    free_and_allocate();
}

static void child_of_a_fork(void)
{
    fill(kept = memshift_usm_malloc(100 * MIB), 100, 1);
    CHECK(succeeds_in_child(use_inherited_heap) && !provider_is("host"));
    memshift_free(kept);
}

static void *inherited[3];

static void allocate_beside_inherited_blocks(void)
{
    static const size_t sizes[] = {100, 100, 100, 3000, MIB, 20 * MIB};
    for (size_t i = 0; i < COUNT_OF(inherited); i++)
        memshift_free(inherited[i]);
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        memshift_free(memset(memshift_usm_malloc(sizes[i]), 1, sizes[i]));
    CHECK(usm_heap_is_empty());
}

static void child_gets_no_block_of_its_parents(void)
{
    inherited[0] = memshift_usm_malloc(100);
    inherited[1] = memshift_usm_malloc(MIB);
    inherited[2] = memshift_usm_malloc(20 * MIB);
    memshift_free(memshift_usm_malloc(3000));
    CHECK(succeeds_in_child(allocate_beside_inherited_blocks));
}

static void enter_callback(void) { putenv((char *)"FAKE_IN_CALLBACK=1"); }
static void leave_callback(void) { putenv((char *)"FAKE_IN_CALLBACK"); }

static void callback_frees(void)
{
    for (size_t round = 1; round <= 3; round++) {
        void *block = memshift_usm_malloc(round * 100 * MIB);
        CHECK(block && usm_chunk_count() == 1);
        enter_callback();
        memshift_free(block);
        leave_callback();
    }
    CHECK(usm_heap_is_empty());
}

static void callback_allocates(void)
{
    memshift_free(memshift_usm_malloc(5 * MIB));
    enter_callback();
    char *plain = memshift_usm_calloc(9, MIB), *shared = memshift_usm_calloc(5, MIB);
    CHECK(aligned_to(plain, 128) && !memshift_usm_contains(plain) && is_zero(plain, 9 * MIB));
    CHECK(memshift_usm_contains(shared) && is_zero(shared, 5 * MIB));
    leave_callback();
    memshift_free(plain);
    memshift_free(shared);
    CHECK(usm_heap_is_empty());
}

static void callback_allocates_first(void)
{
    enter_callback();
    char *plain = memshift_usm_malloc(100);
    leave_callback();
    char *shared = memshift_usm_malloc(100);
    CHECK(aligned_to(plain, 128) && !memshift_usm_contains(plain));
    CHECK(memshift_usm_contains(shared) && !provider_is("host"));
    memshift_free(plain);
    memshift_free(shared);
}

static void any_opencl_context(void)
{
    CHECK(memshift_use_opencl(&kept) == 0);
    one_chunk();
}

static void any_opencl_kernel(void)
{
    memshift_opencl_data data;
    CHECK(memshift_use_opencl(&kept) == 0);
    char *block = memshift_usm_calloc(1, 100);
    for (char expected = 1; expected < 5; expected += 2) {
        CHECK(!memshift_opencl_hand_over(&data, block, 100));
        CHECK(!memshift_opencl_set_arg(NULL, 0, &data) && !memshift_opencl_take_back(NULL, &data));
        CHECK(block[0]++ == expected);
    }
    memshift_free(block);
}

static void *allocate_once(void *unused)
{
    memshift_free(memshift_usm_malloc(1));
    return unused;
}

static void threads_race_to_be_first(void)
{
    run_threads(allocate_once, 8);
    CHECK(usm_heap_is_empty());
}

TEST_MAIN(CASE(print_provider), CASE(random_operations), CASE(one_chunk), CASE(aligned_heap_only),
          CASE(call_overrides_environment), CASE(handler_older_than_the_driver),
          CASE(handler_younger_than_the_driver), CASE(exit_from_another_thread),
          CASE(main_thread_ends_early), CASE(child_of_a_fork), CASE(threads_race_to_be_first),
          CASE(child_gets_no_block_of_its_parents), CASE(callback_frees), CASE(callback_allocates),
          CASE(callback_allocates_first), CASE(any_opencl_context), CASE(any_opencl_kernel))
