"""A project that may not choose what memshift runs."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace

from memshift.core.model import Unit
from memshift.project.command_line import drop_launchers, parse_arguments, split_command
from memshift.project.flags import parse_flags
from memshift.project.model import Project
from memshift.project.options import Options

_COMPILERS = {"c": ("CC", "cc"), "c++": ("CXX", "c++")}
# These lead the driver to other programs, or are not gcc's.
_DROPPED = re.compile(r"--gcc-toolchain|--sysroot|-isysroot|-target|--target=.*|-arch|-x|-Xclang")


def distrusted(project: Project, options: Options) -> Project:
    """Commands come from `options` alone, and every unit goes to the user's own compiler."""
    settings = replace(
        project.settings, build=options.build, test=options.test, leaks=options.leaks
    )
    units = tuple(replace(unit, arguments=tuple(_command(project, unit))) for unit in project.units)
    return replace(project, settings=settings, units=units)


def _command(project: Project, unit: Unit) -> Iterator[str]:
    variable, default = _COMPILERS[unit.language]
    yield from drop_launchers(split_command(os.environ.get(variable, ""))) or [default]
    # The parser's flags are a list of what is kept, so -fplugin, -B and -wrapper are gone.
    for option, value, words in parse_arguments(parse_flags(unit)):
        # gcc hands a value on as a word of its own, and `@FILE` is then read for more flags.
        if not _DROPPED.fullmatch(option) and not value.startswith(("@", "-")):
            yield from words
    yield from ("-x", unit.language, "-c", str(project.root / unit.path))
