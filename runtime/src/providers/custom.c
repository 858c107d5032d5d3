/* custom: the application's two callbacks. */

typedef struct {
    memshift_chunk_allocator allocate;
    memshift_chunk_releaser release;
    void *context;
} custom_driver;

static void *custom_allocate(const void *driver, size_t size)
{
    const custom_driver *custom = driver;
    return custom->allocate(size, custom->context);
}

static void custom_release(const void *driver, void *allocation, size_t size)
{
    const custom_driver *custom = driver;
    custom->release(allocation, size, custom->context);
}

static bool open_custom(provider *opened, const void *callbacks)
{
    const custom_driver *custom = callbacks;
    if (!custom || !custom->allocate || !custom->release)
        return provider_fails("pass both callbacks to memshift_use_custom first");
    opened->allocate = custom_allocate;
    opened->release = custom_release;
    return keep_driver(opened, custom, sizeof *custom);
}
