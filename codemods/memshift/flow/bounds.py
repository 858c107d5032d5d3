"""Proves that a run of bytes which starts in a struct's fixed part also ends there.

The end of the run is a linear form. Each of its values is replaced in turn by a bound, from a
test on the way, a loop's steps or each caller's argument, until only a known place is left.
"""

from collections.abc import Iterator
from functools import cache

from memshift.flow.bodies import Body
from memshift.flow.graph import Frame, Graph
from memshift.flow.layouts import MemberArray, Split
from memshift.flow.linear import CONSTANT, Form, Linear, added, replaced
from memshift.flow.sizes import STRING_LENGTHS
from memshift.flow.tokens import Fixed
from memshift.ir.ops import Call, Compare, Load, Math, Phi, Shift, Value, operands_of
from memshift.ir.types import Integer, Pointer, is_byte

_DEEPEST = 14
_MOST_STEPS = 600


class Bounds:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self.linear = cache(Linear)

    def ends_in_fixed_part(
        self,
        split: Split,
        frame: Frame,
        block: int,
        address: Value,
        length: Form,
        is_measured: bool = False,
    ) -> bool:
        """A length that is measured by the struct's layout does not count a member's elements."""
        form = added(self.linear(frame.body).of(address), length)
        proof = _Proof(self._graph, self, split, split.fixed_size, is_measured)
        return proof.attempt(frame, block, form)

    def ends_by(
        self, end: int, split: Split, frame: Frame, block: int, address: Value, length: Form
    ) -> bool:
        form = added(self.linear(frame.body).of(address), length)
        return _Proof(self._graph, self, split, end).attempt(frame, block, form)


def _member_arrays(place: Fixed) -> list[MemberArray]:
    return place.split.array_at(place.offset) if place.of_member_array else []


