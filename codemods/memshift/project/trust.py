"""A project that may not choose what memshift runs."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from memshift.core.git import ask_git
from memshift.core.model import Unit
from memshift.project.command_line import parse_arguments
from memshift.project.compilers import own_compiler, with_system_flags
from memshift.project.cuda import dialect_of, with_own_compiler
from memshift.project.database import find_database
from memshift.project.flags import flags_for_another_compiler
from memshift.project.model import Project
from memshift.project.options import Options
from memshift.project.settings import Settings

# These lead the driver to other programs, or are not gcc's.
_DROPPED = re.compile(r"--gcc-toolchain|--sysroot|-isysroot|-target|--target=.*|-arch|-x|-Xclang")
_ONLY_PARSING = re.compile("-fsyntax-only")
_HARMLESS = re.compile(r"-W[\w+=-]+|-w|-pedantic(-errors)?|-O\w*|-fsyntax-only")


def distrusted(project: Project, options: Options) -> Project:
    """Commands come from `options` alone, and every unit goes to the user's own compiler."""
    settings = _own_commands(project, options)
    units = tuple(replace(unit, arguments=tuple(_command(project, unit))) for unit in project.units)
    return replace(project, settings=settings, units=units)


def as_guest(project: Project, options: Options) -> Project:
    """For a run that nobody expects to execute anything which came with a clone."""
    root, config, is_foreign = project.root, project.settings.config, False
    if options.database is None and any(unit.listed for unit in project.units):
        database = find_database(root, root / config.database if config.database else None)
        is_foreign = not (database and _is_untracked(root, database))
    return replace(project, settings=_own_commands(project, options), is_foreign=is_foreign)


def with_system_headers(project: Project, options: Options) -> Project:
    """Each compiler is asked for its own, unless it and the database may have come with a clone."""
    root = project.root
    clone = next((top for top in reversed(root.parents) if (top / ".git").exists()), root)

    def may_run(compiler: str) -> bool:
        names = (Path(compiler), Path(compiler).resolve())
        is_inside = any(folder.resolve() == clone for name in names for folder in name.parents)
        is_remote = any(name.drive.startswith("\\\\") for name in names)  # a Windows share
        return not ((is_inside or is_remote) and as_guest(project, options).is_foreign)

    return replace(project, units=with_system_flags(project.units, may_run))


def runnable(project: Project, unit: Unit) -> Unit:
    """A foreign database gives flags, but neither the compiler nor anything for it to load."""
    if not project.is_foreign:
        return unit
    options = (each.option for each in parse_arguments(unit.arguments[1:]))
    harmless = _ONLY_PARSING if dialect_of(unit) else _HARMLESS
    return replace(unit, arguments=(*_command(project, unit), *filter(harmless.fullmatch, options)))


def _own_commands(project: Project, options: Options) -> Settings:
    return replace(project.settings, build=options.build, test=options.test, leaks=options.leaks)


def _is_untracked(root: Path, file: Path) -> bool:
    """Whether git says that it was made here."""
    return bool(ask_git(root, "--literal-pathspecs", "ls-files", "--others", "--", str(file)))


def _command(project: Project, unit: Unit) -> Iterator[str]:
    if dialect := dialect_of(unit):
        yield from with_own_compiler(unit, dialect).arguments
        return
    yield from own_compiler(unit.language)
    # The parser's flags are a list of what is kept, so -fplugin, -B and -wrapper are gone.
    for option, value, words in parse_arguments(flags_for_another_compiler(unit)):
        # gcc hands a value on as a word of its own, and `@FILE` is then read for more flags.
        if not _DROPPED.fullmatch(option) and not value.startswith(("@", "-")):
            yield from words
    yield from ("-x", unit.source_language, "-c", str(project.root / unit.path))
