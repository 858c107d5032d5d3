/* The runtime that code rewritten by memshift calls. Valid as C89 and as C++. */
#ifndef MEMSHIFT_H
#define MEMSHIFT_H

#include <stddef.h>

#if defined(__GNUC__) && !defined(_WIN32)
#define MEMSHIFT_VISIBLE __attribute__((__visibility__("default")))
#else
#define MEMSHIFT_VISIBLE
#endif

#if defined(__GNUC__) || defined(__clang__)
#define MEMSHIFT_INLINE static __inline__ __attribute__((__unused__))
#define MEMSHIFT_UNUSED __attribute__((__unused__))
#define MEMSHIFT_FRESH __attribute__((__malloc__))
#define MEMSHIFT_SIZED(arguments) __attribute__((__alloc_size__ arguments))
#else
#if defined(__cplusplus) || (defined(__STDC_VERSION__) && __STDC_VERSION__ >= 199901L)
#define MEMSHIFT_INLINE static inline
#elif defined(_MSC_VER)
#define MEMSHIFT_INLINE static __inline
#else
#define MEMSHIFT_INLINE static
#endif
#define MEMSHIFT_UNUSED
#define MEMSHIFT_FRESH
#define MEMSHIFT_SIZED(arguments)
#endif

/* The runtime's source decides whether its module exports a function. It always exports those that
 * are declared MEMSHIFT_EXPORTED, which a project's public headers call. */
#ifndef MEMSHIFT_API
#define MEMSHIFT_API MEMSHIFT_VISIBLE
#define MEMSHIFT_EXPORTED MEMSHIFT_VISIBLE
#endif

/* A type's alignment as a struct member. GNU __alignof__ differs from that on 32-bit x86. */
#if defined(__cplusplus) && __cplusplus >= 201103L
#define MEMSHIFT_ALIGNOF(type) alignof(type)
#elif defined(__cplusplus)
extern "C++" {
template <typename memshift_type> struct memshift_after_char {
    char memshift_first;
    memshift_type memshift_second;
};
}
#define MEMSHIFT_ALIGNOF(type) (sizeof(memshift_after_char<type >) - sizeof(type))
#elif defined(__GNUC__) || defined(__clang__)
#define MEMSHIFT_ALIGNOF(type) (__extension__ _Alignof(type))
#elif defined(_MSC_VER)
#define MEMSHIFT_ALIGNOF(type) __alignof(type)
#else
#define MEMSHIFT_ALIGNOF(type) \
    offsetof(struct { char memshift_first; type memshift_second; }, memshift_second)
#endif

/* Opens the declaration of the array of an object that is not on the heap. */
#ifdef _MSC_VER
#define MEMSHIFT_ALIGNED(n) __declspec(align(n))
#else
#define MEMSHIFT_ALIGNED(n) __attribute__((__aligned__(n)))
#endif

/* The largest page that the target may run with, for where an alignment has to be a constant. */
#if defined(_WIN32) || defined(__i386__) || defined(__x86_64__) || defined(__s390__) || \
    defined(__riscv) || (defined(__arm__) && !defined(__APPLE__))
#define MEMSHIFT_LARGEST_PAGE 4096
#elif defined(__APPLE__)
#define MEMSHIFT_LARGEST_PAGE 16384
#else
#define MEMSHIFT_LARGEST_PAGE 65536
#endif

/* So that memshift_free can stand where a decltype(&free) is expected. */
#if defined(__cplusplus) && __cplusplus >= 201103L
#define MEMSHIFT_NOEXCEPT noexcept
#else
#define MEMSHIFT_NOEXCEPT
#endif

#define MEMSHIFT_ROUND_UP(n, a) (((n) + (a) - 1) / (a) * (a))
#define MEMSHIFT_LARGER(a, b) ((a) > (b) ? (a) : (b))

/* Where an array of element_type would start if it followed previous_member. */
#define MEMSHIFT_OFFSET_AFTER(type, previous_member, element_type)                            \
    MEMSHIFT_ROUND_UP(offsetof(type, previous_member) + sizeof(((type *)0)->previous_member), \
                      MEMSHIFT_ALIGNOF(element_type))

#define MEMSHIFT_PAGE 0 /* as an alignment: the system's page size */

