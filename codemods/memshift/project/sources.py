"""Which of the files in the tree are the project's, and which compile by themselves."""

import os
import posixpath
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace

from memshift.core.errors import MemshiftError
from memshift.core.model import Unit
from memshift.project.command_line import FORCED_INCLUDE_OPTIONS, INCLUDE_DIR_OPTIONS
from memshift.project.flags import preprocessor_arguments
from memshift.project.include_search import IncludeSearch
from memshift.project.model import Project
from memshift.project.root import relative_path
from memshift.project.source_reader import SourceReader
from memshift.project.tree import Tree, is_companion, is_objective, language_of

_GENERATOR_SUFFIXES = (".y", ".l", ".c.in")
_OBJECTIVE = re.compile(rb"(?m)^\W*(?:#[ \t]*i(?:mport|nclude)\b|@(?:import|implementation)\b)")
_SOURCE_OR_OBJECT = re.compile(r"(?<![\w+-])([\w+-]+)\.(?:c|cc|cpp|cxx|l?o)\b")


def choose_sources(
    tree: Tree, listed: Sequence[Unit], reader: SourceReader, search: IncludeSearch
) -> set[str]:
    """All that git does not ignore, and the ignored files that use it or that the build uses."""
    return _c_sources(tree, listed, reader, search) | tree.companions


def without_companions(project: Project) -> Project:
    """The project as the rules for C see it."""
    compiled = {unit.path for unit in project.units} | project.included
    sources = {
        p: project.parsed_as.get(p, data)
        for p, data in project.sources.items()
        if p in compiled or not is_companion(p)
    }
    companions = {path: data for path, data in project.sources.items() if path not in sources}
    public = project.public_headers & set(sources)
    return replace(project, sources=sources, public_headers=public, companions=companions)


def _c_sources(
    tree: Tree, listed: Sequence[Unit], reader: SourceReader, search: IncludeSearch
) -> set[str]:
    chosen = set(tree.files - tree.ignored) | {unit.path for unit in listed}
    if not tree.ignored:
        return chosen
    folders, forced = include_path(tree, listed)
    for path in tree.ignored & tree.files:
        if language_of(path):
            stem = posixpath.splitext(path)[0]
            used = any(stem + suffix in tree.files for suffix in _GENERATOR_SUFFIXES)
            used = used or path in chosen or _includes_own_code(path, tree, search)
        else:
            used = path in forced or (posixpath.dirname(path) or ".") in folders
        chosen.update([path] if used else [])
    pending = list(chosen)
    for includer in pending:
        for include in reader.includes(includer):
            names = [posixpath.normpath(f"{folder}/{include.name}") for folder in folders]
            if match := search.find(includer, include):
                names.append(match.name)
            for real in filter(None, map(tree.real, names)):
                if real not in chosen:
                    chosen.add(real)
                    pending.append(real)
    return chosen


def _includes_own_code(path: str, tree: Tree, search: IncludeSearch) -> bool:
    with suppress(MemshiftError):  # having git ignore a file is the remedy for its size
        reached = (tree.real(match.name) for _, match in search.reachable(path))
        return any(real and real not in tree.ignored for real in reached)
    return False


def unlisted_programs(
    sources: Collection[str],
    listed: Sequence[Unit],
    tree: Tree,
    reader: SourceReader,
    search: IncludeSearch,
) -> list[str]:
    """The C and C++ sources that need a guessed command: all but fragments of other files."""
    unlisted = {path for path in sources if language_of(path)} - {unit.path for unit in listed}
    # MATLAB and Mathematica have `.m` too, and mind maps `.mm`.
    unlisted -= {p for p in unlisted if is_objective(p) and not _OBJECTIVE.search(reader.read(p))}
    if not unlisted:
        return []
    included: set[str] = set()
    for includer in set(sources) - tree.companions:
        for include in reader.includes(includer):
            match = search.find(includer, include) if language_of(include.name) else None
            if match and (real := tree.real(match.name)) and real != includer:
                included.add(real)
    # An amalgamation or a unit test also includes files that the build compiles one by one.
    built = _stems_in_build_files(tree) if included else set()
    fragments = {p for p in included if not reader.includes(p) or _stem(p) not in built}
    return sorted(unlisted - fragments)


def _stem(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]


def _stems_in_build_files(tree: Tree) -> set[str]:
    texts = map(tree.read_build_file, tree.build_files)
    return {stem for text in texts for stem in _SOURCE_OR_OBJECT.findall(text)}


def include_path(tree: Tree, units: Sequence[Unit]) -> tuple[set[str], set[str]]:
    """The project's folders that any unit searches, and the files that any is given."""
    arguments = {(a.option, a.value) for unit in units for a in preprocessor_arguments(unit)}

    def named_by(options: Collection[str]) -> set[str]:
        paths = (os.path.realpath(value) for option, value in arguments if option in options)
        return {name for path in paths if (name := relative_path(path, tree.root))}

    return named_by(INCLUDE_DIR_OPTIONS), named_by(FORCED_INCLUDE_OPTIONS)
