"""Run jobs on this machine, each under a supervisor."""

import socket
import subprocess
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import Connection

from memshift.app.batch.jobs import Job, Outcome, failure


class _Supervisor:
    def __init__(self) -> None:
        self._socket, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "memshift.app.batch.supervisor", str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                # With no terminal, ssh cannot wait for a password, and Ctrl-C comes to us alone.
                start_new_session=True,
            )
        self.connection = Connection(self._socket.dup().detach())

    def hang_up(self) -> None:
        """This also wakes a thread that waits for an outcome."""
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def wait(self) -> None:
        self._process.wait()
        self._socket.close()

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None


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
            supervisor.connection.send(job)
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
            supervisor.hang_up()
        for supervisor in self._all:
            supervisor.wait()


_workers_own = Processes()


def run_on_worker(job: Job) -> Outcome:
    """A Dask task. The supervisors stay for the next one, and end with the worker."""
    return _workers_own.run(job)
