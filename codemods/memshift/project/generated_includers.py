"""What a build system writes only to include the project's files: for unity, or to precompile."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from memshift.project.command_line import INCLUDE_DIR_OPTIONS, parse_arguments
from memshift.project.source_reader import includes_in
from memshift.project.tree import language_of

_LARGEST = 1 << 20
_NOTHING_ELSE = re.compile(
    rb"(?:\s+|/\*.*?\*/|(?://|#[ \t]*(?:include|pragma|ifdef __cplusplus|endif))[^\n]*)*+", re.S
)
_UNITY = re.compile(r"(?:Unity[/\\]unity_\w+|-unity\d+)\.\w+\Z")  # CMake's and Meson's
_PRECOMPILED = re.compile(r"\.[gp]ch\Z")


def is_cmakes_header(file: str) -> bool:
    """The header that CMake precompiles, or the empty source that it does so with."""
    return os.path.basename(file).startswith("cmake_pch.")


def unity_members(source: str) -> list[str]:
    """The sources that a unity file stands for. Empty for any other file."""
    members = _only_includes(source) if _UNITY.search(source) else []
    return members if all(language_of(each) and os.path.isfile(each) for each in members) else []


def _only_includes(file: str) -> list[str]:
    """What it includes, if it does no more: by its path where that is plain, else by its name."""
    if not (os.access(file, os.R_OK) and os.path.isfile(file)) or os.path.getsize(file) > _LARGEST:
        return []
    text = Path(file).read_bytes()
    names = [each.name for each in includes_in(text)] if _NOTHING_ELSE.fullmatch(text) else []
    beside = (os.path.join(os.path.dirname(file), name) for name in names)
    return [
        os.path.normpath(path) if os.path.isfile(path) else name
        for name, path in zip(names, beside, strict=True)
    ]


class PrecompiledHeaders:
    """A precompiled header hides every edit, so commands get the headers that it was made from."""

    def __init__(self, root: Path, compiled: Sequence[tuple[str, str]]) -> None:
        """`compiled` has each header that the build precompiles, after the file that it makes."""
        self._sources = {_PRECOMPILED.sub("", output): file for output, file in compiled}
        self._headers = cache(self._headers_for)
        self._namesakes = cache(lambda name: list(map(str, root.rglob(glob.escape(name)))))

    def expanded(self, words: Sequence[str], directory: str) -> list[str]:
        if not any(word.startswith("-include") for word in words):
            return list(words)
        arguments = list(parse_arguments(list(_unwrapped(words[1:]))))
        folders = ("", *(each.value for each in arguments if each.option in INCLUDE_DIR_OPTIONS))
        result, seen = [words[0]], set[str]()
        for option, value, own in arguments:
            if option not in ("-include", "-include-pch"):
                result += own
                continue
            headers = self._headers(_PRECOMPILED.sub("", value), directory, folders)
            for header in headers or ([value] if option == "-include" else []):
                result += () if header in seen else ("-include", header)
                seen.add(header)
        return result

    def _headers_for(self, name: str, directory: str, folders: Sequence[str]) -> list[str]:
        places = [os.path.normpath(os.path.join(directory, folder, name)) for folder in folders]
        for place in places:
            if os.path.isfile(place):
                return (is_cmakes_header(place) and _only_includes(place)) or [name]
            if place in self._sources:
                return [self._sources[place]]
            if os.path.exists(place + ".gch") or os.path.exists(place + ".pch"):
                namesakes = self._namesakes(os.path.basename(name))
                return namesakes if len(namesakes) == 1 else []
        return []


def _unwrapped(words: Sequence[str]) -> Iterator[str]:
    """CMake gives clang `-Xclang -include -Xclang FILE`."""
    for at, word in enumerate(words):
        neighbours = (*words[max(at - 1, 0) : at], *words[at + 1 : at + 2])
        if word != "-Xclang" or {"-include", "-include-pch"}.isdisjoint(neighbours):
            yield word
