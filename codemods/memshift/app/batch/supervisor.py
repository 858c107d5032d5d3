"""A process that starts a child for each job, and ends that job at its time limit.

A fork saves starting Python and loading libclang each time. When the batch or the Dask worker
dies, its connection closes, and this process still clears up.
"""

import os
import signal
import sys
import tempfile
import traceback
from contextlib import suppress
from multiprocessing.connection import wait
from pathlib import Path

import memshift.app.planner  # noqa: F401
from memshift.app.batch.jobs import Job, Outcome, failure
from memshift.app.batch.migration import work_on
from memshift.core.children import Child, Connection
from memshift.core.errors import MemshiftError
from memshift.core.interrupts import interruptible
from memshift.core.processes import ending
from memshift.frontend.libclang import library

_GRACE_SECONDS = 5


def serve(batch: Connection) -> None:
    with suppress(MemshiftError):  # each job will report it
        library()
    # A relative entry would find programs in the clone.
    folders = os.environ.get("PATH", os.defpath).split(os.pathsep)
    os.environ["PATH"] = os.pathsep.join(filter(os.path.isabs, folders))
    with suppress(EOFError, ConnectionError, KeyboardInterrupt), interruptible():
        while job := batch.recv():
            batch.send(_supervise(job, batch))


def _supervise(job: Job, batch: Connection) -> Outcome:
    seconds = job.repository.timeout
    with tempfile.TemporaryDirectory(prefix="memshift-", ignore_cleanup_errors=True) as top:
        child = Child(_work, job, Path(top).resolve())
        try:
            ready = wait([child.connection, batch], seconds)
            if batch in ready:
                raise EOFError
            if not ready:
                return failure(job, "timed-out", f"it was stopped after {seconds:g} seconds")
            with suppress(EOFError, OSError):
                outcome: Outcome = child.connection.recv()
                return outcome
        finally:
            status = _end(child)
    return failure(job, "crashed", f"its process {ending(status)}")


def _end(child: Child) -> int:
    """Asked first, because only the job can stop a build that has a session of its own."""
    if sys.platform != "win32":
        for number in (signal.SIGTERM, signal.SIGKILL):
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, number)
            child.connection.poll(_GRACE_SECONDS)  # it closes as the job ends
    return child.end()


def _work(results: Connection, job: Job, scratch: Path) -> None:
    if sys.platform != "win32":
        os.setpgid(0, 0)
    os.chdir(scratch)
    (scratch / "tmp").mkdir()
    os.environ["TMPDIR"] = os.environ["TMP"] = tempfile.tempdir = str(scratch / "tmp")
    with suppress(KeyboardInterrupt), interruptible():
        try:
            outcome = work_on(job, scratch)
        except Exception:
            outcome = failure(job, "crashed", f"a fault in memshift\n{traceback.format_exc()}")
        results.send(outcome)
        os._exit(0)
