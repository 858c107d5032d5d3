"""Wrappers that keep a few bytes of their own, such as the size, in front of each block."""

from dataclasses import replace

from memshift.flow.bodies import Body
from memshift.flow.linear import CONSTANT, Linear
from memshift.flow.program import Program
from memshift.flow.roles import Allocator, Deallocator, callee_name
from memshift.flow.wrappers.common import KnownRoles, can_skip
from memshift.ir.ops import Call, Load, Local, Member, Shift, Size, Store, Value
from memshift.ir.types import VOID, Integer, is_untyped, target_of

_LONGEST = 150
"""In operations."""


def prefix_allocator(program: Program, roles: KnownRoles, body: Body) -> Allocator | None:
    """Its body shows what a declaration would say, so it is treated as declared."""
    if not is_untyped(target_of(body.function.result)) or not _is_plain(program, body):
        return None
    if _keeps_blocks(program, roles, body):
        return None
    found = [
        _request(program, roles, body, value)
        for returned in body.returned
        for value in body.sources(returned)
    ]
    known = [role for role in found if role]
    resized = {role.resizes for role in known} - {None}
    if len(known) < len(found) or len({role.size for role in known}) != 1 or len(resized) > 1:
        return None
    operations = ((call, roles.byte_operation(call)) for call in body.calls)
    fills = [
        c for c, each in operations if each and body.constant(c.arguments[each.length]) is None
    ]
    if not all(_only_zeroes(roles, body, call) for call in fills):
        return None
    return replace(
        known[0],
        resizes=next(iter(resized), None),
        zeroes=bool(fills) or any(role.zeroes for role in known),
        prefixed=tuple(each for role in known for each in role.prefixed),
    )


def _keeps_blocks(program: Program, roles: KnownRoles, body: Body) -> bool:
    """Then some other function may free them, as a leak tracker does at exit."""
    made = [call.value for call in body.calls if roles.allocator_at(body, call)]
    pending = list(body.copies(made))
    for value in pending:
        for op in body.users.get(value, ()):
            if isinstance(op, Store) and op.source == value:
                return True
            if isinstance(op, (Shift, Member)) or (isinstance(op, Call) and _helper(program, op)):
                pending += body.copies([op.value]).difference(pending)
            elif isinstance(op, Call) and not program.rule_for(op.callee):
                return True
    return False


def _only_zeroes(roles: KnownRoles, body: Body, call: Call) -> bool:
    fill, inner = roles.byte_operation(call), (roles.allocator_at(body, c) for c in body.calls)
    if fill is None:
        return True
    is_zero = fill.byte is None or body.constant(call.arguments[fill.byte]) == 0
    is_new = all(role is None or role.resizes is None for role in inner)
    return len(fill.objects) == 1 and is_zero and is_new


def _request(program: Program, roles: KnownRoles, body: Body, value: Value) -> Allocator | None:
    block, prefix = _moved(program, body, value)
    call = body.definitions.get(block)
    inner = roles.allocator_at(body, call) if isinstance(call, Call) else None
    if not isinstance(call, Call) or not inner or inner.stores is not None or inner.fill:
        return None
    sizes = [index for index in inner.size if body.constant(call.arguments[index]) != 1]
    if len(sizes) != 1 or inner.copies is not None:
        return None
    size = call.arguments[sizes[0]]
    total = body.definitions.get(size)
    is_widened = isinstance(total, Call) and callee_name(total) == "memshift_sum"
    form = dict(
        Linear(body).of(total.arguments[0] if isinstance(total, Call) and is_widened else size)
    )
    added = form.pop(CONSTANT, 0)
    index = _parameter(body, next(iter(form))) if list(form.values()) == [1] else None
    if index is None or added != prefix:
        return None
    if not prefix:  # as `if (!old) return allocate(size);`
        return replace(inner, size=(index,)) if inner.prefixed and inner.resizes is None else None
    # A header gains a pointer, which a shorter prefix would leave unaligned.
    if inner.keeps or inner.observes or prefix % program.pointer_size:
        return None
    resizes = None
    if inner.resizes is not None:
        resizes = _parameter_behind(program, body, call.arguments[inner.resizes], prefix)
        if resizes is None:
            return None
    return Allocator(
        (index,),
        zeroes=inner.zeroes,
        resizes=resizes,
        keeps=True,
        observes=True,
        declared=True,
        prefixed=((call, None if is_widened else sizes[0]),),
    )


