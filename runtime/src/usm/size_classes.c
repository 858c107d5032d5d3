/* The USM heap's units: granules, and the classes that sizes round up to. */

enum { GRANULE_BITS = 16, CLASS_COUNT = 40 };

#define GRANULE ((size_t)1 << GRANULE_BITS)
#define LARGEST_CLASS ((size_t)256 << 10)
#define MOST_SLOTS (GRANULE / GPU_CACHE_LINE)

/* One scale serves size classes and the bins of free runs: 1 to 8, then four steps a doubling.
 * A multiple of a power of two rounds up to another multiple, which is what aligns slots. */
static inline unsigned step_at_least(size_t units)
{
    unsigned shift = highest_bit((units - 1) | 4) - 2;
    return 4 * shift + (unsigned)((units - 1) >> shift);
}

static size_t units_of_step(unsigned step)
{
    return step < 8 ? step + 1 : (size_t)(step % 4 + 5) << (step / 4 - 1);
}

static unsigned step_at_most(size_t units) { return step_at_least(units + 1) - 1; }

static size_t class_size(unsigned size_class) { return units_of_step(size_class) * GPU_CACHE_LINE; }

/* The fewest granules that hold four blocks and waste at most a sixteenth. */
static size_t span_granules(size_t block_size)
{
    size_t size = round_up(4 * block_size, GRANULE);
    while (size % block_size > size / 16)
        size += GRANULE;
    return size / GRANULE;
}
