"""Whether the program shows that a header pointer is null at times, and gets to a place so."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache

from memshift.flow.bodies import Body
from memshift.ir.ops import Call, Compare, Load, Phi, Store, Value
from memshift.ir.types import Integer, Pointer
from memshift.transforms.arrays.checks.headers import (
    AccessPath,
    access_path,
    blocks_above,
    is_accessed,
    users,
)
from memshift.transforms.arrays.index import Slot, slot_of
from memshift.transforms.arrays.target import Target

_DEEPEST = 4


class Nullness:
    def __init__(self, target: Target) -> None:
        self._target = target
        self.copies = cache(self._copies)
        self.aliases = cache(self._aliases)
        self.null_tests = cache(self._null_tests)
        self._loads = cache(self._loads_by_path)
        self._is_nullable = cache(self._find_if_nullable)
        self._is_counted = cache(self._find_if_counted)
        self.may_be_null = cache(self._may_be_null)

    def _copies(self, body: Body, header: Value) -> frozenset[Value]:
        return frozenset(each for each in body.copies([header]) if body.plain(each) == header)

    def _loads_by_path(self, body: Body) -> dict[AccessPath, frozenset[Value]]:
        found: dict[AccessPath, set[Value]] = defaultdict(set)
        for op in body.function.ops:
            if isinstance(op, Load) and body.types[op.value] is self._target.pointer:
                found[access_path(body, op.value)] |= self.copies(body, op.value)
        return {path: frozenset(values) for path, values in found.items()}

    def _aliases(self, body: Body, header: Value) -> frozenset[Value]:
        """Its casts, and whatever else the function loads from the same place."""
        return self._loads(body).get(access_path(body, header)) or self.copies(body, header)

    def _null_tests(self, body: Body, values: frozenset[Value]) -> list[int]:
        """The blocks that are entered on finding one of them null."""
        return [b for b in range(len(body.function.blocks)) if body.finds_null(b, values)]

    def stores(self, body: Body, header: Value) -> list[Store]:
        """Those of a function to the slot that it has loaded a header from."""
        load = body.definitions.get(header)
        slot = slot_of(body, load) if isinstance(load, Load) else None
        ops = self._target.index.slots[slot].get(body, ()) if slot else ()
        return [op for op in ops if isinstance(op, Store)]

    def _may_be_null(self, body: Body, value: Value, block: int, depth: int = _DEEPEST) -> bool:
        header = body.plain(value)
        same, above = self.aliases(body, header), blocks_above(body, block)
        if not depth or _is_guarded(body, block, same) or is_accessed(body, same, above):
            return False
        calls = (op for op in users(body, same) if isinstance(op, Call) and op.block in above)
        if body.constant(header) == 0 or any(self._counts_null(body, op, same) for op in calls):
            return True
        ways: Iterable[tuple[Body, Value, int]] = ()
        match op := body.definitions.get(header):
            case Load():
                return self._may_load_null(body, op)
            case Phi():
                ways = ((body, *way) for way in zip(op.operands, op.sources, strict=True))
            case None if (index := body.parameter_index(header)) is not None:
                callers = self._callers(body)
                ways = ((b, v, c.block) for b, c in callers for v in c.arguments[index:][:1])
            case Call():  # a null of its own means failure, which no caller goes on with
                ways = (
                    (callee, each, load.block)
                    for callee in self._target.definitions(op)
                    for each in callee.returned
                    if isinstance(load := callee.definitions.get(callee.plain(each)), Load)
                )
        return any(self.may_be_null(*way, depth - 1) for way in ways if way[1])

    def _callers(self, body: Body) -> list[tuple[Body, Call]]:
        symbol = body.function.symbol
        return self._target.program.calls_to.get(symbol, []) if symbol else []

    def _counts_null(self, body: Body, call: Call, same: frozenset[Value]) -> bool:
        """As `length(p)` does, if it answers 0 for null."""
        return isinstance(body.types[call.value], Integer) and any(
            self._answers_zero(callee, self.copies(callee, parameter))
            for callee, parameter in self._target.parameters_given(call, same)
        )

    def means_empty(self, body: Body, header: Value) -> bool:
        """Whether it is loaded from a slot for which some function counts null as 0."""
        load = body.definitions.get(header)
        slot = slot_of(body, load) if isinstance(load, Load) else None
        return slot is not None and self._is_counted(slot)

    def _find_if_counted(self, slot: Slot) -> bool:
        return any(
            self._answers_zero(body, frozenset(op.value for op in ops if isinstance(op, Load)))
            for body, ops in self._target.index.slots[slot].items()
            if isinstance(body.function.result, Integer)
        )

    def _answers_zero(self, body: Body, headers: frozenset[Value]) -> bool:
        results = [body.constant(each) for each in _results(body)]
        return bool(self.null_tests(body, headers)) and 0 in results and None in results

    def _may_load_null(self, body: Body, load: Load) -> bool:
        slot = slot_of(body, load)
        if slot is None or not self._is_nullable(slot):
            return False
        ops, above = body.function.ops, blocks_above(body, load.block)
        earlier = ops[: ops.index(load)]
        if any(
            op in earlier and body.constant(op.source) != 0 for op in self.stores(body, load.value)
        ):
            return False
        calls = (op for op in earlier if isinstance(op, Call) and op.block in above)
        if any(
            self._fills(each, slot) for call in calls for each in self._target.definitions(call)
        ):
            return False
        callers = self._callers(body)
        return not callers or not all(_is_guarded(b, call.block, ()) for b, call in callers)

    def _fills(self, body: Body, slot: Slot) -> bool:
        """Whether a function sets it outright, or on finding it null."""
        ops = self._target.index.slots[slot].get(body, [])
        loaded = frozenset(op.value for op in ops if isinstance(op, Load))
        is_set = any(isinstance(op, Store) and body.constant(op.source) != 0 for op in ops)
        return is_set and (not loaded or bool(self.null_tests(body, loaded)))

    def _find_if_nullable(self, slot: Slot) -> bool:
        """It starts as null if it is only ever replaced. What a destructor does shows nothing."""
        is_replaced = is_initialized = False
        for body, ops in self._target.index.slots[slot].items():
            stores = [op for op in ops if not isinstance(op, Load)]
            nulls = [op for op in stores if isinstance(op, Store) and body.constant(op.source) == 0]
            loaded = frozenset(op.value for op in ops if isinstance(op, Load))
            is_set, reads_first = len(nulls) < len(stores), isinstance(ops[0], Load)
            is_initialized |= is_set and not reads_first
            is_replaced |= is_set and reads_first
            if not is_set and _disposes_of(body, loaded):
                continue
            if (nulls and not is_set) or (reads_first and self.null_tests(body, loaded)):
                return True
        return is_replaced and not is_initialized


def _results(body: Body) -> list[Value]:
    phis = ((value, body.definitions.get(body.plain(value))) for value in body.returned)
    return [v for value, op in phis for v in (op.operands if isinstance(op, Phi) else (value,))]


def _disposes_of(body: Body, headers: Iterable[Value]) -> bool:
    calls = (op for op in users(body, body.copies(headers)) if isinstance(op, Call))
    return any(call.value not in body.users for call in calls)


def _is_guarded(body: Body, block: int, same: Iterable[Value]) -> bool:
    """Whether a test on the way may stand for one of the header. `count == room` does not."""
    for condition, holds in body.guards(block):
        test, op = body.null_test(condition, holds), body.definitions.get(condition)
        if test and isinstance(body.types[test[0]], Pointer):
            if test[0] in same:
                return not test[1]
        elif not isinstance(op, Compare) or any(
            body.constant(side) is not None or isinstance(body.definitions.get(side), Phi)
            for side in (op.left, op.right)
        ):
            return True
    return False
