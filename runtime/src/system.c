/* Size arithmetic, pages from the kernel, and fatal errors. */
#include "../include/memshift.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define SLOW_PATH __attribute__((noinline))
#define LOAD_RELAXED(variable) atomic_load_explicit(&(variable), memory_order_relaxed)
#define STORE_RELAXED(variable, value) \
    atomic_store_explicit(&(variable), value, memory_order_relaxed)
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

#define GPU_CACHE_LINE ((size_t)128)
/* Sizes and alignments stay below this, so that rounding or adding them cannot wrap. */
#define LARGEST_REQUEST (SIZE_MAX / 4)

/* Flags for internal use, above the public MEMSHIFT_ ones. */
enum {
    ZEROED = 1 << 8,
    OWN_ALIGNMENT = 1 << 9, /* stricter than the family's, so a realloc has to look it up */
};

static size_t smaller(size_t a, size_t b) { return a < b ? a : b; }
static size_t larger(size_t a, size_t b) { return a > b ? a : b; }
static bool is_power_of_two(size_t n) { return n && !(n & (n - 1)); }
static size_t round_up(size_t n, size_t power) { return (n + power - 1) & ~(power - 1); }
static bool is_aligned(const void *p, size_t power) { return !((uintptr_t)p & (power - 1)); }
static size_t page_size(void) { return (size_t)sysconf(_SC_PAGESIZE); }

static void *fail_with(int error)
{
    errno = error;
    return NULL;
}

/* Room for a block that outgrew `old_size`: geometric, so that small steps cost linear time. */
static size_t grown_capacity(size_t old_size, size_t size)
{
    return size > old_size ? larger(size, old_size + old_size / 2) : size;
}

/* Whether a block of `capacity` holds `size` without enough waste to be worth a move. */
static bool is_good_fit(size_t capacity, size_t size, size_t unit)
{
    return size <= capacity && capacity - size <= larger(capacity / 2, unit);
}

/* Bypasses stdio, whose stderr may be locked or closed by now. */
static void write_to_stderr(const char *text)
{
    while (write(STDERR_FILENO, text, strlen(text)) < 0 && errno == EINTR) {}
}

__attribute__((format(printf, 1, 2), cold)) static _Noreturn void die(const char *format, ...)
{
    char message[512] = "memshift: ";
    size_t used = strlen(message);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message + used, sizeof message - used - 1, format, arguments);
    va_end(arguments);
    write_to_stderr(strcat(message, "\n"));
    abort();
}

static void *map_pages(size_t size)
{
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

static void unmap_pages(void *pages, size_t size)
{
    int saved = errno;
    if (size)
        munmap(pages, size);
    errno = saved;
}

/* Gives the pages' memory back. Returns whether they now read as zeros. */
static bool discard_pages(void *pages, size_t size)
{
#ifdef __linux__
    return madvise(pages, size, MADV_DONTNEED) == 0;
#else
    (void)pages, (void)size;
    return false;
#endif
}

/* `size` and `alignment` are multiples of the page size. */
static void *map_aligned_pages(size_t size, size_t alignment)
{
    size_t spare = alignment - page_size();
    char *pages = map_pages(size + spare);
    if (!pages)
        return NULL;
    size_t before = round_up((uintptr_t)pages, alignment) - (uintptr_t)pages;
    unmap_pages(pages, before);
    unmap_pages(pages + before + size, spare - before);
    return pages + before;
}
