/* Offsets and totals for packed OpenCL local buffers. */
#include "harness.h"

#include <limits.h>

static const memshift_local_buffer five[] = {{4, 4}, {40, 4}, {4, 4}, {128, 4}, {48, 4}};

static size_t total_of(const memshift_local_buffer *buffers, size_t count, unsigned policy)
{
    size_t total = 1;
    CHECK(memshift_local_layout(buffers, count, policy, NULL, &total) == 0);
    return total;
}

static void each_policy_has_its_total(void)
{
    CHECK(total_of(five, 5, MEMSHIFT_LOCAL_MAX) == 560);
    CHECK(total_of(five, 5, MEMSHIFT_LOCAL_POW2) == 304);
    CHECK(total_of(five, 5, MEMSHIFT_LOCAL_LOW_BIT) == 304);
    CHECK(total_of(five, 5, MEMSHIFT_LOCAL_EXACT) == 224);
    CHECK(total_of(five, 5, MEMSHIFT_LOCAL_LOW_BIT | MEMSHIFT_LOCAL_SORTED) == 224);
    CHECK(total_of(NULL, 0, MEMSHIFT_LOCAL_MAX) == 0);
}

static void offsets_follow_the_policy(void)
{
    static const size_t expected[][5] = {
        {0, 128, 256, 384, 512}, {0, 64, 104, 128, 256}, {0, 8, 48, 128, 256}, {0, 4, 44, 48, 176}};
    for (unsigned policy = MEMSHIFT_LOCAL_MAX; policy <= MEMSHIFT_LOCAL_EXACT; policy++) {
        size_t offsets[5], total;
        CHECK(memshift_local_layout(five, 5, policy, offsets, &total) == 0);
        CHECK(memcmp(offsets, expected[policy], sizeof offsets) == 0);
    }
}

static void random_layouts_are_aligned_and_disjoint(void)
{
    uint64_t seed = 1;
    for (unsigned round = 0; round < 4000; round++) {
        memshift_local_buffer buffers[8];
        size_t count = 1 + next_random(&seed) % 8, offsets[8], total, sum = 0;
        unsigned policy = round % 4, sorted = round & 4 ? MEMSHIFT_LOCAL_SORTED : 0;
        for (size_t i = 0; i < count; i++) {
            buffers[i].memshift_alignment = (size_t)1 << next_random(&seed) % 8;
            buffers[i].memshift_size =
                buffers[i].memshift_alignment * (1 + next_random(&seed) % 40);
            sum += buffers[i].memshift_size;
        }
        CHECK(memshift_local_layout(buffers, count, policy | sorted, offsets, &total) == 0);
        CHECK(!sorted || policy < MEMSHIFT_LOCAL_LOW_BIT || total == sum);
        for (size_t i = 0; i < count; i++) {
            size_t end = offsets[i] + buffers[i].memshift_size;
            CHECK(offsets[i] % buffers[i].memshift_alignment == 0 && end <= total);
            for (size_t j = 0; j < count; j++)
                CHECK(j == i || offsets[j] < offsets[i] || offsets[j] >= end);
        }
    }
}

static void bad_layouts_are_errors(void)
{
    static const memshift_local_buffer empty[] = {{4, 4}, {0, 4}}, odd[] = {{12, 3}},
                                       long_sum[] = {{SIZE_MAX - 3, 4}, {4, 4}},
                                       long_padding[] = {{SIZE_MAX - 3, 4}, {1, 8}};
    size_t total = 1;
    CHECK(memshift_local_layout(empty, 2, MEMSHIFT_LOCAL_MAX, NULL, &total) == EINVAL && !total);
    CHECK(memshift_local_layout(odd, 1, MEMSHIFT_LOCAL_EXACT, NULL, &total) == EINVAL);
    CHECK(memshift_local_layout(five, 5, 7, NULL, &total) == EINVAL);
    CHECK(memshift_local_layout(long_sum, 2, MEMSHIFT_LOCAL_EXACT, NULL, &total) == EOVERFLOW);
    CHECK(memshift_local_layout(long_padding, 2, MEMSHIFT_LOCAL_EXACT, NULL, &total) == EOVERFLOW);
    CHECK(total == 0);
}

static void appending_aligns_and_a_failure_stays(void)
{
    static const memshift_local_buffer bad[] = {{0, 4}, {4, 0}, {4, 6}, {UINT_MAX, 1}, {SIZE_MAX, 1}};
    size_t total = 6;
    CHECK(memshift_local_append(&total, 8, 4) == 8 && total == 16);
    CHECK(memshift_local_append(&total, 1, 1) == 16 && total == 17);
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        total = 16;
        memshift_local_append(&total, bad[i].memshift_size, bad[i].memshift_alignment);
        CHECK(total == 0);
        CHECK(memshift_local_append(&total, 4, 4) == 0 && total == 0);
    }
}

TEST_MAIN(CASE(each_policy_has_its_total), CASE(offsets_follow_the_policy),
          CASE(random_layouts_are_aligned_and_disjoint), CASE(bad_layouts_are_errors),
          CASE(appending_aligns_and_a_failure_stays))