#define MEMSHIFT_TRACKED 1u         /* memshift_free(header) frees the payload too */
#define MEMSHIFT_USM 2u             /* from the USM heap */
#define MEMSHIFT_PAD_64 4u          /* the size is a multiple of 64 */
#define MEMSHIFT_MAPPED 8u          /* whole pages, in a mapping of their own */
#define MEMSHIFT_HEADER_ON_HEAP 16u /* the header is in the USM heap too */
#define MEMSHIFT_EXACT_OFFSET 32u   /* no member lies between old_offset and the pointer */
#define MEMSHIFT_HAS_REAR 64u       /* set by MEMSHIFT_LAYOUT: members follow the pointer */
/* Each array gets this many bytes on top of those asked for: the padding that ended its struct. */
#define MEMSHIFT_SPARE(bytes) ((unsigned)(bytes) << 12)

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Any pointer: a tracked header, a block of any heap here, or one from libc ---- */

MEMSHIFT_API void memshift_free(void *) MEMSHIFT_NOEXCEPT;
MEMSHIFT_API void *memshift_realloc(void *, size_t);
MEMSHIFT_API size_t memshift_usable_size(const void *);
/* Frees a tracked header's payload, and keeps the header. Ignores any other pointer. */
MEMSHIFT_API void memshift_release(void *);
/* The same, before a free that takes a size. Returns that size, raised to a tracked header's. */
MEMSHIFT_API size_t memshift_release_sized(void *, size_t);

/* ---- Sizes. They saturate at (size_t)-1, which no allocation can satisfy ---- */

MEMSHIFT_API size_t memshift_product(size_t, size_t);
MEMSHIFT_API size_t memshift_sum(size_t, size_t);
/* Rounds up to 64, as a zero-copy clCreateBuffer requires of its size. */
MEMSHIFT_API size_t memshift_round_size(size_t);

/* ---- Objects: a header that points at the payload which used to trail it ----
 *
 * Every `total` is the size that header and array had together in the old layout.
 * Parameters are unnamed here, so that no macro of the program's can collide with one. */

typedef struct memshift_layout {
    size_t header_size;    /* the new sizeof(T) */
    size_t pointer_offset; /* of the pointer member */
    size_t old_offset;     /* where the array used to start */
    size_t alignment;      /* of the payload: a power of two, or MEMSHIFT_PAGE */
    unsigned flags;
} memshift_layout;

#define MEMSHIFT_LAYOUT(type, member, old_offset, alignment, flags)    \
    { sizeof(type), offsetof(type, member), (old_offset), (alignment), \
      (flags) | MEMSHIFT_REAR_OF(type, member) }
/* Whether more follows the pointer than the struct's alignment explains. */
#define MEMSHIFT_REAR_OF(type, member)                                                  \
    (sizeof(type) - offsetof(type, member) - sizeof(void *) >= MEMSHIFT_ALIGNOF(type) \
         ? MEMSHIFT_HAS_REAR : 0u)

MEMSHIFT_API void *memshift_object_malloc(const memshift_layout *, size_t /* total */);
MEMSHIFT_API void *memshift_object_calloc(const memshift_layout *, size_t, size_t);
/* The header moves whenever the payload does. On failure the object is whole. */
MEMSHIFT_API void *memshift_object_realloc(const memshift_layout *, void *, size_t /* total */);
MEMSHIFT_API void *memshift_object_reallocarray(const memshift_layout *, void *, size_t, size_t);
MEMSHIFT_API void memshift_object_free(const memshift_layout *, void *);
/* Frees the payload alone, just before the program's own deallocator frees the header. */
MEMSHIFT_API void memshift_object_release(const memshift_layout *, void *);

/* As libc's, over the bytes of the old layout. Each object keeps its own pointer. A total that
 * reaches the array also covers the members that were added since. */
MEMSHIFT_API void *memshift_object_memset(const memshift_layout *, void *, int, size_t);
MEMSHIFT_API void *memshift_object_memmove(const memshift_layout *, void *, const void *, size_t);
MEMSHIFT_API int memshift_object_memcmp(const memshift_layout *, const void *, const void *,
                                        size_t);
/* As memmove, but a source without a payload, such as a compound literal, supplies zeros. */
MEMSHIFT_API void *memshift_object_assign(const memshift_layout *, void *, const void *, size_t);

