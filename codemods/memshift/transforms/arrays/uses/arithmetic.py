"""Addresses that are moved, rounded, ordered or subtracted across the split."""

from collections.abc import Iterable, Iterator

from memshift.flow.bodies import Body
from memshift.flow.graph import Frame
from memshift.flow.linear import CONSTANT, Form, added
from memshift.flow.origins import near_origins, origins
from memshift.flow.tokens import Fixed, Lost, Payload
from memshift.flow.uses import Arithmetic, Ordering, Rounding
from memshift.ir.ops import (
    Call,
    Cast,
    Difference,
    Load,
    Local,
    Math,
    Member,
    Op,
    Phi,
    Shift,
    Store,
    Value,
    operands_of,
)
from memshift.ir.types import Floating, Integer, Pointer, Struct, Type, target_of
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.uses.headroom import fills_headroom, stops_at_a_sentinel
from memshift.transforms.arrays.uses.padding import is_padding
from memshift.transforms.arrays.uses.pointers import Places, is_tested_first
from memshift.transforms.arrays.uses.ways_back import finds_the_block
from memshift.transforms.arrays.verdicts import Unproved, Verdict
from memshift.transforms.diagnostics import Diagnostic

_MALLOC_ALIGNMENT = 16
_MOST_CALLERS = 2


def judge_arithmetic(target: Target, use: Arithmetic, places: Places) -> Iterator[Verdict]:
    assert use.frame
    if isinstance(use.op, Shift) and use.frame.body.types[use.op.base] is target.pointer:
        message = "a pointer to the struct is indexed or moved, as if structs lay side by side"
        yield Diagnostic("header-arithmetic", use.site, message)
    elif places.lost and _goes_by_header(target, use):
        message = "an address that may be a header's is moved by the header's size"
        yield Unproved(Diagnostic("header-arithmetic", use.site, message))
    elif places.array_start and _steps_back(target, use, places):
        message = "a pointer to the array's start is moved back, into the header"
        yield Unproved(Diagnostic("steps-back", use.site, message))
    elif places.in_array and _steps_back_from_first(target, use):
        message = "a pointer that may be to the first element is moved back, into the header"
        yield Unproved(Diagnostic("steps-back", use.site, message))
    elif places.in_array and stops_at_a_sentinel(target, use):
        message = "a loop goes back until a value stops it, which may be the one before the array"
        yield Unproved(Diagnostic("steps-back", use.site, message))
    elif places.in_array and fills_headroom(target, use):
        message = "a cursor writes its way back, and may go on into the member before the array"
        yield Unproved(Diagnostic("steps-back", use.site, message))


def _goes_by_header(target: Target, use: Arithmetic) -> bool:
    """A number is taken to be no address, unless the struct's own size shows that it is one."""
    assert use.frame
    op, graph = use.op, target.graph
    numbers = (graph.tokens.known(Lost(target.split, True, moved)) for moved in (False, True))
    if not graph.solver[use.node] & sum(numbers):
        return False
    return (
        isinstance(op, Math)
        and op.operator == "+"
        and use.frame.body.constant(op.right) is not None  # a whole object's size is only counted
        and target.is_sized_by(use.frame.body, [op.right])
    )


def _steps_back(target: Target, use: Arithmetic, places: Places) -> bool:
    """An index below an array's start is undefined, so this looks only for one that shows."""
    assert use.frame
    body, op = use.frame.body, use.op
    if isinstance(op, Shift):
        base, amount, is_subtracted = op.base, op.amount, op.stride < 0
    elif _becomes_pointer(use):
        base, amount, is_subtracted = op.left, op.right, op.operator == "-"
    else:
        return False
    number, linear = body.constant(amount), target.bounds.linear(body)
    if number is not None:
        goes_back = bool(number) and (number < 0) != is_subtracted
    else:
        is_negated = all(sign < 0 for sign in linear.signs(amount, op.block))
        goes_back = is_negated != is_subtracted or linear.may_start_negative(amount, op.block)
        goes_back |= not is_subtracted and _is_given_negative(
            target, use.frame, op.block, linear.of(amount)
        )
    if not goes_back:
        return False
    measured = target.graph.sizes.terms(body, [amount]).types
    if not places.in_array or any(isinstance(type_, Struct) for type_ in measured):
        return True
    if _is_by_another_type(target, use, measured) or _has_room_before(target, use, base):
        return True
    if _copies_a_member(target, use):
        return True
    # Some callers pass a later place. One that passes the start is enough, if nothing tests it.
    if body.plain(base) not in body.function.parameters or is_tested_first(use.frame, op.block):
        return False
    passed = (
        (caller, call.arguments[body.function.parameters.index(body.plain(base))])
        for caller, call in filter(None, use.frame.callers)
    )
    found = (caller.body.definitions.get(caller.body.plain(value)) for caller, value in passed)
    return any(isinstance(each, Member) and each.field.owner is target.type for each in found)


