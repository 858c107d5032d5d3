"""The line that defines a struct's shift. It is also how later runs know the struct."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from memshift.core.model import Placement
from memshift.core.sites import Span
from memshift.csource.tree import SourceTree

SUFFIXES = ("shift", "malloc", "calloc", "realloc", "reallocarray", "memalign", "posix_memalign")
"""Of the names that a marker defines."""
_MARKER = re.compile(
    rb"\bMEMSHIFT_(SHIFTED|CARVED)\s*\(\s*(\w+)\s*,\s*(?:struct\s+)?(?:\w*::)*(\w+)\s*,"
    rb"\s*(\w+)\s*,\s*(\w+)\s*,([\w\s|]*)\)"
)


@dataclass(frozen=True)
class Marker:
    path: str
    offset: int
    """From where its names can be used: its own place, or that of their declaration."""
    prefix: str
    struct: str
    array: str
    """Empty for a carved tail."""
    gaps: int
    gaps_span: Span
    placement: Placement


def markers_in(tree: SourceTree) -> Iterator[Marker]:
    for path, text in tree.texts.items():
        for found in _MARKER.finditer(text.code) if b"MEMSHIFT_" in text.data else ():
            kind, prefix, struct, third, alignment, flags = map(bytes.decode, found.groups())
            is_carved = kind == "CARVED"
            if text.directive_at(found.start()) or is_carved != third.isdecimal():
                continue
            placement = Placement(
                memory="usm" if "MEMSHIFT_USM" in flags else "aligned",
                alignment=int(alignment) if alignment.isdecimal() else "page",
                size_multiple=64 if "MEMSHIFT_PAD_64" in flags else 1,
                mapped="MEMSHIFT_MAPPED" in flags,
            )
            ahead = text.code.find(declaration_text(prefix).encode(), 0, found.start())
            offset = found.start() if ahead < 0 else ahead
            marker = Marker(path, offset, prefix, struct, third, 0, found.span(4), placement)
            yield replace(marker, array="", gaps=int(third)) if is_carved else marker


def declaration_text(prefix: str) -> str:
    return f"MEMSHIFT_DECLARE_SHIFT({prefix})"


def marker_text(prefix: str, struct: str, array: str, gaps: int, placement: Placement) -> str:
    flags = {
        "MEMSHIFT_USM": placement.memory == "usm",
        "MEMSHIFT_PAD_64": placement.size_multiple == 64,
        "MEMSHIFT_MAPPED": placement.mapped,
    }
    alignment = "MEMSHIFT_PAGE" if placement.alignment == "page" else placement.alignment
    rest = f"{alignment}, {' | '.join(flag for flag, on in flags.items() if on) or 0}"
    if array:
        return f"MEMSHIFT_SHIFTED({prefix}, {struct}, {array}, {rest})"
    return f"MEMSHIFT_CARVED({prefix}, {struct}, {gaps}, {rest})"
