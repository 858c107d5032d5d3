/* Runs of granules: good fit from bins by size, coalesced when freed, never across chunks. */

/* In granules: 4 MiB, 64 MiB and 32 MiB. */
enum { SMALLEST_CHUNK = 64, LARGEST_SHARED_CHUNK = 1024, IDLE_ALLOWANCE = 512 };
enum { BIN_COUNT = 128 };

static mutex runs_lock;
static list_link *chunks, *bins[BIN_COUNT];
static uint64_t filled_bins[BIN_COUNT / 64];
static atomic_size_t tight_chunks; /* read without the lock */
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

static bool is_idle(const chunk *home)
{
    return home->runs->is_free && home->runs->granules == home->granules && !home->is_inherited;
}

/* Returns the list of the chunks that it took out of the heap. */
static list_link *take_idle_chunks(bool may_call_driver)
{
    list_link *taken = NULL;
    for (list_link *link = chunks, *next; link; link = next) {
        chunk *home = chunk_of(link);
        next = link->next;
        if (!is_idle(home) || !provider_is_callable(home->source) ||
            (home->source->has_driver && !may_call_driver))
            continue;
        if (is_tight(home))
            atomic_fetch_sub(&tight_chunks, 1);
        else
            bin_remove(home->runs);
        list_remove(link);
        link->next = taken;
        taken = link;
    }
    return taken;
}

static void discard_free_runs(void)
{
    for (unsigned bin = 0; bin < BIN_COUNT; bin++) {
        for (list_link *link = bins[bin]; link; link = link->next) {
            run *vacant = run_of(link);
            if (!vacant->is_zeroed && gives_plain_pages(vacant->home->source))
                vacant->is_zeroed = discard_pages(vacant->start, vacant->granules * GRANULE);
        }
    }
    idle_granules = 0;
}

/* Returns the one run that covers the chunk, which is in no bin. */
static run *adopt_chunk(chunk *fresh)
{
    run *whole = fresh->runs;
    whole->home = fresh;
    whole->start = fresh->start;
    whole->granules = fresh->granules;
    whole->is_zeroed = fresh->source->gives_zeros;
    list_push(&chunks, &fresh->link);
    if (is_tight(fresh))
        atomic_fetch_add(&tight_chunks, 1);
    return whole;
}

static void take_chunk_back(chunk *refused)
{
    mutex_lock(&runs_lock);
    run *whole = adopt_chunk(refused);
    whole->is_zeroed = false;
    if (!is_tight(refused))
        bin_insert(whole);
    mutex_unlock(&runs_lock);
}

/* Returns whether a chunk went back to the provider. */
static bool give_back_idle_memory(bool may_call_driver)
{
    int saved = errno;
    bool has_returned = false;
    mutex_lock(&runs_lock);
    list_link *idle_chunks = take_idle_chunks(may_call_driver);
    discard_free_runs();
    mutex_unlock(&runs_lock);
    for (list_link *link = idle_chunks, *next; link; link = next) {
        next = link->next;
        if (chunk_return(chunk_of(link)))
            has_returned = true;
        else
            take_chunk_back(chunk_of(link));
    }
    errno = saved;
    return has_returned;
}

/* Chunks grow with the heap, since a driver call is slow. When memory is short, less will do. */
static chunk *grow_heap(size_t needed, size_t used)
{
    int saved = errno;
    size_t least = larger(needed, SMALLEST_CHUNK);
    size_t preferred = larger(least, smaller(used / 8, LARGEST_SHARED_CHUNK));
    if (current_provider()->has_driver)
        give_back_idle_memory(true); /* which frees have left for now */
    chunk *fresh = chunk_acquire(preferred);
    if (!fresh && (give_back_idle_memory(true) || preferred > least))
        fresh = chunk_acquire(least);
    errno = saved;
    return fresh;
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

/* For a block that the provider can hold only if nothing is added to it. */
static run *tight_run_allocate(size_t size, size_t alignment)
{
    chunk *fresh = current_provider()->limits_size ? chunk_acquire_tight(size, alignment) : NULL;
    if (!fresh)
        return NULL;
    mutex_lock(&runs_lock);
    run *whole = adopt_chunk(fresh);
    mutex_unlock(&runs_lock);
    return whole;
}

SLOW_PATH static run *find_tight_run(const void *address)
{
    run *found = NULL;
    mutex_lock(&runs_lock);
    for (list_link *link = chunks; link && !found; link = link->next) {
        chunk *home = chunk_of(link);
        if (is_tight(home) && (uintptr_t)address - (uintptr_t)home->start < home->size)
            found = home->runs;
    }
    mutex_unlock(&runs_lock);
    return found;
}

/* Calls no driver, since a driver's callback may free and may not call it. */
static void run_release(run *freed)
{
    mutex_lock(&runs_lock);
    if (is_tight(freed->home)) {
        freed->is_free = true;
        mutex_unlock(&runs_lock);
        return;
    }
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
        give_back_idle_memory(false);
}

static size_t list_chunks(void **starts, size_t *sizes, size_t capacity)
{
    size_t count = 0;
    mutex_lock(&runs_lock);
    for (list_link *link = chunks; link; link = link->next) {
        if (chunk_of(link)->is_inherited)
            continue;
        if (count < capacity && starts)
            starts[count] = chunk_of(link)->allocation;
        if (count < capacity && sizes)
            sizes[count] = chunk_of(link)->allocation_size;
        count++;
    }
    mutex_unlock(&runs_lock);
    return count;
}
