"""An object gains room by asking its allocator about its block, which now holds only the header."""

from collections.abc import Iterator
from functools import cache, partial

from memshift.flow.bodies import Body
from memshift.flow.graph import Frame, Graph
from memshift.flow.roles import callee_name
from memshift.flow.tokens import Allocation, Fixed
from memshift.ir.ops import Call, Cast, Compare, Load, Local, Math, Phi, Return, Shift, Store, Value
from memshift.ir.types import Integer, is_untyped, target_of
from memshift.transforms.arrays.checks.declared_frees import declared_allocations
from memshift.transforms.arrays.checks.registry import Solved, check
from memshift.transforms.arrays.frames import with_helpers
from memshift.transforms.arrays.index import Slot, slot_of
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.verdicts import Unproved, Verdict
from memshift.transforms.diagnostics import Diagnostic

_REMEDY = "Work the capacity out from the size that was asked for, and grow it by a resize."
_MOST_VALUES = 200


@check
def granted_room(target: Target, solved: Solved) -> Iterator[Verdict]:
    """A wrapper's body shows how it rounds a size. A declared allocator's is not looked at."""
    allocations = [target.usage.allocations[call] for call in declared_allocations(target)]
    if all(each.role.prefixed for each in allocations):
        return
    frames = (f for each in allocations for f in target.graph.frames_of[each.body])
    calls = {each.call for each in allocations}
    inside = with_helpers(c for f in frames for e in calls for c in f.callees.get(e, ()))
    state = _slots(inside)
    granted = [(e.body, e.call, v) for e in allocations for v in _outputs(e.body, e.call)]
    granted += _roundings(target, allocations, inside)
    for test in _tests_of_slot_size(target, allocations, inside):
        message = "the object gets a new block only once it outgrows the allocator's smallest"
        yield Unproved(Diagnostic("custom-allocator", test.site, message, _REMEDY))
    for frame, call in _questions(target, solved):
        body = frame.body
        granted += ((body, call, value) for value in (call.value, *_outputs(body, call)))
        sizes = [each for each in call.arguments if isinstance(body.types[each], Integer)]
        is_heeded = call.value in body.users or any(
            each.condition == call.value for each in body.function.blocks if each.condition
        )
        if is_heeded and target.is_sized_by(body, sizes) and _is_allocators(frame, call, state):
            message = f"`{callee_name(call)}` may let the object grow inside its block"
            yield Unproved(Diagnostic("custom-allocator", call.site, message, _REMEDY))
    for body, call, value in granted:
        if isinstance(body.types[value], Integer) and _becomes_capacity(target, body, value):
            message = (
                f"the array's capacity is taken from the size that `{callee_name(call)}` gives"
            )
            yield Unproved(Diagnostic("custom-allocator", call.site, message, _REMEDY))


def _roundings(
    target: Target, allocations: list[Allocation], inside: list[Frame]
) -> Iterator[tuple[Body, Call, Value]]:
    """The allocator's own helpers say what a size comes to, and that is not what is asked for."""
    helpers = {each.body.function.symbol for each in inside} - {None}
    for body in dict.fromkeys(each.body for each in allocations):
        linear, own = target.bounds.linear(body), (e for e in allocations if e.body is body)
        sizes = (each.call.arguments[index] for each in own for index in each.role.size)
        asked = {v for size in sizes for term in linear.of(size) for v in body.sources(term)}
        for call in (each for each in body.calls if each.callee in helpers):
            if call.value not in asked and target.is_sized_by(body, call.arguments):
                yield body, call, call.value


def _tests_of_slot_size(
    target: Target, allocations: list[Allocation], inside: list[Frame]
) -> Iterator[Compare]:
    """Those that keep every allocation of a function from a size that the allocator rounds up."""
    tests = ((f.body, op) for f in inside for op in f.body.function.ops if isinstance(op, Compare))
    limits = {body.constant(op.right) or 0 for body, op in tests}
    for body in dict.fromkeys(each.body for each in allocations):
        own = (each for each in target.usage.allocations.values() if each.body is body)
        for condition, holds in set.intersection(*(set(body.guards(e.call.block)) for e in own)):
            op = body.definitions.get(condition)
            if isinstance(op, Compare) and op.operator[0] == "><"[not holds]:
                limit = body.constant(op.right) or 0
                is_slot = limit in limits and limit > target.record.size
                if is_slot and target.is_sized_by(body, [op.left]):
                    yield op


