/* The standard's names as our own, so that the program's macros and -std flag do not matter. */

#define bool int
#define true 1
#define false 0
#define uintptr_t size_t
#define SIZE_MAX (~(size_t)0)
#define PTRDIFF_MAX (SIZE_MAX / 2)
#define UINT_MAX (~0u)
