"""A pool that aligns its blocks enough for the old header, and not for one with a pointer."""

from collections.abc import Iterator

from memshift.flow.bodies import Body
from memshift.flow.roles import callee_name
from memshift.ir.ops import Cast, Load, Math, Phi, Shift, Store, Value, operands_of
from memshift.transforms.arrays.checks.declared_frees import declared_allocations
from memshift.transforms.arrays.checks.registry import Solved, check
from memshift.transforms.arrays.index import slot_of
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.verdicts import Unproved, Verdict
from memshift.transforms.diagnostics import Diagnostic

_UNKNOWN = 1 << 12


@check
def pool_alignment(target: Target, solved: Solved) -> Iterator[Verdict]:
    needed = target.pointer_size
    for call in declared_allocations(target) if target.record.alignment < needed else ():
        role = target.usage.allocations[call].role
        for each in (call, *role.inner):
            own = target.graph.summaries.allocator(each.callee) if each.callee else None
            for body in target.definitions(each) if own and own.declared else ():
                sizes = [v for i, v in enumerate(body.function.parameters) if own and i in own.size]
                step = _step_of_cursor(body, sizes)
                if step and step < needed and not _rounds_to(body, needed):
                    name = callee_name(each)
                    message = f"`{name}` aligns to {step}, and a header's pointer needs {needed}"
                    remedy = f"Round its sizes up to a multiple of {needed}."
                    yield Unproved(Diagnostic("custom-allocator", call.site, message, remedy))


def _step_of_cursor(body: Body, sizes: list[Value]) -> int:
    """What the size is a multiple of where a cursor is moved on by it, or 0 if none is."""
    pending = [(each, 1) for each in sizes]
    for value, unit in pending:
        for op in body.users.get(value, ()):
            if isinstance(op, Store) and op.source == value and _moves_cursor(body, op):
                return unit
            if isinstance(op, (Cast, Math, Phi, Shift)) and op.value not in dict(pending):
                pending.append((op.value, _unit_after(body, op, value, unit)))
    return 0


def _unit_after(body: Body, op: Cast | Math | Phi | Shift, value: Value, unit: int) -> int:
    if isinstance(op, Shift):
        return unit * abs(op.stride) if op.amount == value else unit
    number = body.constant(op.right) if isinstance(op, Math) else None
    if not isinstance(op, Math) or op.operator == "+":
        return unit
    if op.operator in ("/", ">>"):
        return 1
    if number is None or op.operator not in ("&", "*", "<<"):
        return _UNKNOWN
    return 1 << number if op.operator == "<<" else number & -number


def _moves_cursor(body: Body, store: Store) -> bool:
    """One that the result comes from. A count of bytes is also stepped, and leads to no block."""
    slot, op = slot_of(body, store), body.definitions.get(body.plain(store.source))
    pending = list(body.returned) if slot and isinstance(op, (Math, Shift)) else []
    for value in pending:
        source = body.definitions.get(value)
        if isinstance(source, Load) and slot_of(body, source) == slot:
            return True
        if isinstance(source, (Cast, Math, Phi, Shift)):
            pending += (each for each in operands_of(source) if each not in pending)
    return False


def _rounds_to(body: Body, alignment: int) -> bool:
    """Whether it may round the cursor instead, or leaves that to a helper."""
    masks = (body.constant(op.right) for op in body.maths if op.operator in ("&", "%"))
    helpers = (callee_name(call).lower() for call in body.calls)
    is_masked = any(n is None or not n % alignment or not (n + 1) % alignment for n in masks)
    return is_masked or any("align" in name or "round" in name for name in helpers)
