"""Objects of other types that are only there to give the struct room, and reach it by `void *`."""

from collections.abc import Iterator
from functools import cache, partial, reduce
from operator import or_

from memshift.flow.bodies import Body
from memshift.flow.graph import View
from memshift.flow.tokens import Carved, Interior, Typed
from memshift.ir.ops import Call, Compare, Copy, Load, Local, Member, Op, Store, Value, operands_of
from memshift.ir.types import VOID_POINTER, Array, Struct, Type, element_of, target_of
from memshift.transforms.arrays.checks.headers import derived
from memshift.transforms.arrays.checks.registry import Solved, check
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.verdicts import Unproved, Verdict
from memshift.transforms.diagnostics import Diagnostic


@check
def storage(target: Target, solved: Solved) -> Iterator[Verdict]:
    graph, views = target.graph, solved.views.get(target.type, ())
    arrived = reduce(or_, (graph.solver[view.source.node] for view in views), 0)
    is_room = cache(partial(_is_room, target, solved))
    for token in graph.tokens.among(arrived, Typed, Interior, Carved):
        assert isinstance(token, (Typed, Interior, Carved))
        for view in views if is_room(token.type) else ():
            if graph.solver[view.source.node] & graph.tokens[token] and not _is_ruled_out(
                view, token.type
            ):
                message = "a header is made from storage of another type, not from an allocation"
                yield Unproved(Diagnostic("made-from-buffer", view.site, message))


def _is_ruled_out(view: View, type_: Type) -> bool:
    """By a test such as `slot != &tombstone`."""
    if not (view.frame and view.op):
        return False
    body = view.frame.body
    for condition, holds in body.guards(view.op.block):
        test = body.definitions.get(condition)
        differs = isinstance(test, Compare) and test.operator == ("!=" if holds else "==")
        sides = operands_of(test) if test and differs else ()
        if any(target_of(body.types[body.plain(each)]) is type_ for each in sides):
            return True
    return False


def _is_room(target: Target, solved: Solved, type_: Type) -> bool:
    if type_ is VOID_POINTER:
        return _has_idle_slots(target)
    if not isinstance(type_, Struct) or not target.graph.layouts.record(type_):
        return False
    return _embeds_object(target, type_) or _is_never_itself(target, solved, type_)


def _embeds_object(target: Target, holder: Struct) -> bool:
    """It has the struct's base, and an array of the struct's elements right behind that."""
    layouts, split = target.graph.layouts, target.split
    bases = {
        b
        for at, b in layouts.members(target.type)
        if not at and layouts.size(b) == split.array.offset
    }
    return holder is not target.type and any(
        leaf.is_array and element_of(leaf.path[-1].type) is split.element
        for offset, member in layouts.members(holder)
        if offset and member in bases
        for leaf in layouts.leaves_at(holder, offset + split.array.offset)
    )


def _is_never_itself(target: Target, solved: Solved, type_: Struct) -> bool:
    """As `max_align_t` is: nothing reads it as what it is, or is given it as that."""
    layouts = target.graph.layouts
    if layouts.size(type_) <= target.split.array.offset or layouts.contains(target.type, type_):
        return False
    starts = {member for offset, member in layouts.members(type_) if not offset}
    is_sibling = not layouts.is_union(type_) and any(
        layouts.contains(target.type, t) for t in starts
    )
    if is_sibling or target.type in starts:  # a holder is judged by its members
        return False
    views = solved.views.get(type_, ())
    if views and not (layouts.is_union(type_) and all(_is_allocation(target, v) for v in views)):
        return False
    for body in target.index.bodies.get(type_, ()):
        values = [value for value, each in enumerate(body.types) if target_of(each) is type_]
        if any(_is_own_use(target, body, op, type_) for op in body.users_of(values)):
            return False
    return True


def _is_allocation(target: Target, view: View) -> bool:
    if not (view.frame and view.op):
        return False
    body = view.frame.body
    return body.definitions.get(body.plain(view.op.value)) in target.graph.allocations


def _is_own_use(target: Target, body: Body, op: Op, type_: Struct) -> bool:
    """Its base is no part of its own, and an array may be given first values."""
    if isinstance(op, (Load, Store)):
        return op.field is not None and op.field.owner is type_
    if isinstance(op, Member) and isinstance(op.field.type, Array):
        addresses = derived(body, [op.value])
        takers = (each for each in body.users_of(addresses) if each.value not in addresses)
        return not all(isinstance(each, Store) and each.base in addresses for each in takers)
    if isinstance(op, Member):
        return not target.graph.layouts.contains(target.type, op.field.type)
    return isinstance(op, (Call, Copy))


def _has_idle_slots(target: Target) -> bool:
    """Whether a local array of `void *` is never indexed, and only has its address stored."""
    for body in target.index.bodies.get(VOID_POINTER, ()):
        for op in (op for op in body.function.ops if isinstance(op, Local)):
            if isinstance(op.type, Array) and op.type.element is VOID_POINTER:
                copies = body.copies([op.value])
                takers = [each for each in body.users_of(copies) if each.value not in copies]
                if takers and all(_only_keeps(each, copies) for each in takers):
                    return True
    return False


def _only_keeps(op: Op, copies: set[Value]) -> bool:
    is_kept = isinstance(op, Store) and op.source in copies and op.type is VOID_POINTER
    return is_kept or isinstance(op, Compare)
