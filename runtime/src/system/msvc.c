/* The same in Microsoft's C, with the parts of C11 that it lacks unless a project asks for them. */
#include <intrin.h>

/* Of sound C, some of which /sdl would make errors. */
#pragma warning(disable : 4146 4200 4204 4221 4324 4701 4703 4706 4996)

#define _Alignas(n) __declspec(align(n))
#define _Noreturn __declspec(noreturn)

#define SLOW_PATH __declspec(noinline)
#define FRAME_ADDRESS() ((uintptr_t)_AddressOfReturnAddress())
#define PRINTF_LIKE

/* Each is as wide as a pointer, but for the byte, which is only ever loaded and stored relaxed. */
#define _Atomic(type) type volatile
typedef volatile uintptr_t atomic_bool, atomic_size_t, atomic_uintptr_t;
typedef volatile unsigned char atomic_uchar;

static inline uintptr_t load_word(const volatile void *variable)
{
    void *value = *(void *const volatile *)variable;
#if defined(_M_IX86) || (defined(_M_X64) && !defined(_M_ARM64EC))
    _ReadWriteBarrier();
#else
    MemoryBarrier();
#endif
    return (uintptr_t)value;
}

static inline bool swap_word_if(volatile void *variable, void *expected, uintptr_t desired)
{
    void *wanted, *found;
    memcpy(&wanted, expected, sizeof wanted);
    found = InterlockedCompareExchangePointer((void *volatile *)variable, (void *)desired, wanted);
    memcpy(expected, &found, sizeof found);
    return found == wanted;
}

static inline uintptr_t add_to_word(volatile uintptr_t *variable, uintptr_t amount)
{
    uintptr_t old = *variable;
    while (!swap_word_if(variable, &old, old + amount)) {}
    return old;
}

#define atomic_load(variable) load_word(variable)
#define atomic_exchange(variable, value) \
    (uintptr_t)InterlockedExchangePointer((void *volatile *)(variable), (void *)(uintptr_t)(value))
#define atomic_store(variable, value) (void)atomic_exchange(variable, value)
#define atomic_compare_exchange_strong(variable, expected, desired) \
    swap_word_if(variable, (void *)(expected), (uintptr_t)(desired))
#define atomic_fetch_add(variable, amount) add_to_word(variable, amount)
#define atomic_fetch_sub(variable, amount) add_to_word(variable, 0 - (uintptr_t)(amount))

#define LOAD_RELAXED(variable) (variable)
#define LOAD_POINTER(variable) ((void *)load_word(&(variable)))
#define STORE_RELAXED(variable, value) ((variable) = (value))
#define STORE_RELEASE(variable, value) atomic_store(&(variable), value)

/* By halves, since 32-bit targets have no wider scan. */
static inline unsigned lowest_bit(uint64_t bits)
{
    unsigned long index;
    if (_BitScanForward(&index, (unsigned long)bits))
        return index;
    _BitScanForward(&index, (unsigned long)(bits >> 32));
    return 32 + index;
}

static inline unsigned highest_bit(uint64_t bits)
{
    unsigned long index;
    if (_BitScanReverse(&index, (unsigned long)(bits >> 32)))
        return 32 + index;
    _BitScanReverse(&index, (unsigned long)bits);
    return index;
}
