"""The extra arguments of variadic functions, from each call to each `va_arg`."""

from collections import defaultdict
from itertools import product

from memshift.core.sites import Site
from memshift.flow.bodies import Body
from memshift.flow.graph import Graph, Operand
from memshift.flow.solver import Node
from memshift.flow.tokens import Mark
from memshift.ir.types import VOID_POINTER, Pointer, Struct, Type, is_untyped, target_of

_Place = Body | None
"""A variadic function reads its own arguments. One that is handed a list may read anyone's."""


class Varargs:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._given: dict[_Place, dict[Type, Node]] = defaultdict(dict)
        self._taken: dict[_Place, dict[Type, tuple[Node, Site]]] = defaultdict(dict)
        self._is_read: set[tuple[_Place, Type]] = set()
        self._waiting: dict[tuple[_Place, Type], list[Node]] = defaultdict(list)

    def give(self, callee: Body, argument: Operand) -> None:
        graph, type_, target = self._graph, argument.type, target_of(argument.type)
        if not graph.layouts.can_hold_address(type_):
            return
        if target and not is_untyped(target):
            graph.seed(argument.node, graph.token_for(target))
        for place in (callee, None):
            if type_ not in self._given[place]:
                self._given[place][type_] = graph.solver.new()
                self._join(place, [type_], list(self._taken[place]))
            graph.flow(argument.node, self._given[place][type_])
            self._unify(argument.node, place, type_)

    def take(self, reader: Body, value: Operand, site: Site) -> None:
        graph, signature = self._graph, reader.function.signature
        if not graph.layouts.can_hold_address(value.type):
            return
        place = reader if signature and signature.variadic else None
        if value.type not in self._taken[place]:
            self._taken[place][value.type] = graph.solver.new(), site
            self._join(place, list(self._given[place]), [value.type])
        graph.copy(self._taken[place][value.type][0], value.node, value.type)
        if value.type is not VOID_POINTER and not isinstance(target_of(value.type), Struct):
            graph.seed(value.node, Mark.UNTRACKED)

    def _join(self, place: _Place, given: list[Type], taken: list[Type]) -> None:
        graph = self._graph
        for one, other in product(given, taken):
            source, (node, site) = self._given[place][one], self._taken[place][other]
            if _is_read_as(one, other):
                untyped = Operand(graph.solver.new(), other if one is other else VOID_POINTER)
                graph.assign(Operand(source, one), untyped, site)
                graph.assign(untyped, Operand(node, other), site)
                for argument in self._waiting.pop((place, one), ()):
                    graph.memory.unify(argument, source)
                self._is_read.add((place, one))
            elif other is VOID_POINTER or is_untyped(target_of(other)):
                graph.flow(source, node, graph.transfers.weak)
            if other is not VOID_POINTER and not isinstance(target_of(other), Struct):
                graph.flow(source, graph.out_of_sight)

    def _unify(self, argument: Node, place: _Place, type_: Type) -> None:
        """Only once something reads them, or all that is ever printed would be one alias class."""
        if not isinstance(type_, Pointer):
            return
        if (place, type_) in self._is_read:
            self._graph.memory.unify(argument, self._given[place][type_])
        else:
            self._waiting[place, type_].append(argument)


def _is_read_as(given: Type, taken: Type) -> bool:
    if given is taken or (taken is VOID_POINTER and isinstance(given, Pointer)):
        return True
    return isinstance(target_of(taken), Struct) and (
        given is VOID_POINTER or isinstance(target_of(given), Struct)
    )
