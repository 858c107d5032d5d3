"""What the readers of all roles need."""

from typing import Protocol

from memshift.flow.bodies import Body
from memshift.flow.roles import Allocator, ByteOperation, Deallocator
from memshift.ir.ops import (
    Call,
    Compare,
    Load,
    Local,
    Return,
    Store,
    Value,
)

_NOT_POSITIVE = (("<=", 0, True), ("<", 1, True), (">", 0, False), (">=", 1, False))
LONGEST = 400
"""In operations. Nothing longer is only a wrapper."""


class KnownRoles(Protocol):
    def allocator_at(self, body: Body, call: Call) -> Allocator | None: ...
    def deallocator_at(self, call: Call, argument: int) -> Deallocator | None: ...
    def byte_operation(self, call: Call) -> ByteOperation | None: ...


def can_skip(body: Body, start: int, calls: list[Call], unless_null: set[Value]) -> bool:
    """Whether a way leads from a block to a return, with none of the calls or null values on it."""
    calling = {call.block for call in calls}

    def is_done(at: int) -> bool:
        return at in calling or finds_zero(body, at, unless_null)

    reached = set() if is_done(start) else body.reachable(start, is_done)
    return any(isinstance(op, Return) and op.block in reached for op in body.function.ops)


def finds_zero(body: Body, block: int, values: set[Value]) -> bool:
    entry = body.function.blocks[block]
    op = body.definitions.get(entry.condition)
    return body.finds_null(block, values) or (
        isinstance(op, Compare)
        and op.left in values
        and (op.operator, body.constant(op.right), entry.holds) in _NOT_POSITIVE
    )


def is_variable(body: Body, op: Load | Store) -> bool:
    return op.field is None and isinstance(body.definitions.get(op.base), Local)
