"""A tag tells structs with one base apart, unless an object is given another struct's tag."""

from collections import defaultdict
from collections.abc import Iterator

from memshift.flow.bodies import Body
from memshift.flow.graph import Graph, View
from memshift.flow.tokens import Fixed, Typed
from memshift.ir.ops import Compare, Copy, Global, Load, Member, Store, Value
from memshift.ir.types import Integer, Struct, Type
from memshift.transforms.arrays.checks.headers import derived
from memshift.transforms.arrays.checks.registry import Solved, check
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.verdicts import Unproved, Verdict
from memshift.transforms.diagnostics import Diagnostic

_Tag = tuple[int | None, int]
"""A member's offset and its number. There is no offset if an allocator is passed the number."""


class _Tags:
    """The numbers that each struct's constructors give it."""

    def __init__(self, graph: Graph) -> None:
        self._of: dict[Type, set[_Tag]] = defaultdict(set)
        for call, each in graph.allocations.items():
            body = each.body
            given = (v for i, v in enumerate(call.arguments) if i not in each.role.size)
            passed = {(None, n) for v in given if (n := body.constant(v)) is not None}
            for type_ in (t for t in each.types & each.terms.types if isinstance(t, Struct)):
                self._of[type_] |= passed | set(_stored_tags(body, call.value))

    def has(self, type_: Type, tag: _Tag) -> bool:
        return not self._of[type_].isdisjoint((tag, (None, tag[1])))

    def tells(self, tag: _Tag, type_: Type, other: Type) -> bool:
        """Whether it is the first struct's, and the second has another number in its place."""
        places = (place in (tag[0], None) for place, _ in self._of[other])
        return self.has(type_, tag) and not self.has(other, tag) and any(places)


def _stored_tags(body: Body, pointer: Value) -> Iterator[_Tag]:
    """In the object or its base, also by way of a literal that is assigned to one of them."""
    starts = list(body.copies([pointer]))
    for start in starts:
        for op in body.users.get(start, ()):
            if isinstance(op, Copy) and op.target == start:
                starts += body.copies([op.source]).difference(starts)
            elif isinstance(op, Store) and op.base == start and op.field:
                number = body.constant(op.source)
                if number is not None and isinstance(op.field.type, Integer):
                    yield op.field.offset, number


@check
def retagged(target: Target, solved: Solved) -> Iterator[Verdict]:
    """As when a rope is flattened in place, or an object becomes a forwarder."""
    graph, split = target.graph, target.split
    own = graph.tokens[Fixed(split, 0)]
    for view in graph.views:
        bits, after = graph.solver[view.source.node], view.target
        is_ours = after is target.type or bits & own
        if not (is_ours and view.frame and view.op and isinstance(after, Struct)):
            continue
        body, befores = view.frame.body, [target.type]
        source = body.plain(view.source.node - view.frame.base)
        stored = set(_stored_tags(body, source))
        if not stored or body.definitions.get(source) in graph.allocations:
            continue
        if after is target.type:
            befores = _other_structs(target, bits)
        elif split.fits(0, after):
            continue
        tags = solved.shared(_Tags)
        is_new = any(tags.tells(tag, after, before) for tag in stored for before in befores)
        if is_new and _is_written(view) and not _is_known_as(tags, view, source, befores):
            message = "an object is turned into another struct in place, by a change of its tag"
            yield Unproved(Diagnostic("overlapping-cast", view.site, message))


def _other_structs(target: Target, bits: int) -> list[Struct]:
    found = target.graph.tokens.among(bits, Typed, Fixed)
    types = (
        t.split.type if isinstance(t, Fixed) else t.type
        for t in found
        if isinstance(t, (Fixed, Typed))
    )
    return [each for each in types if isinstance(each, Struct) and each is not target.type]


def _is_written(view: View) -> bool:
    """An array's address counts, since a call may fill it."""
    assert view.frame and view.op
    body = view.frame.body
    addresses = derived(body, [view.op.value])
    return any(
        (isinstance(op, Store) and op.base in addresses)
        or (isinstance(op, Member) and op.field.trailing)
        for op in body.users_of(addresses)
    )


def _is_known_as(tags: _Tags, view: View, source: Value, others: list[Struct]) -> bool:
    """Whether a test has shown that it is that struct already."""
    assert view.frame and view.op
    body = view.frame.body
    for condition, holds in body.guards(view.op.block):
        test = body.definitions.get(condition)
        if not (isinstance(test, Compare) and test.operator == ("==" if holds else "!=")):
            continue
        load, number = body.definitions.get(test.left), body.constant(test.right)
        if isinstance(load, Load) and load.field and number is not None:
            tag, is_own = (load.field.offset, number), load.base in body.copies([source])
            if is_own and any(tags.tells(tag, view.target, each) for each in others):
                return True
    return False


@check
def static_bases(target: Target, solved: Solved) -> Iterator[Verdict]:
    """A variable of the base's type can be an empty object, if the base is all its header."""
    graph, layouts, arrived = target.graph, target.graph.layouts, 0
    for view in solved.views.get(target.type, ()):
        arrived |= graph.solver[view.source.node]
    for offset, base in layouts.members(target.type):
        is_whole = not offset and layouts.size(base) == target.split.array.offset
        if not (is_whole and arrived & graph.tokens.known(Typed(base))):
            continue
        ops = ((b, op) for b in target.index.bodies.get(base, ()) for op in b.function.ops)
        variables = [(b, op) for b, op in ops if isinstance(op, Global) and op.type is base]
        pointed_at = {op.symbol for body, op in variables if _is_pointed_at(body, op)}
        for body, op in (each for each in variables if each[1].symbol in pointed_at):
            if any(
                n and solved.shared(_Tags).has(target.type, (at, n))
                for at, n in _stored_tags(body, op.value)
            ):
                message = f"`{op.symbol.name}` has this struct's tag, and no room for a pointer"
                yield Unproved(Diagnostic("made-from-buffer", op.site, message))


def _is_pointed_at(body: Body, variable: Global) -> bool:
    return not all(
        isinstance(op, (Copy, Load, Member))
        or (isinstance(op, Store) and op.base == variable.value)
        for op in body.users.get(variable.value, ())
    )
