/* Spans: runs cut into the slots of one class, which threads take and return in batches. */

/* A free slot with its state, so that handing it out needs no look-up. */
typedef struct {
    char *block;
    atomic_uchar *state;
} slot;

/* Threads in different arenas share no span, and so no lock and no cache line of states. */
struct arena {
    _Alignas(128) mutex lock;
    atomic_size_t threads;
    list_link *spans_with_room[CLASS_COUNT];
};

/* A fork holds every lock at once, and ThreadSanitizer follows at most 64. */
static arena arenas[32];

/* The first of the least busy, so that a new thread takes over the spans of one that has ended. */
static arena *join_arena(void)
{
    for (size_t threads = 0;; threads++) {
        for (size_t i = 0; i < COUNT_OF(arenas); i++) {
            size_t expected = threads;
            if (atomic_compare_exchange_strong(&arenas[i].threads, &expected, threads + 1))
                return &arenas[i];
        }
    }
}

static void leave_arena(arena *left) { atomic_fetch_sub(&left->threads, 1); }

static run *span_create(arena *keeper, unsigned size_class)
{
    size_t size = class_size(size_class), granules = span_granules(size);
    run *span = run_allocate(granules, GRANULE);
    if (!span)
        return NULL;
    span->keeper = keeper;
    span->size_class = size_class;
    span->slot_size = (uint32_t)size;
    span->reciprocal = UINT32_MAX / span->slot_size + 1;
    span->free_count = span->slot_count = (unsigned)(granules * GRANULE / size);
    for (size_t word = 0, left = span->slot_count; word < COUNT_OF(span->free_slots); word++) {
        span->free_slots[word] = left < 64 ? (UINT64_C(1) << left) - 1 : UINT64_MAX;
        left -= smaller(left, 64);
    }
    return span;
}

/* Takes at least one slot. Stores them backwards, so that a stack hands out rising addresses. */
static size_t take_from_span(run *span, slot *slots, size_t wanted)
{
    size_t count = smaller(wanted, span->free_count), slot_size = span->slot_size;
    char *start = span->start;
    for (size_t word = 0, left = count; left; word++) {
        uint64_t bits = span->free_slots[word];
        for (; bits && left; bits &= bits - 1) {
            size_t index = word * 64 + lowest_bit(bits);
            slots[--left] = (slot){start + index * slot_size, &span->states[index]};
        }
        span->free_slots[word] = bits;
    }
    span->free_count -= (unsigned)count;
    if (!span->free_count)
        list_remove(&span->link);
    return count;
}

/* Returns how many it took. `fresh` is NULL, or a new span to take them from. */
static size_t take_slots(arena *keeper, unsigned size_class, run *fresh, slot *slots, size_t wanted)
{
    list_link **spans = &keeper->spans_with_room[size_class];
    size_t count = 0;
    mutex_lock(&keeper->lock);
    if (fresh)
        list_push(spans, &fresh->link);
    while (*spans && count < wanted)
        count += take_from_span(run_of(*spans), slots + count, wanted - count);
    mutex_unlock(&keeper->lock);
    return count;
}

/* Takes back slots for as long as they belong to `span`, and returns the first that does not. */
static const slot *return_to_span(run *span, const slot *first, const slot *end,
                                  list_link **emptied)
{
    const slot *next = first;
    size_t index;
    for (; next < end && (index = (uintptr_t)next->state - (uintptr_t)span->states) < MOST_SLOTS;
         next++)
        span->free_slots[index / 64] |= UINT64_C(1) << index % 64;
    if (!span->free_count)
        list_push(&span->keeper->spans_with_room[span->size_class], &span->link);
    span->free_count += (unsigned)(next - first);
    if (span->free_count == span->slot_count) {
        list_remove(&span->link);
        span->link.next = *emptied;
        *emptied = &span->link;
    }
    return next;
}

/* Returns the spans that became empty, for release_spans. */
static list_link *return_slots(const slot *next, const slot *end)
{
    list_link *emptied = NULL;
    while (next < end) {
        run *span = map_lookup(next->block);
        arena *keeper = span->keeper;
        mutex_lock(&keeper->lock);
        do
            next = return_to_span(span, next, end, &emptied);
        while (next < end && (span = map_lookup(next->block))->keeper == keeper);
        mutex_unlock(&keeper->lock);
    }
    return emptied;
}

static void release_spans(list_link *emptied)
{
    while (emptied) {
        run *span = run_of(emptied);
        emptied = emptied->next;
        span->slot_size = 0;
        run_release(span);
    }
}
