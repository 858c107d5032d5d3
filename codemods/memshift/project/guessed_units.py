"""Commands for the sources that no compile database lists."""

import os
import posixpath
import re
from collections.abc import Sequence
from pathlib import Path

from memshift.errors import MemshiftError
from memshift.model import Unit
from memshift.project.command_line import (
    INCLUDE_DIR_OPTIONS,
    drop_launchers,
    parse_arguments,
    split_command,
)
from memshift.project.config import CONFIG_NAME, Config
from memshift.project.include_search import IncludeSearch
from memshift.project.makefile import Makefile
from memshift.project.tree import Tree, language_of, shared_folders

_COMPILERS = {"c": ("CC", "cc"), "c++": ("CXX", "c++")}
_MAKE_VARIABLES = {"c": "$(CC) $(CPPFLAGS) $(CFLAGS)", "c++": "$(CXX) $(CPPFLAGS) $(CXXFLAGS)"}


def guess_units(
    paths: Sequence[str], listed: Sequence[Unit], tree: Tree, search: IncludeSearch, config: Config
) -> list[Unit]:
    """Each source borrows the flags of the nearest listed unit, or else has them inferred."""
    configured = _configured_flags(tree.root, config)
    models: dict[tuple[str, str], tuple[str, list[str]]] = {}
    inferred: dict[str, tuple[str, list[str]]] = {}
    units = []
    for path in paths:
        language = language_of(path) or "c"
        key = (posixpath.dirname(path), language)
        if key not in models:
            if peers := [unit for unit in listed if unit.language == language]:
                models[key] = _borrowed(key[0], peers, tree.root, config)
            else:
                if language not in inferred:
                    command = [*_compiler(language), *configured, *_make_flags(tree, language)]
                    inferred[language] = (str(tree.root), command)
                models[key] = inferred[language]
        directory, command = models[key]
        prefix = "" if directory == str(tree.root) else f"{tree.root}/"
        found = search.reachable(path)
        arguments = list(command)
        if any(posixpath.basename(match.name) == "config.h" for _, match in found):
            arguments += {"-DHAVE_CONFIG_H"}.difference(arguments)
        for option, folder in search.flags(path, found):
            if (
                flag := option + (_operand(prefix + folder) if prefix + folder else ".")
            ) not in command:
                arguments.append(flag)
        source = _operand(prefix + path)
        arguments += ["-c", source, "-o", posixpath.splitext(source)[0] + ".o"]
        units.append(Unit(path, directory, tuple(arguments), language, listed=False))
    return units


def _operand(path: str) -> str:
    """Spelt so that the compiler cannot take it for an option or a response file."""
    return "./" + path if path[0] in "-@=" else path


def _borrowed(
    folder: str, peers: Sequence[Unit], root: Path, config: Config
) -> tuple[str, list[str]]:
    def nearness(unit: Unit) -> tuple[int, int]:
        return shared_folders(posixpath.dirname(unit.path), folder), -unit.path.count("/")

    model = max(peers, key=nearness)
    flags = (a for a in parse_arguments(model.arguments[1:]) if a.option and not a.is_output)
    words = [word for flag in flags for word in flag.words]
    return model.directory, [model.arguments[0], *words, *_configured_flags(root, config)]


def _compiler(language: str) -> list[str]:
    variable, default = _COMPILERS[language]
    try:
        return drop_launchers(split_command(os.environ.get(variable, ""))) or [default]
    except ValueError as error:
        raise MemshiftError(f"cannot read the command in ${variable}: {error}") from error


def _configured_flags(root: Path, config: Config) -> list[str]:
    for folder in config.include_dirs:
        if not (root / folder).is_dir():
            raise MemshiftError(f"{CONFIG_NAME}: `include_dirs` names {folder}, which is no folder")
    return [
        *(f"-I{os.path.normpath(root / folder)}" for folder in config.include_dirs),
        *(f"-D{define.removeprefix('-D')}" for define in config.defines),
    ]


def _make_flags(tree: Tree, language: str) -> list[str]:
    """The standard, macros and include folders that the top Makefile always passes."""
    name = next((n for n in ("GNUmakefile", "makefile", "Makefile") if n in tree.build_files), None)
    if name is None:
        return []
    text = Makefile(tree.root, name).expand(_MAKE_VARIABLES[language], certain=True)
    try:
        words = split_command(re.sub(r"`[^`]*`", "\0", text))
    except ValueError:
        return []
    flags: list[str] = []
    for option, value, spelling in parse_arguments(words):
        if re.search(r"[\0$]|@\w+@", option + value):
            continue
        if (
            (option in ("-D", "-U") and re.match(r"\w+(\(.*\))?(=|$)", value))
            or (option in INCLUDE_DIR_OPTIONS and value and os.path.isdir(tree.root / value))
            or re.fullmatch(r"-std=.+|-ansi|-pthread|-fopenmp", option)
        ):
            flags += spelling
    return flags
