/* Failing as libc does. */

static void *fail_with(int error)
{
    errno = error;
    return NULL;
}
