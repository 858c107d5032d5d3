/* Spans: runs cut into the slots of one class, which threads take and return in batches. */

/* A free slot with its state, so that handing it out needs no look-up. */
typedef struct {
    char *block;
    atomic_uchar *state;
} slot;

/* Classes share locks, because a fork holds them all and ThreadSanitizer follows at most 64. */
static struct {
    _Alignas(64) pthread_mutex_t lock;
} class_locks[8];

static list_link *spans_with_room[CLASS_COUNT];

static pthread_mutex_t *class_lock(unsigned size_class)
{
    return &class_locks[size_class % COUNT_OF(class_locks)].lock;
}

static run *span_create(unsigned size_class)
{
    size_t size = class_size(size_class), granules = span_granules(size);
    run *span = run_allocate(granules, GRANULE);
    if (!span)
        return NULL;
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

static unsigned take_from_span(run *span, slot *slots, unsigned wanted)
{
    unsigned count = (unsigned)smaller(wanted, span->free_count);
    /* Backwards, so that a stack hands out rising addresses. */
    for (size_t word = 0, left = count; left; word++) {
        for (uint64_t *bits = &span->free_slots[word]; *bits && left; *bits &= *bits - 1) {
            size_t index = word * 64 + (size_t)__builtin_ctzll(*bits);
            slots[--left] = (slot){span->start + index * span->slot_size, &span->states[index]};
        }
    }
    span->free_count -= count;
    if (!span->free_count)
        list_remove(&span->link);
    return count;
}

/* Returns how many it took: at least one, unless memory has run out. */
static unsigned take_slots(unsigned size_class, slot *slots, unsigned wanted)
{
    list_link **spans = &spans_with_room[size_class];
    unsigned count = 0;
    pthread_mutex_lock(class_lock(size_class));
    if (!*spans) {
        pthread_mutex_unlock(class_lock(size_class));
        run *span = span_create(size_class);
        if (!span)
            return 0;
        pthread_mutex_lock(class_lock(size_class));
        list_push(spans, &span->link);
    }
    while (*spans && count < wanted)
        count += take_from_span(run_of(*spans), slots + count, wanted - count);
    pthread_mutex_unlock(class_lock(size_class));
    return count;
}

static void return_slots(unsigned size_class, const slot *slots, unsigned count)
{
    list_link *emptied = NULL;
    pthread_mutex_lock(class_lock(size_class));
    for (unsigned i = 0; i < count; i++) {
        run *span = map_lookup(slots[i].block);
        size_t index = (size_t)(slots[i].state - span->states);
        span->free_slots[index / 64] |= UINT64_C(1) << index % 64;
        if (span->free_count++ == 0)
            list_push(&spans_with_room[size_class], &span->link);
        if (span->free_count == span->slot_count) {
            list_remove(&span->link);
            list_push(&emptied, &span->link);
        }
    }
    pthread_mutex_unlock(class_lock(size_class));
    while (emptied) {
        run *span = run_of(emptied);
        list_remove(emptied);
        span->slot_size = 0;
        run_release(span);
    }
}
