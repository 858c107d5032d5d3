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
    if not inner or not is_plain:
        return None
    test = _test_of_result(body, inner) if inner.name == "memcmp" else ""
    if test is None or (inner.name != "memcmp" and function.result is not VOID):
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
    return ByteOperation(inner.name, tuple(passed[:count]), passed[count], byte, skips_null, test)


def _test_of_result(body: Body, inner: ByteOperation) -> str | None:
    """None unless the function returns the comparison's result, or whether that is 0."""
    result, conditions = body.calls[0].value, {b.condition for b in body.function.blocks} - {0}
    if len(body.returned) != 1 or not conditions <= {result}:
        return None
    op = body.definitions.get(body.plain(body.returned[0]))
    if body.returned == [result] or inner.test:
        return inner.test if body.returned == [result] else None
    if isinstance(op, Compare) and op.operator in ("==", "!="):
        sides = [each for each in (op.left, op.right) if body.constant(each) != 0]
        return op.operator if sides == [result] else None
    ways = zip(op.sources, op.operands, strict=True) if isinstance(op, Phi) else ()
    outcomes = {(body.finds_null(block, {result}), body.constant(each)) for block, each in ways}
    return "==" if outcomes == {(True, 1), (False, 0)} else None
