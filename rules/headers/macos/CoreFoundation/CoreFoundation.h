#pragma once
#include <assert.h>
#include <ctype.h>
#include <errno.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <TargetConditionals.h>
#include <dispatch/dispatch.h>

#ifdef __cplusplus
extern "C" {
#endif
typedef uint8_t UInt8, Boolean;
typedef uint16_t UInt16;
typedef uint32_t UInt32;
typedef unsigned long long UInt64;
typedef int16_t SInt16;
typedef int32_t SInt32, OSStatus;
typedef long long SInt64;
typedef float Float32;
typedef double Float64, CGFloat;
typedef long CFIndex;
typedef unsigned long CFOptionFlags;
typedef const void *CFTypeRef;
typedef const struct __CFAllocator *CFAllocatorRef;
typedef const struct __CFData *CFDataRef;
typedef const struct __CFString *CFStringRef;

extern const CFAllocatorRef kCFAllocatorDefault, kCFAllocatorMalloc, kCFAllocatorNull;
void *CFAllocatorAllocate(CFAllocatorRef, CFIndex, CFOptionFlags);
void *CFAllocatorReallocate(CFAllocatorRef, void *, CFIndex, CFOptionFlags);
void CFAllocatorDeallocate(CFAllocatorRef, void *);
CFDataRef CFDataCreate(CFAllocatorRef, const UInt8 *, CFIndex);
CFDataRef CFDataCreateWithBytesNoCopy(CFAllocatorRef, const UInt8 *, CFIndex, CFAllocatorRef);
const UInt8 *CFDataGetBytePtr(CFDataRef);
CFIndex CFDataGetLength(CFDataRef);
void CFRelease(CFTypeRef);
#ifdef __cplusplus
}
#endif
