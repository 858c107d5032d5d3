"""Every way in which a pointer becomes one to the struct has to start at one of its objects."""

from collections.abc import Iterator

from memshift.flow.bodies import Body
from memshift.flow.graph import View
from memshift.flow.libraries import rule_of
from memshift.flow.origins import origins
from memshift.flow.tokens import Carved, Fixed, Mark, Payload, Typed
from memshift.ir.ops import Call, Cast, Global, Load, Local, Member, Op, Opaque, Shift, Store, Text
from memshift.ir.types import Array, Pointer, Struct, Type, is_untyped, target_of
from memshift.transforms.arrays.advice import IN_BUFFER
from memshift.transforms.arrays.checks.registry import Solved, check
from memshift.transforms.arrays.index import slot_of
from memshift.transforms.arrays.suppliers import goes_to_supplier
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.uses.handles import may_be_handle
from memshift.transforms.arrays.uses.pointers import (
    is_tested_on_the_way,
    may_be_part,
    stands_in_for_allocation,
)
from memshift.transforms.arrays.verdicts import Placed, Unproved, Verdict
from memshift.transforms.diagnostics import Diagnostic


@check
def conversions(target: Target, solved: Solved) -> Iterator[Verdict]:
    holders = {each.holder for each in target.usage.roomy}
    for view in solved.views.get(target.type, ()):
        if target_of(view.source.type) in holders:
            continue
        body = view.frame.body if view.frame else None
        is_supplied = body in target.suppliers and _is_buffer_parameter(target, view)
        if target.inline and is_supplied and isinstance(view.op, Cast):
            yield Placed(view.op)
            continue
        if target.inline and body and view.op and goes_to_supplier(target, body, view.op.value):
            continue
        found = list(_from_tokens(target, view)) + list(_from_plain_ways(target, view))
        if is_supplied and not target.inline:
            message = "a header is made from its caller's buffer, not from an allocation"
            found = [Diagnostic("made-from-buffer", view.site, message, IN_BUFFER)]
        yield from map(Unproved, found[-1:])


def _is_buffer_parameter(target: Target, view: View) -> bool:
    assert view.frame
    body = view.frame.body
    buffer = body.function.parameters[target.suppliers[body]]
    return buffer in body.sources(view.source.node - view.frame.base)


def _made_from(view: View, what: str) -> Diagnostic:
    return Diagnostic(
        "made-from-buffer", view.site, f"a header is made from {what}, not from an allocation"
    )


def _worked_out(view: View, what: str) -> Diagnostic:
    return Diagnostic("made-by-arithmetic", view.site, f"a header is worked out from {what}")


def _from_tokens(target: Target, view: View) -> Iterator[Diagnostic]:
    """The most telling comes last."""
    graph, tokens, split = target.graph, target.graph.tokens, target.split
    bits = graph.solver[view.source.node]
    is_number = not isinstance(view.source.type, Pointer)
    is_unknown = is_number and bits & tokens[Mark.UNTRACKED] and not bits & tokens.of_split(split)
    goes_out = any(each.value.type is not target.pointer for each in target.usage.exits)
    if (bits & tokens[Mark.OUTSIDE] or is_unknown) and not (
        goes_out or may_be_handle(target, view)
    ):
        yield _made_from(view, "what code outside the project supplies")
    if bits & tokens[Mark.BUFFER]:
        yield _made_from(view, "a buffer")
    for allocation in tokens.allocations(bits & tokens.raw):
        if split in allocation.splits or not allocation.terms.types.isdisjoint(
            each.type for each in allocation.splits
        ):
            continue
        if bits & allocation.raw << 1:
            yield _worked_out(view, "a place inside a larger block")
        else:
            message = "this block may become a header, but its size does not say so"
            yield Diagnostic("made-from-buffer", allocation.call.site, message)
    for token in tokens.among(bits, Typed, Carved, Fixed, Payload):
        match token:
            case Typed(Struct() as other) if split.is_mirrored_by(other):
                yield _made_from(view, _an_object(other))
            case Fixed(other, 0, False) if other is not split and split.is_mirrored_by(other.type):
                yield _made_from(view, _an_object(other.type))
            case Carved(other) if not isinstance(other, Pointer):
                yield _worked_out(view, "a place inside or behind another object")
            case Fixed(drifted=True):
                yield _worked_out(view, "pointer arithmetic")
            case Payload(other) if other is split:
                yield _worked_out(view, "the array's own address")


def _an_object(type_: Type) -> str:
    return f"a `{type_.name}`" if isinstance(type_, Struct) and type_.name else "another object"


