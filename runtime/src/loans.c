/* A tracked header is on loan while the program's own allocator resizes it. A loan takes the place
 * of its entry in the owner table, and has to suit two cases that look alike:
 *
 * - The allocator is at work. It may move or free the header, and finish needs the payload after.
 * - The allocator jumped or threw. The program may resize or free the object as any other.
 *
 * So the payload outlives its header until finish, or until the loan is known to be abandoned:
 * its memshift_pending is begun again, or the process ends. */

enum { LOAN_CHAIN_BITS = 8, LOAN_CHAINS = 1 << LOAN_CHAIN_BITS };

typedef struct {
    list_link by_header, by_pending;
    uintptr_t hidden_header;         /* 0 once the header is freed */
    const memshift_pending *pending; /* NULL once abandoned. Never dereferenced */
    void *payload;
    memshift_layout layout;
    const reservation_book *book; /* stands for the thread that began it */
    uintptr_t frame; /* of begin: the allocator runs no higher on that thread's stack */
} loan;

static mutex loans_lock;
static list_link *loans_by_header[LOAN_CHAINS], *loans_by_pending[LOAN_CHAINS];
static atomic_size_t headers_in_chain[LOAN_CHAINS]; /* read without the lock */

static size_t loan_chain(uintptr_t key)
{
    return (size_t)(hash_key(key) >> (64 - LOAN_CHAIN_BITS));
}

static inline bool may_be_on_loan(const void *header)
{
    return LOAD_RELAXED(headers_in_chain[loan_chain(hide_address(header))]);
}

/* ---- With the lock held ---- */

static loan *loan_of_header(const void *header)
{
    uintptr_t key = hide_address(header);
    list_link *link = loans_by_header[loan_chain(key)];
    while (link && ((loan *)link)->hidden_header != key)
        link = link->next;
    return (loan *)link;
}

static loan *loan_at(list_link *by_pending)
{
    return (loan *)(void *)((char *)by_pending - offsetof(loan, by_pending));
}

static loan *loan_of_pending(const memshift_pending *pending)
{
    list_link *link = loans_by_pending[loan_chain((uintptr_t)pending)];
    while (link && loan_at(link)->pending != pending)
        link = link->next;
    return link ? loan_at(link) : NULL;
}

static void set_loan_header(loan *lent, const void *header)
{
    if (lent->hidden_header) {
        list_remove(&lent->by_header);
        atomic_fetch_sub(&headers_in_chain[loan_chain(lent->hidden_header)], 1);
    }
    lent->hidden_header = header ? hide_address(header) : 0;
    if (header) {
        list_push(&loans_by_header[loan_chain(lent->hidden_header)], &lent->by_header);
        atomic_fetch_add(&headers_in_chain[loan_chain(lent->hidden_header)], 1);
    }
}

/* Returns the payload. */
static void *end_loan(loan *lent)
{
    void *payload = lent->payload;
    set_loan_header(lent, NULL);
    if (lent->pending)
        list_remove(&lent->by_pending);
    block_release(lent);
    return payload;
}

static void abandon_loan(loan *lent)
{
    list_remove(&lent->by_pending);
    lent->pending = NULL;
    if (!lent->hidden_header)
        block_release(end_loan(lent));
}

static void drop_loan_header(loan *lent)
{
    set_loan_header(lent, NULL);
    if (!lent->pending)
        block_release(end_loan(lent));
}

/* An allocator that frees through libc is not seen to, and the address may have a new owner. */
static loan *loan_of_block(const void *block)
{
    loan *lent = loan_of_header(block);
    bool is_header = lent && block_usable_size(block) >= lent->layout.header_size &&
                     load_payload(&lent->layout, block) == lent->payload;
    return is_header ? lent : NULL;
}

/* ---- These take the lock ---- */

/* `lent` is from libc_allocate, and has its payload, layout, book and frame. */
static void start_loan(loan *lent, const memshift_pending *pending, const void *header)
{
    mutex_lock(&loans_lock);
    loan *earlier = loan_of_pending(pending);
    if (earlier)
        abandon_loan(earlier);
    lent->pending = pending;
    list_push(&loans_by_pending[loan_chain((uintptr_t)pending)], &lent->by_pending);
    set_loan_header(lent, header);
    mutex_unlock(&loans_lock);
}

/* Returns the payload, and where the header was last seen: NULL if it was freed. */
static void *finish_loan(const memshift_pending *pending, void **header)
{
    mutex_lock(&loans_lock);
    loan *lent = loan_of_pending(pending);
    if (!lent)
        die("an object was freed or resized while its allocator was resizing it");
    *header = lent->hidden_header ? reveal_address(lent->hidden_header) : NULL;
    void *payload = end_loan(lent);
    mutex_unlock(&loans_lock);
    return payload;
}

/* For code that knows the header's type, which no allocator does. Returns NULL if there is none. */
SLOW_PATH static void *take_lent_payload(const void *header)
{
    mutex_lock(&loans_lock);
    loan *lent = loan_of_header(header);
    void *payload = lent ? end_loan(lent) : NULL;
    mutex_unlock(&loans_lock);
    return payload;
}

/* The block at this address is freed. Returns the size of the header, or 0 if it is none. */
SLOW_PATH static size_t release_lent_header(const void *header)
{
    mutex_lock(&loans_lock);
    loan *lent = loan_of_header(header);
    size_t size = lent ? lent->layout.header_size : 0;
    if (lent)
        drop_loan_header(lent);
    mutex_unlock(&loans_lock);
    return size;
}

/* At exit. A thread that is still running may be inside its allocator, so its loans stay. */
static void abandon_loans(void)
{
    mutex_lock(&loans_lock);
    for (size_t i = 0; i < LOAN_CHAINS; i++) {
        for (list_link *link = loans_by_pending[i], *next; link; link = next) {
            const reservation_book *book = loan_at(link)->book;
            next = link->next;
            if (is_own_book(book) || !atomic_load(&book->is_in_use))
                abandon_loan(loan_at(link));
        }
    }
    mutex_unlock(&loans_lock);
}
