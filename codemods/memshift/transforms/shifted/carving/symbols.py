"""What is known of each unknown in a polynomial."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import NamedTuple

from memshift.flow.bodies import Body, fold
from memshift.transforms.shifted.carving.polynomials import (
    ONE,
    ZERO,
    Polynomial,
    Unknowns,
    constant,
)

_OPERATORS = ("/", "%", "<<", ">>", "&", "|", "^")


class Fact(NamedTuple):
    """Its form is not negative, provided that its premise is not."""

    form: Polynomial
    premise: Polynomial = ZERO


@dataclass(eq=False)
class Context:
    """A function, and the calls that led to it."""

    body: Body
    caller: "Place | None"


class Place(NamedTuple):
    context: Context
    block: int


@dataclass(eq=False)
class Join:
    """Where several ways meet: a block with phis, or the returns of a call."""

    context: Context
    facts: Callable[[], list[list[Fact]]]
    """For each way."""
    is_back: Sequence[bool]
    """Whether each comes round a loop."""
    loop: Set[int] = frozenset()
    """That loop's blocks."""
    rounds: Polynomial = ZERO
    """How often it has gone round."""
    stepped: Callable[[], list[int]] = list
    """The unknowns of its phis."""


@dataclass
class Meaning:
    places: Sequence[Place] = ()
    """Where it gets its value."""
    parts: Set[int] = frozenset()
    """The unknowns that it depends on."""
    is_count: bool = False
    """It is never negative."""
    is_input: bool = False
    """It comes from memory or from a library."""
    facts: Sequence[Fact] = ()
    join: Join | None = None
    cases: Callable[[], list[Polynomial | None]] = list
    """Its value on each way to its join. None where it is no address in an object."""
    examples: Set[int] = frozenset()
    """Values that the program is seen to give it."""
    slot: Hashable = None
    """The field or variable that it was read from, if all that write there are known."""


@dataclass(eq=False)
class Symbols:
    unknowns: Unknowns
    meanings: dict[int, Meaning] = field(default_factory=dict)
    layout: set[int] = field(default_factory=set)
    """Those that say where the regions lie, in whichever object."""

    def __getitem__(self, unknown: int) -> Meaning:
        return self.meanings.get(unknown) or Meaning()

    def add(self, key: tuple[Hashable, ...], meaning: Meaning) -> Polynomial:
        found = self.unknowns(*key)
        self.meanings.setdefault(min(found.unknowns), meaning)
        return found

    def add_layout(self, form: Polynomial) -> Polynomial:
        """Returns it as `apply` would have written it."""
        pending = list(form.unknowns)
        for unknown in pending:
            if operation := self._operation(unknown):
                pending += operation[1].unknowns | operation[2].unknowns
            else:
                self.meanings[unknown] = Meaning(is_count=True)
                self.layout.add(unknown)
        form = self.bound(form, {})
        for unknown in self.behind(form.unknowns):
            self.meanings[unknown].is_count = True
            self.layout.add(unknown)
        return form

    def is_layout(self, form: Polynomial) -> bool:
        """Whether it is worked out from the layout's unknowns alone."""
        parts = ((each, self._operation(each)) for each in form.unknowns - self.layout)
        return all(how and self.is_layout(how[1]) and self.is_layout(how[2]) for _, how in parts)

    def _operation(self, unknown: int) -> tuple[str, Polynomial, Polynomial] | None:
        match self.unknowns.keys[unknown]:
            case (str(sign), Polynomial() as left, Polynomial() as right) if sign in _OPERATORS:
                return sign, left, right
        return None

    def bound(self, form: Polynomial, values: Mapping[int, Polynomial]) -> Polynomial:
        """With these values, also inside quotients and their kin."""
        found = {each: values[each] for each in form.unknowns if each in values}
        for unknown in form.unknowns - found.keys():
            if operation := self._operation(unknown):
                operator, left, right = operation
                found[unknown] = self.apply(
                    operator, self.bound(left, values), self.bound(right, values)
                )
        return form.with_values(found)

    def behind(self, unknowns: Iterable[int], with_cases: bool = False) -> set[int]:
        """These, and all that they are made of."""
        pending = list(found := set(unknowns))
        for each in map(self.__getitem__, pending):
            is_merged = with_cases and each.join and not each.join.loop
            cases = (
                u for case in (each.cases() if is_merged else ()) if case for u in case.unknowns
            )
            pending += (fresh := {*each.parts, *cases} - found)
            found |= fresh
        return found

    def varies(self, unknown: int, join: Join) -> bool:
        """Whether it may differ from one round of a loop to the next."""
        place: Place | None
        for place in (place for each in self.behind([unknown]) for place in self[each].places):
            while place and place.context is not join.context:
                place = place.context.caller
            if place and place.block in join.loop:
                return True
        return False

    def apply(self, operator: str, left: Polynomial, right: Polynomial) -> Polynomial:
        if (number := fold(operator, left.number, right.number)) is not None:
            return constant(number)
        power = right.number is not None and 0 <= right.number < 64 and constant(1 << right.number)
        match operator:
            case "+":
                return left + right
            case "-":
                return left - right
            case "*":
                return left * right
            case "<<":
                return left * (power or self._derived("<<", ONE, right))
            case "/" | ">>" if divisor := right if operator == "/" else power:
                exact = left.over(divisor)
                return self._derived("/", left, divisor) if exact is None else exact
        return self._derived(operator, left, right)

    def _derived(self, operator: str, left: Polynomial, right: Polynomial) -> Polynomial:
        result = self.unknowns(operator, left, right)
        if min(result.unknowns) not in self.meanings:
            facts = _facts_of(operator, result, left, right)
            meaning = Meaning(parts=left.unknowns | right.unknowns, facts=facts)
            meaning.is_count = operator in ("<<", "|", "^")
            self.add((operator, left, right), meaning)
        return result


def _facts_of(operator: str, result: Polynomial, left: Polynomial, right: Polynomial) -> list[Fact]:
    match operator:
        case "/":
            rest = left - result * right
            bounds = [rest, right - ONE - rest, result, *[left - result] * (right.number is None)]
            return [Fact(each, left) for each in bounds]
        case "%":
            return [Fact(right - ONE - result), Fact(result, left), Fact(left - result, left)]
        case "&" if right.number is not None and right.number < 0:
            return [Fact(left - result), Fact(result - left - right - ONE), Fact(result, left)]
        case "&":
            return [Fact(each, side) for side in (right, left) for each in (side - result, result)]
        case ">>":
            return [Fact(left - result, left), Fact(result, left)]
        case "<<":
            return [Fact(result - ONE)]
    return []
