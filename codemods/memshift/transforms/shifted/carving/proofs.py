"""Proves that a polynomial is not negative: from tests, case by case, and by induction."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import cache
from itertools import product

from memshift.transforms.shifted.carving.budget import Budget
from memshift.transforms.shifted.carving.polynomials import ONE, ZERO, Polynomial, variable
from memshift.transforms.shifted.carving.symbols import Fact, Join, Meaning, Symbols

_DEPTHS = (2, 4, 6, 9, 12)
_STEPS = 2500
"""For one goal."""
_COST = 10
"""Of a step, against the budget."""
_MOST_GUESSES = 6

Written = tuple[Polynomial, list[Fact]]
"""A value that is stored, and what holds there."""


@dataclass(eq=False)
class Theory:
    """What the proofs about one struct share."""

    symbols: Symbols
    writes: Callable[[Hashable], list[list[Written]]]
    """All that write a slot, each in one or more equivalent forms."""
    budget: Budget
    _strides: dict[int, list[Fact]] = field(default_factory=dict)

    def facts_of(self, unknown: int) -> Sequence[Fact]:
        meaning = self.symbols[unknown]
        if not (meaning.join and meaning.join.loop):
            return meaning.facts
        if meaning.join.rounds.unknown != unknown:
            return self._strides_of(unknown, meaning.join)
        return [fact for each in meaning.join.stepped() for fact in self.facts_of(each)]

    def _strides_of(self, unknown: int, join: Join) -> list[Fact]:
        """A variable that a loop steps unevenly stays between its least and its greatest pace."""
        if unknown not in self._strides:
            self._strides[unknown], found = [], []
            first, steps = self._course(unknown, join)
            guesses = (guess for step, _ in steps for guess in self._guesses(step, join))
            paces = list(dict.fromkeys((ZERO, *guesses)))[:_MOST_GUESSES]
            for sign in (ONE, -ONE) if first is not None else ():
                for pace in paces:
                    if all(Prover(self).proves(sign * (pace - s), facts) for s, facts in steps):
                        assert first is not None
                        found.append(Fact(sign * (first + pace * join.rounds - variable(unknown))))
                        break
            self._strides[unknown] = found
        return self._strides[unknown]

    def _course(self, unknown: int, join: Join) -> tuple[Polynomial | None, list[Written]]:
        """Where a loop's variable starts, and what each way round adds to it."""
        ways = list(zip(self.symbols[unknown].cases(), join.is_back, join.facts(), strict=True))
        firsts = {case for case, is_back, _ in ways if not is_back}
        steps = [(c - variable(unknown), f) for c, is_back, f in ways if is_back and c is not None]
        return firsts.pop() if len(firsts) == 1 else None, steps

    def _guesses(self, form: Polynomial, loop: Join, depth: int = 0) -> Iterator[Polynomial]:
        """What it may come to at most or at least, by what does not change in a loop."""
        inner = max((u for u in form.unknowns if self.symbols.varies(u, loop)), default=None)
        if inner is None:
            yield form
        elif (join := self.symbols[inner].join) and join is not loop and depth < _MOST_GUESSES:
            for value in self._extremes(inner, join):
                yield from self._guesses(form.with_values({inner: value}), loop, depth + 1)

    def _extremes(self, unknown: int, join: Join) -> Iterator[Polynomial]:
        if not join.loop:
            yield from (case for case in self.symbols[unknown].cases() if case is not None)
            return
        own = (
            self._strides_of(unknown, join)
            if join.rounds.unknown != unknown
            else [Fact(each.form + ONE) for facts in join.facts() for each in facts]
        )
        for form in (fact.form for fact in own if fact.form.slope(unknown) == -ONE):
            yield form + variable(unknown)


