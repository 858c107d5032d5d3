"""Bytes that are read or written from a place in the fixed part have to end there."""

from collections.abc import Iterator

from memshift.flow.linear import CONSTANT, Form
from memshift.flow.roles import ByteOperation, callee_name
from memshift.flow.tokens import Fixed
from memshift.flow.uses import Access, Borrow, Handover
from memshift.ir.ops import Copy
from memshift.ir.types import Type, is_byte, is_untyped, target_of
from memshift.transforms.arrays.frames import is_in_declared_allocator
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.uses.downcasts import pending_tag_tests
from memshift.transforms.arrays.uses.frees import DELETE, judge_delete
from memshift.transforms.arrays.uses.pointers import (
    Places,
    comes_from_member,
    is_always_object,
    is_read_as_object,
)
from memshift.transforms.arrays.uses.spans import as_spanning
from memshift.transforms.arrays.uses.strings import ends_in_member, literal_size
from memshift.transforms.arrays.verdicts import Unproved, Verdict, WholeObject
from memshift.transforms.diagnostics import Diagnostic

_OVERRUN = "a member's address is used to reach past the header"


def overrun(
    target: Target, place: Fixed, use: Access | Borrow, code: str, message: str
) -> Unproved:
    """`code` and `message` are for a pointer that started as the whole object."""
    assert use.frame
    has_left_start = place.drifted or isinstance(use, Access)
    if place.offset or (
        has_left_start and (place.of_member_array or comes_from_member(target, use.frame, use.node))
    ):
        code, message = "member-overrun", _OVERRUN
    blocker = Diagnostic(code, use.site, message)
    if place.of_member_array and len(names := target.split.members_at(place.offset)) == 1:
        # The use may be far from the struct, behind a cursor.
        remedy = (
            f"If every pointer into `{names.pop()}` stays in it, mark its declaration "
            "`// memshift: trust`. Otherwise handle it and the array in two steps."
        )
        blocker = blocker._replace(remedy=remedy)
    return Unproved(blocker, place.offset)


def judge_access(target: Target, use: Access, places: Places) -> Iterator[Verdict]:
    split, op = target.split, use.op
    if use.type is target.type or (
        not isinstance(op, Copy) and op.field and op.field.owner is target.type
    ):
        return  # an assignment is rewritten where it is written
    end = use.offset + use.size
    risky = [
        place for place in places.fixed if place.offset + end > split.fixed_size or place.drifted
    ]
    if not risky:
        return
    assert use.frame
    if not target.bounds.ends_in_fixed_part(
        split, use.frame, op.block, use.node - use.frame.base, {CONSTANT: end}
    ):
        message = "arithmetic on the header's address reaches past the header"
        yield from (overrun(target, place, use, "header-arithmetic", message) for place in risky)


def judge_handover(target: Target, use: Handover, places: Places) -> Iterator[Verdict]:
    if use.operation and (whole := _as_whole_object(target, use, use.operation, places)):
        yield whole


def _as_whole_object(
    target: Target, use: Borrow | Handover, operation: ByteOperation, places: Places
) -> WholeObject | None:
    frame, call = use.invocation.frame, use.invocation.call
    if not (use.invocation.is_written and call.callee and places.fixed):
        return None
    length = call.arguments[operation.length]
    number = frame.body.constant(length)
    if (
        number is not None
        and number <= target.split.fixed_size
        and not target.is_sized_by(frame.body, [length])
    ):
        return None
    objects = [call.arguments[index] for index in operation.objects]
    is_measured = (
        target.type in target.graph.sizes.terms(frame.body, [length], into_callers=False).types
    )
    is_whole = all(
        is_always_object(target, frame, each)
        or (
            is_measured
            and is_read_as_object(target, frame.body, each, call.block)
            and not pending_tag_tests(target, frame.body, each, call.block)
        )
        for each in objects
    )
    return (
        WholeObject(frame.body, call, operation)
        if is_whole and target.is_visible_at(call.site)
        else None
    )


