"""The numbers by which a program tells the structs with one base apart."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from memshift.flow.bodies import Body
from memshift.flow.graph import Graph, View
from memshift.flow.tokens import Allocation, Fixed, Typed
from memshift.ir.declarations import Symbol
from memshift.ir.ops import Call, Compare, Copy, FunctionAddress, Global, Load, Local, Store, Value
from memshift.ir.types import Integer, Struct, Type
from memshift.transforms.arrays.target import Target

UNKNOWN_TAG = Symbol("")


class Tag(NamedTuple):
    offset: int | None
    """None if it is passed to an allocator or an initializer."""
    value: int | Symbol
    """A number, or the address of a class or a function."""


class Tags:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._given: dict[Type, set[Tag]] = defaultdict(set)
        for each in graph.allocations.values():
            for type_ in (t for t in each.types & each.terms.types if isinstance(t, Struct)):
                self._given[type_] |= self.of(each)
        for body in graph.frames_of:
            for op in (op for op in body.function.ops if isinstance(op, (Local, Global))):
                if isinstance(op.type, Struct):
                    self._given[op.type].update(stored_tags(body, op.value))
        self.tested: dict[Type, set[int | None]] = defaultdict(set)
        """The offsets of the members whose tests lead to casts to each struct."""
        for view in (each for each in graph.views if isinstance(each.target, Struct)):
            self.tested[view.target].update(each.offset for each in tests_before(view)[:1])

    def of(self, allocation: Allocation) -> set[Tag]:
        """What its function gives a new object."""
        body, call = allocation.body, allocation.call
        given = [v for i, v in enumerate(call.arguments) if i not in allocation.role.size]
        for op in body.users_of(body.copies([call.value])):
            if isinstance(op, Call) and op.callee in self._graph.program.functions:
                given += op.arguments
        passed = {Tag(None, value) for v in given if (value := _fixed(body, v)) is not None}
        return passed | set(stored_tags(body, call.value))

    def has(self, type_: Type, tag: Tag) -> bool:
        return not self._given[type_].isdisjoint((tag, Tag(None, tag.value)))

    def from_callers(self, allocation: Allocation) -> Iterator[Tag]:
        """What its function is passed, and stores in the new object."""
        body, symbol = allocation.body, allocation.body.function.symbol
        calls = self._graph.program.calls_to.get(symbol, ()) if symbol else ()
        for op in body.users_of(body.copies([allocation.call.value])):
            index = body.parameter_index(body.plain(op.source)) if isinstance(op, Store) else None
            if isinstance(op, Store) and op.field and index is not None:
                values = (_fixed(b, v) for b, call in calls for v in call.arguments[index:][:1])
                yield from (Tag(op.field.offset, UNKNOWN_TAG if v is None else v) for v in values)

    def may_pass_for(self, allocation: Allocation, type_: Type) -> bool:
        """Whether a new object of another type may be given a struct's own tag."""
        stored = stored_tags(allocation.body, allocation.call.value)
        given = self._given[type_].intersection((*stored, *self.from_callers(allocation)))
        return any(each.offset in self.tested[type_] for each in given)

    def values_at(self, type_: Type, offset: int) -> set[int | Symbol]:
        return {each.value for each in self._given[type_] if each.offset in (offset, None)}

    def tells(self, tag: Tag, type_: Type, other: Type) -> bool:
        """Whether it is the first struct's, and the second has another value in its place."""
        places = (each.offset in (tag.offset, None) for each in self._given[other])
        return self.has(type_, tag) and not self.has(other, tag) and any(places)


def _fixed(body: Body, value: Value) -> int | Symbol | None:
    op = body.definitions.get(body.plain(value))
    return op.symbol if isinstance(op, (Global, FunctionAddress)) else body.constant(value)


def stored_tags(body: Body, pointer: Value) -> Iterator[Tag]:
    """In the object or its base, also by way of a literal that is assigned to one of them."""
    starts = list(body.copies([pointer]))
    for start in starts:
        for op in body.users.get(start, ()):
            if isinstance(op, Copy) and op.target == start:
                starts += body.copies([op.source]).difference(starts)
            elif isinstance(op, Store) and op.base == start and op.field:
                value = _fixed(body, op.source)
                if isinstance(value, Symbol) or (
                    value is not None and isinstance(op.type, Integer)
                ):
                    yield Tag(op.field.offset, value)


class TagTest(NamedTuple):
    offset: int
    value: int | None
    """What the member is then known to be."""
    is_case: bool


def tests_before(view: View) -> list[TagTest]:
    """Of the object's numbers, on every way to a cast. The nearest comes first."""
    guards = view.frame.body.guards(view.op.block) if view.frame and view.op else ()
    return [test for guard in guards if (test := _as_test(view, *guard))]


def alternatives_before(view: View) -> list[TagTest]:
    """As of `case A: case B:` or `tag == A || tag == B`, one of which leads to a cast."""
    assert view.frame and view.op
    body, blocks = view.frame.body, view.frame.body.function.blocks
    for start in body.dominators(view.op.block):
        ways = [start]
        for way in ways:
            ways += () if blocks[way].condition else set(blocks[way].predecessors).difference(ways)
        entries = (blocks[way] for way in ways if blocks[way].condition)
        tests = [_as_test(view, each.condition, each.holds) for each in entries]
        picked = [each for each in tests if each and (each.is_case or each.value is not None)]
        if picked and len(picked) == len(tests):
            return picked
    return []


def _as_test(view: View, condition: Value, holds: bool | None) -> TagTest | None:
    assert view.frame
    body = view.frame.body
    op, value = body.definitions.get(body.plain(condition)), 0 if holds is False else None
    if isinstance(op, Compare):
        number = body.constant(op.right)
        if op.operator not in ("==", "!=") or number is None:
            return None
        value = number if holds == (op.operator == "==") else None
        op = body.definitions.get(body.plain(op.left))
    if not (isinstance(op, Load) and op.field and isinstance(op.field.type, Integer)):
        return None
    same = body.copies([body.plain(view.source.node - view.frame.base)])
    return TagTest(op.field.offset, value, holds is None) if op.base in same else None


def other_structs(target: Target, bits: int) -> list[Struct]:
    found = target.graph.tokens.among(bits, Typed, Fixed)
    types = (
        t.split.type if isinstance(t, Fixed) else t.type
        for t in found
        if isinstance(t, (Fixed, Typed))
    )
    return [each for each in types if isinstance(each, Struct) and each is not target.type]
