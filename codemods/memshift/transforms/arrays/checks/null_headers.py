"""`p->data` read nothing, and so worked for a null `p`. It would now load from the header."""

from collections.abc import Iterator
from functools import cache, partial

from memshift.flow.bodies import Body
from memshift.ir.ops import Call, Compare, Copy, Load, Member, Op, Phi, Return, Shift, Store, Value
from memshift.transforms.arrays.checks.registry import Solved, check
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.verdicts import Unproved, Verdict
from memshift.transforms.diagnostics import Diagnostic


@check
def null_headers(target: Target, solved: Solved) -> Iterator[Verdict]:
    """Any pointer could be null, so this looks only for one that the code expects to be."""
    message = "the array's address is taken from a pointer that may be null; test it first"
    for body in target.index.bodies.get(target.type, ()):
        null_tests = cache(partial(_null_tests, body))
        for op in body.function.ops:
            if not (isinstance(op, Member) and op.field.trailing and op.field.owner is target.type):
                continue
            if not op.base or body.constant(op.base) is not None:
                continue
            if _may_be_null(target, body, op, *null_tests(body.plain(op.base))):
                yield Unproved(Diagnostic("unsupported-use", op.site, message))


def _null_tests(body: Body, header: Value) -> tuple[set[Value], list[int]]:
    """Its casts, and the blocks that are entered on finding it null."""
    same = {value for value in body.copies([header]) if body.plain(value) == header}
    return same, [b for b in range(len(body.function.blocks)) if body.finds_null(b, same)]


def _may_be_null(
    target: Target, body: Body, array: Member, same: set[Value], tests: list[int]
) -> bool:
    header = body.plain(array.base)
    is_expected = (
        any(_is_tested_in_vain(body, array, same, block) for block in tests)
        or _is_tested_by_its_loop(body, array, header)
        or (not tests and _is_given_null(target, body, array, header))
    )
    return is_expected and not _is_accessed(body, set(same), {0, *body.dominators(array.block)})


def _is_accessed(body: Body, addresses: set[Value], blocks: set[int]) -> bool:
    """Whether these blocks read or write there, which a null pointer would not survive."""
    return any(
        op.block in blocks
        and (isinstance(op, Copy) or (isinstance(op, (Load, Store)) and op.base in addresses))
        for op in _users(body, addresses)
    )


def _users(body: Body, addresses: set[Value]) -> list[Op]:
    """Those of members and elements too, whose addresses are added to the set."""
    users = [op for value in addresses for op in body.users.get(value, ())]
    for op in users:
        if op.value not in addresses and (
            isinstance(op, (Member, Shift)) or body.plain(op.value) in addresses
        ):
            addresses.add(op.value)
            users += body.users.get(op.value, ())
    return users


def _is_tested_in_vain(body: Body, array: Member, same: set[Value], if_null: int) -> bool:
    """Whether a test comes too late, or only chooses a value as `p ? p->count : 0` does."""
    test = body.function.blocks[if_null].predecessors[0]
    above = {0, *body.dominators(test)}
    if array.block in above:
        is_used = any(
            isinstance(op, Call) and op.block in above for op in _users(body, {array.value})
        )
        return not is_used and not _is_accessed(body, set(same), above)
    return array.block in _straight_way(body, if_null) and not any(
        isinstance(op, (Call, Store)) and op.block == if_null for op in body.function.ops
    )


def _straight_way(body: Body, block: int) -> list[int]:
    """The blocks up to the next branch."""
    way = [block]
    while len(onward := body.successors[way[-1]]) == 1 and onward[0] not in way:
        way.append(onward[0])
    return way


def _is_tested_by_its_loop(body: Body, array: Member, header: Value) -> bool:
    """As in `for (...; p; p = p->next, at = p->data)`."""
    if not isinstance(body.definitions.get(header), Load):
        return False
    way = _straight_way(body, array.block)
    merged = {
        op.value
        for op in body.users.get(header, ())
        if isinstance(op, Phi) and op.block in way and op.block in body.dominators(array.block)
    }
    return any(body.finds_null(block, merged) for block in body.successors[way[-1]])


def _is_given_null(target: Target, body: Body, array: Member, header: Value) -> bool:
    op, index, symbol = (
        body.definitions.get(header),
        body.parameter_index(header),
        body.function.symbol,
    )
    if isinstance(op, Call) and not array.field.offset:  # so the array was null as well
        is_passed_on = any(isinstance(u, (Return, Compare)) for u in _users(body, {array.value}))
        return is_passed_on and any(
            _is_ever_null(callee, value)
            for callee in target.definitions(op)
            for value in callee.returned
        )
    if index is None or symbol is None or array.block not in _straight_way(body, 0):
        return False
    return any(
        caller.constant(value) == 0
        for caller, call in target.program.calls_to.get(symbol, ())
        for value in call.arguments[index:][:1]
    )


def _is_ever_null(body: Body, value: Value) -> bool:
    op = body.definitions.get(body.plain(value))
    return any(body.constant(v) == 0 for v in (op.operands if isinstance(op, Phi) else (value,)))
