"""The standard, macros and include folders that a project's Makefiles always pass."""

import os
import posixpath
import re
from collections.abc import Iterator

from memshift.project.command_line import INCLUDE_DIR_OPTIONS, parse_arguments, split_command
from memshift.project.makefile import Makefile
from memshift.project.tree import Tree

_NAMES = ("GNUmakefile", "makefile", "Makefile")
# What make's built-in rules and automake's rules put on a command.
_PREPROCESSOR = "$(DEFS) $(DEFAULT_INCLUDES) $(INCLUDES) $(AM_CPPFLAGS) $(CPPFLAGS)"
_COMMANDS = {
    "c": f"$(CC) {_PREPROCESSOR} $(AM_CFLAGS) $(CFLAGS)",
    "c++": f"$(CXX) {_PREPROCESSOR} $(AM_CXXFLAGS) $(CXXFLAGS)",
}
_UNKNOWN = re.compile(r"[\0$]|@\w+@")
_DIALECT = re.compile(r"-std=.+|-finput-charset=.+|-ansi|-pthread|-fopenmp")


class MakeFlags:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._found: dict[tuple[str, str], list[str]] = {}

    def for_folder(self, folder: str, language: str) -> list[str]:
        """From the nearest Makefile at or above it that has any. Paths start at the root."""
        key = (folder, language)
        if key not in self._found:
            flags = list(self._read(folder, language))
            if folder and not flags:
                flags = self.for_folder(posixpath.dirname(folder), language)
            self._found[key] = flags
        return self._found[key]

    def _read(self, folder: str, language: str) -> Iterator[str]:
        for option, value, words in parse_arguments(self._words(folder, language)):
            if _UNKNOWN.search(option + value):
                continue
            if option in INCLUDE_DIR_OPTIONS:
                path = posixpath.normpath(posixpath.join(folder, value))
                if value and os.path.isdir(self._tree.root / path):
                    yield option + path
            elif option in ("-D", "-U"):
                yield from words if re.match(r"\w+(\(.*\))?(=|$)", value) else ()
            elif _DIALECT.fullmatch(option):
                yield option

    def _words(self, folder: str, language: str) -> list[str]:
        paths = (posixpath.join(folder, name) for name in _NAMES)
        path = next((path for path in paths if path in self._tree.build_files), None)
        if path is None:
            return []
        text = Makefile(self._tree.root, path).expand(_COMMANDS[language], certain=True)
        try:
            return split_command(re.sub(r"`[^`]*`", "\0", text))
        except ValueError:  # a quote was closed in a part that could not be expanded
            return []
