/* The USM heap's blocks. Only zeroing touches one: all that is known of it is in the side table. */

/* Under ASan, room for poison after even a block that fills its slot. */
enum { REDZONE = 16 };

/* In the child of a fork. Blocks of those chunks can be freed, but are never handed out again. */
static bool has_inherited_chunks;

static inline run *tight_run_at(const void *address)
{
    return UNLIKELY(LOAD_RELAXED(tight_chunks)) ? find_tight_run(address) : NULL;
}

/* NULL for a foreign pointer. */
static inline run *usm_find(const void *address)
{
    run *owner = map_lookup(address);
    bool is_stale = UNLIKELY(owner == &returned_granule) && is_mapped_again(address);
    return owner && !is_stale ? owner : tight_run_at(address);
}

static inline size_t usm_capacity_needed(size_t size, size_t alignment)
{
    size = under_asan() ? size + REDZONE : larger(size, 1);
    return round_up(size, smaller(alignment, GRANULE));
}

static size_t usm_capacity(const run *owner)
{
    if (owner->slot_size)
        return owner->slot_size;
    return owner->granules ? owner->granules * GRANULE : owner->home->size;
}

static size_t *exact_size_of(const run *owner, const char *block)
{
    return &owner->home->exact_sizes[(size_t)(block - owner->home->start) / GPU_CACHE_LINE];
}

SLOW_PATH static void expose_usm_block(char *block, size_t size)
{
    run *owner = usm_find(block);
    *exact_size_of(owner, block) = size;
    expose_only(block, size, usm_capacity(owner));
}

static inline void *hand_out(slot taken, size_t size, size_t alignment)
{
    STORE_RELAXED(*taken.state, (unsigned char)lowest_bit(alignment));
    if (under_asan())
        expose_usm_block(taken.block, size);
    return taken.block;
}

/* Zeroes all that memshift_usable_size will report. */
static void zero_usm_block(const run *owner, char *block, size_t size)
{
    size = under_asan() ? size : usm_capacity(owner);
    if (gives_plain_pages(owner->home->source))
        zero_lazily(block, size);
    else
        memset(block, 0, size);
}

SLOW_PATH static void *allocate_large(size_t size, size_t alignment, unsigned flags)
{
    size_t needed = usm_capacity_needed(size, alignment);
    run *large = run_allocate(round_up(needed, GRANULE) / GRANULE, alignment);
    if (!large && !(large = tight_run_allocate(needed, alignment)))
        return NULL;
    hand_out((slot){large->start, large->states}, size, alignment);
    if (flags & ZEROED && !large->is_zeroed)
        zero_usm_block(large, large->start, size);
    count_allocation(&usm_allocations);
    return large->start;
}

/* The common case of usm_allocate, kept free of calls. NULL if that one has to do the work. */
static inline void *usm_try_cache(size_t size)
{
    if (UNLIKELY(size - 1 >= LARGEST_CLASS || stats_enabled || under_asan()))
        return NULL;
    unsigned size_class = step_at_least((size - 1) / GPU_CACHE_LINE + 1);
    if (!has_cached_slot(size_class))
        return NULL;
    return hand_out(pop_slot(size_class), size, GPU_CACHE_LINE);
}

static void *usm_allocate(size_t size, size_t alignment, unsigned flags)
{
    alignment = larger(alignment, GPU_CACHE_LINE);
    size_t needed = usm_capacity_needed(size, alignment);
    if (UNLIKELY(needed > LARGEST_CLASS || alignment > GRANULE))
        return allocate_large(size, alignment, flags);
    unsigned size_class = step_at_least(needed / GPU_CACHE_LINE);
    slot taken = pop_slot(size_class);
    if (UNLIKELY(!taken.block))
        return NULL;
    hand_out(taken, size, alignment);
    if (flags & ZEROED)
        zero_usm_block(map_lookup(taken.block), taken.block, size);
    count_allocation(&usm_allocations);
    return taken.block;
}

