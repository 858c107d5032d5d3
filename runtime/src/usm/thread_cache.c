/* Each thread's stacks of free slots, so that most calls take no lock.
 * A provider's callback may free, so a stack is in order whenever one can run. */

enum { MOST_CACHED_SLOTS = 1024, CACHED_BYTES_PER_CLASS = 512 << 10, LARGEST_REFILL = 128 };
enum { DRAINING_AFTER_BYTES = 4 << 20 };

typedef struct {
    slot *bottom, *top, *end;
    slot *full_end; /* where `end` is unless the thread is draining */
} slot_stack;

typedef struct {
    slot_stack stacks[CLASS_COUNT];
    arena *source;
    size_t spilled_bytes; /* since the last refill */
    slot slots[];
} thread_cache;

/* Their stacks look empty and full at once, which sends every call to the slow path. */
static thread_cache cache_not_yet_made, cache_gone_for_good = {.source = arenas};

static THREAD_LOCAL thread_cache *own_cache = &cache_not_yet_made;
#define own_cache PER_THREAD(own_cache)
static thread_key cache_key;
static bool has_cache_key;

static size_t stack_capacity(unsigned size_class)
{
    size_t size = class_size(size_class);
    return size > GRANULE ? 2 : smaller(CACHED_BYTES_PER_CLASS / size, MOST_CACHED_SLOTS);
}

static size_t thread_cache_size(void)
{
    size_t size = sizeof(thread_cache);
    for (unsigned size_class = 0; size_class < CLASS_COUNT; size_class++)
        size += stack_capacity(size_class) * sizeof(slot);
    return size;
}

static void spill_oldest(slot_stack *stack, size_t count)
{
    list_link *emptied = return_slots(stack->bottom, stack->bottom + count);
    stack->top -= count;
    memmove(stack->bottom, stack->bottom + count,
            (size_t)(stack->top - stack->bottom) * sizeof(slot));
    release_spans(emptied);
}

static void flush_cache(thread_cache *cache)
{
    for (slot_stack *stack = cache->stacks; stack < cache->stacks + CLASS_COUNT; stack++)
        while (stack->top != stack->bottom)
            spill_oldest(stack, (size_t)(stack->top - stack->bottom));
}

/* Each cached slot keeps a whole span alive, so a thread that only frees should cache few. */
static void start_draining(thread_cache *cache)
{
    flush_cache(cache);
    for (slot_stack *stack = cache->stacks; stack < cache->stacks + CLASS_COUNT; stack++)
        if (stack->top == stack->bottom)
            stack->end = stack->bottom + larger((size_t)(stack->full_end - stack->bottom) / 64, 2);
}

/* The thread's other destructors may still allocate, and do so without a cache. */
static void retire_cache(void *retired)
{
    thread_cache *cache = retired;
    own_cache = &cache_gone_for_good;
    flush_cache(cache);
    leave_arena(cache->source);
    unmap_pages(cache, thread_cache_size());
}

static void thread_caches_start(void)
{
    has_cache_key = key_create(&cache_key, retire_cache);
}

static thread_cache *make_cache(void)
{
    int saved = errno;
    thread_cache *cache = has_cache_key ? map_pages(thread_cache_size()) : NULL;
    errno = saved;
    if (!cache)
        return &cache_gone_for_good;
    if (!key_set(cache_key, cache)) {
        unmap_pages(cache, thread_cache_size());
        return &cache_gone_for_good;
    }
    slot *next = cache->slots;
    for (unsigned size_class = 0; size_class < CLASS_COUNT; size_class++) {
        slot *end = next + stack_capacity(size_class);
        cache->stacks[size_class] = (slot_stack){next, next, end, end};
        next = end;
    }
    cache->source = join_arena();
    return cache;
}

static slot_stack *ready_stack(unsigned size_class)
{
    if (own_cache == &cache_not_yet_made)
        own_cache = make_cache();
    return &own_cache->stacks[size_class];
}

SLOW_PATH static void spill_and_push(unsigned size_class, slot freed)
{
    slot_stack *stack = ready_stack(size_class);
    if (!stack->end) {
        release_spans(return_slots(&freed, &freed + 1));
        return;
    }
    size_t half = (size_t)(stack->end - stack->bottom) / 2;
    if (own_cache->spilled_bytes < DRAINING_AFTER_BYTES &&
        (own_cache->spilled_bytes += half * class_size(size_class)) >= DRAINING_AFTER_BYTES)
        start_draining(own_cache);
    while (stack->top == stack->end)
        spill_oldest(stack, (size_t)(stack->end - stack->bottom) / 2);
    *stack->top++ = freed;
}

static inline void push_slot(unsigned size_class, slot freed)
{
    slot_stack *stack = &own_cache->stacks[size_class];
    if (LIKELY(stack->top != stack->end))
        *stack->top++ = freed;
    else
        spill_and_push(size_class, freed);
}

/* Takes one slot for the caller, and more for the stack where there is room. */
static bool refill(slot_stack *stack, unsigned size_class, run *fresh, slot *taken)
{
    if (stack->top == stack->end)
        return take_slots(own_cache->source, size_class, fresh, taken, 1);
    stack->end = stack->full_end;
    own_cache->spilled_bytes = 0;
    size_t wanted = smaller((size_t)(stack->end - stack->top + 1) / 2, LARGEST_REFILL);
    size_t count = take_slots(own_cache->source, size_class, fresh, stack->top, wanted);
    if (count)
        *taken = *(stack->top += count - 1);
    return count;
}

SLOW_PATH static slot refill_and_pop(unsigned size_class)
{
    slot_stack *stack = ready_stack(size_class);
    slot taken = {NULL, NULL};
    run *fresh;
    if (!refill(stack, size_class, NULL, &taken) &&
        (fresh = span_create(own_cache->source, size_class)))
        refill(stack, size_class, fresh, &taken);
    return taken;
}

static inline bool has_cached_slot(unsigned size_class)
{
    return LIKELY(own_cache->stacks[size_class].top != own_cache->stacks[size_class].bottom);
}

/* The block is NULL if memory has run out. */
static inline slot pop_slot(unsigned size_class)
{
    return has_cached_slot(size_class) ? *--own_cache->stacks[size_class].top
                                       : refill_and_pop(size_class);
}
