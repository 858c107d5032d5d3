"""File names as the system has them."""

import os
import sys
from contextlib import suppress
from pathlib import Path

IGNORES_CASE = sys.platform in ("win32", "darwin")
"""Whether a file may have been opened under another spelling of its name."""


def decoded(data: bytes) -> str:
    """A name from a source, or a program's output. On Windows `os.fsdecode` rejects some."""
    return data.decode(sys.getfilesystemencoding(), "surrogateescape")


def real_path(path: str | os.PathLike[str]) -> str:
    """Absolute, without links, and in the case that it has on disk."""
    real = os.path.realpath(path)
    if sys.platform == "darwin":
        import fcntl

        with suppress(OSError):
            descriptor = os.open(real, os.O_RDONLY | os.O_NONBLOCK)
            try:
                named = fcntl.fcntl(descriptor, fcntl.F_GETPATH, bytes(1024))
            finally:
                os.close(descriptor)
            # Of a file with hard links, it may give any name.
            if (found := decoded(named.partition(b"\0")[0])).casefold() == real.casefold():
                return found
    return real


def slashed(path: str | Path) -> str:
    """With `/` between its parts, as the project's names have and Windows accepts."""
    return str(path).replace(os.sep, "/")
