/* Seeded random operations, checked against a model of what each live block should be. */
#ifndef MODEL_H
#define MODEL_H

#include "families.h"

enum { MODEL_BLOCKS = 300, MARK_STRIDE = 127 };

typedef struct {
    unsigned char *start;
    size_t size, alignment;
    unsigned seed;
    const family *heap;
} model_block;

typedef struct {
    model_block blocks[MODEL_BLOCKS];
    uint64_t random;
    size_t family_count; /* how many of `families` to use; the USM ones come first */
    size_t failures;
} model;

/* Every cache line gets a mark, so no overlap goes unseen, and large blocks stay cheap. */
static inline void mark_block(const model_block *block)
{
    for (size_t i = 0; i < block->size; i += MARK_STRIDE)
        block->start[i] = pattern_byte(i, block->seed);
}

static inline void check_marks(const model_block *block, size_t size)
{
    for (size_t i = 0; i < size; i += MARK_STRIDE)
        CHECK(block->start[i] == pattern_byte(i, block->seed));
}

static inline void check_placement(const model *m, const model_block *block)
{
    uintptr_t start = (uintptr_t)block->start, end = start + memshift_usable_size(block->start);
    CHECK(aligned_to(block->start, block->alignment) && end - start >= block->size);
    CHECK(memshift_usm_contains(block->start) == block->heap->is_usm);
    for (const model_block *other = m->blocks; other < m->blocks + MODEL_BLOCKS; other++)
        CHECK(other == block || !other->start || (uintptr_t)other->start >= end ||
              (uintptr_t)other->start + other->size <= start);
}

static inline bool model_allocate(model *m, model_block *block, size_t size)
{
    const family *heap = &families[next_random(&m->random) % m->family_count];
    size_t alignment = heap->alignment;
    unsigned char *start;
    switch (next_random(&m->random) % 3) {
    case 0:
        start = heap->malloc(size);
        break;
    case 1:
        start = heap->calloc(1, size);
        CHECK(!start || is_zero(start, size));
        break;
    default:
        alignment <<= next_random(&m->random) % 9;
        start = heap->memalign(alignment, size);
    }
    *block = (model_block){start, start ? size : 0, alignment, 0, heap};
    return start;
}

static inline bool model_resize(model_block *block, size_t size)
{
    unsigned char *start = block->heap->realloc(block->start, size);
    if (start)
        block->start = start;
    check_marks(block, start && size < block->size ? size : block->size);
    if (start)
        block->size = size;
    return start;
}

static inline void model_free(model_block *block)
{
    check_marks(block, block->size);
    memshift_free(block->start);
    *block = (model_block){0};
}

static inline void model_step(model *m, unsigned size_bits)
{
    model_block *block = &m->blocks[next_random(&m->random) % MODEL_BLOCKS];
    size_t size = 1 + random_size(&m->random, size_bits);
    errno = 0;
    if (next_random(&m->random) % 500 == 0) {
        memshift_usm_trim();
    } else if (block->start && next_random(&m->random) % 2) {
        model_free(block);
    } else if (block->start ? model_resize(block, size) : model_allocate(m, block, size)) {
        check_placement(m, block);
        block->seed = next_random(&m->random);
        mark_block(block);
    } else {
        CHECK(errno == ENOMEM);
        m->failures++;
    }
}

/* Returns how many operations ran out of memory. */
static inline size_t run_model(uint64_t seed, size_t steps, unsigned size_bits, size_t family_count)
{
    model m = {.random = seed, .family_count = family_count};
    for (size_t step = 0; step < steps; step++)
        model_step(&m, size_bits);
    for (size_t i = 0; i < MODEL_BLOCKS; i++)
        model_free(&m.blocks[i]);
    return m.failures;
}

/* A short run over the USM heap, for the tests of each provider. */
static inline void exercise_usm_heap(void)
{
    CHECK(run_model(7, 1500, 22, 2) == 0);
    CHECK(usm_heap_is_empty());
}

#endif
