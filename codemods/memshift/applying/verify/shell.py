"""Run one of the user's commands, and leave no process of it behind."""

import os
import re
import subprocess
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from memshift.core.paths import decoded
from memshift.core.processes import ProcessTree, ending
from memshift.core.progress import stage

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
        return ending(self.status)


def run_shell(
    command: str, folder: Path, environment: Mapping[str, str], time_limit: float | None
) -> Ran:
    start = time.monotonic()
    # A file, since a server that a test leaves running would hold a pipe open.
    with tempfile.TemporaryFile() as log, stage(f"running `{command}`"):
        status = None
        with (
            ProcessTree(
                command, shell=True, cwd=folder, env=environment, stdout=log, stderr=log
            ) as process,
            suppress(subprocess.TimeoutExpired),
        ):
            status = process.wait(time_limit)
        log.seek(0)
        output = _COLOUR.sub("", decoded(log.read()).replace(os.linesep, "\n"))
    return Ran(status, output, time.monotonic() - start)
