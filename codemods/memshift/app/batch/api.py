"""The part of the public Python API that runs the rest of it over many repositories."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from memshift.app.batch.manifest import Steps
from memshift.app.batch.running import run_manifest
from memshift.project.options import Options, StrPath
from memshift.report.batch_result import BatchResult, RepositoryResult

__all__ = ["BatchResult", "RepositoryResult", "run_batch"]


def run_batch(
    manifest: StrPath,
    options: Options | None = None,
    *,
    output: StrPath = "memshift-batch",
    configure: str | None = None,
    branch: str | None = None,
    timeout: float | None = None,
    scheduler: str | None = None,
    fresh: bool = False,
    watch: Callable[[Sequence[RepositoryResult], int], None] = lambda results, total: None,
) -> BatchResult:
    """Migrate each repository of a manifest in a clone, and put the results in `output`."""
    options = options or Options()
    steps = Steps(
        configure=configure,
        build=options.build,
        test=options.test,
        leaks=options.leaks,
        database=None if options.database is None else os.fspath(options.database),
        vendor=None if options.vendor is None else os.fspath(options.vendor),
        branch=branch,
        timeout=timeout,
    )
    return run_manifest(Path(manifest), steps, options, Path(output), scheduler, fresh, watch)
