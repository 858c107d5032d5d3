/* What the library takes from gcc and clang beyond C11. */
#include <stdatomic.h>

#define SLOW_PATH __attribute__((noinline))
#define FRAME_ADDRESS() ((uintptr_t)__builtin_frame_address(0))

#ifdef __MINGW32__
#define PRINTF_LIKE __attribute__((format(__MINGW_PRINTF_FORMAT, 1, 2)))
#else
#define PRINTF_LIKE __attribute__((format(printf, 1, 2)))
#endif

#define LOAD_RELAXED(variable) atomic_load_explicit(&(variable), memory_order_relaxed)
#define LOAD_POINTER(variable) atomic_load_explicit(&(variable), memory_order_acquire)
#define STORE_RELAXED(variable, value) \
    atomic_store_explicit(&(variable), value, memory_order_relaxed)
#define STORE_RELEASE(variable, value) \
    atomic_store_explicit(&(variable), value, memory_order_release)

static inline unsigned lowest_bit(uint64_t bits) { return (unsigned)__builtin_ctzll(bits); }
static inline unsigned highest_bit(uint64_t bits) { return 63 - (unsigned)__builtin_clzll(bits); }
