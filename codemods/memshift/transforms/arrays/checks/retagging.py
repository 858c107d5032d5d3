"""A tag tells structs with one base apart, unless an object can have another struct's tag."""

from collections.abc import Iterator
from functools import cache

from memshift.core.sites import Site
from memshift.flow.bodies import Body
from memshift.flow.graph import Graph, View
from memshift.flow.tokens import Fixed
from memshift.ir.declarations import Symbol
from memshift.ir.ops import Call, Global, Local, Member, Return, Store, Value
from memshift.ir.types import Struct
from memshift.transforms.arrays.checks.headers import derived
from memshift.transforms.arrays.checks.registry import Solved, check
from memshift.transforms.arrays.checks.tags import (
    Tag,
    Tags,
    other_structs,
    stored_tags,
    tests_before,
)
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.verdicts import Unproved, Verdict
from memshift.transforms.diagnostics import Diagnostic


@check
def retagged(target: Target, solved: Solved) -> Iterator[Verdict]:
    """As when a rope is flattened in place, or an object becomes a forwarder."""
    graph, split = target.graph, target.split
    own = graph.tokens[Fixed(split, 0)]
    for view, stored in solved.shared(_rebuilding_views):
        bits, after, befores = graph.solver[view.source.node], view.target, [target.type]
        if after is target.type:
            befores = other_structs(target, bits)
        elif not bits & own or split.fits(0, after):
            continue
        tags = solved.shared(Tags)
        tested = tags.tested[after].union(*(tags.tested[each] for each in befores))
        changed = (each for each in stored if each.offset in tested)
        is_new = any(tags.tells(tag, after, before) for tag in changed for before in befores)
        if is_new and not _is_known_as(tags, view, befores):
            message = "an object is turned into another struct in place, by a change of its tag"
            yield Unproved(Diagnostic("overlapping-cast", view.site, message))


def _rebuilding_views(graph: Graph) -> list[tuple[View, set[Tag]]]:
    """The casts of an old object that is written, each with the fixed values that it is given."""
    found, stored = [], cache(lambda body, source: set(stored_tags(body, source)))
    for view in (each for each in graph.views if isinstance(each.target, Struct)):
        if view.frame and view.op:
            body = view.frame.body
            source = body.plain(view.source.node - view.frame.base)
            is_old = body.definitions.get(source) not in graph.allocations
            if is_old and stored(body, source) and _is_written(view):
                found.append((view, stored(body, source)))
    return found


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


def _is_known_as(tags: Tags, view: View, others: list[Struct]) -> bool:
    """Whether a test has shown that it is that struct already."""
    known = (Tag(at, value) for at, value, _ in tests_before(view) if value is not None)
    return any(tags.tells(tag, view.target, other) for tag in known for other in others)


@check
def bases_as_objects(target: Target, solved: Solved) -> Iterator[Verdict]:
    """A variable of the base's type can be an empty object, if the base is all its header."""
    graph, layouts, split, arrived = target.graph, target.graph.layouts, target.split, 0
    for view in solved.views.get(target.type, ()):
        arrived |= graph.solver[view.source.node]
    for base in other_structs(target, arrived):
        if layouts.size(base) != split.array.offset or not split.shares_fixed_part(base):
            continue
        tags = solved.shared(Tags)
        ops = ((b, op) for b in target.index.bodies.get(base, ()) for op in b.function.ops)
        variables = [
            (b, op) for b, op in ops if isinstance(op, (Global, Local)) and op.type is base
        ]
        pointed_at = {_key(op) for body, op in variables if _is_pointed_at(target, body, op.value)}
        for body, op in (each for each in variables if _key(each[1]) in pointed_at):
            stored = {e for e in stored_tags(body, op.value) if e.value != _key(op)}  # not a ring
            tested = [each for each in stored if each.offset in tags.tested[target.type]]
            if any(
                tags.has(target.type, each) for each in tested or stored if tested or each.value
            ):
                message = "this variable has the struct's tag, and no room for a pointer"
                yield Unproved(Diagnostic("made-from-buffer", op.site, message))


def _key(variable: Global | Local) -> Symbol | Site:
    return variable.symbol if isinstance(variable, Global) else variable.site


def _is_pointed_at(target: Target, body: Body, variable: Value) -> bool:
    """Other than by a library, or to be read, written or copied on the spot."""
    copies = body.copies([variable])
    return any(
        isinstance(op, Return)
        or (isinstance(op, Store) and op.source in copies)
        or (isinstance(op, Call) and (not op.callee or bool(target.definitions(op))))
        for op in body.users_of(copies)
    )
