"""From the paths and options that the user gave to a loaded project."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from memshift.errors import MemshiftError
from memshift.model import Finding, Unit
from memshift.project.config import read_config
from memshift.project.database import DATABASE_NAME, Database, find_database, read_database
from memshift.project.guessed_units import guess_units
from memshift.project.include_search import IncludeSearch
from memshift.project.model import Project
from memshift.project.options import Options, StrPath
from memshift.project.public import find_public_headers
from memshift.project.root import locate, relative_path
from memshift.project.settings import merge_settings
from memshift.project.source_reader import SourceReader
from memshift.project.sources import choose_sources, unlisted_programs
from memshift.project.tree import walk_project

_MAKE_A_DATABASE = (
    "For exact flags, run `cmake -DCMAKE_EXPORT_COMPILE_COMMANDS=ON` or `bear -- make`, "
    "and name the folder with -p."
)


def load_project(paths: Sequence[StrPath] = (), options: Options | None = None) -> Project:
    try:
        return _load(paths, options or Options())
    except OSError as error:
        raise MemshiftError(f"cannot read {error.filename}: {error.strerror}") from error


def _load(paths: Sequence[StrPath], options: Options) -> Project:
    root, scope = locate(paths)
    config = read_config(root)
    settings = merge_settings(options, config)
    given = Path(options.database) if options.database is not None else None
    if given is None and config.database is not None:
        given = root / config.database
    database_path = find_database(root, given)
    database = read_database(database_path, root) if database_path else None
    listed = database.units if database else ()

    tree = walk_project(root, scope)
    reader = SourceReader(root)
    search = IncludeSearch(tree, reader)
    sources = sorted(choose_sources(tree, listed, reader, search))
    unlisted = unlisted_programs(sources, listed, tree, reader, search)
    guessed = guess_units(unlisted, listed, tree, search, config)
    return Project(
        root=root,
        scope=scope,
        settings=settings,
        sources={path: reader.read(path) for path in sources},
        units=tuple(sorted((*listed, *guessed), key=lambda unit: unit.path)),
        public_headers=find_public_headers(tree, sources, config.public_headers),
        notes=tuple(_notes(root, database, guessed, bool(sources))),
    )


def _notes(
    root: Path, database: Database | None, guessed: Sequence[Unit], has_sources: bool
) -> Iterator[Finding]:
    if not has_sources:
        message = f"there is no C or C++ file in {root}"
        yield Finding("", 0, "no-sources", message, "Name the project's folder as PATH.")
        return
    if database is None:
        if guessed:
            message = f"no {DATABASE_NAME} was found, so include paths are inferred"
            yield Finding("", 0, "inferred-flags", message, _MAKE_A_DATABASE)
        return
    name = relative_path(os.path.abspath(database.path), root) or str(database.path)
    if not database.units:
        message = "it lists no source of this project, so include paths are inferred"
        yield Finding(name, 0, "inferred-flags", message, _MAKE_A_DATABASE)
        return
    if database.moved_from:
        message = f"it was written for {database.moved_from}; its paths are read as this project's"
        yield Finding(name, 0, "moved-database", message, "Generate it again if the flags differ.")
    if guessed:
        message = f"{name} does not list this file, so its flags are guessed from its neighbours"
        remedy = "If the build compiles it, generate the database again with that part turned on."
        yield Finding(guessed[0].path, 0, "unlisted-source", message, remedy, sites=len(guessed))
