"""What the numbers and addresses come to in a function that lays one struct's regions out."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from memshift.flow.bodies import Body
from memshift.flow.program import Program
from memshift.flow.roles import callee_name
from memshift.ir.ops import (
    Call,
    Cast,
    Compare,
    Difference,
    Global,
    Load,
    Local,
    Math,
    Member,
    Op,
    Phi,
    Return,
    Shift,
    Store,
    Value,
)
from memshift.ir.types import Integer, Pointer, Struct, target_of
from memshift.transforms.shifted.carving.polynomials import (
    ONE,
    ZERO,
    Polynomial,
    Unknowns,
    constant,
)

OBJECT = ""
"""The root of an address that is worked out from the object's own."""
PASS_ON = (
    *("memshift_region", "memshift_with_gaps", "memshift_shifted_request"),
    "memshift_shifted_place",
)
_DEEPEST_CALL = 3
_MOST_TERMS = 64


class Address(NamedTuple):
    root: str
    """The pointer field that it starts from, or `OBJECT`."""
    offset: Polynomial = ZERO


@dataclass(eq=False)
class Vocabulary:
    """What all the functions of one struct share, so that their polynomials compare."""

    program: Program
    struct: Struct
    unknowns: Unknowns = field(default_factory=Unknowns)
    counts: dict[str, Polynomial] = field(default_factory=dict)
    """The fields that are set once, when an object is made, and to what."""


