/* Many threads, blocks that change hands, threads that end, and forks in the middle of it all. */
#include "layouts.h"
#include "model.h"

enum { THREADS = 8 };

static _Atomic(void *) mailboxes[256];
static atomic_bool should_stop;

static void swap_into_mailbox(uint64_t *state, void *block, void (*check)(void *))
{
    void *other = atomic_exchange(&mailboxes[next_random(state) % COUNT_OF(mailboxes)], block);
    if (other)
        check(other);
    memshift_free(other);
}

static void empty_mailboxes(void)
{
    for (size_t i = 0; i < COUNT_OF(mailboxes); i++)
        memshift_free(atomic_exchange(&mailboxes[i], NULL));
}

static void check_block(void *block)
{
    size_t size = *(size_t *)block;
    CHECK(memshift_usable_size(block) >= size && ((char *)block)[size - 1] == (char)size);
}

static void trade_one_block(uint64_t *state, size_t family_count)
{
    size_t size = 16 + random_size(state, 20);
    char *block = families[next_random(state) % family_count].malloc(size);
    *(size_t *)(void *)block = size;
    block[size - 1] = (char)size;
    swap_into_mailbox(state, block, check_block);
}

static void *trade_usm_blocks(void *seed)
{
    uint64_t state = (uintptr_t)seed;
    for (size_t i = 0; i < 4000; i++) {
        trade_one_block(&state, 2);
        if (i % 1000 == 0)
            memshift_usm_trim();
    }
    return NULL;
}

static void usm_blocks_are_freed_across_threads(void)
{
    run_threads(trade_usm_blocks, THREADS);
    empty_mailboxes();
    CHECK(usm_heap_is_empty());
}

static void check_wave(void *object)
{
    wave *w = object;
    CHECK(w->data[0] == (double)w->length && memshift_usable_size(w) >= (size_t)w->length);
}

static void *trade_objects(void *seed)
{
    const unsigned heaps[] = {0, MEMSHIFT_MAPPED, MEMSHIFT_USM,
                              MEMSHIFT_USM | MEMSHIFT_HEADER_ON_HEAP};
    uint64_t state = (uintptr_t)seed;
    memshift_layout layout = tracked_wave;
    layout.flags |= heaps[state % COUNT_OF(heaps)];
    for (size_t i = 0; i < 3000; i++) {
        long total = 16 + (long)random_size(&state, 12);
        wave *w = memshift_object_malloc(&layout, 16);
        w->data[0] = (double)(w->length = total);
        swap_into_mailbox(&state, memshift_realloc(w, (size_t)total), check_wave);
    }
    return NULL;
}

static void tracked_objects_are_freed_across_threads(void)
{
    run_threads(trade_objects, THREADS);
    empty_mailboxes();
    CHECK(usm_heap_is_empty());
}

static void *run_own_model(void *seed)
{
    CHECK(run_model((uintptr_t)seed, 1500, 17, COUNT_OF(families)) == 0);
    return NULL;
}

static void models_run_side_by_side(void)
{
    run_threads(run_own_model, 4);
    CHECK(usm_heap_is_empty());
}

static pthread_key_t late_key;

static void use_heap_late(void *block)
{
    memshift_free(block);
    memshift_free(memshift_usm_malloc(300));
}

static void *leave_a_block_to_a_destructor(void *unused)
{
    CHECK(pthread_setspecific(late_key, memshift_usm_malloc(300)) == 0);
    return unused;
}

/* The key is younger than the heap's, so its destructor runs once the cache has gone. */
static void ending_threads_return_their_caches(void)
{
    CHECK(pthread_key_create(&late_key, use_heap_late) == 0);
    for (int round = 0; round < 5; round++)
        run_threads(leave_a_block_to_a_destructor, THREADS);
    CHECK(usm_heap_is_empty());
}

static void use_every_lock(uint64_t *state)
{
    for (size_t i = 0; i < 40; i++) {
        trade_one_block(state, COUNT_OF(families));
        memshift_free(filled_object(&tracked_wave, 8, 1));
    }
    memshift_usm_trim();
}

static void work_in_child(void)
{
    uint64_t state = (uint64_t)getpid();
    use_every_lock(&state);
    empty_mailboxes();
}

static void *fork_or_make_load(void *number)
{
    uint64_t state = (uintptr_t)number;
    if (number) {
        while (!should_stop)
            use_every_lock(&state);
    } else {
        for (int i = 0; i < 100; i++)
            CHECK(succeeds_in_child(work_in_child));
        should_stop = true;
    }
    return NULL;
}

static void fork_under_load(void)
{
    run_threads(fork_or_make_load, 4);
    empty_mailboxes();
    CHECK(usm_heap_is_empty());
}

TEST_MAIN(CASE(usm_blocks_are_freed_across_threads), CASE(tracked_objects_are_freed_across_threads),
          CASE(models_run_side_by_side), CASE(ending_threads_return_their_caches),
          CASE(fork_under_load))
