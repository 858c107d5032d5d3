"""One writer at a time in a folder, and no reader beside it."""

import fcntl
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_held: set[int] = set()


@contextmanager
def locked(folder: Path, exclusive: bool, on_wait: Callable[[], None]) -> Iterator[None]:
    """The lock is on the folder itself, so it leaves no file and ends with the process."""
    descriptor = os.open(folder, os.O_RDONLY)
    _held.add(descriptor)
    kind = fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH
    try:
        # NFS cannot lock a folder. There, a write still stops at any file that has changed.
        with suppress(OSError):
            try:
                fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
            except BlockingIOError:
                on_wait()
                fcntl.flock(descriptor, kind)
        yield
    finally:
        _held.discard(descriptor)
        os.close(descriptor)


def _drop_inherited_locks() -> None:
    """A worker that outlived a killed run would otherwise keep the project locked."""
    while _held:
        os.close(_held.pop())


os.register_at_fork(after_in_child=_drop_inherited_locks)
