"""One writer at a time in a folder, and no reader beside it."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from memshift.applying.edits.journal import state_path
from memshift.core.progress import stage

_RETRY_SECONDS = 0.05
_held: set[int] = set()

if sys.platform == "win32":
    from memshift.core.windows import try_lock

    def _open(folder: Path) -> int:
        """Windows cannot lock a folder, so a file of the user's stands for it."""
        file = state_path("locks", folder)
        file.parent.mkdir(parents=True, exist_ok=True)
        return os.open(file, os.O_RDWR | os.O_CREAT)

else:
    import fcntl

    def _open(folder: Path) -> int:
        return os.open(folder, os.O_RDONLY)

    def try_lock(descriptor: int, exclusive: bool) -> bool:
        with suppress(BlockingIOError):
            fcntl.flock(descriptor, (fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH) | fcntl.LOCK_NB)
            return True
        return False

    def _drop_inherited_locks() -> None:
        """A worker that outlived a killed run would otherwise keep the project locked."""
        while _held:
            os.close(_held.pop())

    os.register_at_fork(after_in_child=_drop_inherited_locks)


@contextmanager
def locked(folder: Path, exclusive: bool, on_wait: Callable[[], None]) -> Iterator[None]:
    """The lock leaves no file in the folder, and ends with the process."""
    with ExitStack() as release:
        # NFS cannot lock a folder. There, a write still stops at any file that has changed.
        with suppress(OSError):
            _held.add(descriptor := _open(folder))
            release.callback(os.close, descriptor)
            release.callback(_held.discard, descriptor)
            if not try_lock(descriptor, exclusive):
                on_wait()
                with stage("waiting for another run"):
                    while not try_lock(descriptor, exclusive):
                        time.sleep(_RETRY_SECONDS)
        yield