def _is_given_negative(
    target: Target, frame: Frame, block: int, index: Form, depth: int = _MOST_CALLERS
) -> bool:
    """Whether some caller's constants make an index negative, and no test stands in the way."""
    body, variables = frame.body, [value for value in index if value]
    if not variables:
        return index.get(CONSTANT, 0) < 0 and not is_tested_first(frame, block)
    if not depth or not all(value in body.function.parameters for value in variables):
        return False
    calls = (op for each in variables for op in body.users.get(each, ()) if isinstance(op, Call))
    if is_tested_first(frame, block) or len(set(calls)) > (depth < _MOST_CALLERS):
        return False  # another call may check it
    for caller, call in filter(None, frame.callers):
        given, form = (
            dict(zip(body.function.parameters, call.arguments, strict=False)),
            {CONSTANT: index.get(CONSTANT, 0)},
        )
        for value in variables:
            form = added(
                form, target.bounds.linear(caller.body).of(given.get(value, 0)), index[value]
            )
        is_known = call.callee and all(map(given.get, variables))
        if is_known and _is_given_negative(target, caller, call.block, form, depth - 1):
            return True
    return False


def _steps_back_from_first(target: Target, use: Arithmetic) -> bool:
    """A fixed step under another type, from an element that was found by an index."""
    assert use.frame
    body, op = use.frame.body, use.op
    if not isinstance(op, Shift) or op.stride * (body.constant(op.amount) or 0) >= 0:
        return False
    viewed = target_of(body.types[op.value])
    if viewed is target.split.element:
        return False
    for frame, value, step in origins(target.graph, use.frame, use.node, only_by_name=True):
        if isinstance(step, Shift) and frame.body.constant(step.amount) is None:
            element = target_of(frame.body.types[value])
            is_rewound = step.stride < -1 and element is target.split.element
            if is_rewound or _is_indexed_by_zero(target, frame, step):
                return True
    return False


def _is_indexed_by_zero(target: Target, frame: Frame, step: Shift) -> bool:
    body = frame.body
    array = body.definitions.get(body.plain(step.base))
    index = body.parameter_index(body.plain(step.amount))
    if not isinstance(array, Member) or index is None:
        return False
    return (
        array.field.trailing
        and array.field.owner is target.type
        and any(
            caller.body.constant(value) == 0
            for caller, call in filter(None, frame.callers)
            for value in call.arguments[index:][:1]
        )
    )


def _is_by_another_type(target: Target, use: Arithmetic, measured: Iterable[Type]) -> bool:
    """A cursor goes back over elements. What it finds under another type is a prefix."""
    assert use.frame
    body, layouts, element = use.frame.body, target.graph.layouts, target.split.element
    casts = (op for op in body.users.get(use.op.value, ()) if isinstance(op, Cast))
    viewed = (target_of(body.types[op.value]) for op in (use.op, *casts))
    own = {layouts.size(leaf.type) for leaf in layouts.leaves(element)}
    numbers = (each for each in (*viewed, *measured) if isinstance(each, (Integer, Floating)))
    return any(each.size > 1 and each.size not in own for each in numbers)