def _from_plain_ways(target: Target, view: View) -> Iterator[Diagnostic]:
    """Of what else can arrive, C rules most out. It is believed if nothing stands in its way."""
    graph, frame = target.graph, view.frame

    def is_other(type_: Type) -> bool:
        pointee = target_of(type_)
        is_vague = pointee is None or is_untyped(pointee) or may_be_part(target, pointee)
        return not is_vague and not target.split.is_viewed_through(pointee or type_)

    if frame is None or view.op is None:
        return
    written = target_of(view.source.type)
    if written and is_other(view.source.type):
        yield _made_from(view, _an_object(written))
        return
    is_tested = is_tested_on_the_way(
        frame, view.op.block, view.source.node - frame.base
    ) and not stands_in_for_allocation(target, view)
    for origin, value, op in origins(graph, frame, view.source.node, is_other, only_by_name=True):
        type_, allocation = origin.body.types[value], origin.allocation
        if type_ is target.pointer or op in target.usage.rooms:
            continue
        if (
            allocation
            and op in allocation.role.inner
            and allocation.call in target.usage.allocations
        ):
            message = "the allocator hands the object to code that uses it, before it is complete"
            yield Diagnostic("custom-allocator", allocation.call.site, message)
        elif is_tested and (
            origin is not frame or value != frame.body.plain(view.source.node - frame.base)
        ):
            continue
        elif (
            isinstance(op, Call) and op in graph.allocations and op not in target.usage.allocations
        ):
            message = "this block may become a header, but its size does not say so"
            yield Diagnostic("made-from-buffer", op.site, message)
        elif isinstance(op, Text):
            yield _made_from(view, "a literal")
        elif isinstance(op, (Local, Global)) and not _is_sentinel(op):
            name = op.name if isinstance(op, Local) else op.symbol.name
            yield _made_from(view, f"`{name}`" if name else "a literal")
        elif is_other(type_):
            yield _made_from(view, _an_object(target_of(type_) or type_))
        elif _is_element(target, origin.body, op):
            yield _worked_out(view, "an element of an array")


def _is_element(target: Target, body: Body, op: Op | None) -> bool:
    """As the cells of a pool are, whose type may be that of the struct's first member."""
    if isinstance(op, Load) and (slot := slot_of(body, op)):  # a cursor
        stores = target.index.slots[slot].items()
        stored = ((b, each.source) for b, ops in stores for each in ops if isinstance(each, Store))
        steps = ((b, b.definitions.get(b.plain(value))) for b, value in stored)
        is_typed = not is_untyped(target_of(body.types[op.value]))
        return is_typed and any(_is_in_array(target, *each) for each in steps)
    return _is_in_array(target, body, op)


def _is_in_array(target: Target, body: Body, op: Op | None) -> bool:
    """A fixed step back may lead from a member to its header, and so may a first member."""
    if isinstance(op, Member) and isinstance(op.field.type, Array):
        return not target.graph.layouts.contains(target.type, op.field.owner)
    if not isinstance(op, Shift) or abs(op.stride) <= 1 or body.types[op.value] is target.pointer:
        return False
    steps = body.constant(op.amount)
    return steps is None or steps * op.stride > 0


def _is_sentinel(variable: Local | Global) -> bool:
    """`&byte`: too small to be an object, so it can only be compared."""
    return is_untyped(variable.type)


@check
def unknown_makers(target: Target, solved: Solved) -> Iterator[Verdict]:
    for each in solved.results.get(target.type, ()):
        is_known = each.callee in target.program.functions or rule_of(target.graph, each)
        if each.callee and not is_known and each.call not in target.graph.allocations:
            message = f"`{each.callee.name}` returns a header, and the project does not define it"
            yield Unproved(Diagnostic("unknown-function", each.call.site, message))
    for body in target.index.bodies.get(target.type, ()):
        for op in (op for op in body.function.ops if isinstance(op, Opaque)):
            is_made = any(body.types[each] is target.pointer for each in body.copies([op.value]))
            problem = body.function.problem
            if (
                problem
                and target.is_sized_by(body, op.operands)
                and target.analysis.is_garbled(op.site)
            ):
                yield Diagnostic(
                    "unread-code",
                    op.site,
                    f"its size is used in code that does not parse: {problem}",
                )
            elif is_made and not problem:
                message = "a header comes from an expression that could not be analysed"
                yield Unproved(Diagnostic("unread-code", op.site, message))
            elif is_made and target.analysis.is_garbled(op.site):
                yield Diagnostic(
                    "unread-code",
                    op.site,
                    f"a header comes from code that does not parse: {problem}",
                )
