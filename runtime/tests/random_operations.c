/* The model test. */
#include "model.h"

static void run_seeds(size_t steps, unsigned size_bits, size_t family_count)
{
    for (uint64_t seed = 1; seed <= 3; seed++) {
        CHECK(run_model(seed, steps, size_bits, family_count) == 0);
        CHECK(usm_heap_is_empty());
    }
}

static void small_usm_blocks(void) { run_seeds(30000, 13, 1); }
static void usm_blocks_of_any_size(void) { run_seeds(3000, 23, 2); }
static void all_heaps_together(void) { run_seeds(5000, 19, COUNT_OF(families)); }

TEST_MAIN(CASE(small_usm_blocks), CASE(usm_blocks_of_any_size), CASE(all_heaps_together))
