/* A shared library with its own copy of the runtime. */
#include "memshift.h"

void *plugin_allocate(void) { return memshift_usm_malloc(100); }
void plugin_free(void *block) { memshift_free(block); }
