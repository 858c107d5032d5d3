"""A unit's own command, made to read the copy and to write only where we say."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace

from memshift.applying.verify.paths import PathMap
from memshift.core.errors import MemshiftError
from memshift.core.model import Unit
from memshift.project.command_line import INCLUDE_DIR_OPTIONS, Argument, anchored, parse_arguments
from memshift.project.compilers import locate_compiler
from memshift.project.cuda import dialect_of
from memshift.project.flags import parse_flags

_DROPPED = re.compile(
    r"""
      -[lL].* | -Wl,.* | -Xlinker | -shared | -rdynamic | -(no-)?pie    # clang warns: unused
    | -dump(base|dir) | -aux-info | --?save-temps.* | --output.*
    | -Wfatal-errors | -fmax-errors=.* | -ferror-limit=.*               # hide new errors
    | -f(no-)?(diagnostics-.*|color-diagnostics|show-column) | -fmessage-length=.*
    """,
    re.VERBOSE,
)
# Old projects turn these off, and they are how a wrong rewrite shows in C.
_WANTED_WARNINGS = ("implicit-function-declaration", "incompatible-pointer-types", "int-conversion")


def is_for_parser(unit: Unit) -> bool:
    """CUDA and HIP need no SDK. nvcc has no quick check, and hands a file's name to a shell."""
    return bool(dialect_of(unit)) and (
        "-fsyntax-only" in unit.arguments
        or re.search(r'[`$"\\]', unit.path) is not None
        or not locate_compiler(unit.arguments[0], unit.directory)
    )


def parser_command(unit: Unit, moved: Sequence[str]) -> list[str]:
    flags = parse_flags(replace(unit, arguments=(unit.arguments[0], *moved), stand_ins=()))
    return [sys.executable, "-P", "-m", "memshift.frontend.diagnose", moved[-1], *flags]


def find_compiler(unit: Unit) -> str:
    name = unit.arguments[0]
    found = locate_compiler(name, unit.directory)
    if found is None:
        origin = "the compile database" if unit.listed else "$CC, $CXX or the compile database"
        raise MemshiftError(
            f"cannot verify {unit.path}: the compiler `{name}` was not found. Install it, or name "
            f"another in {origin}. `memshift diff` needs no compiler"
        )
    return found


def moved_flags(unit: Unit, paths: PathMap) -> list[str]:
    """The unit's flags and its one source file, with no compiler and no output."""
    source = str(paths.root / unit.path)
    is_zig = os.path.basename(unit.arguments[0]) in ("zig", "zig.exe")
    flags = list(unit.arguments[1:2]) if is_zig else []  # `zig cc`
    for argument in _kept(list(parse_arguments(unit.arguments[1:]))):
        option, value, words = anchored(argument, unit.directory)
        if not option:
            # One command may compile and link several files.
            if os.path.realpath(value) == os.path.realpath(source):
                source = value
        elif os.path.isabs(value) and option != "-D":
            if option in INCLUDE_DIR_OPTIONS and value == str(paths.root.parent):
                flags += [option, str(paths.copy.parent)]  # for `#include "project/file.h"`
            flags += [*words[:-1], words[-1].removesuffix(value) + paths.move_path(value)]
        else:
            flags += [os.fsdecode(paths.move_text(os.fsencode(word))) for word in words]
    if unit.language == "c":
        flags += [f"-W{prefix}{name}" for name in _WANTED_WARNINGS for prefix in ("", "no-error=")]
    return [*flags, "-c", paths.move_path(source)]


def _kept(arguments: Sequence[Argument]) -> Iterator[Argument]:
    silenced = any(argument.option == "-w" for argument in arguments)
    for argument in arguments:
        if silenced and re.fullmatch(r"-w|-Werror.*|-pedantic-errors", argument.option):
            continue
        if not argument.is_output and not _DROPPED.fullmatch(argument.option):
            yield argument
