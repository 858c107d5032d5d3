"""`p->data` read nothing, and so worked for a null `p`. It would now load from the header."""

from collections.abc import Iterator

from memshift.flow.bodies import Body
from memshift.flow.linear import CONSTANT
from memshift.flow.roles import callee_name
from memshift.ir.ops import Call, Compare, Load, Member, Phi, Return, Store, Value
from memshift.ir.types import Integer
from memshift.transforms.arrays.checks.headers import (
    accesses,
    blocks_above,
    derived,
    is_accessed,
    straight_way,
    users,
)
from memshift.transforms.arrays.checks.nullness import Nullness
from memshift.transforms.arrays.checks.registry import Solved, check
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.uses.downcasts import pending_tag_tests
from memshift.transforms.arrays.verdicts import Unproved, Verdict
from memshift.transforms.diagnostics import Diagnostic

_MOST_GETTERS = 2


@check
def null_headers(target: Target, solved: Solved) -> Iterator[Verdict]:
    """Any pointer could be null, so this looks only for one that the code expects to be."""
    message = "the array's address is taken from a pointer that may be null; test it first"
    nullness = Nullness(target)
    for body in target.index.bodies.get(target.type, ()):
        for op in body.function.ops:
            if not (isinstance(op, Member) and op.field.trailing and op.field.owner is target.type):
                continue
            if not op.base or body.constant(op.base) is not None:
                continue
            if _is_expected(target, nullness, body, op) and not _is_shown_to_exist(
                nullness, body, op
            ):
                yield Unproved(Diagnostic("unsupported-use", op.site, message))
            elif _is_named_before_its_tag(target, body, op):
                early = "the array is named in what may be another struct; test its tag first"
                yield Unproved(Diagnostic("unsupported-use", op.site, early))


def _is_named_before_its_tag(target: Target, body: Body, array: Member) -> bool:
    """The pointer would be loaded from beyond the end of a smaller struct."""
    if not (tests := pending_tag_tests(target, body, array.base, array.block)):
        return False
    addresses = derived(body, [array.value], merges=True)
    takers = (op for op in users(body, addresses) if op.value not in addresses)
    return all(any(each in tests for each, _ in body.guards(op.block)) for op in takers)


def _is_expected(target: Target, nullness: Nullness, body: Body, array: Member) -> bool:
    header = body.plain(array.base)
    is_replaced = nullness.stores(body, header)
    same = nullness.copies(body, header) if is_replaced else nullness.aliases(body, header)
    tests = nullness.null_tests(body, same)
    getters = _MOST_GETTERS * nullness.means_empty(body, header)
    return (
        any(_is_tested_in_vain(body, array, same, block) for block in tests)
        or _is_tested_by_its_loop(body, array, header)
        or _is_only_prefetched(body, array, same)
        or (not tests and _is_given_null(target, body, array, header))
        or (
            _is_unused_if_empty(target, body, array.value, array.block, getters)
            and nullness.may_be_null(body, header, array.block)
        )
    )


def _is_only_prefetched(body: Body, array: Member, same: frozenset[Value]) -> bool:
    """Any address will do for that, so code that looks ahead in a list does not test its link."""
    addresses = derived(body, [array.value])
    takers = [op for op in users(body, addresses) if op.value not in addresses]
    return (
        bool(takers)
        and all(isinstance(op, Call) and "prefetch" in callee_name(op).lower() for op in takers)
        and any(isinstance(body.definitions.get(each), Load) for each in same)
    )


def _is_shown_to_exist(nullness: Nullness, body: Body, array: Member) -> bool:
    header = body.plain(array.base)
    tests = (body.null_test(*guard) for guard in body.guards(array.block))
    same = nullness.aliases(body, header)
    tested = nullness.copies(body, header) if nullness.stores(body, header) else same
    if any(test and test[0] in tested and not test[1] for test in tests):
        return True
    return is_accessed(body, same, blocks_above(body, array.block))


def _is_unused_if_empty(target: Target, body: Body, array: Value, block: int, depth: int) -> bool:
    """Whether its elements are touched only in a loop, under a test, or up to a given length."""
    addresses, symbol = derived(body, [array], merges=True), body.function.symbol
    calls = [op for op in users(body, addresses) if isinstance(op, Call)]
    touches = accesses(body, addresses)
    is_used = bool(calls or touches)
    touches += [call for call in calls if not _has_length(target, body, call, addresses)]
    blocks = {op.block for op in touches}
    if not is_used and depth and symbol and not addresses.isdisjoint(body.returned):
        callers = target.program.calls_to.get(symbol, ())
        return any(_is_unused_if_empty(target, b, c.value, c.block, depth - 1) for b, c in callers)
    return is_used and blocks.isdisjoint(straight_way(body, block))


def _has_length(target: Target, body: Body, call: Call, addresses: set[Value]) -> bool:
    """One that may be zero. A function that is not described takes it after the pointer."""
    rule, arguments = target.program.rule_for(call.callee), call.arguments
    places = rule.length if rule else [i + 1 for i, v in enumerate(arguments) if v in addresses]
    linear = target.bounds.linear(body)
    return any(
        isinstance(body.types[length], Integer) and linear.of(length).get(CONSTANT, 0) <= 0
        for place in places
        for length in arguments[place:][:1]
    )


def _is_tested_in_vain(body: Body, array: Member, same: frozenset[Value], if_null: int) -> bool:
    """Whether a test comes too late, or only chooses a value as `p ? p->count : 0` does."""
    test = body.function.blocks[if_null].predecessors[0]
    above = blocks_above(body, test)
    if array.block in above:
        is_used = any(
            isinstance(op, Call) and op.block in above
            for op in users(body, derived(body, [array.value]))
        )
        return not is_used and not is_accessed(body, same, above)
    return array.block in straight_way(body, if_null) and not any(
        isinstance(op, (Call, Store)) and op.block == if_null for op in body.function.ops
    )


def _is_tested_by_its_loop(body: Body, array: Member, header: Value) -> bool:
    """As in `for (...; p; p = p->next, at = p->data)`."""
    if not isinstance(body.definitions.get(header), Load):
        return False
    way = straight_way(body, array.block)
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
        is_passed_on = any(
            isinstance(u, (Return, Compare)) for u in users(body, derived(body, [array.value]))
        )
        return is_passed_on and any(
            _is_ever_null(callee, value)
            for callee in target.definitions(op)
            for value in callee.returned
        )
    if index is None or symbol is None or array.block not in straight_way(body, 0):
        return False
    return any(
        caller.constant(value) == 0
        for caller, call in target.program.calls_to.get(symbol, ())
        for value in call.arguments[index:][:1]
    )


def _is_ever_null(body: Body, value: Value) -> bool:
    op = body.definitions.get(body.plain(value))
    return any(body.constant(v) == 0 for v in (op.operands if isinstance(op, Phi) else (value,)))
