/* The public functions that pass straight to the core. */

size_t memshift_product(size_t count, size_t size)
{
    size_t product;
    return __builtin_mul_overflow(count, size, &product) ? SIZE_MAX : product;
}

size_t memshift_round_size(size_t size)
{
    return size > SIZE_MAX - 63 ? SIZE_MAX : round_up(size, 64);
}

void memshift_free(void *pointer) { core()->free(pointer); }
void memshift_release(void *pointer) { core()->release(pointer); }

size_t memshift_release_sized(void *pointer, size_t size)
{
    size_t header_size = core()->release(pointer);
    return size < header_size ? header_size : size;
}

size_t memshift_usable_size(const void *pointer) { return core()->usable_size(pointer); }

/* The USM family's realloc is the one that leaves libc's blocks to libc. */
void *memshift_realloc(void *pointer, size_t size)
{
    return pointer ? core()->resize(pointer, size, GPU_CACHE_LINE, MEMSHIFT_USM) : malloc(size);
}

void *memshift_object_malloc(const memshift_layout *layout, size_t total)
{
    return core()->object_allocate(layout, total, 0);
}

void *memshift_object_calloc(const memshift_layout *layout, size_t count, size_t size)
{
    return core()->object_allocate(layout, memshift_product(count, size), ZEROED);
}

void *memshift_object_realloc(const memshift_layout *layout, void *object, size_t total)
{
    return core()->object_resize(layout, object, total);
}

void *memshift_object_reallocarray(const memshift_layout *layout, void *object, size_t count,
                                   size_t size)
{
    return core()->object_resize(layout, object, memshift_product(count, size));
}

void memshift_object_release(const memshift_layout *layout, void *object)
{
    core()->object_release(layout, object);
}

void memshift_object_free(const memshift_layout *layout, void *object)
{
    core()->object_release(layout, object);
    core()->free(object);
}

size_t memshift_object_begin(memshift_pending *pending, const memshift_layout *layout, void *old,
                             size_t total, int zero)
{
    return core()->object_begin(pending, layout, old, total, zero ? BEGUN_ZEROED : 0);
}

size_t memshift_object_begin_apart(memshift_pending *pending, const memshift_layout *layout,
                                   void *old, size_t total, int zero)
{
    return core()->object_begin(pending, layout, old, total,
                                BEGUN_APART | (zero ? BEGUN_ZEROED : 0));
}

void memshift_object_fill(memshift_pending *pending, int byte)
{
    pending->memshift_state &= ~FILL_BYTE;
    pending->memshift_state |= BEGUN_FILLED | (byte & FILL_BYTE);
}

void *memshift_object_finish(memshift_pending *pending, void *header)
{
    return core()->object_finish(pending, header, false);
}

void *memshift_object_finish_or_drop(memshift_pending *pending, void *header)
{
    return core()->object_finish(pending, header, true);
}

size_t memshift_sum(size_t a, size_t b) { return a > SIZE_MAX - b ? SIZE_MAX : a + b; }

memshift_oom_handler memshift_set_oom_handler(memshift_oom_handler handler)
{
    return core()->set_oom_handler(handler);
}

int memshift_use_provider(const char *name)
{
    return core()->use_provider(name ? name : "auto", NULL);
}

int memshift_use_opencl(void *context) { return core()->use_provider("opencl", context); }

int memshift_use_custom(memshift_chunk_allocator allocate, memshift_chunk_releaser release,
                        void *context)
{
    return core()->use_provider("custom", &(custom_driver){allocate, release, context});
}

const char *memshift_provider(void) { return core()->provider_name(); }
const char *memshift_provider_error(void) { return core()->provider_error(); }

size_t memshift_usm_chunks(void **starts, size_t *sizes, size_t capacity)
{
    return core()->list_chunks(starts, sizes, capacity);
}

int memshift_usm_contains(const void *address) { return core()->usm_contains(address); }
void memshift_usm_trim(void) { core()->usm_trim(); }
