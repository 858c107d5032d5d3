"""Which files of the project may be written, and under which names they go."""

import os
import stat
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

from memshift.applying.edits.disk import contents_of
from memshift.core.errors import MemshiftError


def place_of(root: Path, path: str) -> Path:
    """The real file, which must lie in the project."""
    file = Path(os.path.realpath(root / path))
    if not file.is_relative_to(root):
        raise MemshiftError(f"{path} lies outside the project, at {file}")
    if ".git" in map(str.lower, file.relative_to(root).parts):
        raise MemshiftError(f"{path} is one of git's own files, at {file}")
    return file


def check_writable(root: Path, paths: Iterable[str]) -> None:
    """Raise `MemshiftError` unless each path is a writable file of the project."""
    root = root.resolve()
    read_only = []
    for path in sorted(paths):
        file = place_of(root, path)
        try:
            mode = file.stat().st_mode
        except OSError as error:
            raise MemshiftError(f"cannot write {path}: {error.strerror}") from error
        # The superuser may write anything, but the bits still say what the owner wants.
        if not mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH) or not os.access(file, os.W_OK):
            read_only.append(path)
    if read_only:
        verb, them = ("is", "it") if len(read_only) == 1 else ("are", "them")
        raise MemshiftError(f"{', '.join(read_only)} {verb} read-only: make {them} writable")


def read_file(root: Path, path: str) -> bytes | None:
    try:
        return contents_of(root / path)
    except OSError as error:
        raise MemshiftError(f"cannot read {path}: {error.strerror}") from error


def check_unchanged(root: Path, expected: Mapping[str, bytes | None]) -> None:
    for path in sorted(expected):
        if read_file(root, path) != expected[path]:
            raise MemshiftError(
                f"{path} changed since it was read, so nothing was written: run memshift again"
            )


def hard_links(root: Path, files: Iterable[Path]) -> dict[Path, tuple[Path, ...]]:
    """Every name that each file has within the project."""
    links: dict[Path, tuple[Path, ...]] = {file: (file,) for file in files}
    shared = {file: file.stat() for file in links if file.exists() and file.stat().st_nlink > 1}
    if not shared:
        return links
    names: dict[tuple[int, int], list[Path]] = defaultdict(list)
    for folder, subfolders, entries in os.walk(root):
        subfolders[:] = [name for name in subfolders if name != ".git"]
        for entry in entries:
            status = os.lstat(os.path.join(folder, entry))
            if status.st_nlink > 1:
                names[status.st_dev, status.st_ino].append(Path(folder, entry))
    return links | {f: tuple(sorted({f, *names[s.st_dev, s.st_ino]})) for f, s in shared.items()}
