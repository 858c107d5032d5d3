"""A process that forks once for each job, and ends that job at its time limit.

Forking saves starting Python and loading libclang each time. When the batch or the Dask worker
dies, its connection closes, and this process still clears up.
"""

import multiprocessing
import os
import signal
import sys
import tempfile
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path

import memshift.app.planner  # noqa: F401
from memshift.app.batch.jobs import Job, Outcome, failure
from memshift.app.batch.migration import work_on
from memshift.core.errors import MemshiftError
from memshift.core.interrupts import interruptible
from memshift.frontend.libclang import library

_GRACE_SECONDS = 5


def serve(batch: Connection) -> None:
    with suppress(MemshiftError):  # each job will report it
        library()
    # A relative entry would find programs in the clone.
    folders = os.environ.get("PATH", os.defpath).split(os.pathsep)
    os.environ["PATH"] = os.pathsep.join(filter(os.path.isabs, folders))
    with suppress(EOFError, ConnectionError, KeyboardInterrupt), interruptible():
        while True:
            batch.send(_supervise(batch.recv(), batch))


def _supervise(job: Job, batch: Connection) -> Outcome:
    seconds = job.repository.timeout
    reader, writer = multiprocessing.Pipe(duplex=False)
    with reader, tempfile.TemporaryDirectory(prefix="memshift-", ignore_cleanup_errors=True) as top:
        arguments = (job, Path(top).resolve(), writer, batch)
        process = multiprocessing.get_context("fork").Process(target=_work, args=arguments)
        process.start()
        writer.close()
        try:
            ready = wait([reader, batch], seconds)
            if batch in ready:
                raise EOFError
            if not ready:
                return failure(job, "timed-out", f"it was stopped after {seconds:g} seconds")
            with suppress(EOFError, OSError):
                outcome: Outcome = reader.recv()
                return outcome
        finally:
            _end(process)
    code = process.exitcode or 0
    ending = f"was killed by signal {-code}" if code < 0 else f"exited with status {code}"
    return failure(job, "crashed", f"its process {ending}")


def _end(process: BaseProcess) -> None:
    """Asked first, because only the job can stop a build that has a session of its own."""
    assert process.pid
    for number in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, number)
        wait([process.sentinel], _GRACE_SECONDS)
    process.kill()
    process.join()


def _work(job: Job, scratch: Path, results: Connection, batch: Connection) -> None:
    os.setpgid(0, 0)
    batch.close()
    os.chdir(scratch)
    (scratch / "tmp").mkdir()
    os.environ["TMPDIR"] = tempfile.tempdir = str(scratch / "tmp")
    with suppress(KeyboardInterrupt), interruptible():
        try:
            outcome = work_on(job, scratch)
        except Exception:
            outcome = failure(job, "crashed", f"a fault in memshift\n{traceback.format_exc()}")
        results.send(outcome)
        os._exit(0)


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])))
