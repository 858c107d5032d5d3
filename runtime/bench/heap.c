/* One workload on one allocator, for scripts/bench-heap. Prints the CPU nanoseconds for an
 * allocate-and-free pair, and the peak resident KiB. */
#define _GNU_SOURCE
#include <math.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Each allocator is called through its own fastest way to a 128-byte boundary. */
#if defined(USE_MEMSHIFT)
#include "memshift.h"
#define ALLOCATE(size) memshift_usm_malloc(size)
#define FREE memshift_free
#elif defined(USE_MIMALLOC)
#include <mimalloc.h>
#define ALLOCATE(size) mi_malloc_aligned(size, 128)
#define FREE mi_free
#elif defined(USE_JEMALLOC)
#include <jemalloc/jemalloc.h>
#define ALLOCATE(size) mallocx(size, MALLOCX_ALIGN(128))
#define FREE free
#else
#define ALLOCATE(size) aligned_alloc(128, size)
#define FREE free
#endif

enum { MOST_BLOCKS = 10000, PLANNED_STEPS = 65537, MOST_THREADS = 16 };

typedef struct {
    unsigned short seed[3];
    size_t live, pairs;
    double seconds;
    char *blocks[MOST_BLOCKS];
    struct { uint32_t index, size; } plan[PLANNED_STEPS];
} worker;

static int is_mixed, is_burst;
static pthread_barrier_t all_threads;

static uint32_t next_size(worker *w)
{
    return is_mixed ? ((uint32_t)exp2(4 + 12 * erand48(w->seed)) + 127) / 128 * 128 : 256;
}

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Not from getrusage, which starts at the peak of the process that launched this one. */
static long peak_resident_kib(void)
{
    char line[256];
    long peak = 0;
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status) && sscanf(line, "VmHWM: %ld", &peak) != 1) {}
    fclose(status);
    return peak;
}

/* Victims shift on each pass over the plan, so that the heap never settles into a cycle. */
static inline void replace_blocks(worker *w, size_t pairs, int write_whole_blocks)
{
    for (size_t pass = 0; pass * PLANNED_STEPS < pairs; pass++) {
        size_t shift = (size_t)nrand48(w->seed) % w->live;
        for (size_t step = 0; step < PLANNED_STEPS; step++) {
            size_t index = w->plan[step].index + shift, size = w->plan[step].size;
            char **block = &w->blocks[index < w->live ? index : index - w->live];
            FREE(*block);
            *block = ALLOCATE(size);
            if (!*block || (uintptr_t)*block % 128)
                abort();
            if (write_whole_blocks)
                memset(*block, 1, size);
            else
                *(volatile char *)*block = 1;
        }
    }
}

static void replace_in_bursts(worker *w, size_t pairs)
{
    for (size_t done = 0; done < pairs; done += w->live) {
        for (size_t i = 0; i < w->live; i++)
            FREE(w->blocks[i]);
        for (size_t i = 0; i < w->live; i++)
            *(volatile char *)(w->blocks[i] = ALLOCATE(256)) = 1;
    }
}

static void *work(void *argument)
{
    worker *w = argument;
    for (size_t i = 0; i < PLANNED_STEPS; i++) {
        w->plan[i].index = (uint32_t)((size_t)nrand48(w->seed) % w->live);
        w->plan[i].size = next_size(w);
    }
    for (size_t i = 0; i < w->live; i++)
        w->blocks[i] = ALLOCATE(next_size(w));
    /* Untimed. Makes resident all that a program which fills its blocks would. */
    replace_blocks(w, 3 * PLANNED_STEPS, 1);
    pthread_barrier_wait(&all_threads);
    double start = cpu_seconds();
    if (is_burst)
        replace_in_bursts(w, w->pairs);
    else
        replace_blocks(w, w->pairs, 0);
    w->seconds = cpu_seconds() - start;
    pthread_barrier_wait(&all_threads);
    return NULL;
}

int main(int argc, char **argv)
{
    static worker workers[MOST_THREADS];
    pthread_t threads[MOST_THREADS];
    unsigned count = argc == 5 ? (unsigned)atoi(argv[2]) : 0;
    size_t live = argc == 5 ? (size_t)atol(argv[3]) : 0;
    if (count < 1 || count > MOST_THREADS || live < 1 || live > MOST_BLOCKS) {
        fputs("usage: heap fixed|burst|mixed THREADS BLOCKS PAIRS\n", stderr);
        return 2;
    }
    size_t pairs = ((size_t)atol(argv[4]) / PLANNED_STEPS + 1) * PLANNED_STEPS;
    double seconds = 0;
    is_mixed = strcmp(argv[1], "mixed") == 0;
    is_burst = strcmp(argv[1], "burst") == 0;
    pthread_barrier_init(&all_threads, NULL, count);
    for (unsigned i = 0; i < count; i++) {
        workers[i].seed[2] = (unsigned short)(i + 1);
        workers[i].live = live;
        workers[i].pairs = pairs;
        pthread_create(&threads[i], NULL, work, &workers[i]);
    }
    for (unsigned i = 0; i < count; i++) {
        pthread_join(threads[i], NULL);
        seconds += workers[i].seconds;
    }
    printf("%.2f %ld\n", seconds * 1e9 / (double)(pairs * count), peak_resident_kib());
    return 0;
}
