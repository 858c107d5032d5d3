"""Single files, written so that a crash leaves each of them whole."""

import hashlib
import os
import shutil
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from memshift.core.writes import has_written

_WAITS = (0.01, 0.05, 0.2, 0.5, 1) if sys.platform == "win32" else ()


def write_new(file: Path, contents: bytes) -> None:
    """Never through a link that already has the name."""
    file.unlink(missing_ok=True)
    with file.open("xb") as stream:
        stream.write(contents)
        stream.flush()
        os.fsync(stream.fileno())


def rename(file: Path, target: Path) -> None:
    """Windows refuses while either is open, and its virus scanners open each new file."""
    for seconds in _WAITS:
        with suppress(PermissionError):
            return os.replace(file, target)
        time.sleep(seconds)
    os.replace(file, target)


def sync_folder(folder: Path) -> None:
    with suppress(OSError):  # not every file system can
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def contents_of(file: Path) -> bytes | None:
    try:
        return file.read_bytes()
    except FileNotFoundError:
        return None


def staged_name(file: Path) -> Path:
    """Always the same, so that the run after a crash can clear it away."""
    return file.with_name(f".memshift-{hashlib.sha256(os.fsencode(file.name)).hexdigest()[:16]}")


def stage(links: Sequence[Path], contents: bytes) -> bool:
    """Put the next contents beside each name of one file. False if renaming would not do."""
    first = staged_name(links[0])
    exists = links[0].exists()
    try:
        write_new(first, contents)
        if exists:
            if sys.platform != "win32":
                status = links[0].stat()
                os.chown(first, status.st_uid, status.st_gid)
            shutil.copystat(links[0], first)
            os.utime(first)  # so that make rebuilds
        for link in links[1:]:
            staged_name(link).unlink(missing_ok=True)
            os.link(first, staged_name(link))
    except PermissionError:
        # The file is someone else's, or its folder is closed to us.
        unstage(links)
        if not exists or links[0].stat().st_nlink > len(links):
            raise
        return False
    return True


def unstage(links: Sequence[Path]) -> None:
    for link in links:
        with suppress(OSError):
            staged_name(link).unlink()


def install(links: Sequence[Path], contents: bytes | None, is_staged: bool) -> None:
    if contents is None:
        for link in links:
            link.unlink(missing_ok=True)
    elif is_staged:
        for link in links:
            rename(staged_name(link), link)
    else:
        with links[0].open("r+b") as stream:
            stream.write(contents)
            stream.truncate()
            stream.flush()
            os.fsync(stream.fileno())


def replace_file(file: Path, contents: bytes) -> None:
    """Write one file that stands alone, such as a report."""
    if file.exists() and not file.is_file():  # /dev/stdout, or a pipe
        file.write_bytes(contents)
        return
    links = [file.resolve()]
    try:
        install(links, contents, stage(links, contents))
        has_written.set()
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(file)) from error
    finally:
        unstage(links)
