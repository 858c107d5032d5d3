"""What goes into a size: which types are measured for it, and whether a string's length is."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from memshift.flow.bodies import Body
from memshift.flow.program import Program
from memshift.ir.declarations import Symbol
from memshift.ir.layout_uses import Measure
from memshift.ir.ops import Call, Cast, Global, Load, Local, Math, Phi, Size, Store, Value
from memshift.ir.types import Integer, Type

STRING_LENGTHS = ("strlen", "strnlen", "strcspn", "strspn")
_Place = tuple[Body, Value]


class Terms(NamedTuple):
    measures: frozenset[Measure] = frozenset()
    counts_text: bool = False

    @property
    def types(self) -> set[Type]:
        return {measure.type for measure in self.measures if measure.what != "alignment"}


class Sizes:
    """Follows locals, scalar variables, arguments and results, but no struct's fields."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._known: dict[tuple[_Place, bool], Terms] = {}

    def terms(self, body: Body, values: Iterable[Value], into_callers: bool = True) -> Terms:
        return _merged(self._from((body, value), into_callers) for value in values)

    def _from(self, start: _Place, into_callers: bool) -> Terms:
        if (start, into_callers) not in self._known:
            self._known[start, into_callers] = Terms()  # what a recursive call will see
            self._known[start, into_callers] = _merged(self._parts(*start, into_callers))
        return self._known[start, into_callers]

    def _parts(self, body: Body, start: Value, into_callers: bool) -> Iterator[Terms]:
        program, seen, pending = self._program, {start}, [start]
        for value in pending:
            op, inner = body.definitions.get(value), []
            match op:
                case Size():
                    yield Terms(frozenset((op.measure,)))
                case Math() if op.operator != "%":
                    inner = [op.left, op.right]
                case Cast():
                    inner = [op.operand]
                case Phi():
                    inner = list(op.operands)
                case Load(field=None):
                    match body.definitions.get(op.base):
                        case Local():
                            inner = list(_stored_in(body, op.base))
                        case Global(symbol=symbol):
                            yield from (self._from(p, False) for p in self._stores.get(symbol, ()))
                case Call():
                    inner = list(op.arguments)
                    yield Terms(counts_text=program.library_name(op.callee) in STRING_LENGTHS)
                    for callee in program.functions.get(op.callee, ()) if op.callee else ():
                        yield from (self._from((callee, each), False) for each in callee.returned)
                case None if into_callers and value in body.function.parameters:
                    yield from self._passed(body, value, start)
            fresh = {v for v in inner if isinstance(body.types[v], Integer)} - seen
            seen |= fresh
            pending += fresh

    def _passed(self, body: Body, parameter: Value, start: Value) -> Iterator[Terms]:
        function, index = body.function, body.function.parameters.index(parameter)
        if parameter != start:
            yield self._from((body, parameter), True)
            return
        for caller, call in (
            self._program.calls_to.get(function.symbol, ()) if function.symbol else ()
        ):
            yield from (self._from((caller, v), True) for v in call.arguments[index : index + 1])

    @cached_property
    def _stores(self) -> dict[Symbol, list[_Place]]:
        found: dict[Symbol, list[_Place]] = {}
        for body in self._program.bodies:
            for op in body.function.ops:
                if isinstance(op, Global) and isinstance(op.type, Integer):
                    stored = ((body, value) for value in _stored_in(body, op.value))
                    found.setdefault(op.symbol, []).extend(stored)
        return found


def _stored_in(body: Body, variable: Value) -> Iterator[Value]:
    """A call that is given its address, such as a checked addition, may store its arguments."""
    for op in body.users.get(variable, ()):
        if isinstance(op, Store):
            yield op.source
        elif isinstance(op, Call):
            yield from op.arguments


def _merged(parts: Iterable[Terms]) -> Terms:
    listed = list(parts)
    measures = frozenset[Measure]().union(*(part.measures for part in listed))
    return Terms(measures, any(part.counts_text for part in listed))