/* ---- Objects whose header comes from the program's own allocator ----
 *
 *     memshift_pending p;
 *     return memshift_object_finish(&p, xmalloc(memshift_object_begin(&p, &layout, NULL, n, 0)));
 *
 * The allocator may jump or throw past finish. Nothing leaks, and an old object stays whole. */

typedef struct memshift_pending { /* private to begin and finish */
    const memshift_layout *memshift_shape;
    void *memshift_old_header;
    void *memshift_old_payload;
    void *memshift_reservation;
    size_t memshift_ticket;
    size_t memshift_payload_size;
    int memshift_state;
} memshift_pending;

/* Returns the size to ask for: the header's, or PTRDIFF_MAX if there is no room for the payload. */
MEMSHIFT_API size_t memshift_object_begin(memshift_pending *, const memshift_layout *,
                                          void * /* old, or NULL */, size_t /* total */,
                                          int /* zero a new object's payload */);
/* As begin, for an allocator that has to be asked for the old total. Finish moves the header out
 * of its block and frees that, so the allocator may not remember the block. */
MEMSHIFT_API size_t memshift_object_begin_apart(memshift_pending *, const memshift_layout *, void *,
                                                size_t, int);
/* After begin, for an allocator that fills a new block with this byte. */
MEMSHIFT_API void memshift_object_fill(memshift_pending *, int);
/* Joins header and payload. Given NULL, undoes begin and returns NULL. */
MEMSHIFT_API void *memshift_object_finish(memshift_pending *, void * /* header */);
/* The same, for an allocator that frees the old header when it fails: its payload goes too. */
MEMSHIFT_API void *memshift_object_finish_or_drop(memshift_pending *, void * /* header */);

/* Called when finish has a header but cannot complete it. If it returns, finish returns NULL. */
typedef void (*memshift_oom_handler)(size_t);
/* Returns the previous handler. NULL stands for the default, which reports and aborts. */
MEMSHIFT_API memshift_oom_handler memshift_set_oom_handler(memshift_oom_handler);

/* ---- A struct's typed helpers. Each macro defines one, at file scope and with no semicolon ----
 *
 * Their sizes count the array's bytes alone. The header comes on top, as it is declared today. */

#define MEMSHIFT_TOTAL(layout, bytes) \
    memshift_sum((layout).old_offset, (bytes) + (layout).flags / MEMSHIFT_SPARE(1))

#ifdef __cplusplus
#define MEMSHIFT_AS(type, pointer) static_cast<type *>(pointer)
#else
#define MEMSHIFT_AS(type, pointer) (pointer)
#endif

/* type *name(size_t bytes) */
#define MEMSHIFT_DEFINE_ALLOC(name, type, layout)                                                 \
    MEMSHIFT_INLINE type *name(size_t memshift_n)                                                 \
    {                                                                                             \
        size_t memshift_total = MEMSHIFT_TOTAL(layout, memshift_n);                               \
        return MEMSHIFT_AS(type, memshift_object_malloc(&layout, memshift_total));                \
    }
#define MEMSHIFT_DEFINE_ALLOC_ZEROED(name, type, layout)                                          \
    MEMSHIFT_INLINE type *name(size_t memshift_n)                                                 \
    {                                                                                             \
        size_t memshift_total = MEMSHIFT_TOTAL(layout, memshift_n);                               \
        return MEMSHIFT_AS(type, memshift_object_calloc(&layout, 1, memshift_total));             \
    }

/* The same, with the header from the program's own `void *allocator(size_t)`. */
#define MEMSHIFT_DEFINE_ALLOC_WITH(name, type, layout, allocator)                                 \
    MEMSHIFT_DEFINE_AROUND(name, type, layout, allocator, 0)
#define MEMSHIFT_DEFINE_ALLOC_ZEROED_WITH(name, type, layout, allocator)                          \
    MEMSHIFT_DEFINE_AROUND(name, type, layout, allocator, 1)
#define MEMSHIFT_DEFINE_AROUND(name, type, layout, allocator, zeroed)                             \
    MEMSHIFT_INLINE type *name(size_t memshift_n)                                                 \
    {                                                                                             \
        memshift_pending memshift_p;                                                              \
        size_t memshift_total = MEMSHIFT_TOTAL(layout, memshift_n);                               \
        memshift_n = memshift_object_begin(&memshift_p, &layout, NULL, memshift_total, zeroed);   \
        return MEMSHIFT_AS(type, memshift_object_finish(&memshift_p, allocator(memshift_n)));     \
    }

