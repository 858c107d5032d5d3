"""A run's hold on a project: locked, recovered from any crash, and loaded."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from memshift.applying.edits.journal import Journal
from memshift.applying.edits.lock import locked
from memshift.applying.edits.write import recover
from memshift.applying.vendor.copies import without_vendored_runtime
from memshift.core.errors import MemshiftError
from memshift.core.model import Finding, Progress
from memshift.project.load import load_project
from memshift.project.model import Project
from memshift.project.options import Options, StrPath
from memshift.project.root import locate
from memshift.project.trust import distrusted

Paths = StrPath | Sequence[StrPath]


def quiet(message: str) -> None:
    """The progress of a caller who wants none."""


@contextmanager
def held(paths: Paths, write: bool, progress: Progress) -> Iterator[tuple[Path, list[Finding]]]:
    """The project's root, and a note if a crash had to be cleared up."""
    try:
        root, _ = locate(_listed(paths))
        os.listdir(root)
    except OSError as error:
        place = error.filename or "the current folder"
        raise MemshiftError(f"cannot read {place}: {error.strerror}") from error

    def say_waiting() -> None:
        progress(f"waiting for another run in {root}")

    if not write:
        with locked(root, False, say_waiting):
            if not os.path.exists(Journal(root).pending_path):
                yield root, []
                return
    with locked(root, True, say_waiting):
        notes = []
        if (count := recover(root)) is not None:
            message = f"an earlier write to {count:,} file{'s' * (count != 1)} was cut short"
            message += ", and has been taken back"
            progress(message)
            notes.append(Finding("", 0, "interrupted-write", message, "Run that command again."))
        yield root, notes


@contextmanager
def opened(paths: Paths, options: Options, write: bool, progress: Progress) -> Iterator[Project]:
    with held(paths, write, progress) as (_, notes):
        project = loaded(paths, options)
        yield replace(project, notes=(*notes, *project.notes))


def loaded(paths: Paths, options: Options) -> Project:
    project = without_vendored_runtime(load_project(_listed(paths), options))
    return distrusted(project, options) if options.untrusted else project


def _listed(paths: Paths) -> Sequence[StrPath]:
    return [paths] if isinstance(paths, str | os.PathLike) else paths
