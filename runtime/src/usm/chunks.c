/* Chunks: memory from the provider, with the side table that describes it. */

/* A tight chunk is one block that fills its allocation. It has no granules, and so no place in the
 * page map. */
struct chunk {
    list_link link;
    const provider *source;
    void *allocation; /* as the provider returned it */
    size_t allocation_size;
    char *start; /* the first whole granule, so that no page is shared with a neighbour */
    size_t size, granules;
    bool is_inherited;   /* from before a fork that the driver did not survive */
    size_t *exact_sizes; /* under ASan: what was asked for, by the block's first cache line */
    run runs[];          /* by first granule; pages that describe no run stay untouched */
};

static size_t side_table_size(size_t granules)
{
    size_t exact_sizes = under_asan() ? MOST_SLOTS * sizeof(size_t) : 0;
    return sizeof(chunk) + larger(granules, 1) * (sizeof(run) + exact_sizes);
}

static chunk *chunk_of(list_link *link) { return (chunk *)(void *)link; }
static bool is_tight(const chunk *home) { return !home->granules; }

static void chunk_open(chunk *fresh)
{
    map_fill(fresh->start, fresh->granules, &vacant_granule);
    sanitizers_adopt_region(fresh, sizeof *fresh); /* or a chunk from malloc looks leaked */
    sanitizers_adopt_region(fresh->start, fresh->size);
    expose_only(fresh->start, 0, fresh->size);
}

/* Takes ownership of `allocation`. With 0 granules, makes a tight chunk of it. */
static chunk *chunk_create(const provider *source, char *allocation, size_t size, size_t granules)
{
    char *start = allocation + (granules ? -(uintptr_t)allocation & (GRANULE - 1) : 0);
    bool has_entries = !granules || map_reserve(start, granules);
    chunk *fresh = has_entries ? map_pages(side_table_size(granules)) : NULL;
    if (!fresh) {
        provider_release(source, allocation, size);
        return NULL;
    }
    *fresh = (chunk){
        .source = source,
        .allocation = allocation,
        .allocation_size = size,
        .start = start,
        .size = granules ? granules * GRANULE : size,
        .granules = granules,
        .exact_sizes = (size_t *)(void *)(fresh->runs + larger(granules, 1)),
    };
    chunk_open(fresh);
    return fresh;
}

/* ---- These call the provider, so no lock may be held ---- */

static chunk *chunk_acquire(size_t granules)
{
    size_t size = (granules + 1) * GRANULE;
    const provider *source;
    char *allocation = provider_allocate(size, &source);
    return allocation ? chunk_create(source, allocation, size, granules) : NULL;
}

static chunk *chunk_acquire_tight(size_t size, size_t alignment)
{
    const provider *source;
    char *allocation = provider_allocate(size, &source);
    if (allocation && is_aligned(allocation, alignment))
        return chunk_create(source, allocation, size, 0);
    if (allocation)
        provider_release(source, allocation, size);
    return NULL;
}

/* Returns false if the chunk has to stay for now. */
static bool chunk_return(chunk *idle)
{
    sanitizers_forget_region(idle, sizeof *idle);
    sanitizers_forget_region(idle->start, idle->size);
    map_fill(idle->start, idle->granules, &returned_granule);
    if (!provider_release(idle->source, idle->allocation, idle->allocation_size)) {
        chunk_open(idle);
        return false;
    }
    unmap_pages(idle, side_table_size(idle->granules));
    return true;
}
