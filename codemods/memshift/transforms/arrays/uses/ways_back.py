"""A pointer into the array is used to find the header, by a way that no single step shows."""

from collections.abc import Iterator

from memshift.flow.bodies import Body
from memshift.flow.graph import Frame, View
from memshift.flow.origins import near_origins, origins
from memshift.flow.solver import Node
from memshift.flow.tokens import Payload
from memshift.flow.uses import Rounding
from memshift.ir.ops import Math, Op, Shift, Value
from memshift.ir.types import Integer, Struct, Type, is_byte, is_untyped, target_of
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.uses.pointers import Places
from memshift.transforms.arrays.verdicts import Unproved, Verdict
from memshift.transforms.diagnostics import Diagnostic


def judge_view(target: Target, view: View, places: Places) -> Iterator[Verdict]:
    """The struct itself is judged among its origins. This is for its base, or another member."""
    layouts, type_ = target.graph.layouts, view.target
    if not isinstance(type_, Struct) or type_ is target.type or view.frame is None:
        return
    if layouts.contains(target.split.element, type_):
        return
    is_part = _is_part_of_header(target, type_)
    written = target_of(view.source.type)
    is_meant = is_part or (written is target.split.element and not is_untyped(written))
    if places.array_start and is_meant and _is_moved_back(view):
        message = "a pointer to the array's start is moved back, into the header"
        yield Unproved(Diagnostic("steps-back", view.site, message))
    elif is_part and any(
        _may_go_back(target, frame, op)
        for frame, _, op in origins(target.graph, view.frame, view.source.node, only_by_name=True)
    ):
        message = "a part of the header is worked out from an address in the array"
        yield Unproved(Diagnostic("steps-back", view.site, message))


def _is_part_of_header(target: Target, type_: Type) -> bool:
    layouts, split = target.graph.layouts, target.split
    is_whole = layouts.extent(type_) == layouts.size(type_) == split.array.offset
    return layouts.contains(target.type, type_) or (
        is_whole and split.fits(0, type_) and split.shares_fixed_part(type_)
    )


def _is_moved_back(view: View) -> bool:
    """A cast to a struct that the array does not hold ends the trail, so look one step on."""
    assert view.frame
    body = view.frame.body
    return any(
        isinstance(op, Shift) and op.stride * (body.constant(op.amount) or 0) < 0
        for op in body.users.get(view.op.value if view.op else 0, ())
    )


def _may_go_back(target: Target, frame: Frame, op: Op | None) -> bool:
    """By a number of bytes that is known only at run time."""
    body, graph = frame.body, target.graph
    if isinstance(op, Shift) and abs(op.stride) == 1:
        base, amount, is_subtracted = op.base, op.amount, op.stride < 0
    elif isinstance(op, Math) and op.operator in ("+", "-"):
        base, amount, is_subtracted = op.left, op.right, op.operator == "-"
    else:
        return False
    in_array = graph.tokens.of_split(target.split) & graph.tokens.mask(Payload)
    if body.constant(amount) is not None or not graph.solver[frame.base + base] & in_array:
        return False
    # An arena's bytes can hold another struct of the base's type, at an offset that is an `int`.
    type_ = body.types[amount]
    is_signed = isinstance(type_, Integer) and type_.signed
    return is_subtracted or (is_signed and not is_byte(target.split.element))


def step_back(body: Body, op: Op | None) -> tuple[Value, int | None] | None:
    """The address that an operation moves back, and by how many bytes if that is known."""
    if isinstance(op, Shift):
        base, steps, stride = op.base, body.constant(op.amount), op.stride
    elif isinstance(op, Math) and op.operator == "-":
        base, steps, stride = op.left, body.constant(op.right), -1
    else:
        return None
    return (
        (base, steps and -steps * stride) if stride * (1 if steps is None else steps) < 0 else None
    )


def is_moved_out_of_array(target: Target, frame: Frame, node: Node) -> bool:
    """For a pointer that is freed. No block starts in the array, so any step back is too far."""
    graph = target.graph
    in_array = graph.tokens.of_split(target.split) & graph.tokens.mask(Payload)
    for origin, _, op in near_origins(graph, frame, node):
        step = step_back(origin.body, op)
        if step and graph.solver[origin.base + step[0]] & in_array:
            return True
    return False


def finds_the_block(target: Target, use: Rounding) -> bool:
    """Whether an address is rounded down to a boundary on which the object was allocated."""
    assert use.frame
    body = use.frame.body
    if _is_sum(body, use.op.left) or not target.split.array.offset % use.alignment:
        return False
    return any(
        (each.body.constant(each.call.arguments[each.role.alignment]) or use.alignment)
        >= use.alignment
        for each in target.usage.allocations.values()
        if each.role.alignment is not None
    )


def _is_sum(body: Body, value: Value) -> bool:
    """As in rounding up: `address + N - 1`."""
    op = body.definitions.get(body.plain(value))
    if isinstance(op, Math):
        return op.operator == "+" or _is_sum(body, op.left)
    return isinstance(op, Shift) and op.stride == 1 and body.constant(op.amount) is not None
