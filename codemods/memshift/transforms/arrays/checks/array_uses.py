"""The operations that need an object to have an array."""

from collections.abc import Iterator

from memshift.flow.bodies import Body
from memshift.ir.ops import Call, Copy, Member, Value
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.variation import tail_may_vary


def array_uses(target: Target) -> Iterator[tuple[Body, Member | Copy | Call, Value]]:
    """Each with its pointer to the object."""
    record, usage = target.record, target.usage
    has_room = record.size > record.fields[-1].offset or tail_may_vary(target)
    # A member that is added later can bring padding, which the old size then counts.
    array = record.fields[-1]
    may_gain_room = array.alignment < record.alignment and array.offset % target.pointer_size
    for body in target.index.bodies.get(target.type, ()):
        for op in body.function.ops:
            if isinstance(op, Member) and op.field.trailing and op.field.owner is target.type:
                yield body, op, op.base
            elif isinstance(op, Copy) and op.type is target.type and has_room:
                yield from ((body, op, op.target), (body, op, op.source))
    for body, call, operation in usage.whole_object.values():
        length = body.constant(call.arguments[operation.length])
        is_measured = (has_room or may_gain_room) and length == record.size
        if length is None or length > target.split.fixed_size or is_measured:
            yield from ((body, call, call.arguments[index]) for index in operation.objects)
    for span in usage.spanning.values():
        yield span.body, span.call, span.address
