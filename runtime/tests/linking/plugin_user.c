/* Links a plugin, and trades blocks with it. */
#include "memshift.h"

void *plugin_allocate(void);
void plugin_free(void *);

int main(void)
{
    memshift_free(plugin_allocate());
    plugin_free(memshift_usm_malloc(1));
    return 0;
}
