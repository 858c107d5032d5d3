"""A member right before the trailing one, which only a cursor going backwards can use."""

from memshift.flow.bodies import Body
from memshift.flow.linear import added
from memshift.flow.uses import Arithmetic
from memshift.ir.declarations import Field
from memshift.ir.ops import Call, Compare, Load, Member, Phi, Return, Shift, Store, Value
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


def stops_at_a_sentinel(target: Target, use: Arithmetic) -> bool:
    """As the inner loop of an insertion sort does, with a member that nothing reads by name."""
    assert use.frame
    split, body, op = target.split, use.frame.body, use.op
    width = target.graph.layouts.size(split.element)
    before = split.array.offset - width
    if not isinstance(op, Shift) or before < 0 or not split.runs_on(before, width):
        return False
    linear = target.bounds.linear(body)
    form = added(linear.of(op.base), linear.of(op.amount), op.stride)
    falling = {value for value in form if value and linear.direction(value) * form[value] < 0}
    if not falling or any(not falling.isdisjoint(fact) for fact in linear.facts(op.block)):
        return False
    users = body.users.get(op.value, ())
    tests = (t for u in users if isinstance(u, Load) for t in body.users.get(u.value, ()))
    return any(isinstance(test, Compare) for test in tests) and _is_only_assigned(target, before)


def _is_only_assigned(target: Target, offset: int) -> bool:
    names = target.split.members_at(offset)
    found = [
        op
        for body in target.index.bodies.get(target.type, ())
        for op in body.function.ops
        if isinstance(op, (Load, Member, Store)) and op.field and op.field.owner is target.type
        if op.field.name in names
    ]
    return bool(found) and all(isinstance(op, Store) for op in found)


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
