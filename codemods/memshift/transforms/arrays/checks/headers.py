"""How a function gets at a header, and what shows that the header is there."""

from collections.abc import Container, Iterable
from typing import NamedTuple

from memshift.flow.bodies import Body, same_address
from memshift.ir.declarations import Field, Symbol
from memshift.ir.ops import Copy, Global, Load, Member, Op, Shift, Store, Value

MOST_STEPS = 6
"""Recursion down a list, or a loop that is never entered, would make ever longer paths."""


class AccessPath(NamedTuple):
    """A step is a member's address, or None for a load."""

    root: Value | Symbol
    steps: tuple[Field | None, ...] = ()


def access_path(body: Body, value: Value, depth: int = 0) -> AccessPath:
    value = body.plain(value)
    match op := body.definitions.get(value):
        case Global():
            return AccessPath(op.symbol)
        case Load() | Member() if depth < MOST_STEPS:
            root, steps = access_path(body, op.base, depth + 1)
            steps += (op.field,) if op.field else ()
            return AccessPath(root, (*steps, None) if isinstance(op, Load) else steps)
    return AccessPath(value)


def derived(body: Body, values: Iterable[Value], merges: bool = False) -> set[Value]:
    """These addresses, their casts, and those of their members and elements."""
    pending = list(values)
    found = set(pending)
    for value in pending:
        for op in body.users.get(value, ()):
            is_copy = same_address(op) and (merges or body.plain(op.value) != op.value)
            is_part = isinstance(op, (Member, Shift)) and op.base == value
            if (is_copy or is_part) and op.value not in found:
                found.add(op.value)
                pending.append(op.value)
    return found


def users(body: Body, values: Iterable[Value]) -> list[Op]:
    return [op for value in values for op in body.users.get(value, ())]


def accesses(body: Body, addresses: set[Value]) -> list[Op]:
    """What reads or writes there."""
    return [
        op
        for op in users(body, addresses)
        if isinstance(op, Copy) or (isinstance(op, (Load, Store)) and op.base in addresses)
    ]


def is_accessed(body: Body, headers: Iterable[Value], blocks: Container[int]) -> bool:
    """Whether these blocks read or write there, which a null pointer would not survive."""
    return any(op.block in blocks for op in accesses(body, derived(body, headers)))


def blocks_above(body: Body, block: int) -> set[int]:
    """Those that have run by the end of this one."""
    return {0, *body.dominators(block)}


def straight_way(body: Body, block: int) -> list[int]:
    """The blocks up to the next branch."""
    way = {block: None}
    while len(onward := body.successors[block]) == 1 and (block := onward[0]) not in way:
        way[block] = None
    return list(way)


def precedes(body: Body, first: Op, second: Op) -> bool:
    if first.block != second.block:
        return not first.block or first.block in body.dominators(second.block)
    return body.function.ops.index(first) < body.function.ops.index(second)
