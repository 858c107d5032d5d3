"""Run jobs on the workers of a Dask scheduler. Nothing is assumed of their disks."""

import threading
import time
import uuid
import warnings
from concurrent.futures import CancelledError
from dataclasses import replace
from importlib.metadata import version
from typing import Any

from memshift.app.batch.jobs import Job, Outcome, failure
from memshift.app.batch.processes import Processes, run_on_worker
from memshift.core.errors import MemshiftError

PATIENCE_SECONDS = 10.0
_WITHOUT_WORKERS_SECONDS = 120


class Cluster:
    def __init__(self, address: str, local_jobs: int) -> None:
        self._client = _connect(address)
        self._local = Processes()
        self._packers = threading.Semaphore(local_jobs)
        self._closing = threading.Event()
        try:
            self._check_workers(address)
            threads: int = sum(self._client.nthreads().values())
        except BaseException:
            self._client.close()
            raise
        # Enough to keep the workers busy, and few enough that packed clones do not pile up.
        self.width = 2 * threads

    def _check_workers(self, address: str) -> None:
        try:
            self._client.wait_for_workers(1, timeout=PATIENCE_SECONDS)
        except TimeoutError as error:
            raise MemshiftError(
                f"the scheduler at {address} has no worker: start one with `dask worker {address}`"
            ) from error
        ours = version("memshift")
        for worker, theirs in self._client.run(version, "memshift", on_error="return").items():
            if theirs != ours:
                found = f"memshift {theirs}" if isinstance(theirs, str) else "no memshift"
                raise MemshiftError(
                    f"the worker {worker} has {found}: install memshift {ours} there"
                )

    def run(self, job: Job) -> Outcome:
        from distributed import KilledWorker

        if job.repository.is_local:
            with self._packers:
                clone = self._local.run(replace(job, only_pack=True))
            if not clone.packed:
                return clone
            job = replace(job, packed=clone.packed)
        try:
            # In the task and not scattered, so that the scheduler can give it to another worker.
            key = f"memshift-{job.repository.name}-{uuid.uuid4().hex}"
            return self._wait(job, self._client.submit(run_on_worker, job, key=key))
        except KilledWorker:
            return failure(job, "crashed", "each worker that took it has died")
        except (Exception, CancelledError) as error:
            return failure(job, "failed", f"the cluster lost it: {error!r}")

    def _wait(self, job: Job, future: Any) -> Outcome:
        staffed = time.monotonic()
        while not self._closing.is_set():
            try:
                outcome: Outcome = future.result(timeout=1)
                return outcome
            except TimeoutError:
                staffed = time.monotonic() if self._client.nthreads() else staffed
            if time.monotonic() - staffed > _WITHOUT_WORKERS_SECONDS:
                self._closing.set()
        return failure(job, "failed", "the cluster has no worker left")

    def close(self) -> None:
        self._closing.set()
        self._local.close()
        self._client.close()


def _connect(address: str) -> Any:
    try:
        import distributed
    except ImportError as error:
        raise MemshiftError(
            "--scheduler needs Dask: install memshift with its `dask` extra, as in "
            "`pip install '.[dask]'` in a checkout"
        ) from error
    warnings.filterwarnings("ignore", "Sending large graph", module="distributed")
    try:
        return distributed.Client(address, timeout=PATIENCE_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise MemshiftError(f"cannot reach a Dask scheduler at {address}: {error}") from error
