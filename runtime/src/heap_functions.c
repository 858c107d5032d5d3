/* What a header-only copy hands over to a linked one (see header_only/heap.c). Such a copy may be
 * of any age, so a change to this table or to a flag takes a new name for the function below. */

typedef struct {
    void *(*block_allocate)(size_t size, size_t alignment, unsigned flags);
    void (*untyped_free)(void *);
    size_t (*untyped_release)(void *);
    void *(*untyped_resize)(void *, size_t size, size_t alignment, unsigned flags);
    size_t (*untyped_usable_size)(const void *);
    void *(*object_allocate)(const memshift_layout *, size_t total, unsigned zeroed);
    void *(*object_resize)(const memshift_layout *, void *, size_t total);
    void (*object_release)(const memshift_layout *, void *);
} heap_functions;

#ifdef __ELF__
MEMSHIFT_EXPORTED const heap_functions *memshift_heap_v1(void);
#endif
