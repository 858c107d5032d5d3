"""The user's compilers, and the headers that they find by themselves."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache

from memshift.core.errors import MemshiftError
from memshift.core.model import Unit
from memshift.core.paths import decoded, slashed
from memshift.core.toolchain import on_path
from memshift.project.command_line import drop_launchers, split_command

VARIABLES = {"c": "CC", "c++": "CXX"}
_USUAL = {"c": ("cc", "gcc", "clang"), "c++": ("c++", "g++", "clang++")}
_MICROSOFT = ("cl", "clang-cl") if sys.platform == "win32" else ()
_DRIVER = re.compile(
    r"(?P<prefix>[\w.-]+-|mpi)?(?:g?cc|[gc]\+\+|cxx|clang(?:\+\+)?)"
    r"(?:-(?:mp-)?\d[\d.]*)?(?:-posix|-win32)?(?:\.exe)?",
    re.IGNORECASE,
)
_NAMES_ITS_HEADERS = re.compile(r"--sysroot.*|-isysroot.*|-nostd(?:lib)?inc|-target|--target=.*")
_PICKS_HEADERS = re.compile(r"-m(?:32|64|x32)|-stdlib=lib[\w+]+|-nostdinc\+\+")
_SEARCH_LIST = re.compile(r"^#include <\.\.\.> search starts here:$(.*?)^End of", re.M | re.S)
_WINDOWS_TARGET = re.compile(r"^Target: (\S+-(?:mingw32|windows-\w+))$", re.M)
# The parser brings its own <stddef.h> and intrinsics.
_BUILT_IN = re.compile(r"[/\\](?:gcc|gcc-cross|clang)[/\\].*\d[^/\\]*[/\\]include(?:-fixed)?\Z")
_FRAMEWORKS = " (framework directory)"
_PATIENCE_SECONDS = 60


def own_compiler(language: str) -> list[str]:
    """$CC or $CXX, or else the first of the usual ones that is installed."""
    usual = (*_USUAL[language], *_MICROSOFT)
    return configured_compiler(language) or [_installed(usual, os.environ.get("PATH"))]


def configured_compiler(language: str) -> list[str]:
    """The command in $CC or $CXX, or none."""
    variable = VARIABLES[language]
    command = slashed(os.environ.get(variable, ""))
    if os.path.dirname(command) and os.path.isfile(command):  # such as one in Program Files
        return [command]
    try:
        return drop_launchers(split_command(command))
    except ValueError as error:
        raise MemshiftError(f"cannot read the command in ${variable}: {error}") from error


@cache
def _installed(names: tuple[str, ...], search_path: str | None) -> str:
    return next((name for name in names if on_path(name, search_path)), names[0])


def locate_compiler(name: str, directory: str) -> str | None:
    if not os.path.dirname(name):
        return on_path(name)
    folder, name = os.path.split(os.path.abspath(os.path.join(directory, name)))
    return on_path(name, folder) or shutil.which(os.path.join(folder, name))


def with_system_flags(units: Sequence[Unit], may_run: Callable[[str], bool]) -> tuple[Unit, ...]:
    """libclang finds only Linux's and Visual Studio's headers. Other compilers are asked."""

    @cache
    def flags_of(name: str, directory: str, options: tuple[str, ...]) -> tuple[str, ...]:
        compiler = locate_compiler(name, directory)
        is_asked = compiler and _is_unusual(compiler) and may_run(compiler)
        return asked(compiler, options) if is_asked else ()

    def completed(unit: Unit) -> Unit:
        if any(map(_NAMES_ITS_HEADERS.fullmatch, unit.arguments)):
            return unit
        options = (*filter(_PICKS_HEADERS.fullmatch, unit.arguments), "-x", unit.language)
        name = unit.arguments[0]
        if unit.platform and not locate_compiler(name, unit.directory):
            name = own_compiler(unit.language)[0]  # its C library may have to stand in
        flags = flags_of(name, unit.directory, options)
        return replace(unit, system_flags=flags) if flags else unit

    asked = cache(_ask)
    return tuple(map(completed, units))


def _is_unusual(compiler: str) -> bool:
    folder, name = os.path.split(compiler)
    if not (driver := _DRIVER.fullmatch(name)):
        return False
    return sys.platform != "linux" or bool(driver["prefix"]) or folder not in ("/usr/bin", "/bin")


def _ask(compiler: str, options: tuple[str, ...]) -> tuple[str, ...]:
    """On macOS this is also what finds the SDK."""
    with suppress(OSError, subprocess.TimeoutExpired), tempfile.TemporaryDirectory() as empty:
        done = subprocess.run(
            [compiler, *options, "-E", "-v", "-"],
            cwd=empty,
            env=os.environ | {"LC_ALL": "C"},
            input=b"",
            capture_output=True,
            timeout=_PATIENCE_SECONDS,
        )
        return tuple(flags_from(decoded(done.stderr).replace("\r\n", "\n")))
    return ()


def flags_from(verbose: str) -> Iterator[str]:
    """The parser's flags, from what a compiler prints for `-E -v`."""
    if not (listed := _SEARCH_LIST.search(verbose)):
        return
    if target := _WINDOWS_TARGET.search(verbose):
        yield f"--target={target[1]}"
    yield "-nostdlibinc"
    option = "-isystem"
    for line in filter(None, map(str.strip, listed[1].split("\n"))):
        folder = os.path.realpath(line.removesuffix(_FRAMEWORKS))
        if line.endswith(_FRAMEWORKS):
            yield from ("-iframework", folder)
        elif _BUILT_IN.search(folder):
            option = "-idirafter"
        else:
            yield from (option, folder)