def _copies_a_member(target: Target, use: Arithmetic) -> bool:
    """As `memcpy(&length, text - 4, 4)` does, where such a number lies four bytes before."""
    assert use.frame
    body, op, split = use.frame.body, use.op, target.split
    if not isinstance(op, Shift) or _is_cursor(target, body.definitions.get(body.plain(op.base))):
        return False
    offset = split.array.offset + op.stride * (body.constant(op.amount) or 0)
    sizes = {leaf.size for leaf in split.leaves if leaf.offset == offset and not leaf.is_array}
    copies = body.copies([op.value])
    for call in (each for value in copies for each in body.users.get(value, ())):
        if isinstance(call, Call) and (copy := target.graph.summaries.byte_operation(call)):
            is_source = copy.name == "memmove" and call.arguments[copy.objects[-1]] in copies
            into = body.definitions.get(body.plain(call.arguments[copy.objects[0]]))
            is_number = isinstance(into, Local) and isinstance(into.type, (Integer, Floating))
            if is_source and is_number and body.constant(call.arguments[copy.length]) in sizes:
                return True
    return False


def _has_room_before(target: Target, use: Arithmetic, base: Value) -> bool:
    """Whether a step back by elements finds more of them: headroom, or a tag that is read."""
    assert use.frame
    split, body = target.split, use.frame.body
    width = target.graph.layouts.size(split.element)
    before = split.array.offset - width
    if before < 0 or not split.runs_on(before, width):
        return False
    if split.array_at(before):
        return True
    is_read = any(isinstance(op, Load) for op in body.users.get(use.op.value, ()))
    is_one = isinstance(use.op, Shift) and body.constant(use.op.amount) in (1, -1)
    if not (is_read and is_one) or is_tested_first(use.frame, use.op.block):
        return False
    return not _is_cursor(target, body.definitions.get(body.plain(base)))


def _is_cursor(target: Target, op: Op | None) -> bool:
    """Whether it was moved here, or comes from a field that some function moves."""
    if not isinstance(op, Load) or op.field is None:
        return isinstance(op, (Shift, Phi))
    for body in target.index.bodies.get(op.field.owner, ()):
        for store in body.function.ops:
            if isinstance(store, Store) and store.field == op.field:
                step = body.definitions.get(body.plain(store.source))
                old = body.definitions.get(step.base) if isinstance(step, Shift) else None
                if isinstance(old, Load) and old.field == op.field:
                    return True
    return False


def _becomes_pointer(use: Arithmetic | Rounding) -> bool:
    """Whether an integer, after any more arithmetic, is converted to a pointer or moves one."""
    assert use.frame
    body = use.frame.body
    pending = [use.node - use.frame.base]
    for value in pending:
        for op in body.users.get(value, ()):
            if isinstance(body.types[op.value], Pointer) and isinstance(op, (Cast, Shift)):
                return True
            if isinstance(op, (Math, Cast)) and op.value not in pending:
                pending.append(op.value)
    return any(value in body.returned for value in pending)


def judge_rounding(target: Target, use: Rounding, places: Places) -> Iterator[Verdict]:
    alignment = min(use.alignment, _MALLOC_ALIGNMENT)
    is_moved = target.starts_off(alignment)
    if any(each.drifted for each in places.fixed) and _is_past_header(target, use):
        message = "the array's alignment is worked out from the header's address"
        yield Unproved(Diagnostic("region-alignment", use.site, message))
    is_odd = use.is_remainder and use.alignment == 2 and is_moved
    if is_odd and places.array_start and not places.in_array:
        message = "the low bit of the array's address is tested, and it was always set"
        yield Unproved(Diagnostic("region-alignment", use.site, message))
    if not (places.array_start or places.in_array):
        return
    if _is_hashed(target, use) or not (
        is_padding(use) if use.is_remainder else _becomes_pointer(use)
    ):
        return
    if not use.is_remainder and finds_the_block(target, use):
        message = "an address in the array is rounded down to the start of the object's block"
        yield Unproved(Diagnostic("steps-back", use.site, message))
    elif is_moved:
        message = "an address in the array is rounded, and its size was worked out from the old one"
        yield Unproved(Diagnostic("region-alignment", use.site, message))


