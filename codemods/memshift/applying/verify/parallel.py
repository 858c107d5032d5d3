"""Run compilers side by side, and end them all as soon as the run is interrupted."""

import os
import signal
import subprocess
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_this_thread = threading.local()


class _Team:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.running: set[int] = set()
        self.is_stopped = False

    def stop(self) -> None:
        with self.lock:
            self.is_stopped = True
            for group in self.running:
                _kill(group)


def in_parallel(
    work: Callable[[_Item], _Result], items: Iterable[_Item], jobs: int
) -> list[_Result]:
    team = _Team()
    pool = ThreadPoolExecutor(jobs, initializer=setattr, initargs=(_this_thread, "team", team))
    try:
        return list(pool.map(work, items))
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
        process = subprocess.Popen(
            command,
            cwd=folder,
            # A compiler that is killed leaves its temporary files behind.
            env=os.environ | {"LC_ALL": "C", "TMPDIR": str(scratch)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            process_group=0,
        )
        team.running.add(process.pid)
    with process:
        try:
            output, _ = process.communicate(timeout=seconds)
        except subprocess.TimeoutExpired:
            _kill(process.pid)
            output = b"it did not finish"
        with team.lock:
            team.running.remove(process.pid)
    return process.returncode == 0, os.fsdecode(output)


def _kill(group: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGKILL)
