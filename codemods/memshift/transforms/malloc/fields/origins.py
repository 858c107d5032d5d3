"""A source, as a verdict describes it: which kind of memory it is, and how that is aligned."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from memshift.core.model import Origin, OriginKind, Placement
from memshift.core.sites import Site
from memshift.csource.tree import SourceTree
from memshift.flow.array_news import NEW, array_new_at
from memshift.flow.bodies import Body
from memshift.flow.roles import callee_name
from memshift.ir.declarations import Symbol
from memshift.ir.ops import Call, Global, Local, Text
from memshift.ir.types import Array, Pointer, Type, element_of
from memshift.project.placement import SMALLEST_PAGE, least_bytes
from memshift.transforms.malloc.fields.makers import kind_made_by
from memshift.transforms.malloc.fields.network import Network
from memshift.transforms.malloc.fields.places import Places
from memshift.transforms.malloc.fields.tokens import (
    Block,
    Payload,
    Reach,
    Result,
    Source,
    Storage,
    Unseen,
)
from memshift.transforms.malloc.meanings import Meaning, Meanings, written_name
from memshift.transforms.malloc.runtime_names import placement_from

_LIBC_ALIGNMENT = 16
_MMAP_DESCRIPTOR = 4
_DECLARED_ALIGNMENT = re.compile(rb"\b(?:MEMSHIFT_ALIGNED|_Alignas|alignas)\s*\(\s*(\d+)\s*\)")


class Memory(NamedTuple):
    """What one source gives, at its start."""

    kind: OriginKind
    name: str
    site: Site
    alignment: int = 0
    token: Site | None = None
    """For the malloc family: what a request has to name to move it."""
    is_data: bool = True
    """Not a literal, nor a variable with no array of numbers in it."""


class Origins:
    def __init__(self, network: Network, places: Places, tree: SourceTree) -> None:
        self._network, self._places, self._tree = network, places, tree
        self._program, self._meaning = network.program, Meanings(network.program, tree).of
        self.memories = cache(lambda source: list(dict.fromkeys(self._memories(source))))

    def origin(self, reach: Reach, memory: Memory) -> Origin:
        site, text = memory.site, self._tree.texts.get(memory.site.path)
        return Origin(
            path=site.path if text else "",
            line=text.position(site.offset)[0] if text else 0,
            kind=memory.kind,
            name=memory.name,
            carved=reach.inside,
            alignment=reach.alignment if reach.inside else memory.alignment,
        )

    def _memories(self, source: Source) -> Iterator[Memory]:
        match source:
            case Block():
                yield from self._of_block(source)
            case Result(body, call, callee):
                yield self._of_result(body, call, callee)
            case Storage(op):
                yield self._of_storage(op)
            case Payload(name, site, placement):
                yield Memory(placement.memory, name, site, least_bytes(placement.alignment))
            case Unseen(way, name, site):
                yield Memory(way, name, site)

    def _of_block(self, block: Block) -> Iterator[Memory]:
        """One for each allocator that a wrapper may get it from."""
        body, call, role = block
        name, meaning = callee_name(call), self._meaning(call.callee)
        if call.callee and written_name(call.callee) == NEW and meaning:
            yield _of_new(call.site, meaning.placement)._replace(token=call.site)
            return
        if meaning:
            asked = None if role.alignment is None else call.arguments[role.alignment]
            yield _on_heap(meaning, name, call.site, call.site, asked and body.constant(asked))
            return
        if call.callee and call.callee not in self._program.functions:
            yield self._of_result(body, call, call.callee)
            return
        leaves = list(self._leaves(call, set()))
        for callee, address in leaves:
            if meaning := self._meaning(callee):
                token = call.site if call.callee else address or call.site
                yield _on_heap(meaning, name or meaning.name, call.site, token, None)
            else:
                yield Memory("outside", callee.name if callee else name, call.site)
        if not leaves:
            yield Memory("unknown", name, call.site)

    def _leaves(self, call: Call, seen: set[Call]) -> Iterator[tuple[Symbol | None, Site | None]]:
        """Each function that gets the memory, with where its address is taken if it is."""
        seen.add(call)
        pointed_at = (each and (each.symbol, each.site) for each in self._places.targets[call])
        targets = [(call.callee, None)] if call.callee else list(pointed_at) or [None]
        for callee, address in (each or (None, None) for each in targets):
            role = self._network.summaries.allocator(callee) if callee else None
            if not (callee and role and role.inner) or self._meaning(callee):
                yield callee, address
                continue
            own = {each for body in self._program.functions[callee] for each in body.calls}
            for inner in (each for each in role.inner if each in own and each not in seen):
                yield from ((leaf, None) for leaf, _ in self._leaves(inner, seen))

    def _of_result(self, body: Body, call: Call, callee: Symbol | None) -> Memory:
        name = self._program.library_name(callee) or callee_name(call)
        kind: OriginKind = kind_made_by(name) or "outside"
        if name.startswith("mmap") and len(call.arguments) > _MMAP_DESCRIPTOR:
            is_anonymous = body.constant(call.arguments[_MMAP_DESCRIPTOR]) is not None
            kind = kind if is_anonymous else "file"
        elif name.startswith("MapViewOfFile"):
            kind = "file"
        return Memory(kind, name, call.site, SMALLEST_PAGE if kind in ("mmap", "file") else 0)

    def _of_storage(self, op: Local | Global | Text) -> Memory:
        if isinstance(op, Text):
            return Memory("static", "a string literal", op.site, is_data=False)
        is_array = self._has_array(op.type)
        if isinstance(op, Global):
            return Memory("static", op.symbol.name, op.site, is_data=is_array)
        text = self._tree.texts.get(op.site.path)
        if (place := array_new_at(self._tree, op)) is not None:
            return _of_new(op.site, placement_from(b"," + place) if place else None)
        if text and not op.site.in_macro and text.token_at(op.site.offset).text in (b"new", b"::"):
            return Memory("new", "new", op.site)
        if op.name.startswith(("std::", "operator new")):
            return Memory("new", op.name, op.site)
        code, at = text.code if text else b"", op.site.offset
        start = max(code.rfind(mark, 0, at) for mark in (b";", b"{", b"}")) + 1
        declared = _DECLARED_ALIGNMENT.search(code, start, at)
        return Memory(
            "stack", op.name, op.site, int(declared[1]) if declared else 0, None, is_array
        )

    def _has_array(self, type_: Type) -> bool:
        """Of anything but pointers."""
        leaves = self._network.layouts.leaves(element_of(type_))
        data = [leaf for leaf in leaves if not isinstance(leaf.type, Pointer)]
        return any(isinstance(type_, Array) or leaf.is_array for leaf in data)


def _of_new(site: Site, placement: Placement | None) -> Memory:
    if placement:
        return Memory(placement.memory, "new[]", site, least_bytes(placement.alignment))
    return Memory("new", "new[]", site)


def _on_heap(meaning: Meaning, name: str, site: Site, token: Site, asked: int | None) -> Memory:
    if placement := meaning.placement:
        alignment = max(least_bytes(placement.alignment), asked or 0)
        return Memory(placement.memory, name, site, alignment, token)
    if meaning.heap == "libc":
        return Memory("libc", name, site, max(_LIBC_ALIGNMENT, asked or 0), token)
    return Memory("libc" if meaning.heap == "object" else "unknown", name, site)
