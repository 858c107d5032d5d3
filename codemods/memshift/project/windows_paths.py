"""Paths that were written on Windows, as they read on this system."""

import os
import re
from collections.abc import Iterator, Sequence

from memshift.project.command_line import (
    FORCED_INCLUDE_OPTIONS,
    INCLUDE_DIR_OPTIONS,
    parse_arguments,
)

_DRIVE = re.compile(r"[A-Za-z]:(?=[/\\])")
_PATH_OPTIONS = ("", *INCLUDE_DIR_OPTIONS, *FORCED_INCLUDE_OPTIONS)


def has_drive(path: str) -> bool:
    """As it was written, or as `local_path` gives it."""
    return bool(_DRIVE.match(path.removeprefix("/"))) or path.startswith("\\\\")


def local_path(path: str) -> str:
    """On another system a drive becomes a folder at the top, so that the path stays absolute."""
    path = path.replace("\\", "/")
    return f"/{path[0].upper()}{path[1:]}" if os.name != "nt" and _DRIVE.match(path) else path


def as_on_disk(path: str) -> str:
    """An absolute path, with each part in the case that it has here."""
    path = os.path.normpath(path)
    folder, name = os.path.split(path)
    if not name or os.path.exists(path):
        return path
    folder = as_on_disk(folder)
    try:
        alike = (each for each in sorted(os.listdir(folder)) if each.lower() == name.lower())
    except (OSError, ValueError):
        return os.path.join(folder, name)
    return os.path.join(folder, next(alike, name))


def with_local_paths(words: Sequence[str]) -> Iterator[str]:
    """The arguments of a command, given without its compiler."""
    for option, value, written in parse_arguments(words):
        if option in _PATH_OPTIONS:
            yield from filter(None, (option, local_path(value)))
        else:
            yield from written


def with_paths_on_disk(words: Sequence[str], directory: str) -> Iterator[str]:
    """The same, with each path that leads somewhere made absolute and given its case."""
    for option, value, written in parse_arguments(words):
        path = as_on_disk(os.path.join(directory, value)) if option in _PATH_OPTIONS else ""
        yield from filter(None, (option, path)) if os.path.exists(path) else written
