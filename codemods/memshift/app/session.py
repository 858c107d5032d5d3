"""A run's hold on a project: locked, recovered from any crash, and loaded."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from memshift.applying.edits.journal import Journal, Record
from memshift.applying.edits.lock import locked
from memshift.applying.edits.write import recover
from memshift.applying.vendor.copies import without_vendored_runtime
from memshift.core.collector import seldom_collecting
from memshift.core.errors import MemshiftError
from memshift.core.model import Finding, Progress
from memshift.core.progress import stage
from memshift.project.load import load_project
from memshift.project.model import Project
from memshift.project.options import Options, StrPath
from memshift.project.root import locate
from memshift.project.trust import distrusted, with_system_headers

Paths = StrPath | Sequence[StrPath]


def quiet(message: str) -> None:
    """The progress of a caller who wants none."""


@contextmanager
def held(paths: Paths, write: bool, progress: Progress) -> Iterator[tuple[Path, Record | None]]:
    """The project's root, and the write that a crash had cut short, now taken back."""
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
                yield root, None
                return
    with locked(root, True, say_waiting):
        if recovered := recover(root):
            progress(_recovery_note(recovered).message)
        yield root, recovered


def _recovery_note(record: Record) -> Finding:
    count, what = len(record.entries), "undo of" if record.is_undo else "write to"
    message = f"an earlier {what} {count:,} file{'s' * (count != 1)} was cut short"
    message += ", and has been taken back"
    return Finding("", 0, "interrupted-write", message, "Run that command again.")


@contextmanager
def opened(paths: Paths, options: Options, write: bool, progress: Progress) -> Iterator[Project]:
    with held(paths, write, progress) as (_, recovered), stage("analysing"), seldom_collecting():
        with stage("reading the project"):
            project = loaded(paths, options)
        notes = [_recovery_note(recovered)] if recovered else []
        yield replace(project, notes=(*notes, *project.notes))


def loaded(paths: Paths, options: Options) -> Project:
    project = without_vendored_runtime(load_project(_listed(paths), options))
    project = distrusted(project, options) if options.untrusted else project
    return with_system_headers(project, options)


def _listed(paths: Paths) -> Sequence[StrPath]:
    return [paths] if isinstance(paths, str | os.PathLike) else paths
