"""The numbers that an allocation's size is made of, wherever in the project they are written."""

from collections.abc import Container, Iterable, Iterator
from math import prod

from memshift.flow.bodies import Body, fold
from memshift.flow.tokens import Allocation
from memshift.ir.ops import Call, Cast, Load, Math, Phi, Size, Store, Value
from memshift.ir.types import Integer, Type, element_of
from memshift.transforms.arrays.index import slot_of
from memshift.transforms.arrays.target import Target

_MOST = 32


class LiteralSizes:
    """A way on which one of the `measured` types has its `sizeof` taken gives no number."""

    def __init__(self, target: Target, measured: Container[Type]) -> None:
        self._target, self._measured = target, measured
        self._known: dict[tuple[Body, Value], frozenset[int]] = {}

    def of(self, allocation: Allocation) -> frozenset[int]:
        arguments, body = allocation.call.arguments, allocation.body
        factors = [self._of(body, arguments[index]) for index in allocation.role.size]
        whole = prod(min(each, default=0) or 1 for each in factors)
        return frozenset((whole,)).union(*factors) if all(factors) else frozenset()

    def _of(self, body: Body, value: Value) -> frozenset[int]:
        if (body, value) not in self._known:
            self._known[body, value] = frozenset()  # what a loop will see
            self._known[body, value] = self._evaluate(body, value)
        return self._known[body, value]

    def _evaluate(self, body: Body, value: Value) -> frozenset[int]:
        op = body.definitions.get(value)
        if isinstance(op, Size) and element_of(op.measure.type) in self._measured:
            return frozenset()
        if isinstance(op, Math):
            left, right = self._of(body, op.left), self._of(body, op.right)
            pairs = ((a, b) for a in sorted(left)[-_MOST:] for b in sorted(right)[-_MOST:])
            results = {fold(op.operator, a, b) or 0 for a, b in pairs}
            return left | right | results if results else frozenset()
        if sources := [self._of(*each) for each in self._sources(body, value)]:
            return frozenset[int]().union(*sources)
        return frozenset((body.constant(value) or 0,))

    def _sources(self, body: Body, value: Value) -> Iterable[tuple[Body, Value]]:
        op, symbol = body.definitions.get(value), body.function.symbol
        if not isinstance(body.types[value], Integer):
            return ()
        match op:
            case Cast():
                return [(body, op.operand)]
            case Phi():
                return [(body, each) for each in op.operands]
            case Load():
                return self._stored(body, op)
            case Call():
                return [(b, each) for b in self._target.definitions(op) for each in b.returned]
        if symbol is None or (index := body.parameter_index(value)) is None:
            return ()
        calls = self._target.program.calls_to.get(symbol, ())
        return [(caller, each) for caller, call in calls for each in call.arguments[index:][:1]]

    def _stored(self, body: Body, load: Load) -> Iterator[tuple[Body, Value]]:
        slot = slot_of(body, load)
        uses = self._target.index.slots[slot] if slot else {body: body.users[load.base]}
        for each, ops in uses.items():
            yield from ((each, op.source) for op in ops if isinstance(op, Store))
