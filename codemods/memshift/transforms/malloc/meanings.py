"""The malloc family, and which of its functions a name is or stands in for, on which heap."""

import re
from functools import cache
from typing import NamedTuple

from memshift.core.model import Placement
from memshift.core.sites import Site
from memshift.csource.tree import SourceTree
from memshift.flow.array_news import NEW
from memshift.flow.program import Program
from memshift.ir.declarations import Symbol
from memshift.transforms.malloc.runtime_names import placement_from

ALLOCATORS = frozenset((
    "malloc", "calloc", "realloc", "reallocarray", "aligned_alloc", "memalign", "posix_memalign",
    "strdup", "strndup",
))  # fmt: skip
RELEASES = frozenset(("free", "realloc", "reallocarray", "malloc_usable_size", "malloc_size"))
"""They hand their first argument to libc's heap, which has to know it."""
FAMILY = ALLOCATORS | RELEASES

_RUNTIME_NAME = re.compile(r"memshift_(aligned_|usm_|placed_|object_|)(\w+)")
_GENERATED_NAME = re.compile(r"\w+?_(posix_memalign|[a-z]+)")
_RUNTIME_SPELLINGS = {"usable_size": "malloc_usable_size", "alloc": "memalign"}


class Meaning(NamedTuple):
    name: str
    heap: str
    placement: Placement | None = None


class Meanings:
    def __init__(self, program: Program, tree: SourceTree) -> None:
        self._program, self._tree = program, tree
        self.of = cache(self._find)

    def _find(self, callee: Symbol | None) -> Meaning | None:
        if callee is None:
            return None
        name = self._program.library_name(callee)
        if name == "malloc" and (place := callee.scope.removeprefix(NEW)):
            placed = placement_from(b"," + place.encode())
            return Meaning(name, placed.memory, placed)
        if name in FAMILY:
            return Meaning(name, "libc")
        if ours := _RUNTIME_NAME.fullmatch(name):
            plain, heap = _RUNTIME_SPELLINGS.get(ours[2], ours[2]), ours[1].rstrip("_") or "libc"
            placement = {"aligned": Placement(), "usm": Placement("usm")}.get(heap)
            return Meaning(plain, heap, placement) if plain in FAMILY else None
        for body in self._program.functions.get(callee, ()):
            placement = self._generated_placement(body.function.site)
            if placement and (generated := _GENERATED_NAME.fullmatch(callee.name)):
                return Meaning(generated[1], placement.memory, placement)
        return None

    def _generated_placement(self, site: Site) -> Placement | None:
        """That of the MEMSHIFT_ALLOCATORS which defines a function, if one does."""
        text = self._tree.texts.get(site.path)
        if not text or not text.data.startswith(b"MEMSHIFT_ALLOCATORS", site.offset):
            return None
        return placement_from(text.code[site.offset : text.code.find(b")", site.offset)])


def written_name(callee: Symbol) -> str:
    """`new` and `delete` are calls of `malloc` and `free` only to the analysis."""
    if callee.name in ("malloc", "free") and callee.scope:
        return NEW if callee.name == "malloc" else callee.scope
    return callee.name
