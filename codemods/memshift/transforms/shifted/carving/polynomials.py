"""Sizes and offsets as polynomials of integers."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from math import gcd

Monomial = tuple[int, ...]
"""The numbers of its unknowns, in order. The constant term has none."""


@dataclass(frozen=True)
class Polynomial:
    terms: frozenset[tuple[Monomial, int]] = frozenset()

    @classmethod
    def of(cls, terms: Iterable[tuple[Monomial, int]]) -> "Polynomial":
        sums: dict[Monomial, int] = {}
        for monomial, factor in terms:
            sums[monomial] = sums.get(monomial, 0) + factor
        return cls(frozenset(term for term in sums.items() if term[1]))

    def __add__(self, other: "Polynomial") -> "Polynomial":
        return self.of((*self.terms, *other.terms))

    def __sub__(self, other: "Polynomial") -> "Polynomial":
        return self.of((*self.terms, *((monomial, -factor) for monomial, factor in other.terms)))

    def __neg__(self) -> "Polynomial":
        return ZERO - self

    def __mul__(self, other: "Polynomial") -> "Polynomial":
        pairs = ((a, b) for a in self.terms for b in other.terms)
        return self.of((tuple(sorted(a[0] + b[0])), a[1] * b[1]) for a, b in pairs)

    def __bool__(self) -> bool:
        return bool(self.terms)

    @cached_property
    def unknowns(self) -> frozenset[int]:
        return frozenset(unknown for monomial, _ in self.terms for unknown in monomial)

    @property
    def unknown(self) -> int | None:
        """If it is just one."""
        return next((each for each in self.unknowns if self == variable(each)), None)

    @property
    def number(self) -> int | None:
        return None if self.unknowns else sum(factor for _, factor in self.terms)

    @property
    def grows(self) -> bool:
        """Whether it is positive once its unknowns are large enough."""
        degree = max((len(monomial) for monomial, _ in self.terms), default=-1)
        return degree >= 0 and all(f > 0 for monomial, f in self.terms if len(monomial) == degree)

    @property
    def reduced(self) -> "Polynomial":
        """The smallest that is negative for the same integers."""
        common = gcd(*(factor for monomial, factor in self.terms if monomial))
        return self.of((m, factor // common) for m, factor in self.terms) if common > 1 else self

    def slope(self, unknown: int) -> "Polynomial":
        """What an unknown is multiplied by. Zero if it is absent, or is raised to a power."""
        own = [(monomial, factor) for monomial, factor in self.terms if unknown in monomial]
        if any(monomial.count(unknown) > 1 for monomial, _ in own):
            return ZERO
        return Polynomial(frozenset((tuple(u for u in m if u != unknown), f) for m, f in own))

    def over(self, divisor: "Polynomial") -> "Polynomial | None":
        """None unless the divisor is one term, which divides each of its own."""
        if len(divisor.terms) != 1:
            return None
        ((unknowns, by),) = divisor.terms
        terms = []
        for monomial, factor in self.terms:
            rest = Counter(monomial)
            rest.subtract(unknowns)
            if factor % by or min(rest.values(), default=0) < 0:
                return None
            terms.append((tuple(sorted(rest.elements())), factor // by))
        return self.of(terms)

    def with_values(self, values: Mapping[int, "Polynomial"]) -> "Polynomial":
        if self.unknowns.isdisjoint(values):
            return self
        total = ZERO
        for monomial, factor in self.terms:
            term = Polynomial(frozenset({(tuple(u for u in monomial if u not in values), factor)}))
            for unknown in (each for each in monomial if each in values):
                term *= values[unknown]
            total += term
        return total


def constant(number: int) -> Polynomial:
    return Polynomial(frozenset({((), number)} if number else ()))


def variable(unknown: int) -> Polynomial:
    return Polynomial(frozenset({((unknown,), 1)}))


ZERO, ONE = constant(0), constant(1)


class Unknowns:
    """The same key always gives the same unknown."""

    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {}
        self.keys: list[tuple[Hashable, ...]] = []

    def __call__(self, *key: Hashable) -> Polynomial:
        if key not in self._numbers:
            self._numbers[key] = len(self.keys)
            self.keys.append(key)
        return variable(self._numbers[key])
