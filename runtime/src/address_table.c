/* A thread-safe map from an address to a record: shards of open-addressed slots.
 * Slots live in pages of their own, and addresses are stored complemented, so that the table
 * neither looks like a leak to a leak checker nor keeps a leaked block reachable. */

/* A fork holds every lock at once, and ThreadSanitizer follows at most 64. */
enum { SHARD_BITS = 3, SHARD_COUNT = 1 << SHARD_BITS, FEWEST_SLOTS = 64 };

typedef union {
    struct {
        uintptr_t hidden_payload;
        memshift_layout layout; /* a copy: the original's library may be unloaded */
    } owner;
    struct {
        uintptr_t hidden_block;
        size_t header_size; /* 0, which tells it from an owner */
        memshift_shift shift;
    } shifted;
    struct {
        size_t size, capacity, alignment;
    } block;
} table_record;

typedef struct {
    uintptr_t key; /* 0 if the slot is empty */
    table_record record;
} table_slot;

typedef struct {
    _Alignas(64) mutex lock;
    atomic_size_t count; /* read without the lock, so that an empty table costs no locking */
    size_t capacity;     /* a power of two, or 0 */
    table_slot *slots;
} table_shard;

typedef struct {
    table_shard shards[SHARD_COUNT];
} address_table;

typedef enum { TABLE_ADDED, TABLE_REPLACED, TABLE_FULL } table_outcome;

static uintptr_t hide_address(const void *address) { return ~(uintptr_t)address; }
static void *reveal_address(uintptr_t hidden) { return (void *)~hidden; }
static uint64_t hash_key(uintptr_t key) { return (uint64_t)key * UINT64_C(0x9e3779b97f4a7c15); }

static table_shard *shard_for(address_table *table, uintptr_t key)
{
    return &table->shards[hash_key(key) >> (64 - SHARD_BITS)];
}

static size_t home_slot(const table_shard *shard, uintptr_t key)
{
    return (size_t)(hash_key(key) << SHARD_BITS >> (64 - lowest_bit(shard->capacity)));
}

/* The slot that holds `key`, or the empty one where it belongs. */
static table_slot *probe_shard(const table_shard *shard, uintptr_t key)
{
    size_t index = home_slot(shard, key);
    while (shard->slots[index].key && shard->slots[index].key != key)
        index = (index + 1) & (shard->capacity - 1);
    return &shard->slots[index];
}

/* Without memory for the new slots, the shard keeps its old ones. */
static void resize_shard(table_shard *shard, size_t capacity)
{
    int saved = errno;
    table_slot *old = shard->slots, *slots = map_pages(capacity * sizeof *slots);
    size_t old_capacity = shard->capacity;
    errno = saved;
    if (!slots)
        return;
    shard->slots = slots;
    shard->capacity = capacity;
    for (size_t i = 0; i < old_capacity; i++)
        if (old[i].key)
            *probe_shard(shard, old[i].key) = old[i];
    unmap_pages(old, old_capacity * sizeof *old);
}

/* Shifts later slots back over the hole, so that no tombstones pile up. */
static void erase_slot(table_shard *shard, table_slot *slot)
{
    size_t mask = shard->capacity - 1, hole = (size_t)(slot - shard->slots);
    for (size_t i = (hole + 1) & mask; shard->slots[i].key; i = (i + 1) & mask) {
        if (((i - home_slot(shard, shard->slots[i].key)) & mask) >= ((i - hole) & mask)) {
            shard->slots[hole] = shard->slots[i];
            hole = i;
        }
    }
    shard->slots[hole].key = 0;
    size_t count = LOAD_RELAXED(shard->count) - 1;
    STORE_RELAXED(shard->count, count);
    if (shard->capacity > FEWEST_SLOTS && count < shard->capacity / 16)
        resize_shard(shard, shard->capacity / 2);
}

static table_outcome table_put(address_table *table, const void *address, table_record record)
{
    uintptr_t key = hide_address(address);
    table_shard *shard = shard_for(table, key);
    table_outcome outcome = TABLE_FULL;
    mutex_lock(&shard->lock);
    size_t count = LOAD_RELAXED(shard->count);
    if (count >= shard->capacity / 4 * 3)
        resize_shard(shard, larger(2 * shard->capacity, FEWEST_SLOTS));
    if (count + 1 < shard->capacity) {
        table_slot *slot = probe_shard(shard, key);
        outcome = slot->key ? TABLE_REPLACED : TABLE_ADDED;
        *slot = (table_slot){key, record};
        STORE_RELAXED(shard->count, count + (outcome == TABLE_ADDED));
    }
    mutex_unlock(&shard->lock);
    return outcome;
}

SLOW_PATH static bool search_shard(table_shard *shard, uintptr_t key, table_record *record,
                                   bool erase)
{
    mutex_lock(&shard->lock);
    table_slot *slot = probe_shard(shard, key);
    bool found = slot->key != 0;
    if (found)
        *record = slot->record;
    if (found && erase)
        erase_slot(shard, slot);
    mutex_unlock(&shard->lock);
    return found;
}

/* Takes no lock. A caller that owns `address` can rely on a "no". */
static inline bool table_may_hold(address_table *table, const void *address)
{
    return LOAD_RELAXED(shard_for(table, hide_address(address))->count);
}

static inline bool table_search(address_table *table, const void *address, table_record *record,
                                bool erase)
{
    uintptr_t key = hide_address(address);
    return table_may_hold(table, address) &&
           search_shard(shard_for(table, key), key, record, erase);
}

static inline bool table_get(address_table *table, const void *address, table_record *record)
{
    return table_search(table, address, record, false);
}

static inline bool table_take(address_table *table, const void *address, table_record *record)
{
    return table_search(table, address, record, true);
}

typedef void (*lock_action)(mutex *);

static void table_visit_locks(address_table *table, lock_action action)
{
    for (size_t i = 0; i < SHARD_COUNT; i++)
        action(&table->shards[i].lock);
}
