"""Fifty repositories, on local processes and on a real Dask cluster on the loopback address."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from collections import Counter

import pytest

from app.repositories import batch, manifest, statuses
from app.sample import FILES, commit, write
from harness import memshift, snapshot
from memshift.app.batch import cluster as cluster_module

DASK = [sys.executable, "-m", "dask"]
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture
def cluster(tmp_path):
    """Its address and its workers, each of which has its process ID in $WORKER."""
    from distributed import Client

    found = tmp_path / "scheduler.json"
    shared = [*LOOPBACK, "--scheduler-file", found]
    quiet = {"stderr": subprocess.DEVNULL, "cwd": tmp_path}
    processes = [subprocess.Popen([*DASK, "scheduler", "--port", "0", *shared], **quiet)]
    for _ in range(2):
        worker = [*DASK, "worker", "--nthreads", "1", "--no-nanny", *shared]
        announced = ["sh", "-c", 'WORKER=$$ exec "$@"', "sh", *worker]
        processes.append(subprocess.Popen(announced, **quiet))
    try:
        while not found.exists():
            assert processes[0].poll() is None
            time.sleep(0.1)
        with Client(scheduler_file=str(found), set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield json.loads(found.read_text())["address"], processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def lasting(report):
    varying = ("seconds", "reused")
    return [{k: v for k, v in each.items() if k not in varying} for each in report["repositories"]]


def test_both_ways_give_the_same_results_though_a_worker_dies(tmp_path, cluster):
    address, workers = cluster
    first = commit(write(tmp_path / "r0", FILES))
    entries = [{"source": f"r{number}"} for number in range(50)]
    for number in range(1, 49):
        shutil.copytree(first, tmp_path / f"r{number}")
    shutil.rmtree(tmp_path / "r5/.git/objects")
    entries[7] |= {"configure": f"test -e {tmp_path}/mended || sleep 600", "timeout": 4}
    entries[20]["configure"] = f'test -z "$WORKER" || ! mkdir {tmp_path}/once || kill -9 $WORKER'
    manifest(tmp_path, entries)

    status, local = batch(tmp_path, "-o", "local")
    assert status == 3
    assert Counter(statuses(local).values()) == {"changed": 47, "failed": 2, "timed-out": 1}
    _, remote = batch(tmp_path, "-o", "remote", "--scheduler", address)
    assert sorted(worker.poll() or 0 for worker in workers) == [-9, 0]
    assert lasting(remote) == lasting(local)
    assert snapshot(tmp_path / "remote/patches") == snapshot(tmp_path / "local/patches")

    (tmp_path / "mended").touch()
    again = batch(tmp_path, "-o", "local")[1]["repositories"]
    assert [each["name"] for each in again if not each["reused"]] == ["r5", "r7", "r49"]


def test_an_unreachable_scheduler_is_an_error_before_any_work(tmp_path, root, monkeypatch):
    monkeypatch.setattr(cluster_module, "PATIENCE_SECONDS", 0.5)
    manifest(tmp_path, [{"source": "project"}])
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        refused = memshift(tmp_path, "batch", "batch.toml", "--scheduler", address)
    assert refused.status == 2
    assert f"cannot reach a Dask scheduler at {address}" in refused.stderr
    assert not os.path.exists(tmp_path / "memshift-batch")
