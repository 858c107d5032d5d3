"""The names of headers that belong to ISO C, POSIX and the usual C libraries."""

import re

_NAMES = re.compile(
    r"""
    ( assert | complex | ctype | errno | fenv | float | inttypes | iso646 | limits | locale | math
    | setjmp | signal | std(align|arg|atomic|bit|bool|ckdint|def|int|io|lib|noreturn) | string
    | tgmath | threads | time | uchar | wchar | wctype
    | aio | dirent | dlfcn | fcntl | fnmatch | ftw | glob | grp | iconv | langinfo | libgen | netdb
    | poll | pthread | pwd | regex | sched | search | semaphore | spawn | strings | syslog
    | termios | unistd | utime | wordexp
    | alloca | byteswap | elf | endian | err | error | execinfo | features | getopt | libintl
    | link | malloc | memory | paths | ucontext
    | (arpa|asm|bits|net|netinet|sys)/\w+
    | linux/(types|errno|limits|stddef)
    )\.h
    """,
    re.VERBOSE,
)


def is_system_header(name: str) -> bool:
    return _NAMES.fullmatch(name) is not None
