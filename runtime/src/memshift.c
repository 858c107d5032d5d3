/* The whole library, and the only file to compile. As one translation unit it keeps every
 * internal name static, and links as one object wherever it stands on the command line. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

/* Each part uses only the parts above it. Those that header_only/parts.c lists as well have to be
 * valid as GNU C89 and as C++. */
#include "prelude.c"
#include "sizes.c"
#include "system.c"
#include "sanitizers.c"
#include "stats.c"
#include "list.c"
#include "address_table.c"

#include "providers/driver_constants.h"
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

#include "libc_blocks.c"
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
#include "copies.c"
#include "heap_api.c"
#include "families.c"
#include "api.c"
#include "shifted_api.c"
#include "inline_objects.c"
#include "local_memory.c"
