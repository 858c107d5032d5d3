"""What else an allocator does with the size that it is asked for."""

from dataclasses import replace

from memshift.flow.bodies import Body
from memshift.flow.program import Program
from memshift.flow.roles import Allocator
from memshift.flow.wrappers.common import is_variable
from memshift.flow.wrappers.sizes import Requests
from memshift.ir.ops import (
    Call,
    Cast,
    Compare,
    Load,
    Local,
    Math,
    Op,
    Phi,
    Shift,
    Store,
    Value,
)
from memshift.ir.types import Floating

_PARTS = ("&", ">>", "/", "%")
_NO_REAL_LIMIT = 2**31 - 1
_LARGEST_MINIMUM = 1 << 16


def with_size_uses(program: Program, body: Body, role: Allocator, block: set[Value]) -> Allocator:
    derived = {body.function.parameters[index] for index in role.size}
    pending, observes, counts, limits = sorted(derived), role.unvouched, role.counts, []
    users: dict[Op, None] = {}
    old = {role.clears_from} - {None}
    for value in pending:
        for op in body.users.get(value, ()):
            users[op] = None
            is_helper = isinstance(op, Call) and Requests(program, body).of(op.value)
            is_derived = isinstance(op, (Math, Cast, Phi, Load)) or is_helper
            onward = [op.value] if is_derived else _variables_set_by(program, body, op)
            pending += (each for each in onward if each not in derived)
            derived.update(onward)
    # A test of some of its bits, or a `switch`, tells one size from another.
    parts = {op.value for op in users if isinstance(op, Math) and op.operator in _PARTS}
    parts = body.copies(parts)
    observes |= any(
        each.condition in (derived if each.holds is None else parts)
        for each in body.function.blocks
    )
    for op in users:
        if isinstance(op, Shift):
            observes |= body.plain(op.base) not in block
        elif isinstance(op, Store):
            counts |= not is_variable(body, op)
        elif isinstance(body.types[op.value], Floating) and isinstance(op, Cast):
            counts |= not body.runs_if_null(op, block)
        elif isinstance(op, Call) and op.value not in derived:
            is_expected = op in role.inner or op in role.fills or body.runs_if_null(op, block)
            observes |= not (is_expected or "_overflow" in program.library_name(op.callee))
        elif isinstance(op, Compare):
            other = op.right if op.left in derived else op.left
            number = body.constant(other)
            if number is None:
                observes |= other not in derived and body.parameter_index(other) not in old
            elif 1 < number < _NO_REAL_LIMIT:
                limits.append(number)
            elif number <= 1:
                observes |= not parts.isdisjoint((op.left, op.right))
    return replace(
        role,
        minimum=max([role.minimum, *(n for n in limits if n <= _LARGEST_MINIMUM)]),
        observes=role.observes or observes or counts or bool(limits),
        unvouched=observes or counts or bool(limits),
        counts=counts,
    )


def _variables_set_by(program: Program, body: Body, op: Op) -> list[Value]:
    """The addresses of the locals that a store or an overflow check puts a size in."""
    if isinstance(op, Store):
        return [op.base] if is_variable(body, op) else []
    if isinstance(op, Call) and "_overflow" in program.library_name(op.callee):
        return [each for each in op.arguments if isinstance(body.definitions.get(each), Local)]
    return []
