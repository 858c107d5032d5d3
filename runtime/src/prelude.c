/* The system's headers, and the linkage of the public functions. */

/* Each module that links the runtime keeps its names to itself, unless it is the shared runtime. */
#ifndef MEMSHIFT_SHARED
#define VISIBILITY __attribute__((visibility("hidden")))
#else
#define VISIBILITY __attribute__((visibility("default")))
#endif

/* A copy that goes into each of a project's archives may reach one link twice. */
#ifdef MEMSHIFT_MAY_REPEAT
#define BINDING __attribute__((weak))
#else
#define BINDING
#endif

#define MEMSHIFT_API VISIBILITY BINDING
#define MEMSHIFT_EXPORTED __attribute__((visibility("default"))) BINDING
#define MEMSHIFT_LINKED
#include "../include/memshift.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#if defined(__APPLE__)
#include <malloc/malloc.h>
#define malloc_usable_size malloc_size
#elif defined(__FreeBSD__)
#include <malloc_np.h>
#else
#include <malloc.h>
#endif
