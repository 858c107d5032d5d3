"""The standard library's containers and function objects that cross the project's border."""

from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

from memshift.core.sites import Site
from memshift.flow.bodies import Body
from memshift.flow.graph import Graph
from memshift.flow.solver import Node
from memshift.ir.ops import Global
from memshift.ir.types import Pointer, Struct, Type, element_of, target_of

_HOLDERS = frozenset((
    "vector", "array", "deque", "list", "forward_list", "queue", "stack", "priority_queue", "map",
    "multimap", "set", "multiset", "unordered_map", "unordered_multimap", "unordered_set",
    "unordered_multiset", "pair", "tuple", "optional", "variant", "expected", "any", "span",
    "initializer_list", "function", "move_only_function", "future", "promise",
))  # fmt: skip


class Crossing(NamedTuple):
    function: str
    site: Site
    container: str
    is_export: bool


def crossings(graph: Graph) -> dict[Body, Crossing]:
    """By the function in which one does."""
    program, found = graph.program, {}
    holder = cache(partial(_holder, graph))
    for exit_ in graph.exits:
        is_call = exit_.way in ("argument", "callback") and exit_.through is None
        if is_call and exit_.frame and (name := holder(exit_.value.type)):
            found[exit_.frame.body] = Crossing(exit_.name, exit_.site, name, False)
    for body in program.bodies:
        function = body.function
        for type_ in (function.result, *(body.types[value] for value in function.parameters)):
            name = holder(type_)
            if name and function.symbol and program.is_exported(function.symbol):
                found[body] = Crossing(function.name, function.site, name, True)
    return found


def held_slots(graph: Graph) -> Iterator[tuple[Node, Pointer]]:
    """Where the front end puts the pointers that the library is given to keep."""
    ops = (op for body in graph.frames_of for op in body.function.ops if isinstance(op, Global))
    types = {op.symbol: op.type for op in ops if op.symbol[:3] == ("kept", "", "c++")}
    for symbol, written in types.items():
        type_ = graph.program.resolve(written)
        slot = graph.memory.existing_cell(graph.globals[symbol], type_)
        if isinstance(type_, Pointer) and slot is not None:
            yield slot, type_


def _holder(graph: Graph, type_: Type) -> str:
    """The container that it is, points at or has as a member."""
    program, pending = graph.program, [target_of(type_) or type_]
    for class_ in pending:
        if isinstance(class_, Struct) and class_.name in _HOLDERS and class_.distinction:
            if class_.path not in program.paths:
                return class_.name
        elif record := program.record(class_):
            pending += (element_of(field.type) for field in record.fields)
    return ""
