"""`cursor - old->data` after a resize or a free read nothing. It would now read a freed header."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from memshift.flow.bodies import Body
from memshift.ir.declarations import Symbol
from memshift.ir.ops import (
    Call,
    Cast,
    Compare,
    Difference,
    Load,
    Math,
    Member,
    Op,
    Phi,
    Return,
    Shift,
    Store,
    Value,
)
from memshift.transforms.arrays.checks.headers import (
    MOST_STEPS,
    AccessPath,
    access_path,
    accesses,
    blocks_above,
    derived,
    precedes,
    straight_way,
    users,
)
from memshift.transforms.arrays.checks.registry import Solved, check
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.verdicts import Unproved, Verdict
from memshift.transforms.diagnostics import Diagnostic

_MOST_CALLS = 3
"""How far a free that may not happen is followed up, and an address down."""


class _End(NamedTuple):
    """A call after which the header that was at a path is gone, or may be."""

    body: Body
    call: Call
    path: AccessPath
    is_free: bool
    doubts: int = 0
    """For a free that may not happen: how many calls down it is."""
    answer: bool | None = None
    """Whether the call's result is nonzero once it has freed, if that is known."""


@check
def stale_arrays(target: Target, solved: Solved) -> Iterator[Verdict]:
    by_body: dict[Body, list[_End]] = defaultdict(list)
    for end in _ends(target):
        by_body[end.body].append(end)
    for body, ends in by_body.items():
        for op, header, is_measured in _array_uses(target, body):
            path = access_path(body, header)
            for end in (end for end in ends if end.path == path):
                if end.doubts or not precedes(body, end.call, op):
                    is_stale = _may_be_stale(target, end, op, header)
                else:
                    is_wanted = (
                        end.is_free or is_measured or _is_only_measured(target, body, op.value)
                    )
                    is_stale = is_wanted and _is_stale(end, op, header)
                if is_stale:
                    cause = "may be freed" if end.is_free else "a resize may have freed"
                    message = f"the array's address is taken from a header that {cause}"
                    yield Unproved(Diagnostic("header-arithmetic", op.site, message))


def _ends(target: Target) -> list[_End]:
    """The resizes and frees, and the calls of the functions that make them."""
    ends = [
        _End(each.body, call, access_path(each.body, call.arguments[each.role.resizes]), False)
        for call, each in target.usage.allocations.items()
        if each.role.resizes is not None
    ]
    for body, call, role in target.usage.typed_frees.values():
        ends.append(_End(body, call, access_path(body, call.arguments[role.argument]), True))
    for body in target.index.bodies.get(target.type, ()):
        for call in (c for c in body.calls if c.callee and c not in target.usage.typed_frees):
            for index, value in enumerate(call.arguments):
                is_header = body.types[body.plain(value)] is target.pointer
                if is_header and target.graph.summaries.deallocator_at(call, index):
                    ends.append(_End(body, call, access_path(body, value), True, doubts=1))
    seen = set(ends)
    for end in ends:
        fresh = [each for each in dict.fromkeys(_in_callers(target, end)) if each not in seen]
        seen.update(fresh)
        ends += fresh
    return ends


def _in_callers(target: Target, end: _End) -> Iterator[_End]:
    body, (root, steps) = end.body, end.path
    index = None if isinstance(root, Symbol) else body.parameter_index(root)
    if body.function.symbol is None or len(steps) > MOST_STEPS:
        return
    if end.is_free and (end.doubts or index is None or steps or not _always_frees(end, index)):
        end = end._replace(doubts=end.doubts + 1)
    if end.doubts > _MOST_CALLS:
        return
    end = end._replace(answer=_answer(end) if end.doubts else None)
    for caller, call in target.program.calls_to.get(body.function.symbol, ()):
        if isinstance(root, Symbol):
            yield end._replace(body=caller, call=call)
        elif index is not None and index < len(call.arguments):
            start = access_path(caller, call.arguments[index])
            yield end._replace(
                body=caller, call=call, path=AccessPath(start.root, start.steps + steps)
            )


def _answer(end: _End) -> bool | None:
    body, way = end.body, straight_way(end.body, end.call.block)
    returns = (op for op in body.function.ops if isinstance(op, Return) and op.block in way)
    number = next((body.constant(op.operand) for op in returns), None)
    return None if number is None else bool(number)


def _always_frees(end: _End, index: int) -> bool:
    """A function that counts references, or frees on an error, may leave the object alive."""
    body, block = end.body, end.call.block
    freed = body.copies([body.function.parameters[index]])
    around = body.reachable(0, lambda b: b == block or body.finds_null(b, freed))
    return not block or all(body.successors[each] for each in around)


