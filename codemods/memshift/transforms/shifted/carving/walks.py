"""How far a cursor or a running index gets, in loops that count with other variables."""

from collections.abc import Iterator
from itertools import permutations

from memshift.ir.ops import NOTHING, Compare, Math, Phi, Shift, Value
from memshift.ir.types import Integer
from memshift.transforms.shifted.carving.polynomials import ONE, ZERO, Polynomial, constant
from memshift.transforms.shifted.carving.values import Values, entering, is_loop

_MOST_WAYS = 16


class Walks:
    def __init__(self, values: Values) -> None:
        self._values, self._body = values, values.body
        ops = values.body.function.ops
        self._loops = [op for op in ops if isinstance(op, Phi) and is_loop(op)]
        self._totals: dict[Phi, list[Polynomial]] = {}
        self._outer: dict[Phi, Phi] = {}

    def of(self, value: Value) -> tuple[Value, list[Polynomial]]:
        """Where a variable that a loop steps has started, and how far it may be after that loop
        and those around it. A remainder runs from zero to its divisor, and so does a mask."""
        variable = self._body.definitions.get(self._body.plain(value))
        if isinstance(variable, Math) and variable.operator == "%" and variable.right:
            return NOTHING, [self._values.number(variable.right)]
        if isinstance(variable, Math) and variable.operator == "&" and variable.right:
            return NOTHING, [self._values.number(variable.right) + ONE]
        if not (isinstance(variable, Phi) and is_loop(variable) and entering(variable)):
            return value, []
        for each in self._loops:
            self._total(each)
        for _ in self._loops:
            variable = self._outer.get(variable, variable)
        start, distances, _ = self._back(variable.value, None)
        if start != variable.value or isinstance(self._body.types[start], Integer):
            return start, distances * (start != variable.value)
        # A cursor that takes uneven steps goes on until a count of bytes is used up.
        beside = (each for counter in self._counters(variable) for each in entering(counter))
        return entering(variable)[0], [self._values.number(each) for each in beside if each]

    def alternatives(self, value: Value) -> list[Value]:
        """What it is on each side of a test."""
        op = self._body.definitions.get(self._body.plain(value))
        return list(filter(None, op.operands)) if isinstance(op, Phi) and not is_loop(op) else []

    def choices(self, value: Value) -> list[Polynomial]:
        """What a test may add to an offset, as in `second ? n : 0`. One that wraps is tested."""
        values, body = self.alternatives(value), self._body
        numbers = list(map(self._values.number, values))
        users = body.users_of(body.copies(v for v in values if body.constant(v) is None))
        if ZERO not in numbers and any(isinstance(each, Compare) for each in users):
            return []
        return [one - other for one, other in permutations(numbers, 2)]

    def _counters(self, variable: Phi) -> list[Phi]:
        beside = (each for each in self._loops if each.block == variable.block)
        return [each for each in beside if isinstance(self._body.types[each.value], Integer)]

    def _back(self, value: Value, stop: Phi | None) -> tuple[Value, list[Polynomial], list[Phi]]:
        """What a value has been stepped from, by how much, and in which loops."""
        distances, loops, number = [ZERO], list[Phi](), self._values.number
        while (op := self._body.definitions.get(value)) is not stop or op is None:
            match op:
                case Shift():
                    value, steps = op.base, [number(op.amount) * constant(op.stride)]
                case Math(operator="+") if op.left and op.right:
                    value, steps = op.left, [number(op.right)]
                case Phi() if is_loop(op) and op not in loops and (steps := self._total(op)):
                    value, loops = entering(op)[0], [*loops, op]
                case Phi() if (plain := self._body.plain(value)) != value:
                    value, steps = plain, [ZERO]
                case _:
                    break
            distances = [each + step for each in distances for step in steps][:_MOST_WAYS]
        return value, distances, loops

    def _total(self, variable: Phi) -> list[Polynomial]:
        """What its loop adds to it."""
        if variable not in self._totals:
            self._totals[variable] = []
            if len(variable.operands) == 2 and len(entering(variable)) == 1:
                block, stepped = max(zip(variable.sources, variable.operands, strict=True))
                start, steps, inner = self._back(stepped, variable)
                if start == variable.value:
                    self._outer |= dict.fromkeys(inner, variable)
                    rounds = self._rounds(variable, block)
                    self._totals[variable] = [each * step for each in rounds for step in steps]
        return self._totals[variable]

    def _rounds(self, variable: Phi, block: int) -> Iterator[Polynomial]:
        """How often its loop gets to a block, by each counter that the loop has."""
        values = self._values
        for each in self._counters(variable):
            counter = values.number(each.value)
            highs, lows = (values.extremes(counter, block, upper) for upper in (True, False))
            # A counter with no lower limit runs until it is zero.
            lows = [low for low in lows if low != counter] or [ONE]
            yield from (high - low + ONE for high in highs if high != counter for low in lows)
