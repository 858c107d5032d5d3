/* Each test program lists its cases: with no argument it prints their names, and with one it
 * runs that case. A case has a process to itself, because providers are chosen once. */
#ifndef HARNESS_H
#define HARNESS_H

#define _GNU_SOURCE
#include "memshift.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : fail_check(__FILE__, __LINE__, #condition))
#define CHECK_FAILS(call, error) (errno = 0, CHECK((call) == NULL), CHECK(errno == (error)))
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
/* Not too large to try, but no system has the room. 32 bits have no such size. */
#define HOPELESS (sizeof(size_t) > 4 ? SIZE_MAX / 8 + 1 : SIZE_MAX / 2 + 1)

typedef struct {
    const char *name;
    void (*run)(void);
} test_case;

#define CASE(function) {#function, function}
#define TEST_MAIN(...)                                       \
    int main(int argc, char **argv)                          \
    {                                                        \
        static const test_case cases[] = {__VA_ARGS__};      \
        return run_case(cases, COUNT_OF(cases), argc, argv); \
    }

static inline _Noreturn void fail_check(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: check failed: %s\n", file, line, condition);
    _exit(1);
}

enum { IN_ANOTHER_CHILD = -77 };

#include "system.h"

static inline int run_case(const test_case *cases, size_t count, int argc, char **argv)
{
    for (size_t i = 0; i < count; i++) {
        if (argc < 2) {
            puts(cases[i].name);
        } else if (strcmp(argv[1], cases[i].name) == 0) {
            cases[i].run();
            return 0;
        }
    }
    return argc < 2 ? 0 : 2;
}

/* Keeps the compiler from reasoning about a size or a pointer that is wrong on purpose. */
static inline size_t opaque_size(size_t size) { return *(volatile size_t *)&size; }
static inline void *opaque(void *pointer) { return *(void *volatile *)&pointer; }

static inline bool aligned_to(const void *pointer, size_t alignment)
{
    return pointer && (uintptr_t)pointer % alignment == 0;
}

static inline unsigned char pattern_byte(size_t index, unsigned seed)
{
    return (unsigned char)(index * 31 + (index >> 8) + seed);
}

static inline void fill(void *block, size_t size, unsigned seed)
{
    for (size_t i = 0; i < size; i++)
        ((unsigned char *)block)[i] = pattern_byte(i, seed);
}

static inline bool holds(const void *block, size_t size, unsigned seed)
{
    for (size_t i = 0; i < size; i++)
        if (((const unsigned char *)block)[i] != pattern_byte(i, seed))
            return false;
    return true;
}

static inline bool is_zero(const void *block, size_t size)
{
    const char *bytes = block;
    return !size || (!bytes[0] && memcmp(bytes, bytes + 1, size - 1) == 0);
}

static inline uint32_t next_random(uint64_t *state)
{
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (uint32_t)(*state >> 33);
}

/* Each power of two below 2^bits is about as likely as any other. */
static inline size_t random_size(uint64_t *state, unsigned bits)
{
    size_t limit = (size_t)2 << next_random(state) % bits;
    return next_random(state) % limit;
}

/* Runs `work` on `count` threads at once, and passes each its number. */
static inline void run_threads(void *(*work)(void *), size_t count)
{
    pthread_t threads[16];
    CHECK(count <= COUNT_OF(threads));
    for (size_t i = 0; i < count; i++)
        CHECK(pthread_create(&threads[i], NULL, work, (void *)i) == 0);
    for (size_t i = 0; i < count; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
}

static inline bool succeeds_in_child(void (*action)(void))
{
    return status_in_child(action, stderr) == 0;
}

static inline size_t usm_chunk_count(void) { return memshift_usm_chunks(NULL, NULL, 0); }

/* Only a heap whose every block, slot and run is accounted for can give all its chunks back. */
static inline bool usm_heap_is_empty(void)
{
    memshift_usm_trim();
    return usm_chunk_count() == 0;
}

/* Whether `action`, run in a child process, ends it with `message` on stderr. */
static inline bool dies_saying(void (*action)(void), const char *message)
{
    static char output[1 << 15];
    FILE *log = tmpfile();
    CHECK(log);
    int status = status_in_child(action, log);
    rewind(log);
    output[fread(output, 1, sizeof output - 1, log)] = '\0';
    fclose(log);
    if (status == IN_ANOTHER_CHILD)
        return true;
    if (status == 0 || !strstr(output, message))
        fprintf(stderr, "status %d, output: %s\n", status, output);
    return status != 0 && strstr(output, message);
}

#endif
