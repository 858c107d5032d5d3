/* A bad pointer into the USM heap ends the program with a message. */
#include "harness.h"

static const size_t sizes[] = {100, 3000, 100000, MIB, 100 * MIB};
static size_t size, offset;

static void *freed_block(void)
{
    void *block = memshift_usm_malloc(size);
    memshift_free(block);
    return block;
}

static void free_twice(void) { memshift_free(freed_block()); }
static void realloc_after_free(void) { memshift_usm_realloc(freed_block(), 1); }
static void *inside_block(void) { return (char *)memshift_usm_malloc(size) + offset; }
static void free_inside(void) { memshift_free(inside_block()); }
static void realloc_inside(void) { memshift_realloc(inside_block(), 1); }

static void free_after_trim(void)
{
    void *neighbour = memshift_usm_malloc(1), *block = freed_block();
    memshift_usm_trim();
    memshift_free(block);
    memshift_free(neighbour);
}

static void double_free(void)
{
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        size = sizes[i];
        CHECK(dies_saying(free_twice, "memshift: double free"));
        CHECK(dies_saying(free_after_trim, "memshift: double free"));
        CHECK(dies_saying(realloc_after_free, "memshift: realloc: the USM block"));
    }
}

static void interior_pointer(void)
{
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        size = sizes[i];
        offset = 1;
        CHECK(dies_saying(free_inside, "memshift: free of an interior pointer"));
        offset = size / 2;
        CHECK(dies_saying(free_inside, "memshift: free of an interior pointer"));
        CHECK(dies_saying(realloc_inside, "memshift: realloc of an interior pointer"));
    }
}

TEST_MAIN(CASE(double_free), CASE(interior_pointer))
