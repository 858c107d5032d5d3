"""Judges a use in its own function, and failing that in each of that function's callers."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache

from memshift.flow.bodies import Body
from memshift.ir.ops import Call, Store, Value
from memshift.ir.types import Integer
from memshift.transforms.shifted.carving.addresses import Route, Scope, Trace
from memshift.transforms.shifted.carving.demands import Demands
from memshift.transforms.shifted.carving.frames import Frame
from memshift.transforms.shifted.carving.polynomials import (
    ONE,
    ZERO,
    Polynomial,
    constant,
    variable,
)
from memshift.transforms.shifted.carving.proofs import Prover, Theory, Written
from memshift.transforms.shifted.carving.runs import Demand
from memshift.transforms.shifted.carving.slots import Slot
from memshift.transforms.shifted.carving.symbols import Fact

_MOST_CALLERS_UP = 6
_Values = Mapping[int, Polynomial]


class Contexts:
    def __init__(self, scope: Scope) -> None:
        self._scope, self._symbols = scope, scope.symbols
        self._theory = Theory(scope.symbols, cache(self._writes), scope.budget)
        self.root, self._callers = cache(self._root), scope.slots.callers
        self.makes_unlike, self.is_given_unlike = (
            cache(self._makes_unlike),
            cache(self._is_given_unlike),
        )

    def _root(self, body: Body, is_exact: bool) -> Frame:
        """Unless it `is_exact`, it takes every object to have the same counts."""
        frame = Frame(self._scope, body)
        frame.is_exact = is_exact
        frame.numbers |= {} if is_exact else self._scope.seeds(body)
        return frame

    def _frame(self, trace: Trace, is_exact: bool) -> Frame:
        return self.root(trace.body, is_exact).follow(trace.route)

    def _differ(self, frame: Frame, values: Iterable[Value]) -> bool:
        """Whether objects are seen to have other counts than each other."""
        births = {
            root.birth for each in values if frame.is_object(each) for root in frame.roots(each)
        }
        shapes = [each.counts() if isinstance(each, Frame) else {} for each in births]
        own = {frozenset((u, p) for u, p in each.items() if p != variable(u)) for each in shapes}
        return len(own) > 1 and all(each or self._are_related(own) for each in own)

    def _are_related(self, shapes: set[frozenset[tuple[int, Polynomial]]]) -> bool:
        """An object of no known origin may be like any other, unless that is made from it."""
        made = [each for each in shapes if each]
        parts = self._symbols.behind(u for each in made for _, p in each for u in p.unknowns)
        return len(made) > 1 or not parts.isdisjoint(self._symbols.layout)

    def _makes_unlike(self, body: Body) -> bool:
        return self._differ(self.root(body, True), range(1, len(body.types)))

    def _is_given_unlike(self, body: Body, height: int = 0) -> bool:
        objects = [
            each for each in body.function.parameters if body.types[each] is self._scope.pointer
        ]
        callers = self._callers(body) if len(objects) > 1 and height < _MOST_CALLERS_UP else ()
        return any(
            self._differ(self.root(caller, True), call.arguments)
            or self.is_given_unlike(caller, height + 1)
            for caller, call in filter(None, callers)
        )

    def _writes(self, slot: Slot) -> list[list[Written]]:
        scope = self._scope
        stores = (Trace(body, (), store) for body, store in scope.slots.stores(slot))
        traces = list(scope.keepers.get(slot) or stores)
        found = [[self._written(each, is_exact) for is_exact in (False, True)] for each in traces]
        is_cursor = slot in scope.keepers and slot not in scope.starts
        return found if is_cursor or not found else [[(ZERO, [])], *found]

    def _written(self, trace: Trace, is_exact: bool) -> Written:
        frame, store = self._frame(trace, is_exact), trace.op
        assert isinstance(store, Store)
        facts, blocks = frame.facts_at(store.block), frame.body.function.blocks
        for way in map(blocks.__getitem__, self._scope.slots.overwritten(frame.body, store)):
            facts += frame.tested(way.condition, not way.holds) if way.holds is not None else ()
        return frame.number(store.source, store), facts

    def unmet(self, trace: Trace, is_waived: Callable[[str], bool]) -> Iterator[Demand]:
        """At most one for each region."""
        frame, failed = self._frame(trace, False), set[str]()
        for demand in Demands(frame).of(trace.op):
            name = demand.root.name
            if name in failed or is_waived(name):
                continue
            if demand.goal is None or not self._holds(trace, demand.message, 0):
                failed.add(name)
                yield demand

    def _holds(self, trace: Trace, message: str, height: int) -> bool:
        """The message tells one demand from the others of its use."""

        def is_met(is_exact: bool, is_outside: bool = False) -> bool:
            frame = self._frame(trace, is_exact)
            own = (each for each in Demands(frame).of(trace.op) if each.message == message)
            return all(self._is_met(frame, trace, each, is_outside) for each in own)

        is_alone = not self.is_given_unlike(trace.body)
        are_alike = not any(map(self.makes_unlike, (trace.body, *(b for _, b in trace.route))))
        if is_alone and ((are_alike and is_met(False)) or is_met(True)):
            return True
        return self._in_callers(
            trace.body,
            trace.route,
            height,
            lambda: is_met(True, is_outside=True),
            lambda body, route: self._holds(Trace(body, route, trace.op), message, height + 1),
        )

    def _in_callers(
        self,
        body: Body,
        route: Route,
        height: int,
        from_outside: Callable[[], bool],
        from_inside: Callable[[Body, Route], bool],
    ) -> bool:
        def holds(caller: Body, call: Call) -> bool:
            is_again = caller is body or any(caller is each for _, each in route)
            is_near = height < _MOST_CALLERS_UP
            return is_near and not is_again and from_inside(caller, ((call, body), *route))

        return all(holds(*each) if each else from_outside() for each in self._callers(body))

    def _is_met(self, frame: Frame, trace: Trace, demand: Demand, is_outside: bool = False) -> bool:
        goal, root = demand.goal, demand.root
        if goal is None:
            return False
        facts = [*frame.facts_at(trace.op.block), *self._not_empty(frame, demand)]
        if demand.unless is not None and not Prover(self._theory).proves(demand.unless, facts):
            return True
        if not frame.is_exact:
            return Prover(self._theory).proves(goal, facts)
        outside = self._parameters(frame.chain()[0]) if is_outside else set()

        def holds(maker: Frame, is_given: bool) -> bool:
            given = outside | (self._parameters(maker.chain()[0]) if is_given else set())
            # A function that tests how low an index goes says for itself what it takes.
            tested = {u for each in facts for u in given if each.form.slope(u).number == 1}
            tested &= self._symbols.behind(goal.unknowns)
            known = [*facts, *(Fact(variable(each)) for each in given - tested)]
            return self._holds_for(maker.counts(), demand, known, given, outside)

        birth = root.birth
        if isinstance(birth, Frame) and self._is_settled(birth.counts()):
            return holds(birth, is_outside)
        makers = dict.fromkeys(each.body for each in self._scope.allocations)
        return all(self._for_each_object(body, (), 0, holds) for body in makers)

    def _holds_for(
        self, shape: _Values, demand: Demand, facts: list[Fact], given: set[int], indices: set[int]
    ) -> bool:
        """For the objects that one allocation makes. Outside code has `given` some numbers, and
        those of `indices` to the function in hand."""
        assert demand.goal is not None
        symbols = self._symbols
        sizes = symbols.behind((u for each in shape.values() for u in each.unknowns), True)
        free = {u for u in given if symbols[u].places[0].context.body.function.name != "main"}
        large = {each for each in sizes if each in free or symbols[each].is_input} | symbols.layout
        facts = [*facts, *(Fact(variable(each)) for each in sorted(large & sizes))]
        if (demand.length.number or 0) > self._scope.extents.element_size(demand.root.name) + 1:
            large = set(symbols.layout)  # a run of fixed length may well be that of several regions
        if Prover(self._theory, shape, large).proves(demand.goal, facts):
            examples = ({u: constant(k)} for u in sizes for k in symbols[u].examples if k > 0)
            shapes = (e | {u: symbols.bound(p, e) for u, p in shape.items()} for e in examples)
            provers = (Prover(self._theory, each, large) for each in shapes)
            return all(each.proves(demand.goal, facts) for each in provers)
        return self._is_up_to_callers(demand, facts, shape, large, free & indices - sizes)

    def _is_settled(self, shape: _Values) -> bool:
        """Whether an object's counts are its own, and not those of whichever it is a copy of."""
        parts = self._symbols.behind(u for each in shape.values() for u in each.unknowns)
        return bool(shape) and parts.isdisjoint(self._symbols.layout)

    def _for_each_object(
        self, body: Body, route: Route, height: int, holds: Callable[[Frame, bool], bool]
    ) -> bool:
        maker = self.root(body, True).follow(route)
        return holds(maker, False) or (
            self._depends_on_caller(maker)
            and self._in_callers(
                body,
                route,
                height,
                lambda: holds(maker, True),
                lambda caller, longer: self._for_each_object(caller, longer, height + 1, holds),
            )
        )

    def _depends_on_caller(self, maker: Frame) -> bool:
        counts = (unknown for each in maker.counts().values() for unknown in each.unknowns)
        top = maker.chain()[0]
        return any(
            place == (top, 0)
            for unknown in self._symbols.behind(counts, with_cases=True)
            for place in self._symbols[unknown].places
        )

    def _parameters(self, frame: Frame) -> set[int]:
        body = frame.body
        own = (each for each in body.function.parameters if isinstance(body.types[each], Integer))
        return {unknown for each in own for unknown in frame.number(each).unknowns}

    def _not_empty(self, frame: Frame, demand: Demand) -> Iterator[Fact]:
        """A region that is used has an element."""
        length = self._scope.extents.length(demand.root.name)
        factors = map(variable, length.unknowns) if len(length.terms) == 1 else ()
        for each in (length, *factors):
            if (own := frame.shaped(each, demand.root)).unknowns:
                yield Fact(own - ONE)

    def _is_up_to_callers(
        self, demand: Demand, facts: list[Fact], shape: _Values, large: set[int], given: set[int]
    ) -> bool:
        """Outside code keeps an index in its region, if that index can be one of the region's:
        it may run from 0 to one of the object's counts, and the function sets it no limit.
        A length is no index."""
        assert demand.goal is not None
        symbols, extents = self._symbols, self._scope.extents
        goal = symbols.behind(demand.goal.unknowns, with_cases=True)
        tests = [symbols.behind(fact.form.unknowns) for fact in facts]
        counted = symbols.layout | {u for each in shape.values() for u in each.unknowns}
        limited = {each for test in tests if not test.isdisjoint(counted) for each in test}
        indices = given & goal - limited - symbols.behind(demand.length.unknowns, with_cases=True)
        length, element = extents.length(demand.root.name), extents.element_size(demand.root.name)
        counts = [*map(variable, sorted(symbols.layout)), length.over(constant(element))]

        def holds(index: int, count: Polynomial) -> bool:
            values = {**shape, **dict.fromkeys(indices, ONE)}
            values[index] = symbols.bound(count, shape) - ONE
            open_ = [each for each in facts if symbols.bound(each.form, values).unknowns]
            assert demand.goal is not None
            return Prover(self._theory, values, large).proves(demand.goal, open_)

        return bool(indices) and all(
            holds(index, ONE) and any(holds(index, count) for count in counts if count)
            for index in sorted(indices)
        )