def _parameter(body: Body, value: Value) -> int | None:
    """Also one that is in memory, because it is copied into the prefix."""
    load = body.definitions.get(value)
    if not isinstance(load, Load) or not isinstance(body.definitions.get(load.base), Local):
        return body.parameter_index(value)
    places = body.copies([load.base])
    users = [op for each in places for op in body.users.get(each, ()) if op.value not in places]
    calls = (op for op in users if isinstance(op, Call))
    if any(v in places and i not in c.read_only for c in calls for i, v in enumerate(c.arguments)):
        return None
    match [op for op in users if not isinstance(op, (Load, Call))]:
        case [Store() as store]:
            return body.parameter_index(store.source)
    return None


def prefix_deallocator(program: Program, roles: KnownRoles, body: Body) -> Deallocator | None:
    function = body.function
    if function.result is not VOID or not _is_plain(program, body):
        return None
    frees = [call for call in body.calls if (r := roles.deallocator_at(call, 0)) and r.always]
    if len(frees) != 1 or any(isinstance(body.types[v], Integer) for v in function.parameters):
        return None
    index = _parameter_behind(program, body, frees[0].arguments[0], None)
    if index is None or can_skip(body, 0, frees, body.copies([function.parameters[index]])):
        return None
    return Deallocator(index, declared=True, prefixed=True)


def _parameter_behind(program: Program, body: Body, block: Value, prefix: int | None) -> int | None:
    """The untyped parameter from which a block's start is found by a fixed step back."""
    found = {_moved(program, body, each) for each in body.sources(block)}
    start, moved = found.pop() if len(found) == 1 else (0, 0)
    if moved >= 0 or prefix not in (None, -moved) or not is_untyped(target_of(body.types[start])):
        return None
    return body.parameter_index(start)


def _moved(program: Program, body: Body, value: Value) -> tuple[Value, int]:
    op = body.definitions.get(value := body.plain(value))
    if isinstance(op, Shift) and (steps := body.constant(op.amount)) is not None:
        start, moved = _moved(program, body, op.base)
        return start, moved + steps * op.stride
    if isinstance(op, Call) and (helper := _helper(program, op)):
        start, moved = _moved(program, helper, helper.returned[0])
        if helper.parameter_index(start) == 0:
            start, before = _moved(program, body, op.arguments[0])
            return start, before + moved
    return value, 0


def _helper(program: Program, call: Call) -> Body | None:
    """A function that only steps between a prefix and its block."""
    bodies = program.functions.get(call.callee, []) if call.callee else []
    if len(bodies) != 1 or len(bodies[0].returned) != 1 or len(call.arguments) != 1:
        return None
    return bodies[0] if not bodies[0].calls and _is_plain(program, bodies[0]) else None


def _is_plain(program: Program, body: Body) -> bool:
    """No guard behind the block, and no struct whose array is the block."""
    ops = body.function.ops
    shifts = [op for op in ops if isinstance(op, Shift)]
    if len(ops) > _LONGEST or not (shifts or any(_helper(program, call) for call in body.calls)):
        return False
    measured = (op.measure.type for op in ops if isinstance(op, Size))
    records = map(program.record, (*map(target_of, body.types), *measured))
    return (
        all(body.constant(op.amount) is not None for op in shifts)
        and not any(record and record.last_field for record in records)
        and not any(isinstance(op, Member) and op.field.trailing for op in ops)
    )
