/* The system's headers, and the linkage of the public functions. */

#if !defined(_WIN32)
#define HIDDEN __attribute__((visibility("hidden")))
#define EXPORTED __attribute__((visibility("default")))
#elif defined(_MSC_VER) || defined(MEMSHIFT_SHARED)
#define HIDDEN
#define EXPORTED __declspec(dllexport)
#else /* one dllexport would stop mingw from exporting the rest of a DLL */
#define HIDDEN
#define EXPORTED
#endif

/* Each module that links the runtime keeps its names to itself, unless it is the shared runtime. */
#ifdef MEMSHIFT_SHARED
#define VISIBILITY EXPORTED
#else
#define VISIBILITY HIDDEN
#endif

/* A copy that goes into each of a project's archives may reach one link twice. */
#if defined(MEMSHIFT_MAY_REPEAT) && !defined(_WIN32)
#define BINDING __attribute__((weak))
#else
#define BINDING
#endif

#define MEMSHIFT_API VISIBILITY BINDING
#define MEMSHIFT_EXPORTED EXPORTED BINDING
#define MEMSHIFT_LINKED
#include "../include/memshift.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if defined(__APPLE__)
#include <malloc/malloc.h>
#define malloc_usable_size malloc_size
#elif defined(__FreeBSD__)
#include <malloc_np.h>
#else
#include <malloc.h>
#endif

#ifdef _WIN32
#include <windows.h>

#include <psapi.h>
#else
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>
#endif
