/* The aligned heap and objects that are freed by their type, which need no state. */
#include "names.c"
#include "../sizes.c"
#include "../errors.c"
#ifdef _WIN32
#include "windows.c"
#include "../libc/windows.c"
#else
#include "posix.c"
#include "../libc/posix.c"
#endif
#include "../libc/blocks.c"
#include "../object_bytes.c"
#include "blocks.c"
#include "../successors.c"
#include "../objects.c"
#include "../heap_functions.c"
#include "heap.c"
#include "../heap_api.c"
#include "../families.c"
#include "../inline_objects.c"
#include "../local_memory.c"