SLOW_PATH static _Noreturn void reject_pointer(const run *owner, const char *pointer,
                                               const char *action)
{
    if (owner->start) {
        size_t offset = (size_t)(pointer - owner->start) % usm_capacity(owner);
        if (offset)
            die("%s of an interior pointer: %p is %zu bytes into a USM block", action,
                (const void *)pointer, offset);
    }
    die("%s%s: the USM block at %p is already free", strcmp(action, "free") ? "" : "double ",
        action, (const void *)pointer);
}

/* Aborts unless `block` is the start of a block that the program holds. */
static inline atomic_uchar *live_state(run *owner, const char *block, const char *action)
{
    uintptr_t offset = (uintptr_t)block - (uintptr_t)owner->start;
    size_t index = owner->slot_size ? (size_t)((uint64_t)offset * owner->reciprocal >> 32) : 0;
    if (UNLIKELY(index * owner->slot_size != offset || !LOAD_RELAXED(owner->states[index])))
        reject_pointer(owner, block, action);
    return &owner->states[index];
}

/* The common case of usm_release, kept free of calls. False if that one has to do the work. */
static inline bool usm_try_release(void *block)
{
    run *span = map_lookup(block);
    if (UNLIKELY(!span || !span->slot_size || stats_enabled || under_asan() ||
                 has_inherited_chunks))
        return false;
    atomic_uchar *state = live_state(span, block, "free");
    STORE_RELAXED(*state, 0);
    push_slot(span->size_class, (slot){block, state});
    return true;
}

static void usm_release(run *owner, void *block)
{
    atomic_uchar *state = live_state(owner, block, "free");
    STORE_RELAXED(*state, 0);
    if (under_asan())
        expose_usm_block(block, 0);
    count_free();
    if (owner->home->is_inherited)
        return;
    if (LIKELY(owner->slot_size))
        push_slot(owner->size_class, (slot){block, state});
    else
        run_release(owner);
}

static size_t usm_usable_size(run *owner, const void *block)
{
    live_state(owner, block, "size query");
    return under_asan() ? *exact_size_of(owner, block) : usm_capacity(owner);
}

static size_t usm_alignment_after_resize(run *owner, const void *block, size_t alignment)
{
    return larger(alignment, (size_t)1 << LOAD_RELAXED(*live_state(owner, block, "realloc")));
}

static bool usm_resize_in_place(run *owner, void *block, size_t size, size_t alignment)
{
    alignment = usm_alignment_after_resize(owner, block, alignment);
    if (!is_aligned(block, alignment) ||
        !is_good_fit(usm_capacity(owner), usm_capacity_needed(size, alignment), 0))
        return false;
    return hand_out((slot){block, live_state(owner, block, "realloc")}, size, alignment);
}

static int usm_contains(const void *address)
{
    run *owner = map_lookup(address);
    return (owner && owner != &returned_granule) || tight_run_at(address);
}

static void usm_trim(void)
{
    flush_cache(own_cache);
    give_back_idle_memory(true);
}

#ifndef _WIN32
/* The child of a fork may have no access to a driver's memory, so all that is free there is lost. */
static void usm_disown_chunks(void)
{
    has_inherited_chunks = true;
    for (list_link *link = chunks; link; link = link->next)
        chunk_of(link)->is_inherited = true;
    memset(bins, 0, sizeof bins);
    memset(filled_bins, 0, sizeof filled_bins);
    used_granules = idle_granules = 0;
    for (size_t i = 0; i < COUNT_OF(arenas); i++)
        memset(arenas[i].spans_with_room, 0, sizeof arenas[i].spans_with_room);
    for (size_t i = 0; i < CLASS_COUNT; i++)
        own_cache->stacks[i].top = own_cache->stacks[i].bottom;
}
#endif

static void usm_visit_locks(lock_action action)
{
    for (size_t i = 0; i < COUNT_OF(arenas); i++)
        action(&arenas[i].lock);
    action(&runs_lock);
}