class Prover:
    def __init__(
        self, theory: Theory, values: Mapping[int, Polynomial] = {}, large: Set[int] = frozenset()
    ) -> None:
        """Some unknowns may have `values`, and others be taken to be as `large` as need be."""
        self._theory, self._symbols, self._large = theory, theory.symbols, large
        self._bound = cache(lambda form: self._symbols.bound(form, values) if values else form)
        behind = (unknown for value in values.values() for unknown in value.unknowns)
        self._lasting = self._symbols.layout | self._symbols.behind(behind, with_cases=True)
        self._left = 0

    def proves(self, goal: Polynomial, facts: Iterable[Fact]) -> bool:
        goal, known = self._bound(goal), self._taken(facts)
        self._left = _STEPS
        self._theory.budget.spend(len(known))
        searches = (self._search(goal, known, frozenset(), depth) for depth in _DEPTHS)
        return _is_absurd(known) or any(searches)

    def _taken(self, facts: Iterable[Fact]) -> list[Fact]:
        return [Fact(self._bound(form).reduced, self._bound(premise)) for form, premise in facts]

    def _is_plain(self, form: Polynomial) -> bool:
        return all(factor > 0 for _, factor in form.terms) and all(
            self._symbols[unknown].is_count for unknown in form.unknowns
        )

    def _search(self, goal: Polynomial, facts: list[Fact], used: Set[object], depth: int) -> bool:
        goal = goal.reduced
        if self._is_plain(goal) or (goal.grows and goal.unknowns <= self._large):
            return True
        if depth <= 0 or self._left <= 0:
            return False
        self._left -= 1
        self._theory.budget.spend(_COST)
        order = sorted(
            goal.unknowns, key=lambda u: (u in self._lasting, not self._hurts(goal, u), -u)
        )
        own = (fact for unknown in order for fact in self._theory.facts_of(unknown))
        usable = [each for each in dict.fromkeys((*facts, *self._taken(own))) if each not in used]
        for unknown in order:
            if self._is_bounded(goal, unknown, usable, facts, used, depth - 1):
                return True
        joins = (self._symbols[unknown].join for unknown in order)
        for join in dict.fromkeys(filter(None, joins)):
            spent = {*used, join} if join.loop else used
            if join not in used and self._by_cases(goal, join, facts, spent, depth - 1):
                return True
        return self._by_writes(goal, facts, used, depth - 1)

    def _hurts(self, goal: Polynomial, unknown: int) -> bool:
        is_lowered = any(factor < 0 and unknown in monomial for monomial, factor in goal.terms)
        return is_lowered or not self._symbols[unknown].is_count

    def _is_bounded(
        self,
        goal: Polynomial,
        unknown: int,
        usable: list[Fact],
        facts: list[Fact],
        used: Set[object],
        depth: int,
    ) -> bool:
        """Whether it still holds with an unknown at the worst value that some fact allows."""
        slope = goal.slope(unknown)
        pairs = [(fact, pace) for fact in usable if (pace := fact.form.slope(unknown))]
        for (fact, pace), sign in product(pairs if slope else (), (ONE, -ONE)):
            if not ((sign * slope).grows and (sign * pace).grows):
                continue
            times, conditions = slope.over(pace), [fact.premise]
            if times is None:
                rest = sign * (pace * (goal + ONE) - slope * fact.form) - ONE
                conditions += [sign * slope, sign * pace]
            else:
                rest = goal - times * fact.form
                conditions.append(times)
            spent = {*used, fact}
            if self._search(rest, facts, spent, depth) and all(
                self._search(each, facts, {fact}, depth) for each in conditions
            ):
                return True
        return False

    def _by_cases(
        self, goal: Polynomial, join: Join, facts: list[Fact], used: Set[object], depth: int
    ) -> bool:
        """For a loop: on the way in, and after a round if it held before that."""
        symbols = self._symbols
        if join.loop:
            if any(symbols[u].join is not join and symbols.varies(u, join) for u in goal.unknowns):
                return False
            facts = [f for f in facts if not any(symbols.varies(u, join) for u in _unknowns_of(f))]
        named = goal.unknowns.union(*map(_unknowns_of, facts))
        cases = {each: symbols[each].cases() for each in named if symbols[each].join is join}
        for way, own in enumerate(join.facts()):
            values = {u: self._bound(c[way]) for u, c in cases.items() if c[way] is not None}
            if any(each in cases and each not in values for each in goal.unknowns):
                continue
            known = [Fact(*(part.with_values(values) for part in each)) for each in facts]
            known = self._taken((*known, *own, *[Fact(goal)] * join.is_back[way]))
            case = goal.with_values(values)
            if not (_is_absurd(known) or self._search(case, known, _joins_in(used), depth)):
                return False
        return True

    def _by_writes(
        self, goal: Polynomial, facts: list[Fact], used: Set[object], depth: int
    ) -> bool:
        """Whether it holds for whatever is stored in a field, if it held for what was there."""
        slots = {each: self._symbols[each].slot for each in sorted(goal.unknowns - self._lasting)}
        if not slots or None in slots.values() or len(set(slots.values())) < len(slots):
            return False
        claim = goal.with_values({each: self._any_of(slot) for each, slot in slots.items()})
        unknown, slot = slots.popitem()
        if claim in used or slot in used:
            return claim in used
        # The others must not be taken for what the function that writes has read.
        goal = goal.with_values({each: self._any_of(other) for each, other in slots.items()})
        facts = [each for each in facts if _unknowns_of(each) <= self._lasting]

        def holds(value: Polynomial, own: list[Fact]) -> bool:
            known, value = [*facts, *self._taken(own)], self._bound(value)
            read = self._symbols.behind(value.unknowns, with_cases=True)
            earlier = (each for each in read if self._symbols[each].slot == slot)
            known += (Fact(goal.with_values({unknown: variable(e)}).reduced) for e in earlier)
            spent = {slot, claim, *(each for each in used if not isinstance(each, (Fact, Join)))}
            return self._search(goal.with_values({unknown: value}), known, spent, depth)

        writes = self._theory.writes(slot)
        return bool(writes) and all(any(holds(*each) for each in forms) for forms in writes)

    def _any_of(self, slot: Hashable) -> Polynomial:
        return self._symbols.add(("any", slot), Meaning(slot=slot))


def _is_absurd(facts: list[Fact]) -> bool:
    """Then the code does not run."""
    return any(
        (form.number or 0) < 0 <= premise.number
        for form, premise in facts
        if premise.number is not None
    )


def _unknowns_of(fact: Fact) -> frozenset[int]:
    return fact.form.unknowns | fact.premise.unknowns


def _joins_in(used: Set[object]) -> set[object]:
    """A fact that has been used may serve again for another case."""
    return {each for each in used if not isinstance(each, Fact)}