/* type *name(void *object, size_t bytes). With 0 bytes, the header stays. */
#define MEMSHIFT_DEFINE_RESIZE(name, type, layout)                                                \
    MEMSHIFT_INLINE type *name(void *memshift_p, size_t memshift_n)                               \
    {                                                                                             \
        size_t memshift_total = MEMSHIFT_TOTAL(layout, memshift_n);                               \
        return MEMSHIFT_AS(type, memshift_object_realloc(&layout, memshift_p, memshift_total));   \
    }

/* void name(void *object) */
#define MEMSHIFT_DEFINE_FREE(name, layout)                                                        \
    MEMSHIFT_INLINE void name(void *memshift_p) { memshift_object_free(&layout, memshift_p); }
#define MEMSHIFT_DEFINE_FREE_WITH(name, layout, deallocator)                                      \
    MEMSHIFT_INLINE void name(void *memshift_p)                                                   \
    {                                                                                             \
        memshift_object_release(&layout, memshift_p);                                             \
        deallocator(memshift_p);                                                                  \
    }

/* As memset, memmove and memcmp, over the header and so many bytes of the array. */
#define MEMSHIFT_DEFINE_FILL(name, layout)                                                        \
    MEMSHIFT_INLINE void *name(void *memshift_p, int memshift_byte, size_t memshift_n)            \
    {                                                                                             \
        size_t memshift_total = MEMSHIFT_TOTAL(layout, memshift_n);                               \
        return memshift_object_memset(&layout, memshift_p, memshift_byte, memshift_total);        \
    }
#define MEMSHIFT_DEFINE_COPY(name, layout)                                                        \
    MEMSHIFT_INLINE void *name(void *memshift_to, const void *memshift_from, size_t memshift_n)   \
    {                                                                                             \
        size_t memshift_total = MEMSHIFT_TOTAL(layout, memshift_n);                               \
        return memshift_object_memmove(&layout, memshift_to, memshift_from, memshift_total);      \
    }
#define MEMSHIFT_DEFINE_COMPARE(name, layout)                                                     \
    MEMSHIFT_INLINE int name(const void *memshift_a, const void *memshift_b, size_t memshift_n)   \
    {                                                                                             \
        size_t memshift_total = MEMSHIFT_TOTAL(layout, memshift_n);                               \
        return memshift_object_memcmp(&layout, memshift_a, memshift_b, memshift_total);           \
    }

/* void name(type *to, const type *from): `*to = *from`, which took in `bytes` of the array. */
#define MEMSHIFT_DEFINE_ASSIGN(name, type, layout, bytes)                                         \
    MEMSHIFT_INLINE void name(type *memshift_to, const type *memshift_from)                       \
    {                                                                                             \
        size_t memshift_total = MEMSHIFT_TOTAL(layout, bytes);                                    \
        memshift_object_assign(&layout, memshift_to, memshift_from, memshift_total);              \
    }

/* ---- Objects whose array is aligned inside the header's own block, which any free releases ---- */

/* How much larger than its old total such a block is. */
MEMSHIFT_API size_t memshift_inline_room(const memshift_layout *);
MEMSHIFT_API size_t memshift_inline_size(const memshift_layout *, size_t /* total */);
/* Points a new header at its array, and returns it. NULL is passed through. */
MEMSHIFT_API void *memshift_inline_place(const memshift_layout *, void *);
/* Before a resize: where the array is in its block, or 0 for NULL. */
MEMSHIFT_API size_t memshift_inline_offset(const memshift_layout *, const void *);
/* After it: as place, and moves the array if the new block aligns differently. */
MEMSHIFT_API void *memshift_inline_moved(const memshift_layout *, void *, size_t /* offset */,
                                         size_t /* total */);

/* ---- Shifted objects: the struct is as it was, and is placed so that its array is aligned ----
 *
 * Such an object starts inside its block. memshift_free and memshift_realloc know it, and libc's
 * free does not. */

typedef struct memshift_shift {
    size_t memshift_offset; /* of the byte that lands on a boundary */
    size_t memshift_gaps;   /* a carved tail's later regions take this many more alignments */
    size_t memshift_alignment;
    unsigned memshift_flags;
} memshift_shift;

