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
    FunctionAddress,
    Load,
    Math,
    Member,
    Phi,
    Return,
    Shift,
    Store,
    Value,
)
from memshift.ir.types import VOID_POINTER, Struct, Type, is_byte, is_untyped, target_of

_Place = tuple[Body, Value]
_MOST_CALLERS = 2


class _Hooks:
    """Functions whose address is taken, and calls through pointers, matched by their types."""

    def __init__(self) -> None:
        self.functions: dict[Type, dict[Body, None]] = defaultdict(dict)
        self.types: dict[Body, set[Type]] = defaultdict(set)
        self.results: dict[Type, list[_Place]] = defaultdict(list)

    def add(self, body: Body, address: FunctionAddress, definitions: list[Body]) -> None:
        for value, function in product(body.copies([address.value]), definitions):
            self.functions[body.types[value]][function] = None
            self.types[function].add(body.types[value])


def find_tenants(program: Program, owners: Container[Type]) -> dict[Type, set[Type]]:
    """By owner. Only plain ways count: through `void *` containers, every struct would be one."""
    starts: dict[Type, list[_Place]] = defaultdict(list)
    cursors: dict[Field, list[_Place]] = defaultdict(list)
    hooks = _Hooks()
    for body in program.bodies:
        for op in body.function.ops:
            if isinstance(op, Member) and op.field.trailing and op.field.owner in owners:
                starts[op.field.owner].append((body, op.value))
            elif isinstance(op, Load) and op.field and is_untyped(target_of(op.field.type)):
                cursors[op.field].append((body, op.value))
            elif isinstance(op, FunctionAddress):
                hooks.add(body, op, program.functions.get(op.symbol, []))
            elif isinstance(op, Call) and not op.callee and op.value:
                hooks.results[body.types[op.pointer]].append((body, op.value))
    seekers: dict[Type | None, set[Type]] = defaultdict(set)
    for body in program.bodies if starts else ():
        for sought, type_ in _seekers(program, body):
            seekers[sought].add(type_)
    return {
        owner: (_Search(program, cursors, hooks).run(each) | seekers[owner] | seekers[None])
        - {owner}
        for owner, each in starts.items()
    }


def _seekers(program: Program, body: Body) -> Iterator[tuple[Type | None, Type]]:
    """A struct that looks for something before itself counts however it gets there.

    Each comes after the struct that it looks for, or None if that is a number or a pointer.
    """
    for op in body.function.ops:
        if isinstance(op, Difference) or (isinstance(op, Math) and op.operator == "-"):
            yield from product(_structs_behind(body, op.right), _structs_behind(body, op.left))
        elif isinstance(op, Shift) and op.stride * (body.constant(op.amount) or 0) < 0:
            views = (target_of(body.types[value]) for value in body.copies([op.value]))
            sought: list[Type | None] = [view for view in views if isinstance(view, Struct)]
            yield from product(sought or [None], _structs_given(program, body, op.base))


def _structs_given(program: Program, body: Body, value: Value) -> set[Type]:
    """What it pointed at before a cast, here or in the callers that hand it down untyped."""
    pending = [(body, value, _MOST_CALLERS)]
    for body, value, depth in pending:
        index, symbol = body.parameter_index(body.plain(value)), body.function.symbol
        if depth and symbol and index is not None and body.types[body.plain(value)] is VOID_POINTER:
            calls = program.calls_to.get(symbol, ())
            pending += [
                (b, v, depth - 1)
                for b, c in calls
                if b is not body
                for v in c.arguments[index:][:1]
            ]
    return {type_ for body, value, _ in pending for type_ in _structs_behind(body, value)}


def _structs_behind(body: Body, value: Value) -> Iterator[Type]:
    """What it pointed at before it was cast."""
    while isinstance(cast := body.definitions.get(value), Cast):
        value = cast.operand
        if isinstance(type_ := target_of(body.types[value]), Struct):
            yield type_


class _Search:
    def __init__(self, program: Program, cursors: dict[Field, list[_Place]], hooks: _Hooks) -> None:
        self._program, self._cursors, self._hooks = program, cursors, hooks
        self._found: set[Type] = set()
        self._is_returned: dict[_Place, bool] = {}
        self._roots: list[_Place] = []
        self._followed: set[Body | Field | Type] = set()

    def run(self, starts: list[_Place]) -> set[Type]:
        self._roots += starts
        for body, value in self._roots:
            symbol = body.function.symbol
            if self._follow(body, value) and symbol and body not in self._followed:
                self._followed.add(body)
                calls = self._program.calls_to.get(symbol, ())
                self._roots += [(caller, call.value) for caller, call in calls if call.value]
                for type_ in self._hooks.types.get(body, set()) - self._followed:
                    self._followed.add(type_)
                    self._roots += self._hooks.results.get(type_, ())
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
                    goes_on = self._comes_back(body, op, value)
            if goes_on and op.value not in seen:
                seen.add(op.value)
                pending.append(op.value)
        return self._is_returned[body, start]

    def _comes_back(self, body: Body, call: Call, value: Value) -> bool:
        functions, hooks = self._program.functions, self._hooks.functions
        callees = (
            functions.get(call.callee, ())
            if call.callee
            else hooks.get(body.types[call.pointer], ())
        )
        answers = [
            self._enter(callee, parameter)
            for callee in callees
            for parameter, argument in zip(callee.function.parameters, call.arguments, strict=False)
            if argument == value
        ]
        for callback in () if callees else _functions_passed(self._program, body, call):
            for parameter in callback.function.parameters:
                if callback.types[parameter] is VOID_POINTER:
                    self._follow(callback, parameter)
        rule = self._program.rule_for(call.callee)
        if rule and rule.returns is not None:
            answers.append(value in call.arguments[rule.returns :][:1])
        return any(answers)

    def _enter(self, callee: Body, parameter: Value) -> bool:
        """A function whose address was cast may take it with a type."""
        if isinstance(pointee := target_of(callee.types[parameter]), Struct):
            self._found.add(pointee)
            return False
        return self._follow(callee, parameter)


def _functions_passed(program: Program, body: Body, call: Call) -> Iterator[Body]:
    for op in (body.definitions.get(body.plain(each)) for each in call.arguments):
        if isinstance(op, FunctionAddress):
            yield from program.functions.get(op.symbol, ())