def judge_borrow(target: Target, use: Borrow, places: Places) -> Iterator[Verdict]:
    invocation, graph = use.invocation, target.graph
    frame, call = invocation.frame, invocation.call
    if use.name.startswith(DELETE):
        yield from judge_delete(target, frame, call, places)
        return
    if not use.touches_bytes or not places.may_be_object:
        return
    operation = graph.summaries.byte_operation(call) if invocation.is_written else None
    if operation and (whole := _as_whole_object(target, use, operation, places)):
        yield whole
        return
    message = f"`{use.name or callee_name(call)}` handles header and array as one run of bytes"
    lengths = tuple(call.arguments[i] for i in use.length) if invocation.is_written else ()
    is_lost = not places.fixed and target.is_sized_by(frame.body, lengths)
    if is_lost and not is_in_declared_allocator(target, frame):
        yield Unproved(Diagnostic("written-whole", use.site, message))
    if not places.fixed:
        return
    pointee = target_of(invocation.arguments[use.index].type)
    length: Form | None = None
    risky = places.fixed
    if lengths:
        length = target.bounds.linear(frame.body).product(lengths)
    elif use.rule.vectors and not graph.layouts.record(pointee):
        if not _is_object(target, use):
            risky = [place for place in risky if not _is_in_vector(target, place, pointee)]
    elif is_byte(pointee) and _is_object_as_text(target, use):
        length = {CONSTANT: size} if (size := literal_size(use)) else None
    elif is_byte(pointee):
        risky = [place for place in risky if target.split.runs_on(place.offset, 1)]
        if risky and (size := literal_size(use)):
            length = {CONSTANT: size}
        elif all(ends_in_member(target, place) for place in risky):
            length, risky = {CONSTANT: 1}, [place for place in places.fixed if place.drifted]
    elif pointee is not None and not is_untyped(pointee) and pointee is not target.type:
        size = graph.layouts.extent(pointee)
        runs = use.rule.vectors and any(target.split.runs_on(each.offset, size) for each in risky)
        length = None if runs else {CONSTANT: size}
    if not risky:
        return
    address = call.arguments[use.index] if invocation.is_written else 0
    is_measured = target.type in graph.sizes.terms(frame.body, lengths, into_callers=False).types
    if length is None or not target.bounds.ends_in_fixed_part(
        target.split, frame, call.block, address, length, is_measured
    ):
        if spanning := as_spanning(target, use):
            yield spanning
        else:
            yield from (overrun(target, place, use, "written-whole", message) for place in risky)


def _is_object_as_text(target: Target, use: Borrow) -> bool:
    """As in `sprintf((char *)p, ...)`, where no member is there for the string to end in."""
    return not target.split.array_at(0) and _is_object(target, use)


def _is_object(target: Target, use: Borrow) -> bool:
    frame, call = use.invocation.frame, use.invocation.call
    return use.invocation.is_written and is_always_object(target, frame, call.arguments[use.index])


def _is_in_vector(target: Target, place: Fixed, pointee: Type | None) -> bool:
    """Whether the elements that a pointer leads to are all in one member."""
    split = target.split
    if is_byte(pointee) and not place.drifted:
        return bool(split.array_at(place.offset)) and not split.runs_on(place.offset, 1)
    return stays_in_member(target, place, pointee)


def stays_in_member(target: Target, place: Fixed, pointee: Type | None) -> bool:
    """Whether C lets this pointer reach only the numbers or pointers that it names."""
    layouts, split = target.graph.layouts, target.split
    if pointee is None or is_untyped(pointee) or layouts.record(pointee) or place.drifted:
        return False
    starts = [place.offset, *(array.start for array in split.array_at(place.offset))]
    leaves = (leaf for start in starts for leaf in layouts.leaves_at(target.type, start))
    is_member = any(leaf.type is pointee for leaf in leaves)
    return is_member and not split.runs_on(place.offset, layouts.size(pointee))
