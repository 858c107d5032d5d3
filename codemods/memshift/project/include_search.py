"""Where a source's includes are, worked out from their names alone."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from memshift.project.source_reader import Include, SourceReader
from memshift.project.system_headers import is_system_header
from memshift.project.tree import Tree, language_of, shared_folders, template_output

# Folders of stand-ins for what other platforms lack.
_OTHER_PLATFORM = re.compile(
    r"(?:^|/)(?:win(?:32|64|ce|dows)?|msvc\w*|mingw\w*|vs\d+|vc\d+|(?:ms)?dos|os2|vms)(?:/|$)",
    re.IGNORECASE,
)


class Match(NamedTuple):
    name: str
    """The header, which may be a symlink."""
    folder: str | None
    """What must be on the include path for it. None if it lies beside its includer."""
    is_misspelt: bool = False
    """Only Windows would find it: the name has a backslash, or a letter in the other case."""


class IncludeSearch:
    def __init__(self, tree: Tree, reader: SourceReader) -> None:
        self.ungenerated: set[str] = set()
        """The templates of headers that were looked for, but that the build has yet to make."""
        self._tree = tree
        self._reader = reader
        self._by_basename: dict[str, list[str]] = defaultdict(list)
        self._shadowing: set[str] = set()
        self._matches: dict[tuple[str, Include], Match | None] = {}
        self._templates: dict[str, list[str]] = defaultdict(list)
        self._code_folders = {posixpath.dirname(name) for name in tree.files if language_of(name)}
        for name in (*tree.files, *tree.links):
            parts = name.split("/")
            if output := template_output(parts[-1]):
                self._templates[output].append(name)
            self._by_basename[parts[-1].lower()].append(name)
            for depth in (1, 2):
                if len(parts) >= depth and is_system_header("/".join(parts[-depth:])):
                    self._shadowing.add("/".join(parts[:-depth]))

    def find(self, includer: str, include: Include) -> Match | None:
        key = (posixpath.dirname(includer), include)
        if key not in self._matches:
            self._matches[key] = self._nearest(*key) or self._as_on_windows(*key)
        return self._matches[key]

    def reachable(self, source: str) -> list[tuple[Include, Match]]:
        """Every include that `source` leads to, and that names a file of the project."""
        found: list[tuple[Include, Match]] = []
        pending, seen = [source], {source}
        for includer in pending:
            real = self._tree.real(includer)
            for include in self._reader.includes(real) if real else ():
                if match := self.find(includer, include):
                    found.append((include, match))
                    if match.name not in seen:
                        seen.add(match.name)
                        pending.append(match.name)
        return found

    def flags(self, source: str, found: Sequence[tuple[Include, Match]]) -> list[tuple[str, str]]:
        """Options and the folders that they add, nearest first. The root is an empty name."""
        flags: dict[tuple[str, str], None] = {}
        for include, (_, folder, _) in found:
            if folder in self._shadowing:
                # With -I, the project's string.h would replace the system's.
                flags["-iquote" if include.quoted else "-idirafter", folder] = None
            elif folder is not None:
                flags["-I", folder] = None
        home = posixpath.dirname(source)
        return sorted(
            flags, key=lambda flag: (_foreign(flag[1], home), -shared_folders(flag[1], home))
        )

    def _nearest(self, home: str, include: Include) -> Match | None:
        if include.quoted:
            beside = posixpath.normpath(posixpath.join(home, include.name))
            if beside in self._tree:
                return Match(beside, None)
        elif is_system_header(include.name):
            return None
        wanted = posixpath.normpath(include.name)
        candidates = [
            (name, name.removesuffix(wanted).rstrip("/"))
            for name in self._by_basename.get(posixpath.basename(wanted).lower(), ())
            if name == wanted or name.endswith("/" + wanted)
        ]
        if is_system_header(wanted) or wanted == "config.h":
            candidates = [
                (name, folder) for name, folder in candidates if not _foreign(folder, home)
            ]
        if templates := self._templates.get(posixpath.basename(wanted)):
            candidates = [pair for pair in candidates if self._could_be_made(pair[0], templates)]
            if not candidates and not is_system_header(wanted):
                self.ungenerated.update(templates)

        def distance(candidate: tuple[str, str]) -> tuple[bool, int, bool, int, str]:
            name, folder = candidate
            nearness = shared_folders(folder, home)
            return (
                _foreign(folder, home),
                -nearness,
                name in self._tree.ignored,
                name.count("/"),
                name,
            )

        return Match(*min(candidates, key=distance)) if candidates else None

    def _as_on_windows(self, home: str, include: Include) -> Match | None:
        wanted = include.path.lower()
        if is_system_header(wanted):
            return None
        beside = posixpath.normpath(posixpath.join(home.lower(), wanted))
        found = [
            name
            for name in self._by_basename.get(posixpath.basename(wanted), ())
            if name.lower() == beside or f"/{name.lower()}".endswith("/" + wanted)
        ]
        # With the very name at hand, it was passed over for a reason.
        if not found or any(f"/{name}".endswith("/" + include.name) for name in found):
            return None
        best = min(found, key=lambda n: (n.lower() != beside, -shared_folders(n, home), n))
        return Match(best, None, is_misspelt=True)

    def _could_be_made(self, header: str, templates: Sequence[str]) -> bool:
        """A namesake among the sources of a bundled library is that library's own."""
        folder = posixpath.dirname(header)
        return (
            folder not in self._code_folders
            or folder in map(posixpath.dirname, templates)
            or self._tree.looks_generated(header)
        )


def _foreign(folder: str, home: str) -> bool:
    return bool(_OTHER_PLATFORM.search(folder)) and not _OTHER_PLATFORM.search(home)
