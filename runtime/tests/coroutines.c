/* Many allocators suspended at once between begin and finish. */
#include "twins.h"

#include <ucontext.h>

enum { COROUTINES = 40 };

static ucontext_t scheduler, contexts[COROUTINES];
static char stacks[COROUTINES][64 * KIB];
static unsigned current, finished;

static void *move_between_yields(void *old, size_t size)
{
    swapcontext(&contexts[current], &scheduler);
    void *header = always_move(old, size);
    swapcontext(&contexts[current], &scheduler);
    return header;
}

static void allocate_and_resize(void)
{
    wave *object = twin(&tracked_wave, move_between_yields, NULL, 400, 1);
    CHECK(is_zero(object->data, 400));
    fill_object(&tracked_wave, object, 400, current);
    object = twin(&tracked_wave, move_between_yields, object, 9000, 0);
    CHECK(object_holds(&tracked_wave, object, 400, current));
    memshift_free(fill_object(&tracked_wave, object, 9000, 0));
    finished++;
}

static void *resume_each(void *unused)
{
    for (current = 0; current < COROUTINES; current++)
        swapcontext(&scheduler, &contexts[current]);
    return unused;
}

static void start_each(void)
{
    for (current = 0; current < COROUTINES; current++) {
        getcontext(&contexts[current]);
        contexts[current].uc_stack = (stack_t){.ss_sp = stacks[current], .ss_size = sizeof *stacks};
        contexts[current].uc_link = &scheduler;
        makecontext(&contexts[current], allocate_and_resize, 0);
    }
    resume_each(NULL);
}

static void all_finish_on_one_thread(void)
{
    for (start_each(); finished < COROUTINES;)
        resume_each(NULL);
}

static void each_turn_runs_on_a_new_thread(void)
{
    for (start_each(); finished < COROUTINES;)
        run_threads(resume_each, 1);
}

static void some_are_never_resumed(void) { start_each(); }

TEST_MAIN(CASE(all_finish_on_one_thread), CASE(each_turn_runs_on_a_new_thread),
          CASE(some_are_never_resumed))
