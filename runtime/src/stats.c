/* The counts that MEMSHIFT_STATS=1 prints at exit. Without it nothing is counted. */

static bool stats_enabled;
static atomic_size_t live_blocks, aligned_allocations, usm_allocations;

static void stats_start(void)
{
    const char *setting = getenv("MEMSHIFT_STATS");
    stats_enabled = setting && *setting && strcmp(setting, "0") != 0;
}

static void count_allocation(atomic_size_t *allocations)
{
    if (UNLIKELY(stats_enabled)) {
        atomic_fetch_add_explicit(allocations, 1, memory_order_relaxed);
        atomic_fetch_add_explicit(&live_blocks, 1, memory_order_relaxed);
    }
}

static void count_free(void)
{
    if (UNLIKELY(stats_enabled))
        atomic_fetch_sub_explicit(&live_blocks, 1, memory_order_relaxed);
}

static void stats_print(const char *provider)
{
    char line[192];
    snprintf(line, sizeof line,
             "live_blocks=%zu aligned_allocations=%zu usm_allocations=%zu provider=%s\n",
             LOAD_RELAXED(live_blocks), LOAD_RELAXED(aligned_allocations),
             LOAD_RELAXED(usm_allocations), provider);
    write_to_stderr(line);
}
