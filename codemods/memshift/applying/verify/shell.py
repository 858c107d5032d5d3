"""Run one of the user's commands, and leave no process of it behind."""

import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")


@dataclass(frozen=True)
class Ran:
    status: int | None
    """None if it was stopped at its time limit."""
    output: str
    seconds: float

    @property
    def ending(self) -> str:
        if self.status is None:
            return f"was stopped after {self.seconds:.0f} seconds"
        if self.status < 0:
            return f"was killed by signal {-self.status}"
        return f"exited with status {self.status}"


def run_shell(
    command: str, folder: Path, environment: Mapping[str, str], time_limit: float | None
) -> Ran:
    start = time.monotonic()
    # A file, since a server that a test leaves running would hold a pipe open.
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            command,
            shell=True,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            status: int | None = process.wait(time_limit)
        except subprocess.TimeoutExpired:
            status = None
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        log.seek(0)
        return Ran(status, _COLOUR.sub("", os.fsdecode(log.read())), time.monotonic() - start)
