"""Sizes and addresses as linear forms: a constant, plus a multiple of each of some values."""

from collections.abc import Iterator

from memshift.flow.bodies import Body
from memshift.ir.ops import Cast, Compare, Difference, Load, Math, Phi, Shift, Store, Value
from memshift.ir.types import Integer, Struct, target_of

Form = dict[Value, int]
CONSTANT: Value = 0
"""The key of the constant term."""
_MOST_STEPS = 8


def added(form: Form, other: Form, times: int = 1) -> Form:
    total = dict(form)
    for value, factor in other.items():
        total[value] = total.get(value, 0) + times * factor
    return {value: factor for value, factor in total.items() if factor}


def replaced(form: Form, value: Value, by: Form) -> Form:
    return added(added(form, {value: form[value]}, -1), by, form[value])


class Linear:
    def __init__(self, body: Body) -> None:
        self._body = body
        self._forms: dict[Value, Form] = {}
        self._loads: dict[object, Value] = {}
        self._stored = {
            op.field.name if op.field else op.base
            for op in body.function.ops
            if isinstance(op, Store)
        }

    def of(self, value: Value) -> Form:
        if value not in self._forms:
            self._forms[value] = {value: 1}
            self._forms[value] = self._expand(value)
        return self._forms[value]

    def _expand(self, value: Value) -> Form:
        body, op = self._body, self._body.definitions.get(value)
        if (number := body.constant(value)) is not None:
            return {CONSTANT: number} if number else {}
        match op:
            case Cast() if op.operand and not isinstance(target_of(body.types[value]), Struct):
                return self.of(op.operand)
            case Phi() if len(choices := set(op.operands) - {value, 0}) == 1:
                return self.of(choices.pop())
            case Shift() if op.in_array and body.constant(op.amount) is None:
                return self.of(op.base)  # C lets no index leave its array
            case Shift() if op.amount and op.base:
                return added(self.of(op.base), self.of(op.amount), op.stride)
            case Difference(stride=1) if op.left and op.right:
                return added(self.of(op.left), self.of(op.right), -1)
            case Math() if op.left and op.right:
                return self._math(op)
            case Load() if (op.field.name if op.field else op.base) not in self._stored:
                key = (body.plain(op.base), op.field and op.field.name)
                return {self._loads.setdefault(key, value): 1}
        return {value: 1}

    def _math(self, op: Math) -> Form:
        if op.operator in ("+", "-"):
            return added(self.of(op.left), self.of(op.right), 1 if op.operator == "+" else -1)
        left, right = self._body.constant(op.left), self._body.constant(op.right)
        if op.operator == "*" and left is not None:
            return added({}, self.of(op.right), left)
        if op.operator == "*" and right is not None:
            return added({}, self.of(op.left), right)
        if op.operator == "<<" and right is not None and 0 <= right < 64:
            return added({}, self.of(op.left), 1 << right)
        return {op.value: 1}

    def product(self, values: tuple[Value, ...]) -> Form | None:
        total: Form = {CONSTANT: 1}
        for value in values:
            form = self.of(value)
            if not value or (set(form) - {CONSTANT} and set(total) - {CONSTANT}):
                return None
            form, total = (total, form) if set(form) <= {CONSTANT} else (form, total)
            total = added({}, form, total.get(CONSTANT, 0))
        return total

    def induction(self, phi: Phi) -> tuple[Form, list[Form]] | None:
        """For a variable that a loop steps: its first value, and each amount that it may go by."""
        starts, steps = [], []
        for operand in phi.operands:
            for form in self._choices(self.of(operand), phi) if operand else ():
                if form.get(phi.value) == 1:
                    steps.append(added(form, {phi.value: 1}, -1))
                elif phi.value in form:
                    return None
                else:
                    starts.append(form)
        return (starts[0], steps) if len(starts) == 1 and steps else None

    def _choices(self, form: Form, outer: Phi, depth: int = 0) -> Iterator[Form]:
        """Through the merges inside a loop's body."""
        for value in form if depth < _MOST_STEPS else ():
            op = self._body.definitions.get(value)
            if isinstance(op, Phi) and op.block > outer.block and max(op.sources) < op.block:
                for operand in op.operands:
                    yield from self._choices(
                        replaced(form, value, self.of(operand)), outer, depth + 1
                    )
                return
        yield form

    def direction(self, value: Value) -> int:
        """1 for a loop's variable that only goes up, -1 for one that only goes down, else 0."""
        op = self._body.definitions.get(value)
        found = self.induction(op) if isinstance(op, Phi) else None
        signs = {
            (1 if factor > 0 else -1) if key == CONSTANT or self.is_unsigned(key) else 0
            for step in (found[1] if found else ())
            for key, factor in step.items()
        }
        return signs.pop() if len(signs) == 1 else 0

    def is_unsigned(self, value: Value) -> bool:
        type_ = self._body.types[value]
        return isinstance(type_, Integer) and not type_.signed

    def facts(self, block: int) -> Iterator[Form]:
        """Forms that are at most zero in a block, by the tests on the way to it."""
        if case := self._body.lowest_labels.get(block):
            yield added({CONSTANT: case[1]}, self.of(case[0]), -1)
        for condition, holds in self._body.guards(block):
            op = self._body.definitions.get(condition)
            if holds is None:
                continue
            if not isinstance(op, Compare):
                yield from self._facts("!=" if holds else "==", self.of(condition))
            elif op.left and op.right:
                operator = op.operator if holds else _NEGATIONS[op.operator]
                yield from self._facts(operator, added(self.of(op.left), self.of(op.right), -1))

    def _facts(self, operator: str, difference: Form) -> Iterator[Form]:
        if operator == "!=":  # a loop that counts towards a value is on one side of it
            sides = {self.direction(v) * factor for v, factor in difference.items() if v} - {0}
            if not sides and len(difference) == 1 and all(map(self.is_unsigned, difference)):
                sides = {-factor for factor in difference.values()}
            operator = "" if len(sides) != 1 else "<" if sides.pop() > 0 else ">"
        strictly = {CONSTANT: 1} if operator in ("<", ">") else {}
        if operator in ("<", "<=", "=="):
            yield added(strictly, difference)
        if operator in (">", ">=", "=="):
            yield added(strictly, difference, -1)

    def signs(self, value: Value, block: int) -> list[int]:
        """Of each term. A variable counts as positive, unless a test has shown otherwise."""
        form = self.of(value)
        negative = {
            each
            for fact in self.facts(block)
            if len(fact) == 2 and fact.get(CONSTANT, 0) > 0
            for each in fact
            if each and fact[each] > 0
        }
        return [-factor if each in negative else factor for each, factor in form.items()]

    def may_start_negative(self, value: Value, block: int) -> bool:
        """Whether a constant or a loop's bounds show that an index goes below zero."""
        form, facts = self.of(value), list(self.facts(block))
        counters = [each for each in form if each]
        if len(counters) != 1:
            return not counters and form.get(CONSTANT, 0) < 0
        counter, op = counters[0], self._body.definitions.get(counters[0])
        found = self.induction(op) if isinstance(op, Phi) else None
        if not found:
            return False
        own = [fact for fact in facts if counter in fact]
        lower = [fact for fact in own if fact[counter] * form[counter] < 0]
        guards = [c for c, _ in self._body.guards(block) if self._mentions(c, counter)]
        if len(guards) > 1:
            return False
        if self.direction(counter) * form[counter] > 0:
            first = replaced(form, counter, found[0])
            return not lower and set(first) == {CONSTANT} and first[CONSTANT] < 0
        limits = [added(form, fact, -form[counter] // fact[counter]) for fact in lower]
        return bool(limits) and all(
            set(each) == {CONSTANT} and each[CONSTANT] < 0 for each in limits
        )

    def _mentions(self, condition: Value, counter: Value) -> bool:
        op = self._body.definitions.get(condition)
        sides = (op.left, op.right) if isinstance(op, Compare) else (condition,)
        return any(counter in self.of(side) for side in sides)


_NEGATIONS = {"<": ">=", ">": "<=", "<=": ">", ">=": "<", "==": "!=", "!=": "=="}