def _array_uses(target: Target, body: Body) -> Iterator[tuple[Member | Call, Value, bool]]:
    """Each with its header, and whether only the array's address is wanted."""
    for op in body.function.ops:
        if isinstance(op, Member) and op.field.trailing and op.field.owner is target.type:
            yield op, op.base, _is_measured(body, op.value)
        elif isinstance(op, Call):
            for callee in target.definitions(op):
                for parameter, given in zip(callee.function.parameters, op.arguments, strict=False):
                    if body.types[given] is target.pointer and _only_measures(callee, parameter):
                        yield op, given, True


def _only_measures(body: Body, header: Value) -> bool:
    ops = users(body, body.copies([header]))
    return not any(isinstance(op, Load) for op in ops) and any(
        isinstance(op, Member) and op.field.trailing and _is_measured(body, op.value, Return)
        for op in ops
    )


def _is_measured(body: Body, address: Value, *also: type[Op]) -> bool:
    """Only its address is wanted. What reads its elements must know that it is still there."""
    pending = [address]
    for op in (op for value in pending for op in body.users.get(value, ())):
        if isinstance(op, (Compare, Difference, Math, *also)):
            return True
        if isinstance(op, (Cast, Phi, Shift)) and op.value not in pending:
            pending.append(op.value)
    return False


def _is_only_measured(target: Target, body: Body, address: Value, depth: int = _MOST_CALLS) -> bool:
    """Whether it is compared, here or in a callee, and nothing is seen to read the elements."""
    addresses = derived(body, [address], merges=True)
    if not depth or accesses(body, addresses):
        return False
    calls = [op for op in users(body, addresses) if isinstance(op, Call)]
    passed = [each for call in calls for each in target.parameters_given(call, addresses)]
    return (
        all(map(target.definitions, calls))
        and (bool(passed) or _is_measured(body, address))
        and all(_is_only_measured(target, *each, depth - 1) for each in passed)
    )


def _may_be_stale(target: Target, end: _End, use: Member | Call, header: Value) -> bool:
    """For an end on only some paths: nothing but the array's address is wanted after it."""
    body, call, header = end.body, end.call, end.body.plain(header)
    origin, results = body.definitions.get(header), body.copies([call.value]) - {0}
    if origin and not precedes(body, origin, call):
        return False
    if isinstance(use, Member) and not _is_only_measured(target, body, use.value):
        return False
    for test in (body.null_test(*guard) for guard in body.guards(use.block)):
        if test and test[0] in results and (test[1] == end.answer or end.answer is None):
            return False
    onward = body.reachable(
        call.block,
        lambda b: (
            (origin is not None and b == origin.block)
            or (not end.is_free and body.finds_null(b, results))
        ),
    )

    def follows(op: Op) -> bool:
        return op.block in onward and (op.block != call.block or precedes(body, call, op))

    near = blocks_above(body, use.block).union(straight_way(body, use.block))
    same = (each for each in body.copies([header]) if body.plain(each) == header)
    handed = (op for op in users(body, same) if isinstance(op, Call))
    signs_of_life = (*accesses(body, derived(body, [header])), *handed)
    return follows(use) and not any(
        op is not use and op.block in near and follows(op) for op in signs_of_life
    )


def _is_stale(end: _End, use: Member | Call, header: Value) -> bool:
    """Whether the header is what ended, or is read again from where that was read."""
    body, call = end.body, end.call
    results = body.copies([call.value]) if call.value else set()
    if body.runs_if_null(use, results):
        return False
    load = body.definitions.get(body.plain(header))
    if not isinstance(load, Load) or body.plain(header) in map(body.plain, call.arguments):
        return True
    ops = body.function.ops
    if precedes(body, load, call):
        return not _may_be_replaced(end, ops[ops.index(load) + 1 : ops.index(call)], load)
    is_given = any(access_path(body, each) == end.path for each in call.arguments)
    between = ops[ops.index(call) + 1 : ops.index(load)]
    is_handed_on = any(isinstance(op, Call) and results & set(op.arguments) for op in between)
    return is_given and not (is_handed_on or _may_be_replaced(end, between, load))


def _may_be_replaced(end: _End, between: list[Op], load: Load) -> bool:
    body = end.body
    if end.is_free and any(isinstance(op, Call) for op in between):
        return True
    return any(
        isinstance(op, Store)
        and (op.field == load.field or not (op.field and load.field))
        and body.types[op.source] is body.types[load.value]
        for op in between
    )
