"""The places in memory where the project keeps pointers: what it stores there, and frees from."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from functools import cached_property
from typing import NamedTuple

from memshift.flow.bodies import Body
from memshift.flow.graph import Frame, Graph
from memshift.flow.origins import Origin, origins, step_back
from memshift.flow.solver import Node
from memshift.ir.declarations import Field, Symbol
from memshift.ir.ops import Load, Math, Member, Shift, Store, Value
from memshift.ir.types import Pointer, element_of, target_of
from memshift.transforms.malloc.family import Family, union


class Stored(NamedTuple):
    frame: Frame
    op: Store


class Slots:
    """A slot is one of the graph's cells."""

    def __init__(
        self,
        graph: Graph,
        family: Family,
        called_unread: Set[Symbol] = frozenset(),
        in_unread_objects: Set[Field] = frozenset(),
    ) -> None:
        self._graph, self._family, self._called_unread = graph, family, called_unread
        self._in_unread_objects = in_unread_objects
        self._stores_in: dict[Body, list[Store]] = {}
        self._origins: dict[tuple[Frame, Value], list[Origin]] = {}

    def of(self, frame: Frame, op: Load | Store) -> Node:
        graph = self._graph
        is_store = isinstance(op, Store)
        type_ = graph.program.resolve(op.type) if is_store else frame.body.types[op.value]  # type: ignore[union-attr]
        return graph.memory.cell(frame.base + op.base, op.field, type_)

    def stores_in(self, body: Body) -> list[Store]:
        """Of what could be an address, null included."""
        if body not in self._stores_in:
            carries, stores = self._graph.layouts.can_hold_address, body.function.ops
            self._stores_in[body] = [
                op for op in stores if isinstance(op, Store) and op.base and carries(op.type)
            ]
        return self._stores_in[body]

    @cached_property
    def stores(self) -> dict[Node, list[Stored]]:
        """Constants are left out."""
        found = defaultdict(list)
        for frame in self._graph.frames:
            constants = frame.body.function.constants
            for op in self.stores_in(frame.body):
                if op.source and op.source not in constants:
                    found[self.of(frame, op)].append(Stored(frame, op))
        return dict(found)

    def origins(self, frame: Frame, value: Value) -> list[Origin]:
        """Where a pointer comes from, arithmetic aside."""
        if (frame, value) not in self._origins:
            self._origins[frame, value] = self._origins_of([(frame, value)])
        return self._origins[frame, value]

    def _origins_of(self, pointers: Iterable[tuple[Frame, Value]]) -> list[Origin]:
        found, seen = [], dict.fromkeys(pointers)
        pending = list(seen)
        for pair in pending:
            inner, origin = self.step_back(*pair)
            found += [origin] if origin else []
            pending += (fresh := dict.fromkeys(each for each in inner if each not in seen))
            seen |= fresh
        return found

    def step_back(
        self, frame: Frame, value: Value
    ) -> tuple[list[tuple[Frame, Value]], Origin | None]:
        """The values that a pointer is taken from, and itself if it is an origin."""
        inner, is_open = step_back(self._graph, frame, value)
        if not is_open:
            return inner, None
        origin = frame, value, frame.body.definitions.get(value)
        bases = [(frame, base) for base in _bases(origin)]
        return inner + bases, None if bases else origin

    @cached_property
    def freed(self) -> list[tuple[Frame, Value]]:
        """The arguments of `free`."""
        return [
            (each.frame, argument)
            for use in self._family.uses
            if use.name == "free"
            for each in use.invocations
            if each.is_written
            for argument in each.call.arguments[use.block_argument :][:1]
        ]

    @cached_property
    def freed_origins(self) -> list[Origin]:
        return self._origins_of(self.freed)

    @cached_property
    def freers(self) -> dict[Node, list[Frame]]:
        """For each slot, the functions that load from it what is then freed."""
        found = defaultdict(list)
        for frame, _, op in self.freed_origins:
            if isinstance(op, Load):
                found[self.of(frame, op)].append(frame)
        return dict(found)

    def behind_unseen_callers(self, frame: Frame, value: Value, is_address: bool = False) -> int:
        """A field may hold what it does in any instance, if unread code calls the function that
        reads it, or has such an object at hand."""
        return union(
            blocks
            for source, field, blocks in self.members_behind(frame, value, is_address)
            if source in self.orphans or field in self._in_unread_objects
        )

    def in_fields(self, fields: Set[Field]) -> int:
        """What they or their elements hold, in any object."""
        held = (self._by_field.get(each, 0) | self._by_array.get(each, 0) for each in fields)
        return union(held) & self._graph.tokens.starts

    def members_behind(
        self, frame: Frame, value: Value, is_address: bool
    ) -> Iterator[tuple[Frame, Field, int]]:
        """Where a pointer is read from a field or its elements, with what any object has there."""
        starts = self._graph.tokens.starts
        for source, _, op in origins(self._graph, frame, frame.base + value):
            if isinstance(op, (Load, Member)) and op.field and isinstance(op, Member) == is_address:
                yield source, op.field, self._by_field.get(op.field, 0) & starts
            elif isinstance(op, Load) and not is_address:
                for field in self.fields_of(source, op.base):
                    yield source, field, self._by_array.get(field, 0) & starts

    @cached_property
    def orphans(self) -> set[Frame]:
        """The functions that unread code calls, and all that they call."""
        pending = [f for f in self._graph.frames if f.body.function.symbol in self._called_unread]
        found = set(pending)
        for frame in pending:
            callees = (each for frames in frame.callees.values() for each in frames)
            pending += (fresh := {each for each in callees if each not in found})
            found |= fresh
        return found

    @cached_property
    def _by_field(self) -> dict[Field | None, int]:
        found: dict[Field | None, int] = defaultdict(int)
        for frame, op in (each for stores in self.stores.values() for each in stores):
            found[op.field] |= self._graph.solver[frame.base + op.source] if op.field else 0
        return found

    def in_any_instance(self, frame: Frame, load: Load) -> int:
        """What a field holds, or the elements of an array that a field leads to."""
        if load.field:
            return self._by_field.get(load.field, 0)
        return union(self._by_array.get(field, 0) for field in self.fields_of(frame, load.base))

    @cached_property
    def _by_array(self) -> dict[Field, int]:
        found: dict[Field, int] = defaultdict(int)
        for frame in self._graph.frames:
            for op in frame.body.function.ops:
                if not isinstance(op, (Load, Member, Store)) or not op.field:
                    continue
                type_ = op.field.type
                element = target_of(type_) if isinstance(type_, Pointer) else element_of(type_)
                if isinstance(element, Pointer):
                    array = frame.base + (op.source if isinstance(op, Store) else op.value)
                    cell = self._graph.memory.existing_cell(
                        array, self._graph.program.resolve(element)
                    )
                    found[op.field] |= 0 if cell is None else self._graph.solver[cell]
        return found

    def fields_of(self, frame: Frame, address: Value) -> Iterator[Field]:
        pending = [address]
        for value in pending:
            for op in map(frame.body.definitions.get, frame.body.sources(value)):
                if isinstance(op, (Load, Member)) and op.field:
                    yield op.field
                elif isinstance(op, Shift) and op.base not in pending:
                    pending.append(op.base)

    def writes(self, frame: Frame, slot: Node) -> Iterator[Store]:
        return (op for op in self.stores_in(frame.body) if self.of(frame, op) == slot)


def stepped_member(body: Body, op: Shift) -> Field | None:
    """The pointer member from whose address it steps on to others."""
    member = body.definitions.get(body.plain(op.base))
    is_pointer = isinstance(member, Member) and isinstance(member.field.type, Pointer)
    return member.field if isinstance(member, Member) and is_pointer else None


def _bases(origin: Origin) -> tuple[Value, ...]:
    match origin[2]:
        case Shift(base=base) | Member(base=base):
            return (base,)
        case Math(left=left, right=right):
            return left, right
    return ()
