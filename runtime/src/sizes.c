/* Size arithmetic. */

#if defined(__GNUC__) || defined(__clang__)
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#else
#define LIKELY(condition) (condition)
#define UNLIKELY(condition) (condition)
#endif

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

#define GPU_CACHE_LINE ((size_t)128)
/* Sizes and alignments stay below this, so that rounding or adding them cannot wrap. */
#define LARGEST_REQUEST (SIZE_MAX / 16 * 7)

/* A flag for internal use, above the public MEMSHIFT_ ones. */
enum { ZEROED = 1 << 8 };

static size_t smaller(size_t a, size_t b) { return a < b ? a : b; }
static size_t larger(size_t a, size_t b) { return a > b ? a : b; }
static bool is_power_of_two(size_t n) { return n && !(n & (n - 1)); }
static size_t round_up(size_t n, size_t power) { return (n + power - 1) & ~(power - 1); }
static bool is_aligned(const void *p, size_t power) { return !((uintptr_t)p & (power - 1)); }

static bool is_too_large(size_t size, size_t alignment)
{
    return UNLIKELY(larger(size, alignment) > LARGEST_REQUEST);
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

size_t memshift_product(size_t count, size_t size)
{
    return size && count > SIZE_MAX / size ? SIZE_MAX : count * size;
}

size_t memshift_round_size(size_t size)
{
    return size > SIZE_MAX - 63 ? SIZE_MAX : round_up(size, 64);
}

size_t memshift_sum(size_t a, size_t b) { return a > SIZE_MAX - b ? SIZE_MAX : a + b; }
