/* Everything that touches the runtime's state, as one table of functions. A process may hold
 * several copies of this library, and all of them call through the table of one (see copies/). */

/* Copies share a core only if they agree on this. Raise it when the table or a flag changes. */
#define CORE_VERSION 5

typedef struct {
    heap_functions heap;
    size_t (*object_begin)(memshift_pending *, const memshift_layout *, void *, size_t, int);
    void *(*object_finish)(memshift_pending *, void *, bool drops);
    void *(*shifted_allocate)(size_t, const memshift_shift *, unsigned zeroed);
    void *(*shifted_resize)(void *, size_t, const memshift_shift *);
    void *(*shifted_place)(void *, const memshift_shift *);
    void *(*unshift)(void *);
    size_t (*unshifted_size)(const void *, size_t);
    memshift_oom_handler (*set_oom_handler)(memshift_oom_handler);
    int (*use_provider)(const char *name, const void *argument);
    const char *(*provider_name)(void);
    const char *(*provider_error)(void);
    size_t (*list_chunks)(void **starts, size_t *sizes, size_t capacity);
    int (*usm_contains)(const void *);
    void (*usm_trim)(void);
    int (*opencl_hand_over)(memshift_opencl_data *, void *, size_t);
    int (*opencl_set_arg)(void *kernel, unsigned, const memshift_opencl_data *);
    int (*opencl_take_back)(void *queue, memshift_opencl_data *);
    void (*add_copy)(void);
    void (*remove_copy)(void);
#ifdef _WIN32
    void (*use_c_library)(const c_library *);
#endif
} core_functions;

typedef _Atomic(const core_functions *) core_pointer;

/* Each copy's pointer to the core that it uses. Copies in one module share it if they have the
 * same version. */
#define JOINED(first, second) first##second
#define VERSIONED(name, version) JOINED(name, version)
#define CORE_IN_USE VERSIONED(memshift_core_, CORE_VERSION)

#define QUOTED(text) #text
#define QUOTED_VALUE(macro) QUOTED(macro)

static atomic_size_t loaded_copies;

/* Only the loans' lock is ever held while another is taken, so it comes first. */
static void visit_every_lock(lock_action action)
{
    action(&loans_lock);
    table_visit_locks(&owners, action);
    table_visit_locks(&aligned_blocks, action);
    table_visit_locks(&mapped_blocks, action);
    action(&stranded_lock);
    usm_visit_locks(action);
}

#ifndef _WIN32
static void before_fork(void) { visit_every_lock(mutex_lock); }
static void after_fork(void) { visit_every_lock(mutex_unlock); }

static void after_fork_in_child(void)
{
    after_fork();
    if (providers_after_fork_in_child())
        usm_disown_chunks();
}
#endif

static void core_start(void)
{
    stats_start();
    visit_every_lock(mutex_create);
    thread_caches_start();
    reservations_start();
    watch_for_exit();
#ifndef _WIN32
    pthread_atfork(before_fork, after_fork, after_fork_in_child);
#endif
}

static void core_add_copy(void) { atomic_fetch_add(&loaded_copies, 1); }

static void release_unfinished(void)
{
    cancel_every_reservation();
    abandon_loans();
}

/* The last copy to go has outlived the exit handlers and destructors of all that use the core. */
static void core_remove_copy(void)
{
    if (atomic_fetch_sub(&loaded_copies, 1) != 1)
        return;
    release_unfinished();
    if (stats_enabled)
        stats_print(chosen_provider_name());
}

static const core_functions own_core = {
    .heap.block_allocate = block_allocate,
    .heap.untyped_free = untyped_free,
    .heap.untyped_release = untyped_release,
    .heap.untyped_resize = untyped_resize,
    .heap.untyped_usable_size = untyped_usable_size,
    .heap.object_allocate = object_allocate,
    .heap.object_resize = object_resize,
    .heap.object_release = object_release,
    .object_begin = object_begin,
    .object_finish = object_finish,
    .shifted_allocate = shifted_allocate,
    .shifted_resize = shifted_resize,
    .shifted_place = shifted_place,
    .unshift = unshift,
    .unshifted_size = unshifted_size,
    .set_oom_handler = set_oom_handler,
    .use_provider = use_provider,
    .provider_name = provider_name,
    .provider_error = provider_error,
    .list_chunks = list_chunks,
    .usm_contains = usm_contains,
    .usm_trim = usm_trim,
    .opencl_hand_over = opencl_hand_over,
    .opencl_set_arg = opencl_set_arg,
    .opencl_take_back = opencl_take_back,
    .add_copy = core_add_copy,
    .remove_copy = core_remove_copy,
#ifdef _WIN32
    .use_c_library = use_c_library,
#endif
};
