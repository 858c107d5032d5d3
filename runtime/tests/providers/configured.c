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
          CASE(main_thread_ends_early), CASE(child_of_a_fork), CASE(threads_race_to_be_first))
