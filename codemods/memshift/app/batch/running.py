"""A whole batch: skip what is finished, run the rest, and keep each result as it comes."""

import shutil
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from memshift.app.batch.cluster import Cluster
from memshift.app.batch.folder import BatchFolder
from memshift.app.batch.jobs import Job, Outcome, failure
from memshift.app.batch.manifest import Repository, Steps, read_manifest
from memshift.app.batch.processes import Processes
from memshift.applying.edits.disk import replace_file
from memshift.applying.edits.lock import locked
from memshift.core.errors import MemshiftError
from memshift.project.config import Config
from memshift.project.options import Options
from memshift.project.settings import merge_settings
from memshift.report.batch_reports import render_batch_json, render_batch_page
from memshift.report.batch_result import BatchResult, RepositoryResult

Watcher = Callable[[Sequence[RepositoryResult], int], None]
"""Is given the results so far and the number of repositories, at the start and after each."""


def run_manifest(
    manifest: Path,
    steps: Steps,
    options: Options,
    output: Path,
    scheduler: str | None,
    fresh: bool,
    watch: Watcher,
) -> BatchResult:
    for program in ("git", "tar") if scheduler else ("git",):
        if not shutil.which(program):
            raise MemshiftError(f"a batch needs {program}: install it")
    width = merge_settings(options, Config()).jobs
    rules = replace(
        options, build=None, test=None, leaks=None, database=None, vendor=None, jobs=None
    )
    repositories = read_manifest(manifest, steps, rules if rules != Options() else None)
    runner = Cluster(scheduler, width) if scheduler else Processes()
    folder = BatchFolder(output.resolve())

    def refuse_to_wait() -> None:
        raise MemshiftError(f"another run is using {folder.path}")

    with closing(runner):
        folder.path.mkdir(parents=True, exist_ok=True)
        with locked(folder.path, True, refuse_to_wait):
            results = _run_all(repositories, folder, runner, width, fresh, watch)
            batch = BatchResult(output=folder.path, repositories=results)
            replace_file(folder.path / "summary.json", render_batch_json(batch).encode())
            replace_file(folder.path / "summary.html", render_batch_page(batch))
    return batch


def _run_all(
    repositories: Sequence[Repository],
    folder: BatchFolder,
    runner: Cluster | Processes,
    width: int,
    fresh: bool,
    watch: Watcher,
) -> tuple[RepositoryResult, ...]:
    requests = {each.name: folder.request_of(each) for each in repositories}
    earlier = (folder.finished(name, request) for name, request in requests.items() if not fresh)
    results = {result.name: result for result in earlier if result}
    todo = [each for each in repositories if each.name not in results]
    watch(list(results.values()), len(repositories))
    threads = runner.width if isinstance(runner, Cluster) else width
    jobs_each = 1 if isinstance(runner, Cluster) else max(1, width // max(1, len(todo)))

    def job_for(repository: Repository) -> Job:
        options = replace(repository.options, jobs=jobs_each)
        return Job(replace(repository, options=options), str(folder.path))

    def timed(job: Job) -> Outcome:
        start = time.monotonic()
        outcome = runner.run(job)
        seconds = round(time.monotonic() - start, 1)
        return replace(outcome, result=replace(outcome.result, seconds=seconds))

    pool = ThreadPoolExecutor(threads)
    try:
        pending = {pool.submit(timed, job_for(each)): each for each in todo}
        for future in as_completed(pending):
            each = pending.pop(future)
            try:
                result = folder.store(each, requests[each.name], future.result())
            except MemshiftError as error:
                outcome = failure(job_for(each), "failed", f"cannot keep its branch: {error}")
                result = folder.store(each, requests[each.name], outcome)
            results[each.name] = result
            watch(list(results.values()), len(repositories))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # closing the runner ends those under way
    return tuple(results[each.name] for each in repositories)
