/* The malloc family in each heap and profile, as a table. */
#ifndef FAMILIES_H
#define FAMILIES_H

#include "harness.h"

MEMSHIFT_ALLOCATORS(zero_copy, 4096, MEMSHIFT_PAD_64)
MEMSHIFT_ALLOCATORS(metal, MEMSHIFT_PAGE, MEMSHIFT_MAPPED)
MEMSHIFT_ALLOCATORS(usm_zero_copy, 4096, MEMSHIFT_USM | MEMSHIFT_PAD_64)

typedef struct {
    size_t alignment;
    bool is_usm;
    void *(*malloc)(size_t);
    void *(*calloc)(size_t, size_t);
    void *(*realloc)(void *, size_t);
    void *(*reallocarray)(void *, size_t, size_t);
    void *(*memalign)(size_t, size_t);
    int (*posix_memalign)(void **, size_t, size_t);
    char *(*strdup)(const char *);
    char *(*strndup)(const char *, size_t);
} family;

#define FAMILY(p, alignment, is_usm)                                                          \
    {alignment, is_usm, p##_malloc, p##_calloc, p##_realloc, p##_reallocarray, p##_memalign, \
     p##_posix_memalign, p##_strdup, p##_strndup}

static const family families[] = {
    FAMILY(memshift_usm, 128, true),      FAMILY(usm_zero_copy, 4096, true),
    FAMILY(memshift_aligned, 128, false), FAMILY(zero_copy, 4096, false),
    FAMILY(metal, 4096, false),
};

/* Defines a test case whose body runs for each `heap`. */
#define FOR_EACH_FAMILY(name)                           \
    static void name##_in(const family *);              \
    static void name(void)                              \
    {                                                   \
        for (size_t i = 0; i < COUNT_OF(families); i++) \
            name##_in(&families[i]);                    \
        CHECK(usm_heap_is_empty());                     \
    }                                                   \
    static void name##_in(const family *heap)

#endif
