"""Functions that only copy, fill or compare bytes."""

from memshift.flow.bodies import Body
from memshift.flow.roles import ByteOperation
from memshift.flow.wrappers.common import KnownRoles, can_skip
from memshift.flow.wrappers.fill_loops import zeroing_loop
from memshift.ir.ops import (
    Call,
    Cast,
    Compare,
    Phi,
    Return,
)
from memshift.ir.types import VOID


def byte_operation(roles: KnownRoles, body: Body) -> ByteOperation | None:
    function = body.function
    if not body.calls:
        return zeroing_loop(body)
    inner = roles.byte_operation(body.calls[0]) if len(body.calls) == 1 else None
    is_plain = all(isinstance(op, (Cast, Call, Compare, Phi, Return)) for op in function.ops)
    if not inner or not is_plain or function.result is not VOID:
        return None
    arguments = body.calls[0].arguments
    fills_zero = inner.byte is None or body.constant(arguments[inner.byte]) == 0
    places = (*inner.objects, inner.length, *([] if fills_zero else [inner.byte or 0]))
    indices = (body.parameter_index(body.plain(arguments[place])) for place in places)
    passed, count = [index for index in indices if index is not None], len(inner.objects)
    if len(passed) < len(places):
        return None
    if can_skip(
        body, 0, body.calls, body.copies(function.parameters[i] for i in passed[: count + 1])
    ):
        return None
    skips_null = inner.skips_null or any(block.condition for block in function.blocks)
    byte = None if fills_zero else passed[-1]
    return ByteOperation(inner.name, tuple(passed[:count]), passed[count], byte, skips_null)
