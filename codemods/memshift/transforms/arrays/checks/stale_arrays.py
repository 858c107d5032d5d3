"""`cursor - old->data` after a resize or a free read nothing. It would now read a freed header."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from memshift.flow.bodies import Body
from memshift.ir.declarations import Field, Symbol
from memshift.ir.ops import (
    Call,
    Cast,
    Compare,
    Difference,
    Global,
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
from memshift.transforms.arrays.checks.registry import Solved, check
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.verdicts import Unproved, Verdict
from memshift.transforms.diagnostics import Diagnostic

_MOST_STEPS = 6
"""Recursion down a list, or a loop that is never entered, would make ever longer paths."""


class _Path(NamedTuple):
    """How a function gets at a pointer. A step is a member's address, or None for a load."""

    root: Value | Symbol
    steps: tuple[Field | None, ...] = ()


class _End(NamedTuple):
    """A call after which the header that was at a path is gone, or may be."""

    body: Body
    call: Call
    path: _Path
    is_free: bool


@check
def stale_arrays(target: Target, solved: Solved) -> Iterator[Verdict]:
    by_body: dict[Body, list[_End]] = defaultdict(list)
    for end in _ends(target):
        by_body[end.body].append(end)
    for body, ends in by_body.items():
        for op, header, is_measured in _array_uses(target, body):
            path = _path(body, header)
            for end in ends:
                if end.path == path and (is_measured or end.is_free) and _is_stale(end, op, header):
                    cause = "is freed" if end.is_free else "a resize may have freed"
                    message = f"the array's address is taken from a header that {cause}"
                    yield Unproved(Diagnostic("header-arithmetic", op.site, message))


def _path(body: Body, value: Value, depth: int = 0) -> _Path:
    value = body.plain(value)
    match op := body.definitions.get(value):
        case Global():
            return _Path(op.symbol)
        case Load() | Member() if depth < _MOST_STEPS:
            root, steps = _path(body, op.base, depth + 1)
            steps += (op.field,) if op.field else ()
            return _Path(root, (*steps, None) if isinstance(op, Load) else steps)
    return _Path(value)


def _ends(target: Target) -> list[_End]:
    """The resizes and frees, and the calls of the functions that make them."""
    ends = [
        _End(each.body, call, _path(each.body, call.arguments[each.role.resizes]), False)
        for call, each in target.usage.allocations.items()
        if each.role.resizes is not None
    ]
    for body, call, role in target.usage.typed_frees.values():
        ends.append(_End(body, call, _path(body, call.arguments[role.argument]), True))
    seen = set(ends)
    for end in ends:
        fresh = [each for each in dict.fromkeys(_in_callers(target, end)) if each not in seen]
        seen.update(fresh)
        ends += fresh
    return ends


def _in_callers(target: Target, end: _End) -> Iterator[_End]:
    body, (root, steps) = end.body, end.path
    index = None if isinstance(root, Symbol) else body.parameter_index(root)
    if body.function.symbol is None or len(steps) > _MOST_STEPS:
        return
    if end.is_free and (index is None or steps or not _always_frees(end, index)):
        return
    for caller, call in target.program.calls_to.get(body.function.symbol, ()):
        if isinstance(root, Symbol):
            yield end._replace(body=caller, call=call)
        elif index is not None and index < len(call.arguments):
            start = _path(caller, call.arguments[index])
            yield _End(caller, call, _Path(start.root, start.steps + steps), end.is_free)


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
    users = [op for value in body.copies([header]) for op in body.users.get(value, ())]
    return not any(isinstance(op, Load) for op in users) and any(
        isinstance(op, Member) and op.field.trailing and _is_measured(body, op.value, Return)
        for op in users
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


def _is_stale(end: _End, use: Member | Call, header: Value) -> bool:
    """Whether the header is what ended, or is read again from where that was read."""
    body, call = end.body, end.call
    results = body.copies([call.value]) if call.value else set()
    if not _precedes(body, call, use) or body.runs_if_null(use, results):
        return False
    load = body.definitions.get(body.plain(header))
    if not isinstance(load, Load) or body.plain(header) in map(body.plain, call.arguments):
        return True
    ops = body.function.ops
    if _precedes(body, load, call):
        return not _may_be_replaced(end, ops[ops.index(load) + 1 : ops.index(call)], load)
    is_given = any(_path(body, each) == end.path for each in call.arguments)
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


def _precedes(body: Body, first: Op, second: Op) -> bool:
    if first.block != second.block:
        return not first.block or first.block in body.dominators(second.block)
    return body.function.ops.index(first) < body.function.ops.index(second)
