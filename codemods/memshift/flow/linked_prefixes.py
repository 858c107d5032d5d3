"""A declared allocator that links the prefixes of its blocks, from which other code finds them."""

from memshift.flow.bodies import Body
from memshift.flow.graph import Frame, Graph
from memshift.flow.tokens import Allocation
from memshift.ir.ops import Cast, Op, Shift, Store
from memshift.ir.types import Struct, Type, target_of


class LinkedPrefixes:
    """A step over such a prefix leads to any of the allocator's objects, as in a collector."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._linked = 0

    def note(self, allocator: Body, allocation: Allocation) -> None:
        graph = self._graph
        for value in (each for result in allocator.returned for each in allocator.sources(result)):
            op = allocator.definitions.get(value)
            if isinstance(op, Shift) and (prefix := self._stepped_over(allocator, op)):
                copies = allocator.copies([allocator.plain(op.base)])
                stores = (each for each in allocator.users_of(copies) if isinstance(each, Store))
                if not any(each.source in copies for each in stores):
                    continue
                if prefix not in graph.linked_prefixes:
                    graph.linked_prefixes[prefix], self._linked = graph.solver.new(), 0
                graph.flow(
                    allocation.node, graph.linked_prefixes[prefix], graph.transfers.objects_only
                )

    def settle(self) -> None:
        graph = self._graph
        for frame in graph.frames[self._linked :] if graph.linked_prefixes else ():
            for op in () if self._is_declared(frame) else frame.body.function.ops:
                if (prefix := self._stepped_over(frame.body, op)) in graph.linked_prefixes:
                    assert prefix
                    graph.flow(graph.linked_prefixes[prefix], frame.base + op.value)
        self._linked = len(graph.frames)

    def _is_declared(self, frame: Frame) -> bool:
        return frame.body.function.name in self._graph.summaries.declared_names

    def _stepped_over(self, body: Body, op: Op) -> Type | None:
        """The struct in `prefix + 1`, or in `(char *)prefix + sizeof *prefix`."""
        if not isinstance(op, Shift):
            return None
        moved, value = op.stride * (body.constant(op.amount) or 0), op.base
        while not isinstance(type_ := target_of(body.types[value]), Struct):
            if not isinstance(cast := body.definitions.get(value), Cast):
                return None
            value = cast.operand
        return type_ if moved == self._graph.layouts.size(type_) else None
