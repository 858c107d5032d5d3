"""Flags that build a program against the runtime, and a copy of its sources to vendor."""

import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from memshift.applying.amalgamation import HEADER, SOURCE, linked_header, source_file
from memshift.core.errors import MemshiftError
from memshift.core.resources import RUNTIME_DIR, RUNTIME_INCLUDE_DIR
from memshift.core.toolchain import cache_folder, has_space, system_tool
from memshift.project.command_line import split_command

_ARCHIVE = "libmemshift.a"
_BUILD_FLAGS = ("-std=c11", "-O2", "-g", "-fno-omit-frame-pointer")
_CL = re.compile(r"(?:clang-)?cl(?:-[\d.]+)?(?:\.exe)?", re.IGNORECASE)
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


def link_flags(compiler: Sequence[str] = ()) -> list[str]:
    """Flags that link the runtime into a program or shared library that `compiler` builds, which
    is the system's unless given. Builds the runtime on first use."""
    compiler = compiler or [system_tool("cc", "gcc", "clang")]
    is_cl = _CL.fullmatch(Path(compiler[0]).name)
    macros = {} if is_cl else _predefined_macros(compiler)
    if is_cl or "_MSC_VER" in macros:
        # An object fits only programs that chose the same C library, with /MD or /MT.
        return [str(RUNTIME_DIR / SOURCE)]
    posix = "_WIN32" not in macros
    folder = _cache_folder(compiler[1:], sorted(macros.items()))
    if not (folder / _ARCHIVE).exists():
        _build_archive(folder, compiler, [*_BUILD_FLAGS, *["-fPIC", "-pthread"] * posix])
    # The archive holds one object, and -u pulls it in even if the flags precede their users.
    anchor = macros.get("__USER_LABEL_PREFIX__", "") + "memshift_free"
    return [f"-Wl,-u,{anchor}", f"-L{folder}", "-lmemshift", *["-pthread", "-ldl"] * posix]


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


def _predefined_macros(compiler: Sequence[str]) -> dict[str, str]:
    """They tell the target, the compiler's version and, with a header's, the C library."""
    listing = _run([*compiler, "-E", "-dM", "-x", "c", "-"], "#include <stdint.h>\n")
    return dict(re.findall(r"^#define (\w+) ?(.*)", listing, re.MULTILINE))


def _cache_folder(*target: object) -> Path:
    digest = hashlib.sha256(repr((_BUILD_FLAGS, target)).encode())
    digest.update(linked_header() + source_file())
    return cache_folder(f"runtime-{digest.hexdigest()[:16]}")


def _build_archive(folder: Path, compiler: Sequence[str], flags: list[str]) -> None:
    archiver = split_command(os.environ.get("AR", ""))
    archiver = archiver or [_run([*compiler, "-print-prog-name=ar"]).strip()]
    try:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            object_, archive = Path(scratch, "memshift.o"), Path(scratch, _ARCHIVE)
            _run([*compiler, *flags, "-c", "-x", "c", RUNTIME_DIR / SOURCE, "-o", object_])
            _run([*archiver, "rcs", archive, object_])
            # Atomic, so that concurrent runs see a whole archive or none.
            archive.replace(folder / _ARCHIVE)
    except OSError as error:
        raise MemshiftError(f"cannot build the runtime in {folder}: {error}") from error


def _run(command: list[str | Path], text: str = "") -> str:
    try:
        done = subprocess.run(command, input=text, capture_output=True, text=True, errors="replace")
    except OSError as error:
        raise MemshiftError(f"cannot run {command[0]} to build the runtime: {error}") from error
    if done.returncode:
        raise MemshiftError(f"{command[0]} failed to build the runtime:\n{done.stderr.strip()}")
    return done.stdout
