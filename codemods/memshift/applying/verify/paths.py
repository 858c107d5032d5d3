"""Paths into the project become paths into its copy."""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from memshift.applying.verify.build_folders import former_roots
from memshift.project.model import Project
from memshift.project.root import relative_path

# What stands before an absolute path. `$(top)/src` and `"$top"/src` are not the folder `/src`.
_PATH_START = re.compile(
    rb"""(?:^|[\s=,:;(\[<>|`]|file://|(?<![\w)}])["'@]|(?<![\w/.$-])-[A-Za-z]+\\?["']?)\Z"""
)
_LONGEST_START = 24
PATH_END = rb"(?![\w.+~-])"


def replace_paths(text: bytes, paths: re.Pattern[bytes], new: Callable[[bytes], bytes]) -> bytes:
    """Replace each match that starts an absolute path."""

    def replacement(found: re.Match[bytes]) -> bytes:
        start = found.start()
        starts_path = _PATH_START.search(text, max(0, start - _LONGEST_START), start)
        return new(found[0]) if starts_path else found[0]

    return paths.sub(replacement, text)


class PathMap:
    def __init__(self, project: Project, parent: Path) -> None:
        self.root = project.root
        # With plain characters only, the new path needs no quoting in any build file.
        self.copy = parent / re.sub(r"[^\w.+-]", "_", project.root.name or "root", flags=re.ASCII)
        folders = {os.environ.get("PWD", ""), *(unit.directory for unit in project.units)}
        folders |= {word for unit in project.units for word in unit.arguments if word[:1] == "/"}
        names = {*map(os.fsencode, _names_of_root(self.root, folders)), *former_roots(self.root)}
        spellings = {n.replace(b" ", space) for n in names for space in (b" ", b"\\ ", b"$ ")}
        either = b"|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))
        self._roots = re.compile(b"(?:%b)%b" % (either, PATH_END))

    def move_path(self, path: str) -> str:
        """Where an absolute path leads in the copy. One outside the project stays as it is."""
        folder, name = os.path.split(path)
        # A link keeps its own name, because quoted includes are found beside it.
        for real in (os.path.join(os.path.realpath(folder), name), os.path.realpath(path)):
            if inside := relative_path(real, self.root):
                return os.path.normpath(self.copy / inside)
        return path

    def move_text(self, text: bytes) -> bytes:
        return replace_paths(text, self._roots, lambda _: os.fsencode(self.copy))

    def for_reader(self, output: str) -> str:
        """A tool's output, with the project's own names for files."""
        return output.replace(f"{self.copy}/", "").replace(str(self.copy), ".")


def _names_of_root(root: Path, paths: Iterable[str]) -> set[str]:
    """The root, and the symlinks to it through which `paths` go."""
    folders = {str(folder) for path in paths for folder in (Path(path), *Path(path).parents)}
    others = (f for f in folders if f[0] == "/" and not relative_path(f, root))
    return {str(root), *(folder for folder in others if os.path.realpath(folder) == str(root))}
