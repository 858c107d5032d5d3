"""Write all the rewritten files, or none."""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from memshift.errors import MemshiftError


def check_writable(root: Path, paths: Iterable[str]) -> None:
    """Raise `MemshiftError` unless each path is a writable file of the project."""
    top = root.resolve()
    read_only = []
    for path in sorted(paths):
        file = (top / path).resolve()
        if not file.is_relative_to(top):
            raise MemshiftError(f"{path} lies outside the project, at {file}")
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


def write_files(root: Path, originals: Mapping[str, bytes], rewritten: Mapping[str, bytes]) -> None:
    """Replace `originals` by `rewritten` on disk. After any failure, every file is as it was."""
    check_writable(root, rewritten)
    files = {path: (root / path).resolve() for path in sorted(rewritten)}
    _check_unchanged(files, originals)
    _check_links_agree(files, rewritten)
    begun = []
    try:
        for path, file in files.items():
            begun.append(path)
            _store(file, rewritten[path])
    except BaseException as error:
        stuck = [path for path in begun if not _restore(files[path], originals[path])]
        if not isinstance(error, OSError):
            raise
        outcome = f"could not restore {', '.join(stuck)}" if stuck else "no file was changed"
        raise MemshiftError(f"cannot write {begun[-1]}: {error.strerror}; {outcome}") from error


def _check_unchanged(files: Mapping[str, Path], originals: Mapping[str, bytes]) -> None:
    for path, file in files.items():
        try:
            current = file.read_bytes()
        except OSError as error:
            raise MemshiftError(f"cannot read {path}: {error.strerror}") from error
        if current != originals[path]:
            raise MemshiftError(f"{path} changed since it was read: run memshift again")


def _check_links_agree(files: Mapping[str, Path], rewritten: Mapping[str, bytes]) -> None:
    names: dict[tuple[int, int], str] = {}
    for path, file in files.items():
        status = file.stat()
        other = names.setdefault((status.st_dev, status.st_ino), path)
        if rewritten[other] != rewritten[path]:
            raise MemshiftError(
                f"{other} and {path} are links to one file, but need different edits: "
                "make one of them a copy"
            )


def _restore(file: Path, original: bytes) -> bool:
    with suppress(OSError):
        if file.read_bytes() != original:
            _store(file, original)
        return True
    return False


def _store(file: Path, contents: bytes) -> None:
    """Rename into place, which no crash can leave half done, unless that loses links or owner."""
    status = file.stat()
    if status.st_nlink == 1:
        with suppress(PermissionError):
            return _replace(file, contents, status)
    with file.open("r+b") as stream:
        stream.write(contents)
        stream.truncate()


def _replace(file: Path, contents: bytes, status: os.stat_result) -> None:
    descriptor, name = tempfile.mkstemp(prefix=".memshift-", dir=file.parent)
    try:
        with open(descriptor, "wb") as stream:
            stream.write(contents)
        os.chown(name, status.st_uid, status.st_gid)
        shutil.copystat(file, name)
        os.utime(name)  # so that make rebuilds
        os.replace(name, file)
    finally:
        Path(name).unlink(missing_ok=True)
