"""Which blocks a pointer to a struct can really point at, of all that share a `void *` with it."""

from collections import defaultdict
from functools import cache, cached_property

from memshift.flow.graph import Frame, Graph
from memshift.flow.origins import origins
from memshift.ir.ops import Member, Op, Opaque, Shift, Value
from memshift.ir.types import Struct, Type, target_of


class BlockTypes:
    """Only escapes are narrowed by this. A free is rewritten for whatever may reach it."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self.seen_as = cache(self._seen_as)
        self._first_scalars = cache(self._find_first_scalars)

    def at(self, frame: Frame, value: Value) -> int:
        """The blocks that a value may be the start of, by the struct that it was last taken for."""
        graph, found = self._graph, 0
        blocks = graph.solver[frame.base + value] & graph.tokens.starts
        pending, seen = [(frame, value)] * bool(blocks), {(frame, value)}
        for start, each in pending:
            for source, origin, op in origins(graph, start, start.base + each, _is_struct_pointer):
                type_ = source.body.types[origin]
                bases = [] if _is_struct_pointer(type_) else [(source, v) for v in _bases(op)]
                if not bases:
                    bits = graph.solver[source.base + origin]
                    found |= (bits | bits >> 1) & self.seen_as(target_of(type_))
                pending += (fresh := [pair for pair in bases if pair not in seen])
                seen.update(fresh)
        return found & blocks

    def _seen_as(self, view: Type | None) -> int:
        """All but those that were measured for, or converted to, only structs unlike it."""
        if not isinstance(view, Struct) or not view.path:
            return -1
        typed = related = 0
        for type_, blocks in self._by_struct.items():
            typed |= blocks
            related |= blocks if self._is_related(type_, view) else 0
        return ~typed | related

    def _is_related(self, one: Struct, other: Struct) -> bool:
        layouts = self._graph.layouts
        if one.name == other.name or (one, other) in self._casts or (other, one) in self._casts:
            return True
        if layouts.contains(one, other) or layouts.contains(other, one):
            return True
        is_alike = not self._first_scalars(one).isdisjoint(self._first_scalars(other))
        return is_alike and (layouts.starts_like(one, other) or layouts.starts_like(other, one))

    def _find_first_scalars(self, type_: Struct) -> set[tuple[type, int]]:
        """Most pairs differ in these, and are too many to remember."""
        layouts = self._graph.layouts
        first = layouts.leaves_at(type_, 0) or layouts.leaves(type_)
        return {(type(leaf.type), layouts.size(leaf.type)) for leaf in first}

    @cached_property
    def _by_struct(self) -> dict[Struct, int]:
        found: dict[Struct, int] = defaultdict(int)
        for allocation in self._graph.allocations.values():
            for type_ in allocation.types | allocation.terms.types:
                if isinstance(type_, Struct) and type_.path:
                    found[type_] |= allocation.start
        return found

    @cached_property
    def _casts(self) -> set[tuple[Type | None, Type]]:
        return {(target_of(view.source.type), view.target) for view in self._graph.views}


def _bases(op: Op | None) -> tuple[Value, ...]:
    if isinstance(op, (Member, Shift)):
        return (op.base,)
    return op.operands if isinstance(op, Opaque) else ()


def _is_struct_pointer(type_: Type) -> bool:
    target = target_of(type_)
    return isinstance(target, Struct) and bool(target.path)
