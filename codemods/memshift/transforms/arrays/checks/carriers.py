"""A header and integers can carry any struct with that header, unless it has its own tag."""

from collections import Counter
from collections.abc import Iterator
from functools import cache, partial

from memshift.flow.graph import Graph
from memshift.flow.solver import Node
from memshift.flow.tokens import Allocation, Fixed, Typed
from memshift.ir.declarations import Symbol
from memshift.ir.ops import Call, Copy, Load, Member, Shift, Store
from memshift.ir.types import Code, Integer, Type, is_byte, target_of
from memshift.transforms.arrays.checks.registry import Solved, check
from memshift.transforms.arrays.checks.tags import (
    UNKNOWN_TAG,
    Tag,
    Tags,
    alternatives_before,
    other_structs,
    tests_before,
)
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.uses.pointers import is_object_here
from memshift.transforms.arrays.verdicts import Unproved, Verdict
from memshift.transforms.diagnostics import Diagnostic


@check
def carriers(target: Target, solved: Solved) -> Iterator[Verdict]:
    graph, own = target.graph, target.graph.tokens[Fixed(target.split, 0)]
    dispatched = cache(partial(_dispatched_by, target, solved))
    fresh = (each for each in target.usage.allocations.values() if each.role.resizes is None)
    made = [each for each in fresh if not each.terms.counts_text]
    types = solved.views if isinstance(target.split.element, Integer) else ()
    for view in (v for each in types if _has_same_header(target, each) for v in solved.views[each]):
        bits, other = graph.solver[view.source.node], view.target
        if not bits & own:
            continue
        tests = (each for each in tests_before(view)[:1] if each.value or each.is_case)
        tested = {each.offset for each in tests} or dispatched()
        if any(
            _copies_header_of(target, each, other)
            or (tested and not _is_told(solved.shared(Tags), each, other, tested))
            for each in made
            if bits & each.start and not _is_clone(target, each, tested)
        ):
            message = "its bytes may be read as another struct with the same header"
            yield Unproved(Diagnostic("overlapping-cast", view.site, message))


def _has_same_header(target: Target, other: Type) -> bool:
    """With more behind it. One with a pointer is no message, so its names have to agree too."""
    layouts, split = target.graph.layouts, target.split
    record = layouts.record(other)
    if record is None or record.is_union or other is target.type or split.fits(0, other):
        return False
    pairs = list(zip(target.record.fields[:-1], record.fields, strict=False))
    is_plain = not layouts.holds_address(target.type)
    return bool(pairs) and all(
        a.type is b.type and (is_plain or a.name == b.name or layouts.record(a.type))
        for a, b in pairs
    )


def _is_clone(target: Target, allocation: Allocation, tested: set[int]) -> bool:
    """Whether its header is copied from another object, whose own allocation is judged."""
    body = allocation.body
    made = body.copies([allocation.call.value])
    stores = (op for op in body.users_of(made) if isinstance(op, Store) and op.base in made)
    if any(op.field and op.field.offset in tested for op in stores):
        return False  # it gets another tag
    sources = [
        op.source for op in body.users_of(made) if isinstance(op, Copy) and op.target in made
    ]
    whole = (w for w in target.usage.whole_object.values() if w.operation.name == "memmove")
    is_moved = any(
        w.body is body and w.call.arguments[w.operation.objects[0]] in made for w in whole
    )
    frame = target.graph.frames_of[body][0]
    return is_moved or any(is_object_here(target, frame, each) for each in sources)


def _copies_header_of(target: Target, allocation: Allocation, other: Type) -> bool:
    graph, body = target.graph, allocation.body
    made, bit = body.copies([allocation.call.value]), graph.tokens.known(Typed(other))
    copies = (op for op in body.users_of(made) if isinstance(op, Copy) and op.target in made)
    return any(
        graph.solver[f.base + op.source] & bit for op in copies for f in graph.frames_of[body]
    )


def _is_told(tags: Tags, allocation: Allocation, other: Type, tested: set[int]) -> bool:
    """Whether its objects get one fixed value in a tested member, which the other's do not."""
    given = tags.of(allocation)
    places = Counter(each.offset for each in given)
    own = [each for each in given if each.offset in tested and places[each.offset] == 1]
    own += (Tag(at, 0) for at in tested if _stays_zero(allocation, at))
    chosen = [each for each in tags.from_callers(allocation) if each.offset in tested]
    is_chosen = bool(chosen) and not any(
        each.value == UNKNOWN_TAG or tags.has(other, each) for each in chosen
    )
    return None in places or is_chosen or any(not tags.has(other, each) for each in own)


def _stays_zero(allocation: Allocation, offset: int) -> bool:
    body = allocation.body
    made = body.copies([allocation.call.value])
    return allocation.role.zeroes and not any(
        isinstance(op, (Call, Copy))
        or (
            isinstance(op, Store)
            and op.base in made
            and (op.field.offset if op.field else 0) == offset
        )
        for op in body.users_of(made)
    )


def _dispatched_by(target: Target, solved: Solved) -> set[int]:
    """The offsets of the numbers in its header that pick a case, or a function from a table."""
    solver, own = target.graph.solver, target.graph.tokens[Fixed(target.split, 0)]
    return {offset for node, offset in solved.shared(_dispatches) if solver[node] & own}


def _dispatches(graph: Graph) -> list[tuple[Node, int]]:
    found = []
    for body, frames in graph.frames_of.items():
        loads = [op for op in body.function.ops if isinstance(op, Load)]
        entries = (op.base for op in loads if isinstance(target_of(body.types[op.value]), Code))
        picks = {op.amount for op in map(body.definitions.get, entries) if isinstance(op, Shift)}
        picks.update(each.condition for each in body.function.blocks if each.holds is None)
        for op in map(body.definitions.get, map(body.plain, picks)):
            if isinstance(op, Load):
                found += [(f.base + op.base, op.field.offset if op.field else 0) for f in frames]
    return found


@check
def shared_cases(target: Target, solved: Solved) -> Iterator[Verdict]:
    """One branch serves several tags, and reads a sibling's array as this one's bytes."""
    graph, values_stored = target.graph, cache(partial(_values_stored, target, solved))
    for view in solved.views.get(target.type, ()) if is_byte(target.split.element) else ():
        users = view.frame.body.users.get(view.op.value, ()) if view.frame and view.op else ()
        is_named = any(isinstance(op, Member) and op.field.trailing for op in users)
        tests = alternatives_before(view) if is_named else []
        others = other_structs(target, graph.solver[view.source.node]) if tests[1:] else ()
        siblings = (t for t in others if graph.layouts.is_open(t) and _has_same_header(target, t))
        if any(siblings) and 0 < len(values_stored(tests[0].offset)) < len(tests):
            message = "more tags lead here than it has, so a sibling may be read as this struct"
            yield Unproved(Diagnostic("made-from-buffer", view.site, message))


def _values_stored(target: Target, solved: Solved, offset: int) -> set[int | Symbol | None]:
    """By its constructors or later. Nothing if some of them are not known."""
    graph, own = target.graph, target.graph.tokens[Fixed(target.split, 0)]
    found: set[int | Symbol | None] = {*solved.shared(Tags).values_at(target.type, offset)}
    for field in (leaf.path[-1] for leaf in graph.layouts.leaves_at(target.type, offset)):
        for body, ops in target.index.slots.get((field.owner, field.name), {}).items():
            for op in (op for op in ops if isinstance(op, Store)):
                if any(graph.solver[f.base + op.base] & own for f in graph.frames_of.get(body, ())):
                    found.add(body.constant(op.source))
    return set() if None in found else found
