/* Forced into a clang-cl build. Microsoft's headers are not ours to have, so mingw's stand in.
 * After them the compiler looks like cl.exe, and refuses what that one lacks. */
#define _WIN32_WINNT 0x0602
#define WIN32_LEAN_AND_MEAN

/* mingw would define again what clang-cl has built in. */
#define __INTRIN_H
#define __INTRINSIC_DEFINED___movsb
#define __INTRINSIC_DEFINED___movsd
#define __INTRINSIC_DEFINED___movsq
#define __INTRINSIC_DEFINED___movsw
#define __INTRINSIC_DEFINED___stosd
#define __INTRINSIC_DEFINED___stosq
#define __INTRINSIC_DEFINED___stosw
void *_AddressOfReturnAddress(void);
void _ReadWriteBarrier(void);

#include <errno.h>
#include <limits.h>
#include <malloc.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

#include <psapi.h>

#undef __GNUC__
#undef __clang__
#pragma clang poison __attribute__ __asm__ __inline__ __extension__ __typeof__ __thread _Generic
#pragma clang poison __builtin_expect __builtin_ctzll __builtin_clzll __builtin_frame_address
#pragma clang poison __builtin_memcpy __builtin_abort __builtin_add_overflow __builtin_mul_overflow
