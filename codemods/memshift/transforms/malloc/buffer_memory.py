"""Zero-copy OpenCL buffers, and whether the memory behind each has room for a rounded size."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from memshift.core.model import Change
from memshift.core.sites import Site
from memshift.csource.tree import SourceTree
from memshift.flow.graph import Frame, Graph
from memshift.flow.origins import Origin, origins
from memshift.flow.tokens import Mark
from memshift.ir.declarations import Field, Symbol
from memshift.ir.ops import Call, Load, Math, Member, Value
from memshift.transforms.malloc.family import Family, FamilyUse
from memshift.transforms.malloc.slots import Slots
from memshift.transforms.rule import Claim


class _Arguments(NamedTuple):
    flags: int
    size: int
    memory: int


BUFFER_MAKERS = {
    "clCreateBuffer": _Arguments(1, 2, 3),
    "clCreateBufferWithProperties": _Arguments(2, 3, 4),
}
_USE_HOST_PTR = 1 << 3
_SIZE_MULTIPLE = 64
_PADDED_LAYOUT = re.compile(rb"MEMSHIFT_LAYOUT\s*\([^,]*,\s*(\w+),[^;]*MEMSHIFT_PAD_64")


@dataclass
class Buffer:
    maker: str
    call: Call
    is_padded: bool = False
    """Some memory behind it is, or is about to be."""
    is_mixed: bool = False
    """Something else may be behind it too."""
    causes: dict[str, Change] = field(default_factory=dict)
    """The changes of this run that pad it, by name."""


class BufferMemory:
    def __init__(
        self,
        graph: Graph,
        tree: SourceTree,
        family: Family,
        padded: Mapping[Site, Change | None],
        claims: Sequence[Claim],
    ) -> None:
        self._graph, self._tree, self._padded = graph, tree, padded
        self._arrays = {(claim.struct, claim.field): claim.change for claim in claims}
        self._slots = Slots(graph, family)
        self._allocators: dict[Call, list[FamilyUse]] = defaultdict(list)
        for chain in (chain for use in family.uses for chain in use.chains):
            self._allocators[chain.allocation.call].append(chain.use)

    def unrounded(self) -> Iterator[Buffer]:
        graph = self._graph
        found: dict[Site, Buffer] = {}
        for name, places in BUFFER_MAKERS.items():
            for body, call in graph.program.calls_to.get(Symbol(name), ()):
                if len(call.arguments) <= places.memory:
                    continue
                flags, size, memory = (call.arguments[index] for index in places)
                frames = graph.frames_of[body]
                is_rounded = all(self._is_rounded(frame, size) for frame in frames)
                if self._uses_host_memory(body.constant(flags)) and not is_rounded:
                    buffer = found.setdefault(call.site, Buffer(name, call))
                    for frame in frames:
                        self._trace(buffer, frame, memory)
        return (found[site] for site in sorted(found) if found[site].is_padded)

    def _uses_host_memory(self, flags: int | None) -> bool:
        """Flags that are computed count if the project names the one in question at all."""
        if flags is None:
            return self._tree.has_word(b"CL_MEM_USE_HOST_PTR")
        return bool(flags & _USE_HOST_PTR)

    def _sources(self, frame: Frame, value: Value) -> Iterator[Origin]:
        """Through memory too. A load is listed before what was stored."""
        pending, seen = [(frame, value)], set()
        for start, each in pending:
            for origin in origins(self._graph, start, start.base + each):
                yield origin
                source, _, op = origin
                if not isinstance(op, Load) or self._is_padded_array(op.field):
                    continue
                if (slot := self._slots.of(source, op)) not in seen:
                    seen.add(slot)
                    pending += [(f, store.source) for f, store in self._slots.stores.get(slot, ())]

    def _is_rounded(self, frame: Frame, size: Value) -> bool:
        found = [each for each in self._sources(frame, size) if not isinstance(each[2], Load)]
        return bool(found) and all(_is_multiple(*each) for each in found)

    def _trace(self, buffer: Buffer, start: Frame, memory: Value) -> None:
        graph = self._graph
        for frame, value, op in self._sources(start, memory):
            bits = graph.solver[frame.base + value]
            if isinstance(op, Member) and (op.field.owner, op.field.name) in self._arrays:
                self._add(buffer, self._arrays[op.field.owner, op.field.name])
            elif isinstance(op, Load) and self._is_padded_array(op.field):
                buffer.is_padded = True
            elif isinstance(op, Load) or op in graph.allocations:
                is_foreign = bits & (
                    graph.tokens.known(Mark.UNTRACKED) | graph.tokens.known(Mark.BUFFER)
                )
                is_stored = isinstance(op, Load) and self._slots.of(frame, op) in self._slots.stores
                buffer.is_mixed |= bool(bits & graph.tokens.known(Mark.UNTRACKED))
                if not is_stored:
                    buffer.is_mixed |= bool(is_foreign) or not bits & graph.tokens.starts
                    for allocation in graph.tokens.allocations(bits):
                        self._add_allocation(buffer, allocation.call)
            else:
                buffer.is_mixed = True

    def _add_allocation(self, buffer: Buffer, call: Call) -> None:
        placements = [use.placement for use in self._allocators.get(call, ())]
        if change := self._padded.get(call.site):
            self._add(buffer, change)
        elif placements and all(each and each.size_multiple > 1 for each in placements):
            buffer.is_padded = True
        else:
            buffer.is_mixed = True

    @staticmethod
    def _add(buffer: Buffer, change: Change) -> None:
        buffer.is_padded, buffer.causes[change.name] = True, change

    def _is_padded_array(self, member: Field | None) -> bool:
        """Whether an earlier run has made it a pointer to padded memory."""
        record = self._graph.program.record(member.owner) if member else None
        text = self._tree.texts.get(record.site.path) if record else None
        if not (member and record and text) or member.name != record.fields[-1].name:
            return False
        layout = re.compile(rb"MEMSHIFT_LAYOUT\s*\([^;]*;").search(text.code, record.site.offset)
        padded = _PADDED_LAYOUT.match(layout[0]) if layout else None
        return padded is not None and padded[1].decode() == member.name


def _is_multiple(frame: Frame, value: Value, op: object) -> bool:
    values = (op.left, op.right) if isinstance(op, Math) and op.operator in "*&" else ()
    numbers = map(frame.body.constant, (value, *values))
    if any(number is not None and number % _SIZE_MULTIPLE == 0 for number in numbers):
        return True
    return isinstance(op, Call) and op.callee == Symbol("memshift_round_size")
