/* The C library and kernel32 under names of our own. A name keeps its spelling if it is written
 * with `outside_` before it. The program may have made a macro of any in the malloc family. */
#pragma push_macro("malloc")
#undef outside_malloc
#pragma push_macro("calloc")
#undef outside_calloc
#pragma push_macro("realloc")
#undef outside_realloc
#pragma push_macro("free")
#undef outside_free
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *malloc(size_t size) { return outside_malloc(size); }
static void *calloc(size_t count, size_t size) { return outside_calloc(count, size); }
static void *realloc(void *block, size_t size) { return outside_realloc(block, size); }
static void free(void *block) { outside_free(block); }
#pragma pop_macro("malloc")
#pragma pop_macro("calloc")
#pragma pop_macro("realloc")
#pragma pop_macro("free")

#define LIBC(function) function
#define malloc_usable_size _msize
#define abort outside_abort
#define memcmp outside_memcmp
#define memcpy outside_memcpy
#define memmove outside_memmove
#define memset outside_memset
#define perror outside_perror
#define strlen outside_strlen
#define strnlen outside_strnlen
#define GetProcessHeap outside_GetProcessHeap
#define HeapAlloc outside_HeapAlloc
#define HeapFree outside_HeapFree
#define IsBadReadPtr outside_IsBadReadPtr
#define HEAP_ZERO_MEMORY 8u
typedef unsigned long long uint64_t;

/* As windows.h declares them, which brings in too much to include. */
#ifdef _WIN64
typedef size_t SIZE_T;
#else
typedef unsigned long SIZE_T;
#endif
__declspec(dllimport) void *__stdcall GetProcessHeap(void);
__declspec(dllimport) void *__stdcall HeapAlloc(void *, unsigned long, SIZE_T);
__declspec(dllimport) int __stdcall HeapFree(void *, unsigned long, void *);
__declspec(dllimport) int __stdcall IsBadReadPtr(const void *, size_t);

static size_t page_size(void) { return MEMSHIFT_LARGEST_PAGE; }
static bool under_asan(void) { return false; }
