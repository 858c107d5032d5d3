"""The structs that a program is seen to keep in a trailing array of some other type."""

from collections import defaultdict
from collections.abc import Container, Iterator
from itertools import product

from memshift.flow.bodies import Body
from memshift.flow.program import Program
from memshift.ir.declarations import Field
from memshift.ir.ops import (
    Call,
    Cast,
    Difference,
    Load,
    Math,
    Member,
    Phi,
    Return,
    Shift,
    Store,
    Value,
)
from memshift.ir.types import Struct, Type, is_byte, is_untyped, target_of

_Place = tuple[Body, Value]


def find_tenants(program: Program, owners: Container[Type]) -> dict[Type, set[Type]]:
    """By owner. Only plain ways count: through `void *` containers, every struct would be one."""
    starts: dict[Type, list[_Place]] = defaultdict(list)
    cursors: dict[Field, list[_Place]] = defaultdict(list)
    for body in program.bodies:
        for op in body.function.ops:
            if isinstance(op, Member) and op.field.trailing and op.field.owner in owners:
                starts[op.field.owner].append((body, op.value))
            elif isinstance(op, Load) and op.field and is_untyped(target_of(op.field.type)):
                cursors[op.field].append((body, op.value))
    seekers: dict[Type | None, set[Type]] = defaultdict(set)
    for body in program.bodies if starts else ():
        for sought, type_ in _seekers(body):
            seekers[sought].add(type_)
    return {
        owner: (_Search(program, cursors).run(each) | seekers[owner] | seekers[None]) - {owner}
        for owner, each in starts.items()
    }


def _seekers(body: Body) -> Iterator[tuple[Type | None, Type]]:
    """A struct that looks for something before itself counts however it gets there.

    Each comes after the struct that it looks for, or None if that is a number or a pointer.
    """
    for op in body.function.ops:
        if isinstance(op, Difference) or (isinstance(op, Math) and op.operator == "-"):
            yield from product(_structs_behind(body, op.right), _structs_behind(body, op.left))
        elif isinstance(op, Shift) and op.stride * (body.constant(op.amount) or 0) < 0:
            views = (target_of(body.types[value]) for value in body.copies([op.value]))
            sought: list[Type | None] = [view for view in views if isinstance(view, Struct)]
            yield from product(sought or [None], _structs_behind(body, op.base))


def _structs_behind(body: Body, value: Value) -> Iterator[Type]:
    """What it pointed at before it was cast."""
    while isinstance(cast := body.definitions.get(value), Cast):
        value = cast.operand
        if isinstance(type_ := target_of(body.types[value]), Struct):
            yield type_


class _Search:
    def __init__(self, program: Program, cursors: dict[Field, list[_Place]]) -> None:
        self._program, self._cursors = program, cursors
        self._found: set[Type] = set()
        self._is_returned: dict[_Place, bool] = {}
        self._roots: list[_Place] = []
        self._followed: set[Body | Field] = set()

    def run(self, starts: list[_Place]) -> set[Type]:
        self._roots += starts
        for body, value in self._roots:
            symbol = body.function.symbol
            if self._follow(body, value) and symbol and body not in self._followed:
                self._followed.add(body)
                calls = self._program.calls_to.get(symbol, ())
                self._roots += [(caller, call.value) for caller, call in calls if call.value]
        return self._found

    def _follow(self, body: Body, start: Value) -> bool:
        """Returns whether the function returns it, still without a type."""
        if (body, start) in self._is_returned:
            return self._is_returned[body, start]
        self._is_returned[body, start] = False
        pending, seen = [start], {start}
        for value, op in ((v, op) for v in pending for op in body.users.get(v, ())):
            goes_on = False
            match op:
                case Cast() if isinstance(pointee := target_of(body.types[op.value]), Struct):
                    self._found.add(pointee)
                case Cast() | Phi():
                    goes_on = True
                case Shift(base=moved) | Math(left=moved, operator="+" | "&"):
                    goes_on = moved == value
                case Return():
                    self._is_returned[body, start] = True
                case Store(field=Field() as field) if op.source == value:
                    # A `void *` field that a function fills for its caller is a container's.
                    is_plain = is_byte(target_of(field.type)) or body.parameter_index(start) is None
                    if is_plain and field not in self._followed:
                        self._followed.add(field)
                        self._roots += self._cursors.get(field, ())
                case Call() if is_untyped(target_of(body.types[value])):
                    goes_on = self._comes_back(op, value)
            if goes_on and op.value not in seen:
                seen.add(op.value)
                pending.append(op.value)
        return self._is_returned[body, start]

    def _comes_back(self, call: Call, value: Value) -> bool:
        callees = self._program.functions.get(call.callee, ()) if call.callee else ()
        answers = [
            self._follow(callee, parameter)
            for callee in callees
            for parameter, argument in zip(callee.function.parameters, call.arguments, strict=False)
            if argument == value
        ]
        rule = self._program.rule_for(call.callee)
        if rule and rule.returns is not None:
            answers.append(value in call.arguments[rule.returns :][:1])
        return any(answers)
