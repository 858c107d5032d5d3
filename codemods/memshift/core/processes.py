"""Programs that end with all that they have started, on any system."""

import os
import shlex
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from memshift.core.paths import slashed

if sys.platform == "win32":
    from memshift.core.windows import CREATE_SUSPENDED, Job


class ProcessTree(subprocess.Popen[bytes]):
    """It has no terminal to ask for a password on, and Ctrl-C comes to us alone."""

    def __init__(self, command: str | Sequence[str], **options: Any) -> None:
        options.setdefault("stdin", subprocess.DEVNULL)
        if sys.platform == "win32":
            flags = CREATE_SUSPENDED | subprocess.CREATE_NEW_PROCESS_GROUP
            super().__init__(command, creationflags=flags, **options)
            self._job = Job(self.pid)
        else:
            super().__init__(command, start_new_session=True, **options)

    def kill(self) -> None:
        if sys.platform == "win32":
            self._job.kill()
        else:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, signal.SIGKILL)

    def end(self) -> None:
        self.kill()
        self.wait()
        if sys.platform == "win32":
            self._job.close()

    def __exit__(self, *error: Any) -> None:
        self.end()
        super().__exit__(*error)


def join_command(words: Sequence[str]) -> str:
    """For this system's shell."""
    if sys.platform == "win32":
        return subprocess.list2cmdline(map(slashed, words))  # MSYS would eat backslashes
    return shlex.join(words)


def ending(status: int) -> str:
    return f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
