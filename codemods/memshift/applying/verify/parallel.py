"""Run compilers side by side, and end them all as soon as the run is interrupted."""

import os
import subprocess
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import TypeVar

from memshift.core.paths import decoded
from memshift.core.processes import ProcessTree
from memshift.core.progress import stage

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_this_thread = threading.local()


class _Team:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.running: set[ProcessTree] = set()
        self.is_stopped = False

    def stop(self) -> None:
        with self.lock:
            self.is_stopped = True
            for process in self.running:
                process.kill()


def in_parallel(
    work: Callable[[_Item], _Result], items: Iterable[_Item], jobs: int
) -> list[_Result]:
    team = _Team()
    pool = ThreadPoolExecutor(jobs, initializer=setattr, initargs=(_this_thread, "team", team))
    try:
        futures = [pool.submit(work, item) for item in items]
        with stage("compiling", len(futures)) as compiling:
            for future in as_completed(futures):
                future.result()
                compiling.done += 1
        return [future.result() for future in futures]
    finally:
        team.stop()
        pool.shutdown(cancel_futures=True)


def run_compiler(
    command: Sequence[str], folder: Path, scratch: Path, seconds: float | None = None
) -> tuple[bool, str]:
    """From within `in_parallel`. Returns whether it succeeded, and what it printed."""
    team: _Team = _this_thread.team
    with team.lock:
        if team.is_stopped:
            raise InterruptedError
        process = ProcessTree(
            command,
            cwd=folder,
            # A compiler that is killed leaves its temporary files behind.
            env=os.environ
            | {"LC_ALL": "C", "TMPDIR": str(scratch), "TMP": str(scratch)}
            | {"ZIG_LOCAL_CACHE_DIR": str(scratch)},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        team.running.add(process)
    with process:
        try:
            output, _ = process.communicate(timeout=seconds)
        except subprocess.TimeoutExpired:
            process.kill()
            output = b"it did not finish"
        with team.lock:
            team.running.remove(process)
    return process.returncode == 0, decoded(output).replace(os.linesep, "\n")
