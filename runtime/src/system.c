/* Pages from the kernel, and fatal errors. */

#define SLOW_PATH __attribute__((noinline))
#define LOAD_RELAXED(variable) atomic_load_explicit(&(variable), memory_order_relaxed)
#define STORE_RELAXED(variable, value) \
    atomic_store_explicit(&(variable), value, memory_order_relaxed)
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

static size_t page_size(void) { return (size_t)sysconf(_SC_PAGESIZE); }

/* Bypasses stdio, whose stderr may be locked or closed by now. */
static void write_to_stderr(const char *text)
{
    while (write(STDERR_FILENO, text, strlen(text)) < 0 && errno == EINTR) {}
}

__attribute__((format(printf, 1, 2), cold)) static _Noreturn void die(const char *format, ...)
{
    char message[512] = "memshift: ";
    size_t used = strlen(message);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message + used, sizeof message - used - 1, format, arguments);
    va_end(arguments);
    write_to_stderr(strcat(message, "\n"));
    abort();
}

static void *map_pages(size_t size)
{
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

static void unmap_pages(void *pages, size_t size)
{
    int saved = errno;
    if (size)
        munmap(pages, size);
    errno = saved;
}

/* Gives the pages' memory back. Returns whether they now read as zeros. */
static bool discard_pages(void *pages, size_t size)
{
#ifdef __linux__
    return madvise(pages, size, MADV_DONTNEED) == 0;
#else
    (void)pages, (void)size;
    return false;
#endif
}

/* `size` and `alignment` are multiples of the page size. */
static void *map_aligned_pages(size_t size, size_t alignment)
{
    size_t spare = alignment - page_size();
    char *pages = map_pages(size + spare);
    if (!pages)
        return NULL;
    size_t before = round_up((uintptr_t)pages, alignment) - (uintptr_t)pages;
    unmap_pages(pages, before);
    unmap_pages(pages + before + size, spare - before);
    return pages + before;
}
