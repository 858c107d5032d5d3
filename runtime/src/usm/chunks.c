/* Chunks: memory from the provider, with the side table that describes it. */

struct chunk {
    list_link link;
    const provider *source;
    void *allocation; /* as the provider returned it */
    size_t allocation_size;
    char *start; /* the first whole granule, so that no page is shared with a neighbour */
    size_t granules;
    size_t *exact_sizes; /* under ASan: what was asked for, by the block's first cache line */
    run runs[];          /* by first granule; pages that describe no run stay untouched */
};

static size_t side_table_size(size_t granules)
{
    size_t exact_sizes = under_asan() ? MOST_SLOTS * sizeof(size_t) : 0;
    return sizeof(chunk) + granules * (sizeof(run) + exact_sizes);
}

static chunk *chunk_of(list_link *link) { return (chunk *)(void *)link; }

/* Calls the provider, so no lock may be held. */
static chunk *chunk_acquire(size_t granules)
{
    size_t size = (granules + 1) * GRANULE;
    const provider *source;
    char *allocation = provider_allocate(size, &source);
    if (!allocation)
        return NULL;
    char *start = allocation + (-(uintptr_t)allocation & (GRANULE - 1));
    chunk *fresh = map_reserve(start, granules) ? map_pages(side_table_size(granules)) : NULL;
    if (!fresh) {
        provider_release(source, allocation, size);
        return NULL;
    }
    *fresh = (chunk){
        .source = source,
        .allocation = allocation,
        .allocation_size = size,
        .start = start,
        .granules = granules,
        .exact_sizes = (size_t *)(void *)(fresh->runs + granules),
    };
    map_fill(start, granules, &vacant_granule);
    sanitizers_adopt_region(fresh, sizeof *fresh); /* or a chunk from malloc looks leaked */
    sanitizers_adopt_region(start, granules * GRANULE);
    expose_only(start, 0, granules * GRANULE);
    return fresh;
}

/* Calls the provider, so no lock may be held. */
static void chunk_return(chunk *idle)
{
    sanitizers_forget_region(idle, sizeof *idle);
    sanitizers_forget_region(idle->start, idle->granules * GRANULE);
    map_fill(idle->start, idle->granules, &returned_granule);
    provider_release(idle->source, idle->allocation, idle->allocation_size);
    unmap_pages(idle, side_table_size(idle->granules));
}
