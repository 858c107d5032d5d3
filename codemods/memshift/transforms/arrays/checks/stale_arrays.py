"""`cursor - old->data` after a resize read nothing. It would now read the freed header."""

from collections.abc import Iterator

from memshift.flow.bodies import Body
from memshift.ir.ops import Call, Compare, Difference, Load, Math, Member, Op, Store, Value
from memshift.transforms.arrays.checks.registry import Solved, check
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.verdicts import Unproved, Verdict
from memshift.transforms.diagnostics import Diagnostic


@check
def stale_arrays(target: Target, solved: Solved) -> Iterator[Verdict]:
    message = "the array's address is taken from a header that a resize may have freed"
    for call, allocation in target.usage.allocations.items():
        if allocation.role.resizes is not None:
            body, old = allocation.body, call.arguments[allocation.role.resizes]
            for op in _after_success(body, call):
                if op.field.trailing and _is_stale(body, call, old, op) and _is_measured(body, op):
                    yield Unproved(Diagnostic("header-arithmetic", op.site, message))


def _after_success(body: Body, call: Call) -> Iterator[Member]:
    ops, results = body.function.ops, body.copies([call.value])
    for op in ops[ops.index(call) :]:
        if isinstance(op, Member) and not body.runs_if_null(op, results):
            is_later = not call.block or call.block in body.dominators(op.block)
            yield from (op,) * is_later


def _is_stale(body: Body, call: Call, old: Value, member: Member) -> bool:
    """Whether its base is what was resized, or is read again from where that was read."""
    first, second = body.plain(old), body.plain(member.base)
    one, other = body.definitions.get(first), body.definitions.get(second)
    if first == second or not (isinstance(one, Load) and isinstance(other, Load)):
        return first == second
    ops = body.function.ops
    between = ops[ops.index(call) + 1 : ops.index(other)]
    is_replaced = any(isinstance(op, Store) and _is_same_cell(body, op, one) for op in between)
    results = body.copies([call.value])
    is_handed_on = any(isinstance(op, Call) and results & set(op.arguments) for op in between)
    return _is_same_cell(body, other, one) and not (is_replaced or is_handed_on)


def _is_same_cell(body: Body, one: Load | Store, other: Load) -> bool:
    return one.field == other.field and body.plain(one.base) == body.plain(other.base)


def _is_measured(body: Body, member: Op) -> bool:
    """Only its address is wanted. What reads its elements must know that it is still there."""
    users = (op for value in body.copies([member.value]) for op in body.users.get(value, ()))
    return any(isinstance(op, (Compare, Difference, Math)) for op in users)