def _is_hashed(target: Target, use: Rounding) -> bool:
    """Whether its low bits are shifted out, and what is left is cut down to an index."""
    assert use.frame
    body, pending = use.frame.body, [use.op.value]
    for value in pending if use.op.operator in ("/", ">>") else ():
        for op in body.users.get(value, ()):
            if not isinstance(op, (Cast, Math)) or _undoes(body, op, use.op):
                return False
            is_cut = (
                isinstance(op, Math) and op.operator in "%&" and (body.constant(op.right) or 0) >= 0
            )
            if is_cut or not target.graph.layouts.can_hold_address(body.types[op.value]):
                return True
            pending.append(op.value)
    return False


def _undoes(body: Body, op: Cast | Math, division: Math) -> bool:
    is_opposite = isinstance(op, Math) and op.operator == {"/": "*", ">>": "<<"}[division.operator]
    return is_opposite and body.constant(division.right) in map(body.constant, operands_of(op))


def _is_past_header(target: Target, use: Rounding) -> bool:
    assert use.frame
    for frame, value, op in near_origins(target.graph, use.frame, use.node):
        if isinstance(op, (Math, Shift)):
            moved = target.bounds.linear(frame.body).of(value).get(CONSTANT, 0)
            amount = op.amount if isinstance(op, Shift) else value
            if moved >= target.split.array.offset and target.is_sized_by(frame.body, [amount]):
                return True
    return False


def judge_ordering(target: Target, use: Ordering, places: Places) -> Iterator[Verdict]:
    tokens = target.graph.tokens
    bits = target.graph.solver[use.other] & tokens.of_split(target.split)
    fixed = [each for each in tokens.among(bits, Fixed) if isinstance(each, Fixed)]
    sides = (
        (places.fixed, bits & tokens.mask(Payload)),
        (fixed, places.array_start or places.in_array),
    )
    spanning = [place for own, is_array in sides if is_array for place in own]
    if use.operator in ("==", "!="):
        # With no other member, the struct and its array had one address.
        spanning = [each for each in spanning if each.drifted or not target.split.array.offset]
    elif use.operator == "-" and fixed and (_is_resized(target) or _rebases(target, use)):
        spanning += [
            place for place in places.fixed if not place.offset and _is_other_object(target, use)
        ]
    for place in spanning:
        message = "a distance is measured from the header's address"
        if use.operator != "-":
            message = "an address in the header is compared with one in the array"
        yield Unproved(Diagnostic("header-arithmetic", use.site, message), place.offset)


def _is_resized(target: Target) -> bool:
    return any(each.role.resizes is not None for each in target.usage.allocations.values())


def _rebases(target: Target, use: Ordering) -> bool:
    """Whether the distance is added to an address in the array, as it is to fix up a copy."""
    assert use.frame
    graph, frame = target.graph, use.frame
    in_array = graph.tokens.of_split(target.split) & graph.tokens.mask(Payload)
    users = frame.body.users.get(use.node - frame.base, ())
    pending = [(frame, op.value) for op in users if isinstance(op, (Difference, Math))]
    for frame, value in pending:
        for op in frame.body.users.get(value, ()):
            moved = op.base if isinstance(op, Shift) else op.left if isinstance(op, Math) else value
            if moved != value and graph.solver[frame.base + moved] & in_array:
                return True
            onward = [(frame, op.value)] if isinstance(op, (Cast, Math, Phi)) else []
            if isinstance(op, Call):
                for callee in frame.callees.get(op, ()):
                    pairs = zip(callee.body.function.parameters, op.arguments, strict=False)
                    onward += [(callee, parameter) for parameter, given in pairs if given == value]
            pending += [each for each in onward if each not in pending]
    return False


def _is_other_object(target: Target, use: Ordering) -> bool:
    """As when pointers into the array are moved by as much as a resize moved the object."""
    assert use.frame
    sides = (origins(target.graph, use.frame, node) for node in (use.node, use.other))
    first, second = ({(frame, value) for frame, value, _ in side} for side in sides)
    return first != second
