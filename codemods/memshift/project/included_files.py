"""The files that are C because a source includes them, whatever their names."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from memshift.core.model import Unit
from memshift.project.source_reader import Include, SourceReader
from memshift.project.sources import include_path
from memshift.project.tree import Tree

_COMPUTED_INCLUDE = re.compile(rb"#[ \t]*include[ \t]+(\w+)")


def included_files(tree: Tree, listed: Sequence[Unit], reader: SourceReader) -> frozenset[str]:
    folders, forced = include_path(tree, listed)
    by_basename: dict[str, list[str]] = defaultdict(list)
    for name in tree.others:
        by_basename[posixpath.basename(name).lower()].append(name)

    def named_by(includer: str, include: Include) -> set[str]:
        namesakes = by_basename.get(posixpath.basename(include.path).lower(), ())
        if not namesakes:
            return set()
        places = {*folders, *([posixpath.dirname(includer)] if include.quoted else [])}
        paths = {posixpath.normpath(posixpath.join(place, include.path)) for place in places}
        # `<version>` and `<map>` are the C++ library's, and not the project's files of that name.
        if not (include.quoted or re.search("[./]", include.path)):
            return {name for name in paths & tree.others if _is_text(tree, name)}
        tail = "/" + include.path.lower()
        alike = (name for name in namesakes if f"/{name.lower()}".endswith(tail))
        return paths & tree.others or {name for name in alike if _is_text(tree, name)}

    found = forced & tree.others
    pending = {*(tree.files - tree.ignored), *(unit.path for unit in listed), *found}
    seen: set[str] = set()
    while pending:
        seen |= pending
        written = ((path, include) for path in pending for include in reader.includes(path))
        for includer, include in (*written, *_computed(seen, reader)):
            found |= named_by(includer, include)
        pending = found - seen
    return frozenset(found)


def _is_text(tree: Tree, path: str) -> bool:
    if not os.access(tree.root / path, os.R_OK):
        return False
    with (tree.root / path).open("rb") as file:
        start = file.read(1024)
    return b"\0" not in start and not start.startswith(b"#!")


def _computed(paths: Iterable[str], reader: SourceReader) -> Iterator[tuple[str, Include]]:
    """What `#include BODY` names, after `#define BODY "body.txt"` in any file."""
    texts = {path: reader.read(path) for path in paths}
    users: dict[bytes, list[str]] = defaultdict(list)
    for path, text in texts.items():
        for macro in _COMPUTED_INCLUDE.findall(text):
            users[macro].append(path)
    if not users:
        return
    definition = re.compile(rb'define[ \t]+(%b)[ \t]+["<]([^">\r\n]+)' % b"|".join(users))
    for text in texts.values():
        for macro, name in definition.findall(text):
            yield from ((path, Include(os.fsdecode(name), True)) for path in users[macro])
