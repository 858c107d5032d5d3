"""Run jobs on this machine, each under a supervisor."""

import threading
from contextlib import suppress

from memshift.app.batch.jobs import Job, Outcome, failure
from memshift.core.children import Connection, Spawned


def _supervise(batch: Connection) -> None:
    from memshift.app.batch.supervisor import serve  # loads libclang, which only it needs

    serve(batch)


class _Supervisor(Spawned):
    def __init__(self) -> None:
        super().__init__(_supervise)
        self._sending = threading.Lock()

    def send(self, job: Job | None) -> None:
        """None makes it clear up and exit, which also wakes a thread that waits for an outcome."""
        with self._sending, suppress(OSError):
            self.connection.send(job)


class Processes:
    """As many supervisors as there are threads that call `run` at once."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._all: list[_Supervisor] = []
        self._idle: list[_Supervisor] = []
        self._is_closed = False

    def run(self, job: Job) -> Outcome:
        with self._lock:
            if self._is_closed:
                return failure(job, "failed", "the batch was interrupted")
            self._idle = [each for each in self._idle if each.is_alive]
            if not self._idle:
                self._all.append(_Supervisor())
                self._idle.append(self._all[-1])
            supervisor = self._idle.pop()
        try:
            supervisor.send(job)
            outcome: Outcome = supervisor.connection.recv()
        except (EOFError, OSError):
            return failure(job, "crashed", "the process that watched it has died")
        with self._lock:
            self._idle.append(supervisor)
        return outcome

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        for supervisor in self._all:
            supervisor.send(None)
        for supervisor in self._all:
            supervisor.wait()


_workers_own = Processes()


def run_on_worker(job: Job) -> Outcome:
    """A Dask task. The supervisors stay for the next one, and end with the worker."""
    return _workers_own.run(job)
