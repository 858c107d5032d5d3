r"""Headers that let `#include "inc\wave.h"` and `#include "Wave.H"` work as they do on Windows."""

import os
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from memshift.core.model import Unit
from memshift.project.include_search import IncludeSearch
from memshift.project.source_reader import SourceReader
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
    matches = (
        search.find(path, include)
        for path in sources
        if path not in tree.companions
        for include in reader.includes(path)
    )
    if not any(match and match.is_misspelt for match in matches):
        return list(units)
    return [replace(unit, arguments=_arguments(unit, tree, search)) for unit in units]


def _arguments(unit: Unit, tree: Tree, search: IncludeSearch) -> tuple[str, ...]:
    pairs = {(i.name, match.name) for i, match in search.reachable(unit.path) if match.is_misspelt}
    # A name that leaves its folder, or stands for two files, stays unfound and blocks.
    targets = {
        name: target
        for name, target in sorted(pairs)
        if {"", ".."}.isdisjoint(name.split("/")) and sum(name == n for n, _ in pairs) == 1
    }
    if not targets:
        return unit.arguments
    paths = (tree.root / target for target in targets.values())
    macros = (f'-DMEMSHIFT_INCLUDE_{index}="{path}"' for index, path in enumerate(paths))
    return (*unit.arguments, f"-I{_folder_with(tuple(targets)).name}", *macros)


@cache
def _folder_with(names: tuple[str, ...]) -> tempfile.TemporaryDirectory[str]:
    """It lasts as long as the process."""
    folder = tempfile.TemporaryDirectory(prefix="memshift-headers-")
    for index, name in enumerate(names):
        header = Path(folder.name, name)
        header.parent.mkdir(parents=True, exist_ok=True)
        header.write_bytes(os.fsencode(_HEADER.format(name=name, index=index)))
    return folder
