"""Finding and reading `compile_commands.json`."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from memshift.core.errors import MemshiftError
from memshift.core.model import Unit
from memshift.project.command_line import (
    anchored,
    drop_launchers,
    expand_response_files,
    parse_arguments,
    split_command,
)
from memshift.project.relocation import Relocation, find_relocation
from memshift.project.root import relative_path
from memshift.project.tree import language_of

DATABASE_NAME = "compile_commands.json"
_BUILD_FOLDERS = (
    *("build", "builddir", "_build", "out", "[Bb]uild*", "cmake-build-*", "*[-_.]build"),
    *("build/*", "out/*", "out/build/*"),
)
_CXX_COMPILER = re.compile(r"\+\+(-[\w.-]+)?$|^(icpc|icpx|mpicxx)$")


class _Entry(msgspec.Struct):
    directory: str
    file: str
    command: str | None = None
    arguments: list[str] | None = None


@dataclass(frozen=True)
class Database:
    path: Path
    units: tuple[Unit, ...]
    moved_from: str | None
    """The root that it was written for, if that is another folder."""
    outside: tuple[str, ...] = ()
    """The sources that it lists and that lie outside the project, relative to the root."""


def find_database(root: Path, given: Path | None) -> Path | None:
    if given is not None:
        path = given if given.is_file() else given / DATABASE_NAME
        if not path.is_file():
            raise MemshiftError(f"there is no {DATABASE_NAME} at {given}")
        return path.absolute()
    if (root / DATABASE_NAME).is_file():
        return root / DATABASE_NAME
    for folders in _BUILD_FOLDERS:
        found = [path for path in root.glob(f"{folders}/{DATABASE_NAME}") if path.is_file()]
        if found:
            return max(found, key=lambda path: (path.stat().st_mtime, path))
    return None


def read_database(path: Path, root: Path) -> Database:
    entries = _read_entries(path)
    base = os.path.dirname(os.path.realpath(path))
    for entry in entries:
        entry.directory = os.path.normpath(os.path.join(base, entry.directory))
        entry.file = os.path.normpath(os.path.join(entry.directory, entry.file))
    relocation = find_relocation([entry.file for entry in entries], root)
    units: dict[tuple[str, ...], Unit] = {}
    for entry in entries:
        try:
            unit = _unit(entry, root, relocation)
        except (MemshiftError, ValueError) as error:
            raise MemshiftError(f"{path}: the command for {entry.file}: {error}") from error
        if unit:
            units.setdefault(_configuration(unit), unit)
    moved = os.path.realpath(relocation.old) != relocation.new
    files = {relocation.move(entry.file) for entry in entries if language_of(entry.file)}
    outside = sorted(
        os.path.relpath(file, root)
        for file in files
        if os.path.isfile(file) and relative_path(os.path.realpath(file), root) is None
    )
    return Database(path, tuple(units.values()), relocation.old if moved else None, tuple(outside))


def _read_entries(path: Path) -> list[_Entry]:
    try:
        # File names need not be UTF-8, and build tools copy their bytes as they are.
        document = json.loads(path.read_text("utf-8-sig", "surrogateescape"))
        return msgspec.convert(document, list[_Entry])
    except json.JSONDecodeError as error:
        raise MemshiftError(
            f"{path}:{error.lineno}:{error.colno}: not valid JSON in UTF-8: {error.msg}"
        ) from error
    except msgspec.ValidationError as error:
        raise MemshiftError(f"{path}: not a compile database: {error}") from error


def _unit(entry: _Entry, root: Path, relocation: Relocation) -> Unit | None:
    """None for what is not a C or C++ source of this project."""
    source = os.path.realpath(relocation.move(entry.file))
    path = relative_path(source, root)
    if path is None or not os.path.isfile(source):
        return None
    directory = relocation.move(entry.directory)
    words = drop_launchers(entry.arguments or split_command(entry.command or ""))
    if not words:
        raise MemshiftError("it needs `command` or `arguments`, starting with a compiler")
    words = expand_response_files([relocation.move(word) for word in words], directory)
    if any("\0" in word for word in words):
        raise MemshiftError("it holds a NUL character")
    language = _language(entry.file, words)
    if language is None or "-cc1" in words:  # tracers also record clang's inner process
        return None
    left_behind = relocation.old != relocation.new and directory == entry.directory
    if left_behind or not os.path.isdir(directory):
        # Relative paths would lead into the old tree, or start from a folder that is gone.
        arguments = (anchored(argument, directory) for argument in parse_arguments(words[1:]))
        words[1:] = [word for argument in arguments for word in argument.words]
        directory = directory if os.path.isdir(directory) else str(root)
    return Unit(path, directory, tuple(map(relocation.move, words)), language)


def _language(file: str, words: Sequence[str]) -> Literal["c", "c++"] | None:
    if any(word.startswith("-x") for word in words):
        forced = [value for option, value, _ in parse_arguments(words[1:]) if option == "-x"]
        if forced and forced[0] in ("c", "c++"):
            return "c" if forced[0] == "c" else "c++"
        # Intel's -xHost and its like name a processor, not a language.
        if forced and re.match("assembler|objective-|c-header|c..-header|cuda|hip|cl$", forced[0]):
            return None
    language = language_of(file)
    return "c++" if language and _CXX_COMPILER.search(os.path.basename(words[0])) else language


def _configuration(unit: Unit) -> tuple[str, ...]:
    """Equal for two commands that differ only in what they write."""
    arguments = (a for a in parse_arguments(unit.arguments[1:]) if a.option and not a.is_output)
    flags = (argument.option + argument.value for argument in arguments)
    return (unit.path, unit.directory, unit.arguments[0], *flags)
