"""Function bodies that the parser is not given, since a reading would not use them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from memshift.core.sites import Span
from memshift.csource.spans import holds
from memshift.csource.tree import SourceTree
from memshift.frontend.reader import Request
from memshift.ir.functions import Reading

_Part = tuple[str, int, int, bytes]
"""A file, two offsets in it, and what is to stand first there."""
_SPACES = bytes(byte if byte in b"\r\n" else 32 for byte in range(256))
_LEAST_BYTES = 4096
"""Less saves too little for the risk of a second parse."""


class Blank(NamedTuple):
    path: str
    span: Span
    """Of the whole function."""
    brace: int

    def is_compiled(self, reading: Reading) -> bool:
        skipped = reading.skipped.get(self.path)
        return skipped is not None and not holds(skipped, self.span[0])


def blanked(request: Request, tree: SourceTree, parts: Iterable[_Part]) -> Request:
    """With spaces for these parts of its files, and every line where it was."""
    overlays, files = dict(request.overlays), dict[str, bytearray]()
    for path, start, end, first in parts:
        if path not in files:
            files[path] = bytearray(overlays.get(path, tree[path].data))
        data = files[path]
        data[start:end] = first + data[start + len(first) : end].translate(_SPACES)
    overlays |= {path: bytes(data) for path, data in files.items()}
    return replace(request, overlays=tuple(overlays.items()))


def with_empty_bodies(request: Request, tree: SourceTree, blanks: Iterable[Blank]) -> Request:
    return blanked(request, tree, ((b.path, b.brace, b.span[1] - 1, b"{") for b in blanks))


def as_prototypes(request: Request, tree: SourceTree, blanks: Iterable[Blank]) -> Request:
    return blanked(request, tree, ((b.path, b.brace, b.span[1], b";") for b in blanks))


def settled_bodies(request: Request, tree: SourceTree) -> list[Blank]:
    """Those that an earlier reading has, and that no `#if` can change."""
    found = list(_settled(request, tree))
    return found if sum(each.span[1] - each.brace for each in found) >= _LEAST_BYTES else []


def _settled(request: Request, tree: SourceTree) -> Iterator[Blank]:
    for path, (start, end), _ in request.settled:
        if path.endswith(".h") or request.asks_for(path, (start, end)):
            continue  # a header's bodies are few and small
        head, _, body = tree[path].code[start:end].partition(b"{")
        is_balanced = body.endswith(b"}") and body.count(b"{") + 1 == body.count(b"}")
        if is_balanced and head.rstrip().endswith(b")") and b"#" not in head + body:
            yield Blank(path, (start, end), start + len(head))