MEMSHIFT_API void *memshift_shifted_malloc(size_t, const memshift_shift *);
MEMSHIFT_API void *memshift_shifted_calloc(size_t, size_t, const memshift_shift *);
MEMSHIFT_API void *memshift_shifted_realloc(void *, size_t, const memshift_shift *);
MEMSHIFT_API void *memshift_shifted_reallocarray(void *, size_t, size_t, const memshift_shift *);
/* The alignment that is asked for goes to the array as well, and not to the header. */
MEMSHIFT_API void *memshift_shifted_memalign(size_t, size_t, const memshift_shift *);
MEMSHIFT_API int memshift_shifted_posix_memalign(void **, size_t, size_t, const memshift_shift *);

/* In a block of the program's own allocator: place(allocator(request(size, shift)), shift). */
MEMSHIFT_API size_t memshift_shifted_request(size_t, const memshift_shift *);
MEMSHIFT_API void *memshift_shifted_place(void *, const memshift_shift *);
/* For that allocator's free: the size that was requested, and then the block, which ends the
 * object. Both give back their argument if the pointer is no shifted object. */
MEMSHIFT_API size_t memshift_unshifted_size(const void *, size_t);
MEMSHIFT_API void *memshift_unshift(void *);

/* Where a later region of a carved tail goes: on the next boundary, and then so many more. */
MEMSHIFT_API void *memshift_region(void *, size_t /* skipped */, const memshift_shift *);
/* The bytes that an object of this size covers, with the gaps between its regions. */
MEMSHIFT_API size_t memshift_with_gaps(size_t, const memshift_shift *);

/* Each defines prefix_shift, and prefix_malloc and its kin with libc's signatures.
 * Use it at file scope, with no semicolon. */
#define MEMSHIFT_SHIFTED(prefix, type, array, alignment, flags)                                   \
    MEMSHIFT_DEFINE_SHIFT(prefix, offsetof(type, array), 0, alignment, flags)
#define MEMSHIFT_CARVED(prefix, type, gaps, alignment, flags)                                     \
    MEMSHIFT_DEFINE_SHIFT(prefix, sizeof(type), gaps, alignment, flags)

