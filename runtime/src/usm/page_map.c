/* The side table's index: from any address to the run that covers it, read without a lock. */

typedef struct arena arena;
typedef struct chunk chunk;

/* Adjacent granules of one chunk: free, one large block, or a span of equal slots. */
typedef struct run {
    _Alignas(64) char *start;
    uint32_t slot_size;  /* 0 unless this is a span */
    uint32_t reciprocal; /* of slot_size, times 2^32 */
    unsigned size_class;
    /* Per slot: 0 if the program does not hold it, else log2 of the alignment that it keeps. */
    atomic_uchar states[MOST_SLOTS];

    arena *keeper; /* of a span; its lock guards the next three */
    unsigned slot_count, free_count;
    uint64_t free_slots[MOST_SLOTS / 64];

    /* Under runs_lock. */
    list_link link; /* in a bin while free; a span lends it to its arena */
    chunk *home;
    struct run *previous; /* by address, or NULL at the chunk's start */
    size_t granules;
    bool is_free, is_zeroed;
} run;

static run *run_of(list_link *link) { return (run *)(void *)((char *)link - offsetof(run, link)); }

enum { ADDRESS_BITS = 48, LEAF_BITS = 18, ROOT_BITS = ADDRESS_BITS - GRANULE_BITS - LEAF_BITS };

typedef _Atomic(run *) map_entry;

static _Atomic(map_entry *) page_map[1 << ROOT_BITS];

/* Stand for granules that hold no block: in a chunk, and in one that went back to the provider. */
static run vacant_granule, returned_granule;

static inline map_entry *map_entry_for(const void *address)
{
    uint64_t granule = (uintptr_t)address >> GRANULE_BITS;
    if (granule >> LEAF_BITS >= COUNT_OF(page_map))
        return NULL;
    map_entry *leaf = LOAD_POINTER(page_map[granule >> LEAF_BITS]);
    return leaf ? &leaf[granule & ((1 << LEAF_BITS) - 1)] : NULL;
}

/* NULL if no chunk has covered the address. */
static inline run *map_lookup(const void *address)
{
    map_entry *entry = map_entry_for(address);
    return entry ? LOAD_RELAXED(*entry) : NULL;
}

/* Makes sure that map_fill has entries for the range. Leaves are never freed. */
static bool map_reserve(const char *start, size_t granules)
{
    uint64_t first = (uintptr_t)start >> GRANULE_BITS, last = first + granules - 1;
    if (last >> LEAF_BITS >= COUNT_OF(page_map))
        return false;
    for (uint64_t root = first >> LEAF_BITS; root <= last >> LEAF_BITS; root++) {
        if (LOAD_POINTER(page_map[root]))
            continue;
        map_entry *absent = NULL, *leaf = map_pages(sizeof *leaf << LEAF_BITS);
        if (!leaf)
            return false;
        if (!atomic_compare_exchange_strong(&page_map[root], &absent, leaf))
            unmap_pages((void *)(uintptr_t)leaf, sizeof *leaf << LEAF_BITS);
    }
    return true;
}

static void map_fill(const char *start, size_t granules, run *owner)
{
    for (size_t i = 0; i < granules; i++)
        STORE_RELAXED(*map_entry_for(start + i * GRANULE), owner);
}

/* A pointer into a returned chunk is foreign if something else has been mapped there since.
 * Otherwise it dangles, and libc would crash on it without a word. */
SLOW_PATH static bool is_mapped_again(const void *address)
{
    bool mapped = is_mapped(address);
    run *returned = &returned_granule;
    if (mapped)
        atomic_compare_exchange_strong(map_entry_for(address), &returned, NULL);
    return mapped;
}
