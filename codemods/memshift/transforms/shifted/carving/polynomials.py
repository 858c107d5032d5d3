"""Sizes and offsets as polynomials, whose unknowns are taken to be counts: none is negative."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass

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
        return self + other * constant(-1)

    def __mul__(self, other: "Polynomial") -> "Polynomial":
        pairs = ((a, b) for a in self.terms for b in other.terms)
        return self.of((tuple(sorted(a[0] + b[0])), a[1] * b[1]) for a, b in pairs)

    def __bool__(self) -> bool:
        return bool(self.terms)

    @property
    def unknowns(self) -> set[int]:
        return {unknown for monomial, _ in self.terms for unknown in monomial}

    @property
    def number(self) -> int | None:
        return None if self.unknowns else sum(factor for _, factor in self.terms)

    @property
    def is_never_negative(self) -> bool:
        return all(factor > 0 for _, factor in self.terms)

    @property
    def is_positive(self) -> bool:
        """Unless all of its unknowns are zero."""
        return bool(self) and self.is_never_negative

    @property
    def grows(self) -> bool:
        """Whether it is positive once its unknowns are large enough."""
        degree = max((len(monomial) for monomial, _ in self.terms), default=-1)
        return degree >= 0 and all(f > 0 for monomial, f in self.terms if len(monomial) == degree)

    @property
    def shape(self) -> tuple[int, int]:
        """What it has in common with the same sum of other counts: its factors and its constant."""
        fixed = sum(factor for monomial, factor in self.terms if not monomial)
        return sum(factor for _, factor in self.terms) - fixed, fixed

    def rises_with(self, unknown: int) -> bool | None:
        """None if that depends on the others."""
        signs = {factor > 0 for monomial, factor in self.terms if unknown in monomial}
        return signs.pop() if len(signs) == 1 else None

    def with_values(self, values: Mapping[int, "Polynomial"]) -> "Polynomial":
        total = ZERO
        for monomial, factor in self.terms:
            term = Polynomial(frozenset({(tuple(u for u in monomial if u not in values), factor)}))
            for unknown in (each for each in monomial if each in values):
                term *= values[unknown]
            total += term
        return total


def constant(number: int) -> Polynomial:
    return Polynomial(frozenset({((), number)} if number else ()))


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
        return Polynomial(frozenset({((self._numbers[key],), 1)}))
