/* Runs of granules: good fit from bins by size, coalesced when freed, never across chunks. */

/* In granules: 4 MiB, 64 MiB and 32 MiB. */
enum { SMALLEST_CHUNK = 64, LARGEST_SHARED_CHUNK = 1024, IDLE_ALLOWANCE = 512 };
enum { BIN_COUNT = 128 };

static mutex runs_lock;
static list_link *chunks, *bins[BIN_COUNT];
static uint64_t filled_bins[BIN_COUNT / 64];
static size_t used_granules;
static size_t idle_granules; /* freed since the last sweep, less those taken again */

static void bin_insert(run *vacant)
{
    unsigned bin = step_at_most(vacant->granules);
    vacant->is_free = true;
    list_push(&bins[bin], &vacant->link);
    filled_bins[bin / 64] |= UINT64_C(1) << bin % 64;
}

static void bin_remove(run *vacant)
{
    unsigned bin = step_at_most(vacant->granules);
    vacant->is_free = false;
    list_remove(&vacant->link);
    if (!bins[bin])
        filled_bins[bin / 64] &= ~(UINT64_C(1) << bin % 64);
}

static run *find_free_run(size_t granules)
{
    /* Not every run in this bin is long enough, but one just freed by a like request is. */
    list_link *recent = bins[step_at_most(granules)];
    if (recent && run_of(recent)->granules >= granules)
        return run_of(recent);
    for (unsigned bin = step_at_least(granules); bin < BIN_COUNT; bin = (bin | 63) + 1) {
        uint64_t filled = filled_bins[bin / 64] >> bin % 64;
        if (filled)
            return run_of(bins[bin + lowest_bit(filled)]);
    }
    return NULL;
}

static run *next_run(run *current)
{
    run *next = current + current->granules;
    return next < current->home->runs + current->home->granules ? next : NULL;
}

static void set_run_length(run *current, size_t granules)
{
    current->granules = granules;
    if (next_run(current))
        next_run(current)->previous = current;
}

/* Returns what follows the first `granules`. Neither part is in a bin. */
static run *split_run(run *whole, size_t granules)
{
    run *rest = whole + granules;
    rest->home = whole->home;
    rest->start = whole->start + granules * GRANULE;
    rest->is_free = false;
    rest->is_zeroed = whole->is_zeroed;
    set_run_length(rest, whole->granules - granules);
    set_run_length(whole, granules);
    return rest;
}

static run *carve_run(run *vacant, size_t granules, size_t alignment)
{
    size_t skipped = (-(uintptr_t)vacant->start & (alignment - 1)) / GRANULE;
    if (skipped) {
        run *before = vacant;
        vacant = split_run(before, skipped);
        bin_insert(before);
    }
    if (vacant->granules > granules)
        bin_insert(split_run(vacant, granules));
    used_granules += granules;
    map_fill(vacant->start, granules, vacant);
    return vacant;
}

/* Drops the pages of free runs where it can, and returns the list of wholly free chunks. */
static list_link *sweep_free_runs(void)
{
    list_link *idle_chunks = NULL;
    for (unsigned bin = 0; bin < BIN_COUNT; bin++) {
        for (list_link *link = bins[bin], *next; link; link = next) {
            run *vacant = run_of(link);
            chunk *home = vacant->home;
            next = link->next;
            if (vacant->granules == home->granules && provider_is_callable(home->source)) {
                bin_remove(vacant);
                list_remove(&home->link);
                home->link.next = idle_chunks;
                idle_chunks = &home->link;
            } else if (!vacant->is_zeroed && home->source == &host_provider) {
                vacant->is_zeroed = discard_pages(vacant->start, vacant->granules * GRANULE);
            }
        }
    }
    idle_granules = 0;
    return idle_chunks;
}

/* Returns whether a chunk went back to the provider. */
static bool give_back_idle_memory(void)
{
    int saved = errno;
    mutex_lock(&runs_lock);
    list_link *idle_chunks = sweep_free_runs();
    mutex_unlock(&runs_lock);
    for (list_link *link = idle_chunks, *next; link; link = next) {
        next = link->next;
        chunk_return(chunk_of(link));
    }
    errno = saved;
    return idle_chunks != NULL;
}

/* Chunks grow with the heap, since a driver call is slow. When memory is short, less will do. */
static chunk *grow_heap(size_t needed, size_t used)
{
    int saved = errno;
    size_t least = larger(needed, SMALLEST_CHUNK);
    size_t preferred = larger(least, smaller(used / 8, LARGEST_SHARED_CHUNK));
    chunk *fresh = chunk_acquire(preferred);
    if (!fresh && (give_back_idle_memory() || preferred > least))
        fresh = chunk_acquire(least);
    errno = saved;
    return fresh;
}

static run *adopt_chunk(chunk *fresh)
{
    run *whole = fresh->runs;
    whole->home = fresh;
    whole->start = fresh->start;
    whole->granules = fresh->granules;
    whole->is_zeroed = fresh->source->gives_zeros;
    list_push(&chunks, &fresh->link);
    return whole;
}

static run *run_allocate(size_t granules, size_t alignment)
{
    size_t needed = granules + (alignment - 1) / GRANULE;
    if ((uint64_t)needed >> (ADDRESS_BITS - GRANULE_BITS - 1))
        return NULL;
    mutex_lock(&runs_lock);
    run *vacant = find_free_run(needed);
    if (vacant) {
        bin_remove(vacant);
        if (!vacant->is_zeroed)
            idle_granules -= smaller(idle_granules, granules);
    } else {
        size_t used = used_granules;
        mutex_unlock(&runs_lock);
        chunk *fresh = grow_heap(needed, used);
        if (!fresh)
            return NULL;
        mutex_lock(&runs_lock);
        vacant = adopt_chunk(fresh);
    }
    run *taken = carve_run(vacant, granules, alignment);
    mutex_unlock(&runs_lock);
    return taken;
}

static void run_release(run *freed)
{
    mutex_lock(&runs_lock);
    map_fill(freed->start, freed->granules, &vacant_granule);
    used_granules -= freed->granules;
    idle_granules += freed->granules;
    run *before = freed->previous, *after = next_run(freed);
    if (after && after->is_free) {
        bin_remove(after);
        set_run_length(freed, freed->granules + after->granules);
    }
    if (before && before->is_free) {
        bin_remove(before);
        set_run_length(before, before->granules + freed->granules);
        freed = before;
    }
    freed->is_zeroed = false;
    bin_insert(freed);
    bool too_much_idle = idle_granules > larger(IDLE_ALLOWANCE, used_granules / 4);
    mutex_unlock(&runs_lock);
    if (too_much_idle)
        give_back_idle_memory();
}

static size_t list_chunks(void **starts, size_t *sizes, size_t capacity)
{
    size_t count = 0;
    mutex_lock(&runs_lock);
    for (list_link *link = chunks; link; link = link->next, count++) {
        if (count < capacity && starts)
            starts[count] = chunk_of(link)->allocation;
        if (count < capacity && sizes)
            sizes[count] = chunk_of(link)->allocation_size;
    }
    mutex_unlock(&runs_lock);
    return count;
}
