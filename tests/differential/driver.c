/* Runs each program with no failure, then with its first allocation failing, its second, and so on.
 * The linker's --wrap sends the allocations of the program and of the runtime through here. */

/* The real runtime, included so that its counters can be read after each run. */
#include "memshift.c"

#include <sanitizer/lsan_interface.h>
#include <sys/resource.h>
#include <sys/wait.h>

enum { MOST_FAILURES = 200, HANG_CPU_SECONDS = 20 };

extern int (*const entries[])(void);

/* Shared with the parent, which carries on after a run that ends the process. */
static struct { long failing, attempts; bool is_finished; } *progress;
static long libc_blocks;

/* A huge request always fails, so that a program can ask for one without the cost. */
static bool should_fail(size_t size)
{
    if (!progress || (++progress->attempts != progress->failing && size < (size_t)1 << 30))
        return false;
    errno = ENOMEM;
    return true;
}

static void *counted(void *block)
{
    libc_blocks += block != NULL;
    return block;
}

void *__real_malloc(size_t), *__real_calloc(size_t, size_t), *__real_realloc(void *, size_t);
void *__real_mmap(void *, size_t, int, int, int, off_t);
int __real_posix_memalign(void **, size_t, size_t);
void __real_free(void *);

void *__wrap_malloc(size_t size)
{
    return should_fail(size) ? NULL : counted(__real_malloc(size));
}

void *__wrap_calloc(size_t count, size_t size)
{
    return should_fail(count * size) ? NULL : counted(__real_calloc(count, size));
}

void *__wrap_realloc(void *block, size_t size)
{
    if (should_fail(size))
        return NULL;
    void *moved = __real_realloc(block, size);
    libc_blocks -= block && !size;
    return block ? moved : counted(moved);
}

int __wrap_posix_memalign(void **block, size_t alignment, size_t size)
{
    int error = should_fail(size) ? ENOMEM : __real_posix_memalign(block, alignment, size);
    libc_blocks += !error;
    return error;
}

/* Whole pages are payloads and chunks. The rest is the owner table, for which a twin aborts. */
void *__wrap_mmap(void *address, size_t size, int protection, int flags, int file, off_t offset)
{
    if (size % page_size() == 0 && should_fail(size))
        return MAP_FAILED;
    return __real_mmap(address, size, protection, flags, file, offset);
}

void __wrap_free(void *block)
{
    libc_blocks -= block != NULL;
    __real_free(block);
}

static bool has_next_failure(void)
{
    return progress->attempts >= progress->failing && progress->failing < MOST_FAILURES;
}

static void run_entry(int program)
{
    long libc_before = libc_blocks;
    size_t live_before = live_blocks, usm_before = usm_allocations;
    progress->attempts = 0;
    printf("\n@run %d %ld\n", program, progress->failing);
    fflush(stdout);
    int status = entries[program]();
    fflush(stdout);
    release_unfinished(); /* as at exit */
    int leaks = progress->failing == 0 && __lsan_do_recoverable_leak_check();
    printf("\n@returned %d %ld %ld %d %zu\n", status, libc_blocks - libc_before,
           (long)(live_blocks - live_before), leaks, usm_allocations - usm_before);
    memshift_usm_trim(); /* so that the next run asks for a chunk again, and that can fail */
}

/* A program that returns leaves no state behind, so its runs can share a process. */
static void run_in_child(int program)
{
    setrlimit(RLIMIT_CPU, &(struct rlimit){HANG_CPU_SECONDS, HANG_CPU_SECONDS});
    for (run_entry(program); has_next_failure(); run_entry(program))
        progress->failing++;
    progress->is_finished = true;
    fflush(stdout);
    _exit(0);
}

static void run_program(int program)
{
    for (progress->failing = 0, progress->is_finished = false;; progress->failing++) {
        int status;
        pid_t child = fork();
        if (child == 0)
            run_in_child(program);
        if (child < 0 || waitpid(child, &status, 0) < 0)
            die("the driver cannot run a child");
        if (progress->is_finished)
            return;
        printf("\n@%s %d\n", WIFEXITED(status) ? "exited" : "killed",
               WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
        fflush(stdout);
        if (!has_next_failure())
            return;
    }
}

int main(int count, char **arguments)
{
    static char buffer[1 << 16]; /* holds a whole run, so that stderr never splits a line */
    setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    progress =
        mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    for (int i = 1; i < count; i++)
        run_program(atoi(arguments[i]));
    _exit(0);
}
