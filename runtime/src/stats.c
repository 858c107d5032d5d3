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
        atomic_fetch_add(allocations, 1);
        atomic_fetch_add(&live_blocks, 1);
    }
}

static void count_free(void)
{
    if (UNLIKELY(stats_enabled))
        atomic_fetch_sub(&live_blocks, 1);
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
