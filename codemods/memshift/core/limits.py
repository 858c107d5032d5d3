"""How much input memshift takes on. docs/limits.md states these, and what happens past them."""

import os
import sys
from contextlib import suppress

from memshift.core.errors import MemshiftError

FILE_BYTES = 64 << 20
STACK_BYTES = 255 << 20
"""Windows allows a thread less than 256 MiB."""
NESTING = 50_000
"""Of Python's calls, a few of which go to each level of an expression or a statement."""
CONFIGURATIONS = 256
"""For one unit."""
PARSER_BYTES = 4 << 30
PARSER_CRASHED = (
    f"the parser crashed, or needed over {PARSER_BYTES >> 30} GB for its nesting or its macros"
)
_PARSE_SECONDS = 300


def parse_seconds() -> int:
    given = os.environ.get("MEMSHIFT_PARSE_SECONDS", str(_PARSE_SECONDS))
    if not (given.isdecimal() and len(given) < 9):
        raise MemshiftError(f"MEMSHIFT_PARSE_SECONDS is `{given}`: give a whole number of seconds")
    return int(given)


def cap_parser_memory() -> None:
    """On top of what the process inherited. Only Linux enforces it."""
    if sys.platform == "linux":
        import resource

        with suppress(OSError, ValueError), open("/proc/self/statm") as status:
            most = int(status.read().split()[0]) * resource.getpagesize() + PARSER_BYTES
            resource.setrlimit(resource.RLIMIT_AS, (most, most))
