"""The opening directives that many units share, and that are worth parsing only once."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from memshift.csource.tree import SourceTree
from memshift.frontend.reader import Request

# A macro's value would be spelled in the wrong file, which does not matter to feature macros.
_LINE = re.compile(
    rb"""[ \t]*(\#)[ \t]*(?:include[ \t]*(?:<([\w/.-]+)>|"([\w/.-]+)")"""
    rb"""|define[ \t]+(\w+|_\w+[ \t]+\d\w*))[ \t]*(?:/\*[^*\n]*\*/[ \t]*)?\r?\n"""
)
_WORTH_PRECOMPILING = 5


class Prefix(NamedTuple):
    text: bytes
    flags: tuple[str, ...]


def shared_prefixes(tree: SourceTree, requests: Sequence[Request]) -> dict[int, tuple[Prefix, int]]:
    """By a request's index: the longest that enough others have too, and where it ends there."""
    options = {index: _prefixes(tree, request) for index, request in enumerate(requests)}
    chosen: dict[int, tuple[Prefix, int]] = {}
    for length in range(max(map(len, options.values()), default=0), 0, -1):
        groups: dict[Prefix, list[int]] = defaultdict(list)
        for index, own in options.items():
            if len(own) >= length and index not in chosen:
                groups[own[length - 1][0]].append(index)
        # A longer one saves only its own part, and costs the whole.
        least = _WORTH_PRECOMPILING * (1 if length == 1 else 2)
        for group in (each for each in groups.values() if len(each) >= least):
            chosen |= {index: options[index][length - 1] for index in group}
    return chosen


def _prefixes(tree: SourceTree, request: Request) -> list[tuple[Prefix, int]]:
    """One for each `#include` that the file opens with."""
    is_forced = request.c_linkage or any(
        f in ("-include", "-imacros", "cuda") for f in request.flags
    )
    if is_forced or len(tree.includers(request.path)) > 1:
        return []
    ours = {offset for offset, _ in tree.includes[request.path]}
    is_first_reading = not any(
        (request.known, request.places, request.elsewhere, request.settled, request.overlays)
    )
    found, text, position = [], b"", 0
    source = tree[request.path]
    data = dict(request.overlays).get(request.path, source.data)
    for directive in source.directives:
        match = _LINE.match(data, directive.start)
        if not match or source.code[position : directive.start].strip():
            break
        system, quoted, macro = match.groups()[1:]
        position = match.end()
        if macro:
            text += b"#define %b\n" % macro
            continue
        if (quoted or match.start(1) in ours) and (request.is_cxx or not is_first_reading):
            break
        if quoted and (beside := (tree.root / request.path).parent / os.fsdecode(quoted)).exists():
            quoted = os.fsencode(beside)
        text += b"#include <%b>\n" % system if system else b'#include "%b"\n' % quoted
        found.append((Prefix(text, request.flags), position))
    return found
