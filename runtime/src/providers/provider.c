/* What a provider of chunks is, and how one binds to its driver. */

typedef struct provider {
    const char *name;
    /* Any alignment will do. Returns NULL if there is no room. Is NULL itself for plain pages. */
    void *(*allocate)(const void *driver, size_t size);
    void (*release)(const void *driver, void *allocation, size_t size);
    bool gives_zeros;
    bool has_driver;  /* which a free may not call, and which does not survive fork */
    bool limits_size; /* of one allocation, however much room there is */
    /* Functions and handles, in a struct that each provider defines. */
    void *driver;
} provider;

static bool gives_plain_pages(const provider *source) { return !source->allocate; }

/* The driver has refused this thread's last call, because the thread runs one of its callbacks. */
static THREAD_LOCAL bool is_driver_barred;
#define is_driver_barred PER_THREAD(is_driver_barred)

static THREAD_LOCAL char provider_problem[256];
#define provider_problem PER_THREAD(provider_problem)

static const char *provider_error(void) { return provider_problem; }

/* Returns false, for its caller to pass on. */
PRINTF_LIKE static bool provider_fails(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(provider_problem, sizeof provider_problem, format, arguments);
    va_end(arguments);
    return false;
}

/* Tries each name of a list that ends in NULL. A driver is never unloaded. */
static void *load_driver(const char *const *names)
{
    void *library = NULL;
    for (; *names && !library; names++)
        library = library_open(*names, provider_problem, sizeof provider_problem);
    return library;
}

/* Through memcpy, since ISO C has no conversion from void * to a function pointer. */
static bool bind_address(void *address, const char *name, void *function_pointer)
{
    memcpy(function_pointer, &address, sizeof address);
    return address || provider_fails("the driver has no %s", name);
}

/* Each member of a driver's struct is named after the function that it holds. */
#define BIND(library, driver, function) \
    bind_address(library_symbol(library, #function), #function, &(driver)->function)

static bool driver_says_ok(const char *function, int status)
{
    return status == 0 || provider_fails("%s failed with error %d", function, status);
}

#define CALL(driver, function, ...) driver_says_ok(#function, (driver)->function(__VA_ARGS__))

/* Gives the provider a lasting copy of its driver's struct. */
static bool keep_driver(provider *opened, const void *driver, size_t size)
{
    opened->driver = malloc(size);
    return opened->driver ? memcpy(opened->driver, driver, size) != NULL
                          : provider_fails("out of memory");
}
