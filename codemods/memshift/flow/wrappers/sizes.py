"""How the size that a wrapper asks for follows from its parameters."""

from collections.abc import Sequence
from itertools import permutations
from math import gcd
from typing import NamedTuple

from memshift.flow.bodies import Body, fold
from memshift.flow.program import Program
from memshift.flow.roles import callee_name
from memshift.ir.ops import Call, Cast, Load, Local, Math, Phi, Size, Value
from memshift.ir.types import Struct, element_of

_CHECKED = {"add_overflow": "+", "mul_overflow": "*", "umull_overflow": "*", "uaddl_overflow": "+"}


class Request(NamedTuple):
    """A product of parameters, plus between `least` and `most`, and never under `minimum`."""

    factors: tuple[int, ...]
    least: int = 0
    most: int = 0
    multiple: int = 1
    """It is known to be a multiple of this."""
    minimum: int = 0


def either(choices: Sequence[Request | None]) -> Request | None:
    known = [choice for choice in choices if choice]
    varying = [choice for choice in known if choice.factors]
    if len(known) < len(choices) or len({each.factors for each in varying}) > 1 or not known:
        return None
    minimum = max(each.minimum if each.factors else each.most for each in known)
    if not varying:
        return Request((), min(each.least for each in known), minimum)
    least, most = min(each.least for each in varying), max(each.most for each in varying)
    return Request(varying[0].factors, least, most, gcd(*(e.multiple for e in varying)), minimum)


class Requests:
    def __init__(self, program: Program, body: Body, given: Sequence[Request | None] = ()) -> None:
        self._program, self._body, self._given = program, body, given
        self._visiting: set[Value] = set()

    def product(self, values: Sequence[Value]) -> Request | None:
        body = self._body
        for count, unit in permutations(values) if len(values) == 2 else ():
            if (size := body.constant(unit)) and (whole := self._in_units(count, size)):
                return whole
        parts = [self.of(value) for value in values if body.constant(value) != 1]
        known = [part for part in parts if part]
        if len(known) < len(parts):
            return None
        if len(known) < 2:
            return known[0] if known else Request((), 1, 1)
        if any(not part.factors or part.most or part.least for part in known):
            return None
        factors = tuple(sorted(factor for part in known for factor in part.factors))
        return Request(factors, minimum=max(part.minimum for part in known))

    def of(self, value: Value) -> Request | None:
        if value in self._visiting:
            return None
        self._visiting.add(value)
        found = self._evaluate(value)
        self._visiting.remove(value)
        return found

    def _evaluate(self, value: Value) -> Request | None:
        body, op = self._body, self._body.definitions.get(value)
        if (index := body.parameter_index(value)) is not None:
            return next(iter(self._given[index:]), None) if self._given else Request((index,))
        match op:
            case Size() if isinstance(element_of(op.measure.type), Struct):
                return None  # with a struct's size in it, this is a constructor
            case Cast():
                return self.of(op.operand)
            case Phi():
                return either([self.of(each) for each in op.operands if each not in (0, value)])
            case Math():
                return self._math(op.operator, op.left, op.right)
            case Call():
                return self._result(op)
            case Load(field=None) if isinstance(body.definitions.get(op.base), Local):
                return self._checked(op.base)
        number = body.constant(value)
        return None if number is None else Request((), number, number)

    def _result(self, call: Call) -> Request | None:
        """Of a helper such as a checked multiplication."""
        if callee_name(call) == "memshift_sum":  # headroom, which the caller cannot count on
            return self.of(call.arguments[0])
        callees = self._program.functions.get(call.callee, ()) if call.callee else ()
        if self._given or not call.arguments:
            return None
        given = [self.of(argument) for argument in call.arguments]
        inner = ((Requests(self._program, each, given), each.returned) for each in callees)
        return either([requests.of(value) for requests, values in inner for value in values])

    def _checked(self, variable: Value) -> Request | None:
        match [op for op in self._body.users[variable] if not isinstance(op, Load)]:
            case [Call(arguments=(left, right, result)) as call] if result == variable:
                sign = _CHECKED.get(
                    self._program.library_name(call.callee).removeprefix("__builtin_")
                )
                return self._math(sign, left, right) if sign else None
        return None

    def _math(self, sign: str, left: Value, right: Value) -> Request | None:
        body = self._body
        first, second = self.of(left), self.of(right)
        if first and second and not first.factors and not second.factors:
            total = fold(sign, body.constant(left), body.constant(right))
            return None if total is None else Request((), total, total)
        if sign == "*":
            return self.product((left, right))
        if sign in "+&|" and first and not first.factors:
            first, second = second, first
        if not first or not second or second.factors or second.least != second.most:
            return None
        number = second.most
        if sign in "+-":
            step = number if sign == "+" else -number
            return Request(first.factors, first.least + step, first.most + step, 1, first.minimum)
        if sign == "&" and number < 0:
            unit = -number if (-number).bit_count() == 1 else 1
            return first._replace(least=first.least + number + 1, multiple=unit)
        if sign == "|" and number > 0:
            return first._replace(most=first.most + number, multiple=1)
        return None

    def _in_units(self, count: Value, unit: int) -> Request | None:
        """The bytes in `size / unit` units."""
        op = self._body.definitions.get(self._body.plain(count))
        if not isinstance(op, Math) or op.operator != "/" or self._body.constant(op.right) != unit:
            return None
        size = self.of(op.left)
        if not size or not size.factors or unit < 1:
            return None
        loss = unit - 1 if size.multiple % unit else 0
        return size._replace(least=size.least - loss, multiple=unit)
