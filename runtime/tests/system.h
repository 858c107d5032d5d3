/* The part of harness.h that differs between systems. */
#ifdef _WIN32
#include <process.h>

static inline size_t page(void) { return 4096; }

/* There is no fork, so the child runs the case again, as far as this call. */
static inline int status_in_child(void (*action)(void), FILE *log)
{
    static int calls;
    char setting[32];
    calls++;
    if (getenv("CHILD_OF_CALL")) {
        if (atoi(getenv("CHILD_OF_CALL")) != calls)
            return IN_ANOTHER_CHILD;
        action();
        _exit(0);
    }
    int own_stderr = dup(STDERR_FILENO);
    snprintf(setting, sizeof setting, "CHILD_OF_CALL=%d", calls);
    CHECK(putenv(setting) == 0 && dup2(fileno(log), STDERR_FILENO) == 0);
    intptr_t status = _spawnl(_P_WAIT, __argv[0], "child", __argv[1], NULL);
    CHECK(putenv("CHILD_OF_CALL=") == 0 && dup2(own_stderr, STDERR_FILENO) == 0);
    close(own_stderr);
    return (int)status;
}
#else
#include <sys/wait.h>

static inline size_t page(void) { return (size_t)sysconf(_SC_PAGESIZE); }

/* A child that deadlocks is ended by the alarm, and so fails. */
static inline int status_in_child(void (*action)(void), FILE *log)
{
    int status;
    pid_t child = fork();
    if (child == 0) {
        alarm(120);
        dup2(fileno(log), STDERR_FILENO);
        action();
        _exit(0);
    }
    CHECK(waitpid(child, &status, 0) == child);
    return status;
}
#endif
