/* The public functions that need the core's state. */

MEMSHIFT_DEFINE_FAMILY(extern, memshift_usm, GPU_CACHE_LINE, MEMSHIFT_USM)

void *memshift_usm_alloc(size_t size, size_t alignment)
{
    return memshift_usm_memalign(resolve_alignment(alignment, 0), size);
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

int memshift_opencl_hand_over(memshift_opencl_data *data, void *start, size_t size)
{
    return core()->opencl_hand_over(data, start, size);
}

int memshift_opencl_set_arg(void *kernel, unsigned index, const memshift_opencl_data *data)
{
    return core()->opencl_set_arg(kernel, index, data);
}

int memshift_opencl_take_back(void *queue, memshift_opencl_data *data)
{
    return core()->opencl_take_back(queue, data);
}