class Values:
    """For one function, and perhaps one call of it."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        body: Body,
        numbers: Mapping[Value, Polynomial] = {},
        addresses: Mapping[Value, Address | None] = {},
        caller: "tuple[Values, Call] | None" = None,
    ) -> None:
        self.vocabulary, self.body, self.caller = vocabulary, body, caller
        self._numbers, self._addresses = dict(numbers), dict(addresses)
        self.depth: int = caller[0].depth + 1 if caller else 0
        self._entered: dict[tuple[Call, Body], Values] = {}

    def enter(self, call: Call) -> list["Values"]:
        """The callee's definitions, as this call runs them."""
        bodies = self.vocabulary.program.functions.get(call.callee, ()) if call.callee else ()
        bodies = bodies if self.depth < _DEEPEST_CALL else ()
        return [self._entered.get((call, body)) or self._enter(call, body) for body in bodies]

    def _enter(self, call: Call, body: Body) -> "Values":
        pairs = list(zip(body.function.parameters, call.arguments, strict=False))
        numbers = {p: self.number(v) for p, v in pairs if isinstance(body.types[p], Integer)}
        addresses = {p: found for p, v in pairs if (found := self.address(v))}
        self._entered[call, body] = Values(self.vocabulary, body, numbers, addresses, (self, call))
        return self._entered[call, body]

    def _result(self, call: Call) -> "tuple[Values, Value] | None":
        if callee_name(call) in PASS_ON:
            return self, call.arguments[0]
        results = [
            (callee, value)
            for callee in self.enter(call)
            for value in callee.body.returned
            if callee.body.constant(value) != 0
        ]
        return results[0] if len(results) == 1 else None

    def _unknown(self, value: Value) -> Polynomial:
        return self.vocabulary.unknowns(self.body, value)

    def number(self, value: Value) -> Polynomial:
        if value not in self._numbers:
            self._numbers[value] = self._unknown(value)  # what a loop will see
            found = self._number(value)
            self._numbers[value] = found if len(found.terms) < _MOST_TERMS else self._unknown(value)
        return self._numbers[value]

    def _number(self, value: Value) -> Polynomial:
        body, vocabulary = self.body, self.vocabulary
        if (number := body.constant(value)) is not None:
            return constant(number)
        if (plain := body.plain(value)) != value and plain:
            inner = body.definitions.get(value)
            return self.number(inner.operand if isinstance(inner, Cast) else plain)
        match op := body.definitions.get(value):
            case Math() if op.left and op.right:
                return self._math(op)
            case Load(field=member) if member and member.owner is vocabulary.struct:
                known = vocabulary.counts.get(member.name)
                return vocabulary.unknowns(member.name) if known is None else known
            case Load(field=member) if member:
                return vocabulary.unknowns(self.number(op.base), member.name)
            case Load() if isinstance(variable := body.definitions.get(op.base), Global):
                return vocabulary.unknowns(variable.symbol)
            case Load():
                return vocabulary.unknowns(self.number(op.base))
            case Call() if result := self._result(op):
                return result[0].number(result[1])
            case Call() if op.callee:
                return vocabulary.unknowns(op.callee, *map(self.number, op.arguments))
            case Difference(stride=1):
                left, right = self.address(op.left), self.address(op.right)
                if left and right and left.root == right.root:
                    return left.offset - right.offset
            case Phi() if is_loop(op):
                return self._unknown(value)
            case Phi():
                return vocabulary.unknowns(*map(self.number, op.operands), *self._tests(op))
        return self._unknown(value)

    def _tests(self, op: Phi) -> Iterator[Hashable]:
        """What chooses among its operands, so that a minimum is no maximum."""
        body = self.body
        shared = set(body.guards(op.block))
        for condition, holds in (g for b in op.sources for g in body.guards(b) if g not in shared):
            test = body.definitions.get(condition)
            sides = (test.left, test.right) if isinstance(test, Compare) else (condition,)
            yield getattr(test, "operator", ""), holds, *map(self.number, sides)

    def _math(self, op: Math) -> Polynomial:
        left, right = self.number(op.left), self.number(op.right)
        match op.operator:
            case "+":
                return left + right
            case "-":
                return left - right
            case "*":
                return left * right
            case "<<" if right.number is not None and 0 <= right.number < 64:
                return left * constant(1 << right.number)
        return self.vocabulary.unknowns(op.operator, left, right)

    def addends(self, value: Value) -> Iterator[Polynomial]:
        """A size, and each part of it that is written as a term of a sum."""
        yield self.number(value)
        match op := self.body.definitions.get(value := self.body.plain(value)):
            case Math(operator="+" | "-") if op.left and op.right:
                yield from (*self.addends(op.left), *self.addends(op.right))
            case Math(operator="*") if op.left and op.right:
                for one, other in ((op.left, op.right), (op.right, op.left)):
                    yield from (each * self.number(other) for each in self.addends(one))
            case Call() if result := self._result(op):
                yield from result[0].addends(result[1])
            case None if self.caller and (index := self.body.parameter_index(value)) is not None:
                caller, call = self.caller
                yield from (a for v in call.arguments[index : index + 1] for a in caller.addends(v))

    def address(self, value: Value) -> Address | None:
        """None for one that is not seen to lie in an object."""
        if value not in self._addresses:
            self._addresses[value] = None
            found = self._address(self.body.definitions.get(value))
            if self.body.types[value] is Pointer(self.vocabulary.struct):
                # An element of an array of objects is an object too.
                is_indexed = found and found.root == OBJECT and found.offset.number is None
                found = Address(OBJECT) if not found or is_indexed else found
            self._addresses[value] = found
        return self._addresses[value]

    def _address(self, op: Op | None) -> Address | None:
        struct = self.vocabulary.struct
        match op:
            case Cast():
                return self.address(op.operand) or self._object_behind(op.operand)
            case Shift() if base := self.address(op.base) or self._object_behind(op.base):
                return _moved(base, self.number(op.amount) * constant(op.stride))
            case Member() if base := self.address(op.base):
                return _moved(base, constant(op.field.offset))
            case Load(field=member) if member and member.owner is struct:
                return Address(member.name) if isinstance(member.type, Pointer) else None
            case Load(field=None):
                return self._held(op.base, op)
            case Math(operator="+" | "-" | "&" | "|") if base := self.address(op.left):
                if op.operator in "&|":  # from the least that a rounding can give
                    mask = self.number(op.right) + ONE if op.operator == "&" else ZERO
                    least = mask if (-mask).grows else ZERO
                    return _moved(base, least + self._unknown(op.value))
                sign = constant(1 if op.operator == "+" else -1)
                is_distance = self.address(op.right) is not None
                return None if is_distance else _moved(base, self.number(op.right) * sign)
            case Call() if isinstance(self.body.types[op.value], Pointer):
                rule = self.vocabulary.program.rule_for(op.callee)
                if rule and rule.returns_into is not None and callee_name(op) not in PASS_ON:
                    bases = filter(None, map(self.address, op.arguments[rule.returns_into :][:1]))
                    return next((_moved(each, self._unknown(op.value)) for each in bases), None)
                is_given = callee_name(op) in PASS_ON or any(map(self.address, op.arguments))
                is_given = is_given or any(self._held(each, op) for each in op.arguments)
                result = self._result(op) if is_given else None
                return result[0].address(result[1]) if result else None
            case Phi():
                return self._merged(op)
        return None

    def _held(self, cursor: Value, before: Op | None) -> Address | None:
        """By a variable that straight code moves on, as with `take(&next, size)`. `before` is
        None for the end of the function."""
        body, ops = self.body, self.body.function.ops
        index, is_local = (
            body.parameter_index(cursor),
            isinstance(body.definitions.get(cursor), Local),
        )
        if not isinstance(target_of(body.types[cursor]), Pointer) or not (
            is_local or index is not None
        ):
            return None
        users = [op for op in body.users.get(cursor, ()) if not isinstance(op, Load)]
        ends = [op for op in ops if isinstance(op, Return)]
        block = before.block if before else ends[-1].block if ends else ops[-1].block
        writes = [op for op in users if before is None or ops.index(op) < ops.index(before)]
        if any(op.block not in (0, *body.dominators(block)) for op in writes) or any(
            op.block in body.reachable(each, lambda _: False)
            for op in users
            for each in body.successors[op.block]
        ):
            return None
        match writes[-1] if writes else None:
            case Store(base=base, source=source) if base == cursor:
                return self.address(source)
            case Call() as call if len(callees := self.enter(call)) == 1:
                pairs = zip(callees[0].body.function.parameters, call.arguments, strict=False)
                own = next((parameter for parameter, given in pairs if given == cursor), None)
                return callees[0]._held(own, None) if own else None
            case None if (
                self.caller and index is not None and index < len(self.caller[1].arguments)
            ):
                return self.caller[0]._held(self.caller[1].arguments[index], self.caller[1])
        return None

    def _object_behind(self, value: Value) -> Address | None:
        """A raw block is the object as well, if its function converts it to one."""
        body, pointer = self.body, Pointer(self.vocabulary.struct)
        is_raw = isinstance(body.definitions.get(plain := body.plain(value)), Call | None)
        is_object = is_raw and any(body.types[each] is pointer for each in body.copies([plain]))
        return Address(OBJECT) if plain and is_object else None

    def _merged(self, op: Phi) -> Address | None:
        if (plain := self.body.plain(op.value)) != op.value:
            return self.address(plain)
        starts = (value for value in entering(op) if value and self.body.constant(value) != 0)
        found = list(dict.fromkeys(map(self.address, starts)))
        if not found or not found[0] or any(not a or a.root != found[0].root for a in found):
            return None
        if len(found) == 1 and not is_loop(op):
            return found[0]
        offsets = [each.offset for each in found if each]
        least = next((a for a in offsets if all(b == a or (b - a).grows for b in offsets)), ZERO)
        key = (self.body, op.value) if is_loop(op) else tuple(offsets)
        return Address(found[0].root, least + self.vocabulary.unknowns(*key))


def entering(op: Phi) -> list[Value]:
    """Its operands, less those that come round a loop."""
    return [value for value, at in zip(op.operands, op.sources, strict=True) if at < op.block]


def is_loop(op: Phi) -> bool:
    return any(source >= op.block for source in op.sources)


def _moved(address: Address, amount: Polynomial) -> Address:
    return Address(address.root, address.offset + amount)
