"""Finding and reading `compile_commands.json`."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import msgspec

from memshift.core.errors import MemshiftError
from memshift.core.model import Unit
from memshift.core.paths import real_path, slashed
from memshift.project.cl_command import from_cl, is_cl, split_as_windows
from memshift.project.command_line import (
    anchored,
    drop_launchers,
    expand_response_files,
    language_given,
    parse_arguments,
    split_listed_command,
)
from memshift.project.cuda import dialect_of_command, in_gcc_grammar, is_nvcc
from memshift.project.generated_includers import PrecompiledHeaders, is_cmakes_header, unity_members
from memshift.project.platforms import platform_of_command
from memshift.project.relocation import Relocation, find_relocation
from memshift.project.root import relative_path
from memshift.project.tree import is_objective, language_of
from memshift.project.windows_paths import (
    as_on_disk,
    has_drive,
    local_path,
    with_local_paths,
    with_paths_on_disk,
)

DATABASE_NAME = "compile_commands.json"
_BUILD_FOLDERS = (
    *("build", "builddir", "_build", "out", "[Bb]uild*", "cmake-build-*", "*[-_.]build"),
    *("build/*", "out/*", "out/build/*"),
)
_CXX_COMPILER = re.compile(r"\+\+(-[\w.-]+)?$|^(icpc|icpx|mpicxx)$")
_LONGEST_COMPILER = 300


class _Entry(msgspec.Struct):
    directory: str
    file: str
    command: str | None = None
    arguments: list[str] | None = None

    def words(self) -> list[str]:
        if self.arguments or not self.is_from_windows():
            return self.arguments or split_listed_command(self.command or "", self.directory)
        return split_as_windows(self.command or "")

    def is_from_windows(self) -> bool:
        start = self.arguments or split_as_windows((self.command or "")[:_LONGEST_COMPILER])
        return has_drive(self.directory) or is_cl(drop_launchers(start))


@dataclass(frozen=True)
class Database:
    path: Path
    units: tuple[Unit, ...]
    moved_from: str | None
    """The root that it was written for, if that is another folder."""
    outside: tuple[str, ...] = ()
    """The sources that it lists and that lie outside the project, relative to the root."""
    lost_flags: Mapping[str, str] = field(default_factory=dict)
    """For a source, a response file that its command names and that is gone."""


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
        if entry.is_from_windows():
            entry.directory, entry.file = local_path(entry.directory), local_path(entry.file)
        entry.directory = os.path.normpath(os.path.join(base, entry.directory))
        entry.file = os.path.normpath(os.path.join(entry.directory, entry.file))
    entries = [each for entry in entries for each in _unfolded(entry, root)]
    relocation = find_relocation([entry.file for entry in entries], root)
    units: dict[tuple[str, ...], Unit] = {}
    lost: dict[str, str] = {}
    precompiled = PrecompiledHeaders(root, list(_precompiled(entries, relocation)))
    for entry in entries:
        missing: list[str] = []
        try:
            unit = _unit(entry, root, relocation, precompiled, missing)
        except (MemshiftError, ValueError) as error:
            raise MemshiftError(f"{path}: the command for {entry.file}: {error}") from error
        if unit:
            units.setdefault(_configuration(unit), unit)
            lost.update((unit.path, name) for name in missing)
    moved = os.path.realpath(relocation.old) != relocation.new
    sources = (each.file for each in entries if not is_cmakes_header(each.file))
    files = {relocation.move(file) for file in sources if language_of(file)}
    outside = sorted(
        slashed(os.path.relpath(file, root) if Path(file).drive == root.drive else file)
        for file in files
        if os.path.isfile(file) and relative_path(os.path.realpath(file), root) is None
    )
    moved_from = relocation.old if moved else None
    return Database(path, tuple(units.values()), moved_from, tuple(outside), lost)


def _unfolded(entry: _Entry, root: Path) -> list[_Entry]:
    """A unity source gives its command to its members. One outside cannot be compiled in a copy."""
    members = [msgspec.structs.replace(entry, file=file) for file in unity_members(entry.file)]
    is_outside = members and relative_path(os.path.realpath(entry.file), root) is None
    return members if is_outside else [entry, *members]


def _precompiled(entries: Sequence[_Entry], relocation: Relocation) -> Iterator[tuple[str, str]]:
    for entry in (each for each in entries if not language_of(each.file)):
        with suppress(ValueError):
            for output in (a.value for a in parse_arguments(entry.words()) if a.option == "-o"):
                made = os.path.normpath(os.path.join(entry.directory, output))
                yield relocation.move(made), relocation.move(entry.file)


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


def _unit(
    entry: _Entry,
    root: Path,
    relocation: Relocation,
    precompiled: PrecompiledHeaders,
    missing: list[str],
) -> Unit | None:
    """None for what is not a C or C++ source of this project."""
    is_from_windows, source = entry.is_from_windows(), relocation.move(entry.file)
    source = real_path(as_on_disk(source) if is_from_windows else source)
    path = relative_path(source, root)
    if path is None or not os.path.isfile(source):
        return None
    directory = relocation.move(entry.directory)
    words = drop_launchers(entry.words())
    if not words:
        raise MemshiftError("it needs `command` or `arguments`, starting with a compiler")
    respell = in_gcc_grammar if is_nvcc(words[0]) else iter
    words = list(respell(words))
    if is_from_windows:
        words = _as_gcc_here(words, source, directory, relocation, missing)
    else:
        words = expand_response_files([*map(relocation.move, words)], directory, missing)
    words = list(respell(words))
    if any("\0" in word for word in words):
        raise MemshiftError("it holds a NUL character")
    dialect = _dialect(entry.file, words)
    if dialect is None or "-cc1" in words:  # tracers also record clang's inner process
        return None
    words = precompiled.expanded(words, directory)
    left_behind = relocation.old != relocation.new and directory == entry.directory
    if left_behind or not os.path.isdir(directory):
        # Relative paths would lead into the old tree, or start from a folder that is gone.
        arguments = (anchored(argument, directory) for argument in parse_arguments(words[1:]))
        words[1:] = [word for argument in arguments for word in argument.words]
        directory = directory if os.path.isdir(directory) else str(root)
    unit = Unit(path, directory, tuple(map(relocation.move, words)), dialect[0])
    platform = "windows" if is_from_windows else platform_of_command(words)
    return replace(unit, platform=platform, is_objective=dialect[1])


def _as_gcc_here(
    words: Sequence[str], source: str, directory: str, relocation: Relocation, missing: list[str]
) -> list[str]:
    """A command from Windows, in the grammar of gcc and with the paths of this machine."""
    compiler = local_path(words[0])
    rest = [relocation.move("@" + local_path(w[1:])) if w[:1] == "@" else w for w in words[1:]]
    rest = expand_response_files(rest, directory, missing, split_as_windows)
    if is_cl(words):
        rest = [*from_cl(rest), "-c", source]
    rest = [relocation.move(word) for word in with_local_paths(rest)]
    return [compiler, *with_paths_on_disk(rest, directory)]


def _dialect(file: str, words: Sequence[str]) -> tuple[Literal["c", "c++"], bool] | None:
    """Its language, and whether it is the Objective one."""
    if dialect_of_command(file, words):
        return "c++", False
    if any(word.startswith("-x") for word in words):
        forced = [value for option, value, _ in parse_arguments(words[1:]) if option == "-x"]
        if given := language_given(words[1:]):
            return given
        # Intel's -xHost and its like name a processor, not a language.
        if forced and re.match("assembler|objective-|c-header|c..-header|cl$", forced[0]):
            return None
    if (language := language_of(file)) is None:
        return None
    is_cxx = _CXX_COMPILER.search(os.path.basename(words[0]).removesuffix(".exe"))
    return "c++" if is_cxx else language, is_objective(file)


def _configuration(unit: Unit) -> tuple[str, ...]:
    """Equal for two commands that differ only in what they write."""
    arguments = (a for a in parse_arguments(unit.arguments[1:]) if a.option and not a.is_output)
    flags = (argument.option + argument.value for argument in arguments)
    return (unit.path, unit.directory, unit.arguments[0], *flags)
