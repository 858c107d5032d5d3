"""A clone's submodules, whose code is as much the project's as any other."""

import os
from collections.abc import Iterator
from pathlib import Path

from memshift.app.batch.git import clone_from, git
from memshift.core.errors import MemshiftError


def add_submodules(clone: Path, source: Path | None) -> None:
    """Each comes from its checkout in a local source, or else from its URL."""
    for path, commit in _links(clone):
        checkout = source / path if source and (source / path / ".git").exists() else None
        try:
            if checkout:
                clone_from(checkout, clone / path)
                git(clone / path, "checkout", "--quiet", "--force", "--detach", commit)
            elif (clone / ".gitmodules").exists():
                git(clone, "--literal-pathspecs", "submodule", "-q", "update", "--init", "--", path)
        except MemshiftError as error:
            raise MemshiftError(f"its submodule {path} is missing: {error}") from error
        if (clone / path / ".git").exists():
            add_submodules(clone / path, checkout)


def submodules_of(clone: Path) -> Iterator[str]:
    """Those that are checked out, each after its own."""
    for path, _ in _links(clone):
        if (clone / path / ".git").exists():
            yield from (f"{path}/{inner}" for inner in submodules_of(clone / path))
            yield path


def _links(clone: Path) -> Iterator[tuple[str, str]]:
    for entry in os.fsdecode(git(clone, "ls-tree", "-rz", "HEAD")).split("\0"):
        if entry.startswith("160000 "):
            details, _, path = entry.partition("\t")
            yield path, details.split()[2]
