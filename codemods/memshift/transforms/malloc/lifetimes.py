"""The fields whose block lives exactly as long as their object, so that nobody else may free it."""

from collections import defaultdict
from functools import cache, cached_property

from memshift.flow.bodies import Body
from memshift.flow.graph import Frame, Graph
from memshift.ir.declarations import Field
from memshift.ir.ops import Call, Copy, Load, Member, Op, Store, Value
from memshift.ir.types import Struct, Type, target_of
from memshift.transforms.malloc.family import blocks_in, union
from memshift.transforms.malloc.slots import Slots


class Lifetimes:
    def __init__(self, graph: Graph, slots: Slots) -> None:
        self._graph, self._slots = graph, slots
        self._is_tied = cache(self._find_is_tied)

    def loose(self, frame: Frame, value: Value) -> int:
        """The blocks that get to a value other than from such a field."""
        origins = self._slots.origins(frame, value)
        return union(self._loose_from(*each) for each in origins) if origins else -1

    def _loose_from(self, frame: Frame, value: Value, op: Op | None) -> int:
        """What outside code supplies was judged where it got it."""
        if (
            isinstance(op, Load)
            and op.field
            and not self._graph.program.is_public(op.field.owner.path)
        ):
            writers = self._index[0][op.field]
            stored = ((f, op) for body, op in writers for f in self._graph.frames_of.get(body, ()))
            is_supplied = bool(writers) and all(
                isinstance(each, Store)
                and not any(o for _, _, o in self._slots.origins(f, each.source))
                for f, each in stored
            )
            if is_supplied or self._is_tied(op.field):
                return 0
        return blocks_in(self._graph, self._graph.solver[frame.base + value]) if op else 0

    def _find_is_tied(self, field: Field) -> bool:
        """Only what makes an object sets it, and whatever frees an object frees it too."""
        if field.in_union or field.owner in self._overwritten:
            return False
        writers, frees = self._index
        ends = [body for body, value in frees[field.owner] if not self._is_new(body, value)]
        return (
            bool(ends)
            and all(self._always_frees(body, field) for body in ends)
            and all(isinstance(op, Store) and self._is_new(b, op.base) for b, op in writers[field])
        )

    @cached_property
    def _overwritten(self) -> set[Type | None]:
        """The structs that are assigned, filled or copied whole, other than when they are new."""
        found = set[Type | None]()
        for body in self._graph.program.bodies:
            for op in body.function.ops:
                operation = isinstance(op, Call) and self._graph.summaries.byte_operation(op)
                places = [op.target, op.source] if isinstance(op, Copy) else []
                places += (
                    (op.arguments[i] for i in operation.objects)
                    if isinstance(op, Call) and operation
                    else ()
                )
                old = (each for each in places if not self._is_new(body, each))
                found.update(target_of(body.types[body.plain(each)]) for each in old)
        return found

    def _is_new(self, body: Body, value: Value) -> bool:
        made = [body.definitions.get(each) for each in body.sources(value)]
        return all(isinstance(op, Call) and op in self._graph.allocations for op in made)

    def _always_frees(self, body: Body, field: Field) -> bool:
        """It tests nothing first but that, and what it tests to free the object."""
        freed = [(call, body.plain(value)) for call, value in self._freed_in(body)]
        ends = (call for call, value in freed if target_of(body.types[value]) is field.owner)
        shared = set.intersection(*(set(body.guards(call.block)) for call in ends))

        def is_field(value: Value) -> bool:
            op = body.definitions.get(body.plain(value))
            return isinstance(op, Load) and op.field == field

        for call in (call for call, value in freed if is_field(value)):
            tests = (body.null_test(*guard) for guard in set(body.guards(call.block)) - shared)
            if all(test and is_field(test[0]) for test in tests):
                return True
        return False

    def _freed_in(self, body: Body) -> list[tuple[Call, Value]]:
        """A function that takes a struct as such is that struct's destructor, and is judged too."""
        return [
            (call, value)
            for call in body.calls
            for index, value in enumerate(call.arguments)
            if not isinstance(target_of(body.types[value]), Struct)
            if self._graph.summaries.deallocator_at(call, index)
        ]

    @cached_property
    def _index(
        self,
    ) -> tuple[
        dict[Field, list[tuple[Body, Store | Member]]], dict[Type | None, list[tuple[Body, Value]]]
    ]:
        writers, frees = defaultdict(list), defaultdict(list)
        for body in self._graph.program.bodies:
            for op in body.function.ops:
                if isinstance(op, (Store, Member)) and op.field:
                    writers[op.field].append((body, op))
            for _, value in self._freed_in(body):
                frees[target_of(body.types[body.plain(value)])].append((body, value))
        return writers, frees
