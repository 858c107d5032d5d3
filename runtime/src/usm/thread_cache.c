/* Each thread's stacks of free slots, so that most calls take no lock. */

enum { MOST_CACHED_SLOTS = 64, CACHED_BYTES_PER_CLASS = 256 << 10 };

typedef struct {
    struct {
        unsigned count, limit;
    } stacks[CLASS_COUNT];
    slot slots[][MOST_CACHED_SLOTS];
} thread_cache;

#define THREAD_CACHE_SIZE (sizeof(thread_cache) + sizeof(slot[CLASS_COUNT][MOST_CACHED_SLOTS]))

/* Both look empty and full at once, which sends every call to the slow path. */
static thread_cache cache_not_yet_made, cache_gone_for_good;

static _Thread_local thread_cache *own_cache = &cache_not_yet_made;
static pthread_key_t cache_key;
static bool has_cache_key;

static void flush_cache(thread_cache *cache)
{
    for (unsigned size_class = 0; size_class < CLASS_COUNT; size_class++) {
        unsigned count = cache->stacks[size_class].count;
        if (count) {
            cache->stacks[size_class].count = 0;
            return_slots(size_class, cache->slots[size_class], count);
        }
    }
}

/* The thread's other destructors may still allocate, and do so without a cache. */
static void retire_cache(void *cache)
{
    own_cache = &cache_gone_for_good;
    flush_cache(cache);
    unmap_pages(cache, THREAD_CACHE_SIZE);
}

static void thread_caches_start(void)
{
    has_cache_key = pthread_key_create(&cache_key, retire_cache) == 0;
}

static void make_cache(void)
{
    int saved = errno;
    thread_cache *cache = has_cache_key ? map_pages(THREAD_CACHE_SIZE) : NULL;
    errno = saved;
    own_cache = &cache_gone_for_good;
    if (!cache)
        return;
    if (pthread_setspecific(cache_key, cache) != 0) {
        unmap_pages(cache, THREAD_CACHE_SIZE);
        return;
    }
    for (unsigned size_class = 0; size_class < CLASS_COUNT; size_class++)
        cache->stacks[size_class].limit =
            (unsigned)smaller(CACHED_BYTES_PER_CLASS / class_size(size_class), MOST_CACHED_SLOTS);
    own_cache = cache;
}

static unsigned stack_limit(unsigned size_class)
{
    if (own_cache == &cache_not_yet_made)
        make_cache();
    return own_cache->stacks[size_class].limit;
}

/* Returns the older half of a full stack to its spans. */
SLOW_PATH static void spill_and_push(unsigned size_class, slot freed)
{
    unsigned limit = stack_limit(size_class);
    if (!limit) {
        return_slots(size_class, &freed, 1);
        return;
    }
    slot spilled[MOST_CACHED_SLOTS / 2], *slots = own_cache->slots[size_class];
    unsigned kept = own_cache->stacks[size_class].count / 2;
    unsigned count = own_cache->stacks[size_class].count - kept;
    memcpy(spilled, slots, count * sizeof *slots);
    memmove(slots, slots + count, kept * sizeof *slots);
    slots[kept] = freed;
    own_cache->stacks[size_class].count = kept + 1;
    /* Last, because it can reach the provider, whose callback may free. */
    return_slots(size_class, spilled, count);
}

static inline void push_slot(unsigned size_class, slot freed)
{
    thread_cache *cache = own_cache;
    if (UNLIKELY(cache->stacks[size_class].count == cache->stacks[size_class].limit))
        spill_and_push(size_class, freed);
    else
        cache->slots[size_class][cache->stacks[size_class].count++] = freed;
}

SLOW_PATH static slot refill_and_pop(unsigned size_class)
{
    slot batch[MOST_CACHED_SLOTS / 2 + 1];
    unsigned count = take_slots(size_class, batch, stack_limit(size_class) / 2 + 1);
    if (!count)
        return (slot){NULL, NULL};
    /* One by one, since a provider's callback may have freed onto this stack meanwhile. */
    for (unsigned i = 0; i + 1 < count; i++)
        push_slot(size_class, batch[i]);
    return batch[count - 1];
}

/* The block is NULL if memory has run out. */
static inline slot pop_slot(unsigned size_class)
{
    thread_cache *cache = own_cache;
    if (UNLIKELY(!cache->stacks[size_class].count))
        return refill_and_pop(size_class);
    return cache->slots[size_class][--cache->stacks[size_class].count];
}
