"""Paths into the project become paths into its copy."""

import os
import re
from collections.abc import Callable, Iterable
from os.path import isabs
from pathlib import Path

from memshift.applying.verify.build_folders import former_roots, outside_build_folders
from memshift.core.paths import slashed
from memshift.project.model import Project
from memshift.project.root import relative_path

# What stands before an absolute path. `$(top)/src` and `"$top"/src` are not the folder `/src`.
_PATH_START = re.compile(
    rb"""(?:^|[\s=,:;(\[<>|`]|file://|(?<![\w)}])["'@]|(?<![\w/.$-])-[A-Za-z]+\\?["']?)\Z"""
)
_LONGEST_START = 24
_IS_WINDOWS = os.name == "nt"
_DRIVE = re.compile(rb"[A-Za-z]\$?:")
PATH_END = rb"(?![\w.+~-])"


def replace_paths(text: bytes, paths: re.Pattern[bytes], new: Callable[[bytes], bytes]) -> bytes:
    """Replace each match that starts an absolute path."""

    def replacement(found: re.Match[bytes]) -> bytes:
        start = found.start()
        starts_path = _PATH_START.search(text, max(0, start - _LONGEST_START), start)
        return new(found[0]) if starts_path or _DRIVE.match(found[0]) else found[0]

    return paths.sub(replacement, text)


class PathMap:
    def __init__(self, project: Project, parent: Path, commands: Iterable[str] = ()) -> None:
        """The build folders that `commands` name outside the project are copied beside it."""
        self.root = project.root
        named = {each for command in commands for each in outside_build_folders(command, self.root)}
        outside = sorted(each for each in named if named.isdisjoint(each.parents))
        top = Path(os.path.commonpath([self.root, *outside]))
        # With plain characters only, the new path needs no quoting in any build file.
        self.top = parent / re.sub(r"[^\w.+-]", "_", top.name or "root", flags=re.ASCII)
        self.copies = {each: self.top / each.relative_to(top) for each in (self.root, *outside)}
        self.copy = self.copies[self.root]
        folders = {os.environ.get("PWD", ""), *(unit.directory for unit in project.units)}
        folders |= {word for unit in project.units for word in unit.arguments if isabs(word)}
        names = {*map(os.fsencode, _names_of_root(self.root, folders)), *former_roots(self.root)}
        moves = dict.fromkeys(names, self.copy) | {bytes(f): to for f, to in self.copies.items()}
        self._new = {
            _folded(old.replace(b" ", space)): new.replace(b" ", space)
            for name, copy in moves.items()
            for old, new in zip(_spellings(name), _spellings(bytes(copy)), strict=True)
            for space in (b"\\ ", b"$ ", b" ")
        }
        either = b"|".join(map(re.escape, sorted(self._new, key=len, reverse=True)))
        self._roots = re.compile(b"(?:%b)%b" % (either, PATH_END), re.IGNORECASE * _IS_WINDOWS)

    def move_path(self, path: str) -> str:
        """Where an absolute path leads in the copy. One outside the project stays as it is."""
        folder, name = os.path.split(path)
        # A link keeps its own name, because quoted includes are found beside it.
        for real in (os.path.join(os.path.realpath(folder), name), os.path.realpath(path)):
            if copy := self.copy_of(real):
                return os.path.normpath(copy)
        return path

    def copy_of(self, real: str) -> Path | None:
        places = ((copy, relative_path(real, folder)) for folder, copy in self.copies.items())
        return next((copy / inside for copy, inside in places if inside), None)

    def move_text(self, text: bytes) -> bytes:
        return replace_paths(text, self._roots, lambda old: self._new[_folded(old)])

    def for_reader(self, output: str) -> str:
        """A tool's output, with the project's own names for files."""
        for copy in dict.fromkeys((str(self.copy), slashed(self.copy))):
            output = output.replace(f"{copy}/", "").replace(copy + os.sep, "").replace(copy, ".")
        return output


def _spellings(path: bytes) -> list[bytes]:
    """On Windows: as it is, and as in JSON, CMake, Ninja's two ways and MSYS."""
    if not _IS_WINDOWS:
        return [path]
    native, forward = path.replace(b"/", b"\\"), path.replace(b"\\", b"/")
    escaped = (each.replace(b":", b"$:") for each in (native, forward))
    mounted = re.sub(rb"\A(\w):", lambda drive: b"/" + drive[1].lower(), forward)
    return [native, native.replace(b"\\", b"\\\\"), forward, *escaped, mounted]


def _folded(path: bytes) -> bytes:
    return path.lower() if _IS_WINDOWS else path


def _names_of_root(root: Path, paths: Iterable[str]) -> set[str]:
    """The root, and the symlinks to it through which `paths` go."""
    folders = {str(folder) for path in paths for folder in (Path(path), *Path(path).parents)}
    others = (f for f in folders if isabs(f) and not relative_path(f, root))
    return {str(root), *(folder for folder in others if os.path.realpath(folder) == str(root))}
