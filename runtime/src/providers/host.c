/* host: plain pages, which a GPU sees only where it shares the process's page tables.
 * It has no driver, so its chunks come straight from map_pages, during exit too. */

static const provider host_provider = {.name = "host", .gives_zeros = true};
