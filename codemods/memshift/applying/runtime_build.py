"""Flags that build a program against the runtime, and a copy of its sources to vendor."""

import hashlib
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from memshift.applying.amalgamation import HEADER, SOURCE, linked_header, source_file
from memshift.core.errors import MemshiftError
from memshift.core.resources import RUNTIME_DIR, RUNTIME_INCLUDE_DIR
from memshift.core.toolchain import cache_folder, has_space, system_tool

_ARCHIVE = "libmemshift.a"
_BUILD_FLAGS = ("-std=c11", "-O2", "-g", "-fPIC", "-fno-omit-frame-pointer", "-pthread")
_PACKAGE = ("CMakeLists.txt", "README.md", "cmake/memshift-config.cmake", "cmake/memshift.pc.in")


def compile_flags() -> list[str]:
    """Flags that let a compiler find `memshift.h`."""
    if not has_space(RUNTIME_INCLUDE_DIR):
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
    """Put the runtime and its build files into `directory`, over any earlier export."""
    files = {HEADER: linked_header(), SOURCE: source_file(), **package_files()}
    try:
        _check_export_target(directory, files)
        for name, contents in files.items():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            (directory / name).write_bytes(contents)
    except OSError as error:
        raise MemshiftError(f"cannot export the runtime to {directory}: {error}") from error


def package_files() -> dict[str, bytes]:
    """What makes the header and the source a CMake project of their own."""
    return {name: (RUNTIME_DIR / name).read_bytes() for name in _PACKAGE}


def _check_export_target(directory: Path, names: Iterable[str]) -> None:
    if directory.resolve() == RUNTIME_DIR:
        raise MemshiftError(f"{directory} is the runtime's own folder: name another one")
    if (directory / SOURCE).exists():
        return
    for target in (directory / name for name in names if name != HEADER):
        if target.exists():
            raise MemshiftError(
                f"exporting the runtime would overwrite {target}: name a folder of its own"
            )


def _fingerprint() -> str:
    # A home folder may be shared between machines, so the C library counts too.
    digest = hashlib.sha256(repr((_BUILD_FLAGS, platform.libc_ver())).encode())
    digest.update(linked_header() + source_file())
    return digest.hexdigest()[:16]


def _cache_folder() -> Path:
    return cache_folder(f"runtime-{_fingerprint()}")


def _build_archive(folder: Path) -> None:
    compiler = system_tool("cc", "gcc", "clang")
    source = RUNTIME_DIR / SOURCE
    try:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            _run([compiler, *_BUILD_FLAGS, "-c", str(source), "-o", "memshift.o"], scratch)
            _run([system_tool("ar"), "rcs", _ARCHIVE, "memshift.o"], scratch)
            # Atomic, so that concurrent runs see a whole archive or none.
            Path(scratch, _ARCHIVE).replace(folder / _ARCHIVE)
    except OSError as error:
        raise MemshiftError(f"cannot build the runtime in {folder}: {error}") from error


def _run(command: list[str], folder: str) -> None:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise MemshiftError(f"{command[0]} failed to build the runtime:\n{done.stderr.strip()}")
