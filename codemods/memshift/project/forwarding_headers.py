r"""Headers that let `#include "inc\wave.h"` and `#include "Wave.H"` work as they do on Windows."""

import os
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from memshift.core.model import Unit
from memshift.core.paths import IGNORES_CASE
from memshift.project.include_search import IncludeSearch
from memshift.project.platforms import platform_of_header
from memshift.project.source_reader import SourceReader
from memshift.project.system_headers import is_system_header
from memshift.project.tree import Tree

# The real path is in a flag, where verification turns it to the copy. A header that does have the
# name, such as a library's, goes first.
_HEADER = """\
#if __has_include_next("{name}")
#include_next "{name}"
#else
#include MEMSHIFT_INCLUDE_{index}
#endif
"""


def with_forwarding_headers(
    units: Sequence[Unit],
    sources: Iterable[str],
    tree: Tree,
    reader: SourceReader,
    search: IncludeSearch,
) -> list[Unit]:
    misspelt = {
        path: pairs
        for path in sources
        if path not in tree.companions
        if (pairs := set(_misspelt(path, tree, reader, search)))
    }
    if not misspelt:
        return list(units)

    def arguments(unit: Unit) -> tuple[str, ...]:
        files = (unit.path, *(tree.real(match.name) for _, match in search.reachable(unit.path)))
        pairs = {pair for path in files for pair in misspelt.get(path or "", ())}
        # With Microsoft's extensions, clang turns the separators before it looks.
        turned = {(name.replace("\\", "/"), target) for name, target in pairs}
        pairs |= {(name, target) for name, target in turned if target != f"<{name}>"}
        # A name that stands for two files stays unfound, and blocks.
        counts = Counter(name for name, _ in pairs)
        targets = {name: target for name, target in sorted(pairs) if counts[name] == 1}
        macros = (f"-DMEMSHIFT_INCLUDE_{at}={each}" for at, each in enumerate(targets.values()))
        folder = [f"-I{_folder_with(tuple(targets))[1]}"] if targets else []
        return (*unit.arguments, *folder, *macros)

    return [replace(unit, arguments=arguments(unit)) for unit in units]


def _misspelt(
    path: str, tree: Tree, reader: SourceReader, search: IncludeSearch
) -> Iterator[tuple[str, str]]:
    """Each name that only Windows would find, and how to include that header here."""
    for include in reader.includes(path) if os.name != "nt" else ():
        match, plain = search.find(path, include), include.path.lower()
        if match and match.is_misspelt and not include.name.startswith("/"):
            yield include.name, f'"{tree.root / match.name}"'
        differs = "\\" in include.name or (plain != include.name and not IGNORES_CASE)
        is_systems = is_system_header(plain) or platform_of_header(plain) == "windows"
        if differs and is_systems and not match:
            yield include.name, f"<{plain}>"


@cache
def _folder_with(names: tuple[str, ...]) -> tuple[tempfile.TemporaryDirectory[str], Path]:
    """It lasts as long as the process. The path lies so deep in it that no `..` leads out."""
    folder = tempfile.TemporaryDirectory(prefix="memshift-headers-")
    start = Path(folder.name, *"_" * max(name.split("/").count("..") for name in names))
    start.mkdir(parents=True, exist_ok=True)
    for index, name in enumerate(names):
        header = start / name
        header.parent.mkdir(parents=True, exist_ok=True)
        header.write_bytes(os.fsencode(_HEADER.format(name=name, index=index)))
    return folder, start