#ifdef __cplusplus
/* Above a class that allocates itself in its own body. Its shift is then defined below it. */
#define MEMSHIFT_DECLARE_SHIFT(prefix)                                                            \
    extern "C++" { namespace { extern const memshift_shift prefix##_shift; } }                    \
    MEMSHIFT_INLINE void *prefix##_malloc(size_t);                                                \
    MEMSHIFT_INLINE void *prefix##_memalign(size_t, size_t);                                      \
    MEMSHIFT_INLINE int prefix##_posix_memalign(void **, size_t, size_t);                         \
    MEMSHIFT_INLINE void *prefix##_calloc(size_t, size_t);                                        \
    MEMSHIFT_INLINE void *prefix##_realloc(void *, size_t);                                       \
    MEMSHIFT_INLINE void *prefix##_reallocarray(void *, size_t, size_t);
#define MEMSHIFT_SHIFT_OBJECT(name, offset, gaps, alignment, flags)                               \
    extern "C++" { namespace { const memshift_shift name = {offset, gaps, alignment, flags}; } }
#else
#define MEMSHIFT_SHIFT_OBJECT(name, offset, gaps, alignment, flags)                               \
    static const memshift_shift name = {offset, gaps, alignment, flags};
#endif

#define MEMSHIFT_DEFINE_SHIFT(prefix, offset, gaps, alignment, flags)                             \
    MEMSHIFT_SHIFT_OBJECT(prefix##_shift, offset, gaps, alignment, flags)                         \
    MEMSHIFT_INLINE void *prefix##_malloc(size_t memshift_n)                                      \
    { return memshift_shifted_malloc(memshift_n, &prefix##_shift); }                              \
    MEMSHIFT_INLINE void *prefix##_memalign(size_t memshift_a, size_t memshift_n)                 \
    { return memshift_shifted_memalign(memshift_a, memshift_n, &prefix##_shift); }                \
    MEMSHIFT_INLINE int prefix##_posix_memalign(void **memshift_p, size_t memshift_a,             \
                                                size_t memshift_n)                                \
    { return memshift_shifted_posix_memalign(memshift_p, memshift_a, memshift_n,                  \
                                             &prefix##_shift); }                                  \
    MEMSHIFT_INLINE void *prefix##_calloc(size_t memshift_k, size_t memshift_n)                   \
    { return memshift_shifted_calloc(memshift_k, memshift_n, &prefix##_shift); }                  \
    MEMSHIFT_INLINE void *prefix##_realloc(void *memshift_p, size_t memshift_n)                   \
    { return memshift_shifted_realloc(memshift_p, memshift_n, &prefix##_shift); }                 \
    MEMSHIFT_INLINE void *prefix##_reallocarray(void *memshift_p, size_t memshift_k,              \
                                                size_t memshift_n)                                \
    { return memshift_shifted_reallocarray(memshift_p, memshift_k, memshift_n, &prefix##_shift); }

/* ---- The malloc family, with libc's signatures, aligned to 128 bytes or more ---- */

MEMSHIFT_API void *memshift_aligned_malloc(size_t) MEMSHIFT_FRESH MEMSHIFT_SIZED((1));
MEMSHIFT_API void *memshift_aligned_calloc(size_t, size_t) MEMSHIFT_FRESH MEMSHIFT_SIZED((1, 2));
MEMSHIFT_API void *memshift_aligned_realloc(void *, size_t);
MEMSHIFT_API void *memshift_aligned_reallocarray(void *, size_t, size_t);
MEMSHIFT_API void *memshift_aligned_memalign(size_t, size_t) MEMSHIFT_FRESH MEMSHIFT_SIZED((2));
MEMSHIFT_API int memshift_aligned_posix_memalign(void **, size_t, size_t);
MEMSHIFT_API char *memshift_aligned_strdup(const char *) MEMSHIFT_FRESH;
MEMSHIFT_API char *memshift_aligned_strndup(const char *, size_t) MEMSHIFT_FRESH;
MEMSHIFT_API void *memshift_aligned_alloc(size_t, size_t /* alignment */) MEMSHIFT_FRESH;

MEMSHIFT_API void *memshift_usm_malloc(size_t) MEMSHIFT_FRESH MEMSHIFT_SIZED((1));
MEMSHIFT_API void *memshift_usm_calloc(size_t, size_t) MEMSHIFT_FRESH MEMSHIFT_SIZED((1, 2));
MEMSHIFT_API void *memshift_usm_realloc(void *, size_t);
MEMSHIFT_API void *memshift_usm_reallocarray(void *, size_t, size_t);
MEMSHIFT_API void *memshift_usm_memalign(size_t, size_t) MEMSHIFT_FRESH MEMSHIFT_SIZED((2));
MEMSHIFT_API int memshift_usm_posix_memalign(void **, size_t, size_t);
MEMSHIFT_API char *memshift_usm_strdup(const char *) MEMSHIFT_FRESH;
MEMSHIFT_API char *memshift_usm_strndup(const char *, size_t) MEMSHIFT_FRESH;
MEMSHIFT_API void *memshift_usm_alloc(size_t, size_t /* alignment */) MEMSHIFT_FRESH;

/* The same for any placement: libc's arguments, then an alignment and flags. */
MEMSHIFT_API void *memshift_placed_malloc(size_t, size_t, unsigned) MEMSHIFT_FRESH;
MEMSHIFT_API void *memshift_placed_calloc(size_t, size_t, size_t, unsigned) MEMSHIFT_FRESH;
MEMSHIFT_API void *memshift_placed_realloc(void *, size_t, size_t, unsigned);
MEMSHIFT_API void *memshift_placed_memalign(size_t, size_t, size_t, unsigned) MEMSHIFT_FRESH;
MEMSHIFT_API int memshift_placed_posix_memalign(void **, size_t, size_t, size_t, unsigned);
MEMSHIFT_API char *memshift_placed_strndup(const char *, size_t, size_t, unsigned) MEMSHIFT_FRESH;

/* Defines prefix_malloc ... prefix_strndup. Use it at file scope, with no semicolon. */
#define MEMSHIFT_ALLOCATORS(prefix, alignment, flags) \
    MEMSHIFT_DEFINE_FAMILY(MEMSHIFT_INLINE, prefix, alignment, flags)

#define MEMSHIFT_DEFINE_FAMILY(linkage, prefix, alignment, flags)                                 \
    linkage void *prefix##_malloc(size_t memshift_n)                                              \
    { return memshift_placed_malloc(memshift_n, alignment, flags); }                              \
    linkage void *prefix##_calloc(size_t memshift_k, size_t memshift_n)                           \
    { return memshift_placed_calloc(memshift_k, memshift_n, alignment, flags); }                  \
    linkage void *prefix##_realloc(void *memshift_p, size_t memshift_n)                           \
    { return memshift_placed_realloc(memshift_p, memshift_n, alignment, flags); }                 \
    linkage void *prefix##_reallocarray(void *memshift_p, size_t memshift_k, size_t memshift_n)   \
    { return prefix##_realloc(memshift_p, memshift_product(memshift_k, memshift_n)); }            \
    linkage void *prefix##_memalign(size_t memshift_a, size_t memshift_n)                         \
    { return memshift_placed_memalign(memshift_a, memshift_n, alignment, flags); }                \
    linkage int prefix##_posix_memalign(void **memshift_p, size_t memshift_a, size_t memshift_n)  \
    { return memshift_placed_posix_memalign(memshift_p, memshift_a, memshift_n, alignment, flags); } \
    linkage char *prefix##_strdup(const char *memshift_s)                                         \
    { return memshift_placed_strndup(memshift_s, ~(size_t)0, alignment, flags); }                 \
    linkage char *prefix##_strndup(const char *memshift_s, size_t memshift_n)                     \
    { return memshift_placed_strndup(memshift_s, memshift_n, alignment, flags); }

/* ---- Where the USM heap gets its memory ----
 *
 * Choose before the first USM allocation. Each memshift_use_ function returns 0, ENODEV if the
 * provider is unknown or unusable, or EBUSY if another one is in use. */

typedef void *(*memshift_chunk_allocator)(size_t, void * /* context */);
typedef void (*memshift_chunk_releaser)(void *, size_t, void * /* context */);

/* "auto", "host", "cuda-host", "cuda-managed", "hip" or "openmp". */
MEMSHIFT_API int memshift_use_provider(const char *);
MEMSHIFT_API int memshift_use_opencl(void * /* a cl_context */);
MEMSHIFT_API int memshift_use_custom(memshift_chunk_allocator, memshift_chunk_releaser,
                                     void * /* context */);
/* Why the calling thread's last choice failed. */
MEMSHIFT_API const char *memshift_provider_error(void);
/* The name of the provider in use. If none is chosen yet, this chooses as an allocation would. */
MEMSHIFT_API const char *memshift_provider(void);

/* Returns how many chunks the heap holds, and lists as many as fit. Either array may be NULL. */
MEMSHIFT_API size_t memshift_usm_chunks(void ** /* starts */, size_t * /* sizes */,
                                        size_t /* capacity */);
/* Whether an address lies in the USM heap. */
MEMSHIFT_API int memshift_usm_contains(const void *);
/* Gives all idle memory back now, with the free blocks that the calling thread has cached. */
MEMSHIFT_API void memshift_usm_trim(void);

/* ---- Giving USM memory to OpenCL kernels, after memshift_use_opencl. Each returns a cl_int ---- */

typedef struct memshift_opencl_data { /* private to the three functions */
    void *memshift_start;
    size_t memshift_size;
    void *memshift_buffer;
} memshift_opencl_data;

/* Until they are taken back, the host may not touch, free or hand over these bytes again. */
MEMSHIFT_API int memshift_opencl_hand_over(memshift_opencl_data *, void * /* start */, size_t);
MEMSHIFT_API int memshift_opencl_set_arg(void * /* a cl_kernel */, unsigned /* index */,
                                         const memshift_opencl_data *);
/* Waits for the queue, after which the host sees what its kernels wrote. */
MEMSHIFT_API int memshift_opencl_take_back(void * /* a cl_command_queue */, memshift_opencl_data *);

/* ---- OpenCL local buffers that share one allocation. A policy gives each its alignment ---- */

#define MEMSHIFT_LOCAL_MAX 0u     /* 128 */
#define MEMSHIFT_LOCAL_POW2 1u    /* its size rounded up to a power of two, at most 128 */
#define MEMSHIFT_LOCAL_LOW_BIT 2u /* the largest power of two that divides its size, at most 128 */
#define MEMSHIFT_LOCAL_EXACT 3u   /* its element type's */
#define MEMSHIFT_LOCAL_SORTED 16u /* added to a policy: place the most aligned buffers first */

typedef struct memshift_local_buffer {
    size_t memshift_size;
    size_t memshift_alignment; /* read only by MEMSHIFT_LOCAL_EXACT */
} memshift_local_buffer;

/* Returns 0, EINVAL for a size of 0 or a bad alignment or policy, or EOVERFLOW. */
MEMSHIFT_API int memshift_local_layout(const memshift_local_buffer *, size_t /* count */,
                                       unsigned /* policy */, size_t * /* offsets, or NULL */,
                                       size_t * /* total; 0 on failure */);
/* Adds a buffer to a total that starts as the first one's size, and returns its offset. On any
 * failure the total becomes 0 and stays 0, which clSetKernelArg refuses. */
MEMSHIFT_API unsigned memshift_local_append(size_t * /* total */, size_t /* size */,
                                            size_t /* alignment */);

#ifdef __cplusplus
}

/* ---- Arrays of a type with no destructor: new (memshift_place(128, MEMSHIFT_USM)) float[n] ---- */

extern "C++" {
#include <exception>
#include <new>

#if __cplusplus >= 201103L
#define MEMSHIFT_NOTHROW noexcept
#else
#define MEMSHIFT_NOTHROW throw()
#endif

struct memshift_place {
    memshift_place(size_t memshift_a, unsigned memshift_f)
        : memshift_alignment(memshift_a), memshift_flags(memshift_f) {}
    size_t memshift_alignment;
    unsigned memshift_flags;
};

/* A shifted object is on record, so that memshift_delete_array can tell it from C++'s arrays. */
inline void *operator new[](size_t memshift_n, memshift_place memshift_at,
                            const std::nothrow_t &) MEMSHIFT_NOTHROW
{
    memshift_shift memshift_s = {0, 0, memshift_at.memshift_alignment, memshift_at.memshift_flags};
    return memshift_shifted_malloc(memshift_n, &memshift_s);
}

inline void *operator new[](size_t memshift_n, memshift_place memshift_at)
{
    if (void *memshift_p = operator new[](memshift_n, memshift_at, std::nothrow))
        return memshift_p;
#if defined(__cpp_exceptions) || defined(__EXCEPTIONS) || defined(_CPPUNWIND)
    throw std::bad_alloc();
#else
    std::terminate();
#endif
}

/* For when an element's initializer throws. */
inline void operator delete[](void *memshift_p, memshift_place) MEMSHIFT_NOTHROW
{
    memshift_free(memshift_p);
}
inline void operator delete[](void *memshift_p, memshift_place,
                              const std::nothrow_t &) MEMSHIFT_NOTHROW
{
    memshift_free(memshift_p);
}

#ifdef __cpp_aligned_new
/* An over-aligned type keeps its alignment, where that is the stricter one. */
template <typename... memshift_tag>
void *operator new[](size_t memshift_n, std::align_val_t memshift_a, memshift_place memshift_at,
                     const memshift_tag &...memshift_nothrow) noexcept(sizeof...(memshift_tag) > 0)
{
    size_t memshift_asked = memshift_at.memshift_alignment;
    if (static_cast<size_t>(memshift_a) > (memshift_asked == MEMSHIFT_PAGE ? 4096 : memshift_asked))
        memshift_at.memshift_alignment = static_cast<size_t>(memshift_a);
    return operator new[](memshift_n, memshift_at, memshift_nothrow...);
}
template <typename... memshift_tag>
void operator delete[](void *memshift_p, std::align_val_t, memshift_place,
                       const memshift_tag &...) noexcept
{
    memshift_free(memshift_p);
}
#endif

/* delete[], for an array of either kind. */
template <typename memshift_type> void memshift_delete_array(memshift_type *memshift_p)
{
    void *memshift_block = const_cast<void *>(static_cast<const volatile void *>(memshift_p));
    if (memshift_unshifted_size(memshift_block, 0) || memshift_usm_contains(memshift_block))
        memshift_free(memshift_block);
    else
        delete[] memshift_p;
}

/* The same for an object that converts to a pointer. */
template <typename memshift_type> void memshift_delete_array(memshift_type &memshift_o)
{
    memshift_delete_array(+memshift_o);
}
}
#endif

#endif
