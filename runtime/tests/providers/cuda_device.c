/* cuda-host on a real GPU, which CI lacks: docs/providers.md has the command. */
#include "wave_list.h"

int double_list_on_gpu(node *list);
int is_registered_with_cuda(const void *address);
int reset_own_context(void);
int call_on_stream(void (*function)(void *), void *argument);

static void default_provider_is_cuda_host(void) { CHECK(provider_is("cuda-host")); }

static void kernel_follows_stored_pointers(void)
{
    node *list = make_list();
    CHECK(is_registered_with_cuda(list) && is_registered_with_cuda(list->data + list->length - 1));
    CHECK(double_list_on_gpu(list));
    check_doubled_and_free(list);
    CHECK(!is_registered_with_cuda(list));
}

static void *run_own_list(void *unused)
{
    node *list = make_list();
    CHECK(double_list_on_gpu(list) && list->data[5] == 10);
    for (node *next; list; list = next) {
        next = list->next;
        memshift_free(list);
    }
    return unused;
}

static void threads_launch_and_free(void)
{
    run_threads(run_own_list, 8);
    CHECK(usm_heap_is_empty());
}

static void do_nothing(void) {}

static void parent_keeps_its_mapping_after_fork(void)
{
    node *list = make_list();
    CHECK(succeeds_in_child(do_nothing));
    for (node *n = list; n; n = n->next)
        *(volatile float *)n->data = 0;
    CHECK(double_list_on_gpu(list));
    check_doubled_and_free(list);
}

static void heap_grows_after_the_program_resets_its_context(void)
{
    void *old = memshift_usm_malloc(100 * MIB);
    CHECK(is_registered_with_cuda(old) && reset_own_context());
    memshift_free(old);
    kernel_follows_stored_pointers();
}

static void allocate_large_block(void *block) { *(void **)block = memshift_usm_calloc(300, MIB); }

static void a_stream_callback_may_allocate(void)
{
    void *block;
    CHECK(call_on_stream(allocate_large_block, &block) && block && is_zero(block, 300 * MIB));
    CHECK(memshift_usm_contains(block) == is_registered_with_cuda(block));
    memshift_free(block);
    CHECK(usm_heap_is_empty() && provider_is("cuda-host"));
    kernel_follows_stored_pointers();
}

static void a_stream_callback_may_free_and_allocate(void)
{
    for (size_t round = 1; round <= 2; round++)
        CHECK(call_on_stream(memshift_free, memshift_usm_malloc(round * 100 * MIB)));
    a_stream_callback_may_allocate();
}

TEST_MAIN(CASE(default_provider_is_cuda_host), CASE(kernel_follows_stored_pointers),
          CASE(threads_launch_and_free), CASE(parent_keeps_its_mapping_after_fork),
          CASE(heap_grows_after_the_program_resets_its_context),
          CASE(a_stream_callback_may_allocate), CASE(a_stream_callback_may_free_and_allocate))