def _questions(target: Target, solved: Solved) -> Iterator[tuple[Frame, Call]]:
    """The calls that take an object as a mere block, and read nothing in it."""
    solver, own = target.graph.solver, target.graph.tokens[Fixed(target.split, 0)]
    reads_object = cache(partial(_reads_object, target))
    for frame, call, block in solved.shared(_calls_about_blocks):
        if solver[frame.base + block] & own and not any(
            map(reads_object, with_helpers(frame.callees[call]))
        ):
            yield frame, call


def _calls_about_blocks(graph: Graph) -> list[tuple[Frame, Call, Value]]:
    """Those that are given an untyped pointer and give an answer, but for allocators and frees."""
    return [
        (frame, call, value)
        for frame in graph.frames
        for call in frame.callees
        if call not in graph.allocations and (call.value or _outputs(frame.body, call))
        for index, value in enumerate(call.arguments)
        if is_untyped(target_of(frame.body.types[value]))
        if not graph.summaries.deallocator_at(call, index)
    ]


def _reads_object(target: Target, frame: Frame) -> bool:
    solver, tokens = target.graph.solver, target.graph.tokens
    own = tokens.of_split(target.split) & tokens.mask(Fixed)
    loads = (op for op in frame.body.function.ops if isinstance(op, Load))
    return any(solver[frame.base + op.base] & own and not _is_before(frame, op) for op in loads)


def _is_before(frame: Frame, load: Load) -> bool:
    """In a prefix, or in the head of the page that holds the block."""
    body = frame.body
    op = body.definitions.get(body.plain(load.base))
    if isinstance(op, Shift):
        return op.stride * (body.constant(op.amount) or 1) < 0
    return isinstance(op, Math) and op.operator in "-&"


def _slots(frames: list[Frame]) -> set[Slot]:
    ops = ((each.body, op) for each in frames for op in each.body.function.ops)
    return {slot for b, op in ops if isinstance(op, (Load, Store)) and (slot := slot_of(b, op))}


def _is_allocators(frame: Frame, call: Call, state: set[Slot]) -> bool:
    """Whether the callee shares the allocator's state, or looks in front of the block."""
    callees = with_helpers(frame.callees[call])
    loads = ((f, op) for f in callees for op in f.body.function.ops if isinstance(op, Load))
    return not state.isdisjoint(_slots(callees)) or any(_is_before(*each) for each in loads)


def _outputs(body: Body, call: Call) -> list[Value]:
    """What is read from the variables whose addresses it is given."""
    variables = (each for each in call.arguments if isinstance(body.definitions.get(each), Local))
    return [op.value for op in body.users_of(variables) if isinstance(op, Load) and not op.field]


def _becomes_capacity(target: Target, start: Body, size: Value) -> bool:
    """A size that is only counted does no harm."""
    pending = [(start, size)]
    for body, value in pending:
        onward: list[tuple[Body, Value]] = []
        for op in body.users.get(value, ()) if len(pending) < _MOST_VALUES else ():
            match op:
                case Math() | Compare() if _sets_against_layout(target, body, op, value):
                    return True
                case Math() | Cast() | Phi():
                    onward.append((body, op.value))
                case Call():
                    onward += target.parameters_given(op, [value])
                case Return() if symbol := body.function.symbol:
                    onward += ((b, c.value) for b, c in target.program.calls_to.get(symbol, ()))
                case Store() if (slot := slot_of(body, op)) and not _is_total(body, op):
                    uses = target.index.slots[slot].items()
                    onward += ((b, e.value) for b, ops in uses for e in ops if isinstance(e, Load))
        pending += (each for each in dict.fromkeys(onward) if each not in pending)
    return False


def _sets_against_layout(target: Target, body: Body, op: Math | Compare, size: Value) -> bool:
    other = op.right if op.left == size else op.left
    if isinstance(op, Compare):
        return target.is_sized_by(body, [other])
    number, split = body.constant(other) if op.left == size else None, target.split
    if op.operator == "/":
        return number == target.graph.layouts.size(split.element) != 1
    is_header = number in (split.array.offset, split.record.size)
    return op.operator == "-" and (is_header or target.is_sized_by(body, [other]))


def _is_total(body: Body, store: Store) -> bool:
    """As in `in_use += size`."""
    op = body.definitions.get(body.plain(store.source))
    old = body.definitions.get(op.left) if isinstance(op, Math) else None
    return isinstance(old, Load) and slot_of(body, old) == slot_of(body, store)
