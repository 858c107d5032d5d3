"""What the runtime calls each function, in a placement."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable

from memshift.core.model import Edit, Placement
from memshift.csource.names import Names
from memshift.csource.runtime_include import add_runtime_include
from memshift.csource.tree import SourceTree

_MALLOC_ALIGNMENT = 16
FOLLOWERS = {
    "free": "memshift_free",
    "realloc": "memshift_realloc",
    "reallocarray": "memshift_realloc",
    "malloc_usable_size": "memshift_usable_size",
    "malloc_size": "memshift_usable_size",
}
"""They take a block of any heap, and leave libc's to libc."""


def is_built_in(placement: Placement) -> bool:
    return placement == Placement(placement.memory)


def heap_name(placement: Placement) -> str:
    return "mapped" if placement.mapped else placement.memory


def placement_arguments(placement: Placement) -> str:
    alignment = placement.alignment
    flags = {
        "MEMSHIFT_USM": placement.memory == "usm",
        "MEMSHIFT_PAD_64": placement.size_multiple == 64,
        "MEMSHIFT_MAPPED": placement.mapped,
    }
    start = "MEMSHIFT_PAGE" if alignment == "page" else max(alignment, _MALLOC_ALIGNMENT)
    return f"{start}, {' | '.join(flag for flag, on in flags.items() if on) or 0}"


def placement_from(arguments: bytes) -> Placement:
    """Read back the arguments of a MEMSHIFT_ALLOCATORS."""
    _, alignment, flags, *_ = *arguments.split(b","), b"", b""
    return placement_of(alignment.strip(), flags)


def placement_of(alignment: bytes, flags: bytes) -> Placement:
    number = int(alignment) if alignment.isdigit() else _MALLOC_ALIGNMENT
    return Placement(
        memory="usm" if b"MEMSHIFT_USM" in flags else "aligned",
        alignment="page" if alignment in (b"MEMSHIFT_PAGE", b"0") else number,
        size_multiple=64 if b"MEMSHIFT_PAD_64" in flags else 1,
        mapped=b"MEMSHIFT_MAPPED" in flags,
    )


class Families:
    """A placement that the runtime has no names for gets a family in each file that uses it."""

    def __init__(
        self, tree: SourceTree, names: Names, places: Iterable[tuple[str, int, Placement]]
    ) -> None:
        self._tree, self._names = tree, names
        offsets: dict[tuple[str, Placement], list[int]] = defaultdict(list)
        for path, offset, placement in places:
            if not is_built_in(placement):
                offsets[path, placement].append(offset)
        self._defined = {key: self._define(*key, offsets[key]) for key in offsets}

    def name(self, function: str, path: str, placement: Placement) -> str:
        function = "memalign" if function == "aligned_alloc" else function
        if is_built_in(placement):
            return f"memshift_{placement.memory}_{function}"
        return f"{self._defined[path, placement][0]}_{function}"

    def definition(self, path: str, placement: Placement) -> list[Edit]:
        return [] if is_built_in(placement) else self._defined[path, placement][1]

    def _define(
        self, path: str, placement: Placement, offsets: list[int]
    ) -> tuple[str, list[Edit]]:
        text, arguments = self._tree[path], placement_arguments(placement)
        pattern = rb"MEMSHIFT_ALLOCATORS\((\w+), %b\)" % re.escape(arguments.encode())
        if present := re.search(pattern, text.code[: min(offsets)]):
            around = set(self._tree.branches_at(path, present.start()))
            if all(around <= set(self._tree.branches_at(path, at)) for at in offsets):
                return present[1].decode(), []
        stem = re.sub(r"\W|^(?=\d)", "_", posixpath.basename(path).partition(".")[0], flags=re.A)
        wanted = f"{stem}_{heap_name(placement)}"
        prefix = self._names.fresh(wanted)
        while self._tree.has_word(f"{prefix}_malloc".encode()):
            prefix = self._names.fresh(wanted)
        place = self._after_the_include(text.data, offsets)
        lead = "\n" * (text.data[place - 1 : place] not in (b"", b"\n"))
        line = f"{lead}\nMEMSHIFT_ALLOCATORS({prefix}, {arguments})\n"
        line += "\n" * bool(text.data[place : text.line_end(place)].strip())
        reason = "defines the allocators for this placement"
        return prefix, [Edit(path, place, place, line.encode(), reason)]

    @staticmethod
    def _after_the_include(data: bytes, offsets: list[int]) -> int:
        """Where the runtime's header would go if it were not there yet."""
        unaware = data.replace(b"memshift.h", b"memshift_h")
        pairs = enumerate(zip(unaware, add_runtime_include(unaware, offsets), strict=False))
        differs = next((offset for offset, (old, new) in pairs if old != new), None)
        return len(data) if differs is None else data.rfind(b"\n", 0, differs) + 1
