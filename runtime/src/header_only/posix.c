/* libc under names of our own, with none of its headers. */

#define abort __builtin_abort
#define memchr __builtin_memchr
#define memcmp __builtin_memcmp
#define memcpy __builtin_memcpy
#define memmove __builtin_memmove
#define memset __builtin_memset
#define strlen __builtin_strlen

#define QUOTED(text) #text
#define QUOTED_VALUE(macro) QUOTED(macro)
#define SYMBOL(name) __asm__(QUOTED_VALUE(__USER_LABEL_PREFIX__) name)

void *malloc(size_t) SYMBOL("malloc");
void *calloc(size_t, size_t) SYMBOL("calloc");
void *realloc(void *, size_t) SYMBOL("realloc");
void free(void *) SYMBOL("free");
int posix_memalign(void **, size_t, size_t) SYMBOL("posix_memalign");
size_t strnlen(const char *, size_t) SYMBOL("strnlen");
int getpagesize(void) SYMBOL("getpagesize");
int madvise(void *, size_t, int) SYMBOL("madvise");
int mincore(void *, size_t, unsigned char *) SYMBOL("mincore");
void perror(const char *) SYMBOL("perror");
#ifdef __APPLE__
size_t malloc_usable_size(void *) SYMBOL("malloc_size");
#else
size_t malloc_usable_size(void *) SYMBOL("malloc_usable_size");
#endif

static size_t page_size(void) { return (size_t)getpagesize(); }

enum { MADV_DONTNEED = 4 }; /* on Linux */

#ifdef __ELF__
__attribute__((__weak__, __visibility__("default"))) void
poison(const volatile void *, size_t) SYMBOL("__asan_poison_memory_region");
static bool under_asan(void) { return poison != NULL; }
#else
static bool under_asan(void) { return false; }
#endif
