"""Whether an address's remainder is used to skip bytes, and not just to pick a faster way."""

from memshift.flow.bodies import Body
from memshift.flow.uses import Rounding
from memshift.ir.ops import Cast, Compare, Load, Math, Phi, Shift, Value


def is_padding(use: Rounding) -> bool:
    assert use.frame
    body = use.frame.body
    cursor, values = body.plain(use.node - use.frame.base), [use.op.value]
    for value in values:
        values += [
            op.value
            for op in body.users.get(value, ())
            if isinstance(op, Cast)
            or (isinstance(op, Math) and _has_a_constant(body, op) and op.value not in values)
        ]
    users = [op for value in values for op in body.users.get(value, ()) if op.value not in values]
    if users and all(isinstance(op, Shift) and body.plain(op.base) == cursor for op in users):
        return not _is_read(body, cursor)
    tests = {*values, *(op.value for op in users if isinstance(op, Compare))}
    return _is_stepped_while(body, cursor, tests) and not _is_read(body, cursor)


def _has_a_constant(body: Body, op: Math) -> bool:
    return body.constant(op.left) is not None or body.constant(op.right) is not None


def _is_read(body: Body, cursor: Value) -> bool:
    """The first bytes of a scan are read one by one, up to a boundary."""
    return any(isinstance(op, Load) for op in body.users.get(cursor, ()))


def _is_stepped_while(body: Body, cursor: Value, tests: set[Value]) -> bool:
    """Whether a loop moves it for as long as these hold, and counts nothing down."""
    phi = body.definitions.get(cursor)
    if not isinstance(phi, Phi):
        return False
    merges = (op for op in body.function.ops if isinstance(op, Phi) and op.block == phi.block)
    if any(op is not phi and body.plain(op.value) == op.value for op in merges):
        return False
    outer = set(body.guards(phi.block))
    again = [set(body.guards(source)) - outer for source in phi.sources if source >= phi.block]
    return bool(again) and all(
        guards and all(condition in tests for condition, _ in guards) for guards in again
    )
