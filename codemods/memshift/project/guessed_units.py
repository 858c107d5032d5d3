"""Commands for the sources that no compile database lists."""

import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from memshift.core.errors import MemshiftError
from memshift.core.model import Platform, Unit
from memshift.project.command_line import anchored, parse_arguments
from memshift.project.compilers import own_compiler
from memshift.project.config import CONFIG_NAME, Config
from memshift.project.cuda import dialect_of, portable_flags
from memshift.project.include_search import IncludeSearch
from memshift.project.make_flags import MakeFlags
from memshift.project.platforms import platform_of_command
from memshift.project.tree import Tree, is_objective, language_of

_KNOWN_TO_COMPILERS = {"c": (".c",), "c++": (".C", ".cc", ".cpp", ".cxx", ".c++")}
# `Wave.C` is C++, but `WAVE.C` comes from a system that had no small letters.
_DOS_NAME = re.compile(r"(?:^|/)[^/a-z]+\.C\Z")


def guess_units(
    paths: Sequence[str], listed: Sequence[Unit], tree: Tree, search: IncludeSearch, config: Config
) -> list[Unit]:
    """Each source borrows the flags of the nearest listed unit, or else has them inferred."""
    configured = _configured_flags(tree.root, config)
    models: dict[tuple[str, str], tuple[str, list[str], Platform]] = {}
    examples = _shallowest_units(listed)
    make_flags = MakeFlags(tree)
    units = []
    for path in paths:
        language = "c" if _DOS_NAME.search(path) else language_of(path) or "c"
        key = (posixpath.dirname(path), language)
        if key not in models:
            nearest = (examples.get((folder, language)) for folder in _folders_above(path))
            if example := next(filter(None, nearest), None):
                models[key] = _borrowed(example)
            else:
                command = [*own_compiler(language), *make_flags.for_folder(*key)]
                models[key] = (str(tree.root), command, platform_of_command(command))
        directory, command, platform = models[key]
        prefix = "" if directory == str(tree.root) else f"{tree.root}/"
        arguments = _with_includes([*command, *configured], path, prefix, search)
        if objective := is_objective(path):
            platform = "macos"
        elif posixpath.splitext(path)[1] not in _KNOWN_TO_COMPILERS[language]:
            arguments += ["-x", language]
        source = _operand(prefix + path)
        arguments += ["-c", source, "-o", posixpath.splitext(source)[0] + ".o"]
        unit = Unit(path, directory, tuple(arguments), language, listed=False)
        units.append(replace(unit, platform=platform, is_objective=objective))
    return units


def with_guessed_includes(unit: Unit, tree: Tree, search: IncludeSearch) -> Unit:
    """For a listed unit that has lost some of its flags."""
    arguments = _with_includes(unit.arguments, unit.path, f"{tree.root}/", search)
    return replace(unit, arguments=tuple(arguments))


def completed(unit: Unit, tree: Tree, search: IncludeSearch, config: Config) -> Unit:
    """For a unit of an IDE, which finds some headers by other means than flags."""
    found, prefix = search.reachable(unit.path), f"{tree.root}/"
    folders = (option + prefix + folder for option, folder in search.flags(unit.path, found))
    arguments = (*unit.arguments, *_configured_flags(tree.root, config), *folders)
    return replace(unit, arguments=arguments)


def _with_includes(
    command: Sequence[str], path: str, prefix: str, search: IncludeSearch
) -> list[str]:
    found = search.reachable(path)
    has_config = any(posixpath.basename(match.name) == "config.h" for _, match in found)
    flags = ["-DHAVE_CONFIG_H"] if has_config else []
    flags += (option + _operand(prefix + at or ".") for option, at in search.flags(path, found))
    return [*command, *(flag for flag in flags if flag not in command)]


def _operand(path: str) -> str:
    """Spelt so that the compiler cannot take it for an option or a response file."""
    return "./" + path if path[0] in "-@=" else path


def _folders_above(path: str) -> Iterator[str]:
    while path:
        path = posixpath.dirname(path)
        yield path


def _shallowest_units(listed: Sequence[Unit]) -> dict[tuple[str, str], Unit]:
    """For each folder and language, the least deep unit at or below it."""
    units: dict[tuple[str, str], Unit] = {}
    for unit in sorted(listed, key=lambda unit: unit.path.count("/")):
        for folder in _folders_above(unit.path):
            units.setdefault((folder, unit.language), unit)
    return units


def _borrowed(model: Unit) -> tuple[str, list[str], Platform]:
    flags = (a for a in parse_arguments(model.arguments[1:]) if a.option and not a.is_output)
    if dialect_of(model):
        portable = portable_flags(anchored(flag, model.directory) for flag in flags)
        return model.directory, [*own_compiler(model.language), *portable], model.platform
    words = [word for flag in flags if flag.option != "-x" for word in flag.words]
    return model.directory, [model.arguments[0], *words], model.platform


def _configured_flags(root: Path, config: Config) -> list[str]:
    for folder in config.include_dirs:
        if not (root / folder).is_dir():
            raise MemshiftError(f"{CONFIG_NAME}: `include_dirs` names {folder}, which is no folder")
    return [
        *(f"-I{os.path.normpath(root / folder)}" for folder in config.include_dirs),
        *(f"-D{define.removeprefix('-D')}" for define in config.defines),
    ]
