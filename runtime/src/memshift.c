/* The whole library, and the only file to compile. As one translation unit it keeps every
 * internal name static, and links as one object wherever it stands on the command line. */

/* What the library needs of the system's headers, whatever the project asks of them. */
#if defined(_WIN32)
#undef _WIN32_WINNT
#undef NTDDI_VERSION
#undef WINVER
#undef WIN32_LEAN_AND_MEAN
#define _WIN32_WINNT 0x0602
#define WIN32_LEAN_AND_MEAN
#elif defined(__APPLE__) && !defined(_DARWIN_C_SOURCE)
#define _DARWIN_C_SOURCE
#endif
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

/* Each part uses only the parts above it. Those that header_only/parts.c lists as well have to be
 * valid as GNU C89, as Microsoft's C and as C++. */
#include "prelude.c"
#ifdef _MSC_VER
#include "system/msvc.c"
#else
#include "system/gnu.c"
#endif
#include "system/thread_local.c"
#include "sizes.c"
#ifdef _WIN32
#include "system/windows.c"
#else
#include "system/posix.c"
#endif
#include "errors.c"
#include "messages.c"
#include "sanitizers.c"
#include "stats.c"
#include "list.c"
#include "address_table.c"

#ifdef _WIN32
#include "libc/windows.c"
#else
#include "libc/posix.c"
#endif
#include "libc/blocks.c"

#include "providers/driver_constants.h"
#include "providers/driver_names.h"
#include "providers/provider.c"
#include "providers/host.c"
#include "providers/cuda.c"
#include "providers/hip.c"
#include "providers/opencl.c"
#include "providers/openmp.c"
#include "providers/custom.c"
#include "providers/lifetime.c"
#include "providers/choice.c"

#include "usm/size_classes.c"
#include "usm/page_map.c"
#include "usm/chunks.c"
#include "usm/runs.c"
#include "usm/spans.c"
#include "usm/thread_cache.c"
#include "usm/heap.c"
#include "opencl_hand_over.c"

#include "aligned_heap.c"
#include "mapped_heap.c"
#include "blocks.c"
#include "successors.c"
#include "resizing.c"

#include "object_bytes.c"
#include "reservations.c"
#include "loans.c"
#include "owners.c"
#include "objects.c"
#include "shifted_objects.c"
#include "untyped.c"
#include "pending_objects.c"

#include "heap_functions.c"
#include "core.c"
#if defined(_WIN32)
#include "copies/pe.c"
#elif defined(__APPLE__)
#include "copies/mach_o.c"
#else
#include "copies/elf.c"
#endif
#include "copies/joining.c"
#include "heap_api.c"
#include "families.c"
#include "api.c"
#include "shifted_api.c"
#include "inline_objects.c"
#include "local_memory.c"
