"""A member array right before the trailing one, which only a cursor going backwards can fill."""

from memshift.flow.bodies import Body
from memshift.flow.uses import Arithmetic
from memshift.ir.declarations import Field
from memshift.ir.ops import Call, Load, Member, Phi, Return, Shift, Store, Value
from memshift.transforms.arrays.target import Target


def fills_headroom(target: Target, use: Arithmetic) -> bool:
    """As `*--cursor = byte` does, from wherever in the array the cursor started."""
    assert use.frame
    split, body, op = target.split, use.frame.body, use.op
    if not isinstance(op, Shift) or op.stride * (body.constant(op.amount) or 1) > 0:
        return False
    width = target.graph.layouts.size(split.element)
    before = split.array.offset - width
    rooms = split.array_at(before)
    return (
        bool(rooms)
        and split.runs_on(before, width)
        and _is_writing_cursor(body, op.value)
        and not _is_filled_by_name(target, rooms[-1].field)
    )


def _is_writing_cursor(body: Body, moved: Value) -> bool:
    values = body.copies([moved])
    users = [op for value in values for op in body.users.get(value, ())]
    stores = [op for op in users if isinstance(op, Store)]
    is_kept = any(isinstance(op, (Phi, Return)) for op in users)
    is_written = any(isinstance(op, (Call, Return)) for op in users)
    return (is_kept or any(op.source in values for op in stores)) and (
        is_written or any(op.base in values for op in stores)
    )


def _is_filled_by_name(target: Target, field: Field) -> bool:
    return any(
        isinstance(op, Member) and op.field == field and not _is_only_read(body, op.value)
        for body in target.index.bodies.get(field.owner, ())
        for op in body.function.ops
    )


def _is_only_read(body: Body, address: Value) -> bool:
    return all(
        isinstance(op, Load) or (isinstance(op, Shift) and _is_only_read(body, op.value))
        for op in body.users.get(address, ())
    )
