"""The ways from one call that sets an argument to the next, in one function."""

from collections.abc import Hashable, Iterable

from memshift.flow.bodies import Body
from memshift.ir import ops
from memshift.ir.ops import Call, Op, Value
from memshift.transforms.local_memory import api
from memshift.transforms.local_memory.handles import slot_of


def _successors(body: Body, block: int) -> list[int]:
    def is_possible(following: int) -> bool:
        entry = body.function.blocks[following]
        known = body.constant(entry.condition) if entry.condition else None
        return known is None or entry.holds is None or bool(known) == entry.holds

    return list(filter(is_possible, body.successors[block]))


def _after(body: Body, start: int, stop: int) -> set[int]:
    """The blocks that can follow one, up to another."""
    found = _successors(body, start)
    for block in found:
        found += set(_successors(body, block)).difference(found) if block != stop else ()
    return set(found)


def path_between(body: Body, start: int, end: int) -> set[int]:
    """The blocks on the way, both ends included."""
    inner = _after(body, start, end) - {start} if start != end else set()
    return {start, end, *(block for block in inner if end in _after(body, block, start))}


def run_together(body: Body, earlier: Call, later: Call) -> bool:
    """Only the failure of a call that sets an argument may keep the second from running."""
    if earlier.block == later.block:
        return True
    if earlier.block not in (*body.dominators(later.block), 0):
        return False
    if later.block in _after(body, later.block, earlier.block):
        return False
    path = path_between(body, earlier.block, later.block)
    ways = {each for block in path - {later.block} for each in _successors(body, block)}
    exits = [body.function.blocks[each] for each in ways - path | ways & {earlier.block}]
    return all(tests_a_setter(body, each.condition) for each in exits)


def tests_a_setter(body: Body, condition: Value) -> bool:
    for op in definitions(body, [condition]):
        stores = (s for s in body.function.ops if isinstance(s, ops.Store))
        alike = [s.source for s in stores if slot_in(body, s) == slot_in(body, op) is not None]
        sources = (op, *definitions(body, alike if isinstance(op, ops.Load) else []))
        if any(isinstance(each, Call) and api.name_of(each) in api.SETTERS for each in sources):
            return True
    return False


def definitions(body: Body, values: Iterable[Value]) -> list[Op]:
    found = list(dict.fromkeys(values))
    for value in found:
        op = body.definitions.get(value)
        found += set(ops.operands_of(op)).difference(found) if op else ()
    return [body.definitions[value] for value in found if value in body.definitions]


def slot_in(body: Body, op: Op) -> Hashable:
    """What a load or a store names. None if it goes through a pointer."""
    if not isinstance(op, ops.Load | ops.Store):
        return None
    return slot_of(op.field) if op.field else slot_at(body, op.base)


def slot_at(body: Body, address: Value) -> Hashable:
    match op := body.definitions.get(body.plain(address)):
        case ops.Local():
            return op
        case ops.Global():
            return op.symbol
        case ops.Member():
            return slot_of(op.field)
        case ops.Shift():
            return slot_at(body, op.base)
    return None