class _Proof:
    def __init__(
        self, graph: Graph, bounds: Bounds, split: Split, end: int, is_measured: bool = False
    ) -> None:
        self._end, self._is_measured = end, is_measured
        self._graph, self._linear, self._split = graph, bounds.linear, split
        self._mask = graph.tokens.of_split(split) & graph.tokens.mask(Fixed)
        self._steps, self._enters_loops = 0, False

    def attempt(self, frame: Frame, block: int, form: Form) -> bool:
        """Each way into a loop's head is tried only if all else fails, since that uses up steps."""
        if self.holds(frame, block, form, _DEEPEST):
            return True
        is_spent, self._steps, self._enters_loops = self._steps > _MOST_STEPS, 0, True
        return not is_spent and self.holds(frame, block, form, _DEEPEST)

    def _can_split(self, body: Body, block: int, form: Form, phi: Phi) -> bool:
        """Behind a loop, as in `*cursor = 0`, the last test that let it go on is a bound."""
        if max(phi.sources) < phi.block:
            return True
        others = (body.definitions.get(each) for each in form if each and each != phi.value)
        is_steady = all(op is None or op.block < phi.block for op in others)
        return self._enters_loops and is_steady and block not in phi.sources

    def _places(self, frame: Frame, value: Value) -> list[Fixed]:
        bits = self._graph.solver[frame.base + value] & self._mask
        return [each for each in self._graph.tokens.among(bits, Fixed) if isinstance(each, Fixed)]

    def holds(self, frame: Frame, block: int, form: Form, depth: int) -> bool:
        self._steps += 1
        if not depth or self._steps > _MOST_STEPS:
            return False
        bases = [v for v, factor in form.items() if v and factor == 1 and self._places(frame, v)]
        if len(bases) == 1 and self._is_settled(frame, form, bases[0]):
            return True
        body, base = frame.body, next(iter(bases), CONSTANT)
        own = sorted((v for v in form if v and v not in body.function.parameters), reverse=True)
        for value in (*own, *(v for v in form if v in body.function.parameters)):
            for bound in self._bounds(frame, block, form, value):
                if self.holds(frame, block, bound, depth - 1):
                    return True
            op = body.definitions.get(value)
            if isinstance(op, Phi) and self._can_split(body, block, form, op):
                linear = self._linear(body)
                if all(
                    self.holds(frame, source, replaced(form, value, linear.of(each)), depth - 1)
                    for each, source in zip(op.operands, op.sources, strict=True)
                    if each and (value != base or self._places(frame, each))
                ):
                    return True
        return not own and self._holds_for_callers(frame, form, base, depth)

    def _holds_for_callers(self, frame: Frame, form: Form, base: Value, depth: int) -> bool:
        parameters = frame.body.function.parameters
        if not base or not frame.callers:
            return False
        for caller in frame.callers:
            if caller is None:
                return False
            outer, call = caller
            given = dict(zip(parameters, call.arguments, strict=False))
            if not self._places(outer, given.get(base, CONSTANT)):
                continue
            total = {CONSTANT: form.get(CONSTANT, 0)}
            for value in filter(None, form):
                if not given.get(value):
                    return False
                total = added(total, self._linear(outer.body).of(given[value]), form[value])
            if not self.holds(outer, call.block, total, depth - 1):
                return False
        return True

    def _is_settled(self, frame: Frame, form: Form, base: Value) -> bool:
        split, places, constant = self._split, self._places(frame, base), form.get(CONSTANT, 0)
        others = {value: factor for value, factor in form.items() if value not in (CONSTANT, base)}
        if any(place.drifted for place in places):
            return False
        if not others:
            return max(place.offset for place in places) + constant <= self._end
        if not self._is_measured and all(
            self._counts_elements(place, others, constant) for place in places
        ):
            return True
        if any(split.runs_on(place.offset, 1) for place in places):
            return False
        in_text = all(any(each.width == 1 for each in _member_arrays(p)) for p in places)
        lengths = [self._is_string_length(frame, value, base, in_text) for value in others]
        return all(lengths) and constant <= 1

    def _counts_elements(self, place: Fixed, others: Form, constant: int) -> bool:
        """`n * sizeof a[0]` from an array of numbers is an operation on that array."""
        return any(
            array.width > 1
            and place.offset + constant < array.end
            and all(factor % array.width == 0 for factor in others.values())
            and not self._split.runs_on(place.offset, array.width)
            for array in _member_arrays(place)
        )

    def _is_string_length(self, frame: Frame, value: Value, base: Value, in_text: bool) -> bool:
        """Of any string that goes into a member, or of the one that starts here."""
        body, op = frame.body, frame.body.definitions.get(value)
        if isinstance(op, Call) and self._graph.program.library_name(op.callee) in STRING_LENGTHS:
            return in_text or base in self._linear(body).of(op.arguments[0])
        return isinstance(op, Phi) and self._stops_at_a_character(frame, op, in_text)

    def _stops_at_a_character(self, frame: Frame, cursor: Phi, in_text: bool) -> bool:
        """Whether a loop goes on only while the character under its cursor says so."""
        body, linear = frame.body, self._linear(frame.body)

        def is_character(value: Value, depth: int = 0) -> bool:
            op = body.definitions.get(body.plain(value))
            if isinstance(op, Load) and is_byte(body.types[op.value]):
                address = body.definitions.get(op.base)
                index = linear.of(address.amount) if isinstance(address, Shift) else {}
                return cursor.value in linear.of(op.base) or cursor.value in index
            inner = operands_of(op) if op and depth and not isinstance(op, Phi) else ()
            return any(is_character(each, depth - 1) for each in inner if each)

        def is_count(condition: Value) -> bool:
            op = body.definitions.get(condition)
            if isinstance(op, Compare) and op.operator not in ("==", "!="):
                return not is_character(condition, 2)
            sides = (op.left, op.right) if isinstance(op, Compare) else (condition,)
            terms = (body.definitions.get(value) for side in sides for value in linear.of(side))
            return isinstance(op, Phi) or any(
                isinstance(term, Phi) and term.block == cursor.block for term in terms
            )

        def ends_loop(source: int) -> bool:
            guards = [g for g in body.guards(source) if g not in set(body.guards(cursor.block))]
            tests = (body.null_test(*guard) for guard in guards)
            if any(test and not test[1] and is_character(test[0]) for test in tests):
                return True
            is_counted = any(is_count(condition) for condition, _ in guards)
            return in_text and not is_counted and any(is_character(c, 5) for c, _ in guards)

        again = [source for source in cursor.sources if source >= cursor.block]
        return bool(again) and all(map(ends_loop, again))

    def _bounds(self, frame: Frame, block: int, form: Form, value: Value) -> Iterator[Form]:
        """Forms that are no less than this one, and that lack the value."""
        body, linear, factor = frame.body, self._linear(frame.body), form[value]
        for fact in linear.facts(block):
            if fact.get(value, 0) * factor > 0 and factor % fact[value] == 0:
                yield added(form, fact, -(factor // fact[value]))
        op, type_ = body.definitions.get(value), body.types[value]
        if isinstance(op, Phi) and max(op.sources) >= op.block:
            yield from self._loop_bounds(frame, form, op)
        elif isinstance(op, Load) and factor > 0:
            if measures := self._graph.stored_measures.of(body, value):
                yield replaced(form, value, {CONSTANT: max(each.bytes for each in measures)})
        elif isinstance(op, Math) and factor > 0:
            number = body.constant(op.right)
            if op.operator in ("&", "%") and number is not None and number > 0:
                yield replaced(form, value, {CONSTANT: number - (op.operator == "%")})
            elif op.operator in ("/", ">>") and op.left:
                yield replaced(form, value, linear.of(op.left))
        if isinstance(type_, Integer) and not type_.signed and (factor < 0 or type_.size <= 2):
            yield replaced(form, value, {CONSTANT: 256**type_.size - 1} if factor > 0 else {})

    def _loop_bounds(self, frame: Frame, form: Form, phi: Phi) -> Iterator[Form]:
        body, linear, value = frame.body, self._linear(frame.body), phi.value
        found = linear.induction(phi)
        is_cursor = isinstance(body.types[value], Pointer) and form[value] == 1
        if is_cursor and set(form) <= {value, CONSTANT}:
            starts = [v for v, b in zip(phi.operands, phi.sources, strict=True) if b < phi.block]
            places = [place for start in starts for place in self._places(frame, start)]
            is_safe = not any(self._split.runs_on(place.offset, 1) for place in places)
            in_text = all(map(_member_arrays, places))
            if len(starts) == 1 and is_safe and self._stops_at_a_character(frame, phi, in_text):
                yield added(linear.of(starts[0]), {CONSTANT: 1})
        if found is None:
            return
        start, steps = found
        if linear.direction(value) * form[value] < 0:
            yield replaced(form, value, start)
        # Two variables that a loop steps together keep their distance.
        for other in body.function.ops if len(steps) == 1 and steps[0] else ():
            if not isinstance(other, Phi) or other.block != phi.block or other is phi:
                continue
            partner = linear.induction(other)
            if partner and len(partner[1]) == 1 and set(partner[1][0]) == set(steps[0]):
                key = next(iter(steps[0]))
                ratio = steps[0][key] // partner[1][0][key]
                if added({}, partner[1][0], ratio) == steps[0]:
                    moved = added({other.value: 1}, partner[0], -1)
                    yield replaced(form, value, added(start, moved, ratio))
