"""From the paths and options that the user gave to a loaded project."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from memshift.core.errors import MemshiftError
from memshift.project.charsets import input_charsets, stand_ins, with_stand_ins
from memshift.project.config import read_config
from memshift.project.cuda import with_guessed_dialect
from memshift.project.database import find_database, read_database
from memshift.project.flag_doubts import flag_doubts
from memshift.project.forwarding_headers import with_forwarding_headers
from memshift.project.guessed_units import completed, guess_units, with_guessed_includes
from memshift.project.ide import ide_units
from memshift.project.include_search import IncludeSearch
from memshift.project.included_files import included_files
from memshift.project.model import Project
from memshift.project.notes import coverage_notes, flag_notes
from memshift.project.options import Options, StrPath
from memshift.project.public import find_public_headers
from memshift.project.root import locate
from memshift.project.settings import merge_settings
from memshift.project.source_reader import SourceReader
from memshift.project.sources import choose_sources, unlisted_programs
from memshift.project.tree import walk_project
from memshift.project.unreadable import find_unreadable


def load_project(paths: Sequence[StrPath] = (), options: Options | None = None) -> Project:
    try:
        return _load(paths, options or Options())
    except OSError as error:
        place = error.filename or "the current folder"
        raise MemshiftError(f"cannot read {place}: {error.strerror}") from error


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

    reader = SourceReader(root, settings.excludes)
    tree = walk_project(root, scope)
    from_ides, ide_notes = ide_units(tree)
    in_database = {unit.path for unit in listed}
    from_ides = [u for u in from_ides if u.path not in in_database and reader.fits(u.path)]
    included = included_files(tree, (*listed, *from_ides), reader)
    tree = replace(tree, files=tree.files | included, companions=tree.companions - included)
    search = IncludeSearch(tree, reader)
    sources = sorted(
        filter(reader.fits, choose_sources(tree, (*listed, *from_ides), reader, search))
    )
    lost = database.lost_flags if database else {}
    listed = tuple(
        with_guessed_includes(unit, tree, search) if unit.path in lost else unit
        for unit in listed
        if reader.fits(unit.path)
    )
    known = (*listed, *(completed(unit, tree, search, config) for unit in from_ides))
    unlisted = unlisted_programs(sources, known, tree, reader, search)
    models = listed or [unit for unit in from_ides if not unit.is_objective]
    guessed = guess_units(unlisted, models, tree, search, config)
    guessed = [with_guessed_dialect(unit, reader.read(unit.path)) for unit in guessed]
    units = with_forwarding_headers((*known, *guessed), sources, tree, reader, search)
    charsets = input_charsets(tree, units, search)
    parsed_as = stand_ins(charsets, reader)
    units = with_stand_ins(units, {p: reader.read(p) for p in reader.encodings} | parsed_as, tree)
    outside = database.outside if database else ()
    unreadable = tuple(find_unreadable(tree, sources, charsets, parsed_as, outside, reader))
    project = Project(
        root=root,
        scope=scope,
        settings=settings,
        sources={path: reader.read(path) for path in sources},
        units=tuple(sorted(units, key=lambda unit: unit.path)),
        public_headers=find_public_headers(tree, sources, config.public_headers),
        included=included,
        unreadable=unreadable,
        parsed_as=parsed_as,
        encodings={path: reader.encodings[path] for path in sources if path in reader.encodings},
        build_files={
            path: tree.read_build_file(path) for path in (*tree.build_files, *tree.visual_studio)
        },
    )
    doubts = flag_doubts(tree, project.sources, guessed, search)
    notes = (*flag_notes(root, database, guessed, doubts), *coverage_notes(project, tree, search))
    return replace(project, notes=(*ide_notes, *notes))
