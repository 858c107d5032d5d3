/* Warnings and fatal errors. */

static void warn_once(atomic_bool *has_warned, const char *line)
{
    if (!atomic_exchange(has_warned, true))
        write_to_stderr(line);
}

PRINTF_LIKE static _Noreturn void die(const char *format, ...)
{
    char message[512] = "memshift: ";
    size_t used = strlen(message);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message + used, sizeof message - used - 1, format, arguments);
    va_end(arguments);
    write_to_stderr(strcat(message, "\n"));
    abort();
}
