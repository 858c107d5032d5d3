"""Flags that build a program against the runtime, and a copy of its sources to vendor."""

import hashlib
import os
import platform
import shutil
import stat
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import platformdirs

from memshift.core.errors import MemshiftError
from memshift.core.resources import RUNTIME_DIR, RUNTIME_INCLUDE_DIR

_ARCHIVE = "libmemshift.a"
_BUILD_FLAGS = ("-std=c11", "-O2", "-g", "-fPIC", "-fno-omit-frame-pointer", "-pthread")
_NOT_EXPORTED = ("tests", "bench", "build")


def compile_flags() -> list[str]:
    """Flags that let a compiler find `memshift.h`."""
    if not _has_space(RUNTIME_INCLUDE_DIR):
        return [f"-I{RUNTIME_INCLUDE_DIR}"]
    folder = _cache_folder()
    try:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            for header in RUNTIME_INCLUDE_DIR.glob("*.h"):
                if not (folder / header.name).exists():
                    Path(shutil.copy(header, scratch)).replace(folder / header.name)
    except OSError as error:
        raise MemshiftError(f"cannot copy the runtime's header to {folder}: {error}") from error
    return [f"-I{folder}"]


def link_flags() -> list[str]:
    """Flags that link the runtime into a program or shared library. Builds it on first use."""
    folder = _cache_folder()
    if not (folder / _ARCHIVE).exists():
        _build_archive(folder)
    # The archive holds one object, and -u pulls it in even if the flags precede their users.
    anchor = "_memshift_free" if sys.platform == "darwin" else "memshift_free"
    return [f"-Wl,-u,{anchor}", f"-L{folder}", "-lmemshift", "-pthread", "-ldl"]


def export_runtime(directory: Path) -> None:
    """Copy the runtime's sources and build files into `directory`, over any earlier export."""
    try:
        _check_export_target(directory)
        for source in _shipped_files():
            target = directory / source.relative_to(RUNTIME_DIR)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)
    except OSError as error:
        raise MemshiftError(f"cannot export the runtime to {directory}: {error}") from error


def _check_export_target(directory: Path) -> None:
    if directory.resolve() == RUNTIME_DIR:
        raise MemshiftError(f"{directory} is the runtime's own folder: name another one")
    if (directory / "src" / "memshift.c").exists():
        return
    for source in _shipped_files():
        target = directory / source.relative_to(RUNTIME_DIR)
        if target.exists():
            raise MemshiftError(
                f"exporting the runtime would overwrite {target}: name a folder of its own"
            )


def _shipped_files() -> list[Path]:
    return sorted(
        path
        for path in RUNTIME_DIR.rglob("*")
        if path.is_file() and path.relative_to(RUNTIME_DIR).parts[0] not in _NOT_EXPORTED
    )


def _has_space(path: Path) -> bool:
    return any(character.isspace() for character in str(path))


def _fingerprint() -> str:
    # A home folder may be shared between machines, so the platform counts too.
    digest = hashlib.sha256(repr((_BUILD_FLAGS, platform.machine(), platform.libc_ver())).encode())
    for path in _shipped_files():
        if path.suffix in (".c", ".h"):
            digest.update(path.name.encode() + b"\0" + path.read_bytes())
    return digest.hexdigest()[:16]


def _cache_roots() -> Iterator[Path]:
    # The shell splits $(memshift runtime ...) at spaces, so a path without any comes first.
    preferred = platformdirs.user_cache_path("memshift")
    if not _has_space(preferred):
        yield preferred
    fallback = Path(tempfile.gettempdir(), f"memshift-{os.getuid()}")
    if _claim_private_folder(fallback):
        yield fallback
    if _has_space(preferred):
        yield preferred


def _claim_private_folder(folder: Path) -> bool:
    """Code is linked from here, so nobody else may be able to write it."""
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
        status = folder.lstat()
    except OSError:
        return False
    is_ours = stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid()
    return is_ours and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def _cache_folder() -> Path:
    name = f"runtime-{_fingerprint()}"
    for root in _cache_roots():
        try:
            (root / name).mkdir(parents=True, exist_ok=True)
        except OSError:
            continue
        if os.access(root / name, os.W_OK):
            return root / name
    raise MemshiftError("no folder to build the runtime in: set XDG_CACHE_HOME to a writable one")


def _system_tool(*names: str) -> str:
    """Look in the system's folders first: during verification, $CC and PATH lead to wrappers."""
    for search_path in (os.defpath, None):
        for name in names:
            if found := shutil.which(name, path=search_path):
                return found
    raise MemshiftError(f"building the runtime needs {' or '.join(names)}: install one")


def _build_archive(folder: Path) -> None:
    compiler = _system_tool("cc", "gcc", "clang")
    source = RUNTIME_DIR / "src" / "memshift.c"
    try:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            _run([compiler, *_BUILD_FLAGS, "-c", str(source), "-o", "memshift.o"], scratch)
            _run([_system_tool("ar"), "rcs", _ARCHIVE, "memshift.o"], scratch)
            # Atomic, so that concurrent runs see a whole archive or none.
            Path(scratch, _ARCHIVE).replace(folder / _ARCHIVE)
    except OSError as error:
        raise MemshiftError(f"cannot build the runtime in {folder}: {error}") from error


def _run(command: list[str], folder: str) -> None:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise MemshiftError(f"{command[0]} failed to build the runtime:\n{done.stderr.strip()}")
