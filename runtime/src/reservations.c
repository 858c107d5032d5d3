/* The blocks that begin sets aside for finish. An allocator that jumps or throws never reaches
 * finish, and nothing says so: it looks just like one that is still at work, or whose coroutine is
 * suspended. So a reservation holds no data and may be cancelled at any time, after which finish
 * allocates again. Each thread keeps only its latest few. */

enum { RESERVATIONS_A_THREAD = 8 };

typedef struct {
    void *payload, *spare_header;
} reserved_blocks;

typedef struct {
    atomic_uintptr_t ticket; /* 0 if vacant. Whoever swaps it for 0 owns the blocks */
    _Atomic(void *) payload;
    _Atomic(void *) spare_header;
    uintptr_t pending; /* the address of the memshift_pending */
} reservation;

/* Never unmapped, since a coroutine may finish on another thread after this one has ended. */
typedef struct reservation_book {
    struct reservation_book *next;
    atomic_bool is_in_use;
    uintptr_t last_ticket;
    reservation entries[RESERVATIONS_A_THREAD];
} reservation_book;

static _Atomic(reservation_book *) reservation_books;
static thread_key own_book_key;
static bool has_book_key;

/* Both are NULL if the reservation was cancelled. */
static reserved_blocks claim_reservation(reservation *entry, uintptr_t ticket)
{
    if (!ticket)
        return (reserved_blocks){NULL, NULL};
    reserved_blocks blocks = {LOAD_RELAXED(entry->payload), LOAD_RELAXED(entry->spare_header)};
    return atomic_compare_exchange_strong(&entry->ticket, &ticket, 0)
               ? blocks
               : (reserved_blocks){NULL, NULL};
}

static void release_reserved(reserved_blocks blocks)
{
    block_release(blocks.payload);
    block_release(blocks.spare_header);
}

static void cancel_reservation(reservation *entry)
{
    release_reserved(claim_reservation(entry, atomic_load(&entry->ticket)));
}

static void cancel_book(reservation_book *book)
{
    for (size_t i = 0; i < RESERVATIONS_A_THREAD; i++)
        cancel_reservation(&book->entries[i]);
}

static void cancel_every_reservation(void)
{
    for (reservation_book *book = LOAD_POINTER(reservation_books); book; book = book->next)
        cancel_book(book);
}

static void return_book(void *book)
{
    cancel_book(book);
    atomic_store(&((reservation_book *)book)->is_in_use, false);
}

static void reservations_start(void)
{
    has_book_key = key_create(&own_book_key, return_book);
}

SLOW_PATH static reservation_book *borrow_book(void)
{
    reservation_book *book = LOAD_POINTER(reservation_books);
    while (book && atomic_exchange(&book->is_in_use, true))
        book = book->next;
    if (!book) {
        if (!(book = map_pages(sizeof *book)))
            return NULL;
        sanitizers_adopt_region(book, sizeof *book);
        STORE_RELAXED(book->is_in_use, true);
        book->next = LOAD_POINTER(reservation_books);
        while (!atomic_compare_exchange_strong(&reservation_books, &book->next, book)) {}
    }
    if (key_set(own_book_key, book))
        return book;
    return_book(book);
    return NULL;
}

/* NULL if there is no room for one. */
static reservation_book *own_book(void)
{
    if (!has_book_key)
        return NULL;
    reservation_book *book = key_get(own_book_key);
    return LIKELY(book) ? book : borrow_book();
}

static bool is_own_book(const reservation_book *book)
{
    return book == key_get(own_book_key);
}

/* Empties the entry that this pending left behind, or else the oldest. A vacant one is oldest. */
static reservation *vacate_entry(reservation_book *book, const memshift_pending *pending)
{
    reservation *chosen = book->entries;
    for (size_t i = 0; i < RESERVATIONS_A_THREAD; i++) {
        reservation *entry = &book->entries[i];
        uintptr_t ticket = LOAD_RELAXED(entry->ticket);
        if (ticket && entry->pending == (uintptr_t)pending) {
            chosen = entry;
            break;
        }
        if (ticket < LOAD_RELAXED(chosen->ticket))
            chosen = entry;
    }
    cancel_reservation(chosen);
    chosen->pending = (uintptr_t)pending;
    return chosen;
}

/* Returns the ticket that claims the blocks. */
static uintptr_t reserve(reservation_book *book, reservation *entry, reserved_blocks blocks)
{
    book->last_ticket = larger(book->last_ticket + 1, 1);
    STORE_RELAXED(entry->payload, blocks.payload);
    STORE_RELAXED(entry->spare_header, blocks.spare_header);
    STORE_RELEASE(entry->ticket, book->last_ticket);
    return book->last_ticket;
}
