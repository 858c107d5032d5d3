/* The library is built without -fsanitize and linked into programs that have it, so it finds
 * the sanitizers at run time. Where a program has none, these weak symbols are null. */
#ifdef __ELF__
__attribute__((weak)) void __asan_poison_memory_region(const volatile void *, size_t);
__attribute__((weak)) void __asan_unpoison_memory_region(const volatile void *, size_t);
__attribute__((weak)) void __lsan_register_root_region(const void *, size_t);
__attribute__((weak)) void __lsan_unregister_root_region(const void *, size_t);
#else
static void (*__asan_poison_memory_region)(const volatile void *, size_t);
static void (*__asan_unpoison_memory_region)(const volatile void *, size_t);
static void (*__lsan_register_root_region)(const void *, size_t);
static void (*__lsan_unregister_root_region)(const void *, size_t);
#endif

static bool under_asan(void) { return UNLIKELY(__asan_poison_memory_region != NULL); }

/* Leaves the first `size` of a block's `capacity` bytes addressable, and poisons the rest. */
static void expose_only(void *block, size_t size, size_t capacity)
{
    if (under_asan()) {
        __asan_poison_memory_region(block, capacity);
        __asan_unpoison_memory_region(block, size);
    }
}

/* LeakSanitizer must scan our pages, or it reports the libc blocks that only they point to. */
static void sanitizers_adopt_region(void *region, size_t size)
{
    if (__lsan_register_root_region)
        __lsan_register_root_region(region, size);
}

/* Poison would outlive the mapping, and land on whatever is mapped there next. */
static void sanitizers_forget_region(void *region, size_t size)
{
    if (__lsan_unregister_root_region)
        __lsan_unregister_root_region(region, size);
    if (under_asan())
        __asan_unpoison_memory_region(region, size);
}
