"""The blocks in expressions that an error kept from being lowered, by the words that name them."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from memshift.core.sites import Site
from memshift.csource.text import SourceText, Token
from memshift.flow.analysis import Analysis
from memshift.flow.bodies import Body
from memshift.flow.graph import Graph
from memshift.flow.origins import Origin, OriginBits
from memshift.ir.declarations import Field, Symbol
from memshift.ir.ops import (
    Call,
    FunctionAddress,
    Global,
    Load,
    Local,
    Member,
    Opaque,
    Shift,
    Store,
    Value,
)
from memshift.ir.types import Pointer
from memshift.transforms.malloc.family import union


def garbled_mentions(analysis: Analysis) -> Iterator[tuple[SourceText, Token, int]]:
    """As in `take(UNDECLARED, job->name)`, where the name is understood and the call is not."""
    graph, tree = analysis.graph, analysis.tree
    held, unlinked = Held(graph), unlinked_callees(analysis)
    for body in filter(_is_damaged, graph.frames_of):
        for site, value in _lost_values(body, body.function.symbol in unlinked):
            if site.path in tree and analysis.is_garbled(site) and (blocks := held.by(body, value)):
                text, at = tree[site.path], site.offset
                start, end = text.code.rfind(b";", 0, at) + 1, text.code.find(b";", at)
                for word in sorted(_names(body, value)):
                    for offset in text.occurrences(word, start, end):
                        yield text, Token(word, offset), blocks


def _is_damaged(body: Body) -> bool:
    """The error may be in a declaration outside it."""
    return bool(body.function.problem) or any(isinstance(op, Opaque) for op in body.function.ops)


def unlinked_callees(analysis: Analysis) -> set[Symbol]:
    """The project's functions whose name stands in a call that was not understood."""
    program = analysis.program
    return {
        symbol
        for symbol, addresses in program.addresses_of.items()
        for body, op in (addresses if symbol in program.functions else ())
        if any(isinstance(user, Opaque) for user in body.users.get(op.value, ()))
        if analysis.is_garbled(op.site)
    }


def _lost_values(body: Body, is_unlinked: bool) -> Iterator[tuple[Site, Value]]:
    """Those that go into what was not understood, or of whose use nothing is left."""
    for op in body.function.ops:
        if isinstance(op, Opaque):
            yield from ((op.site, value) for value in op.operands if value)
        elif isinstance(op, Call) and isinstance(body.definitions.get(op.pointer), Opaque):
            yield from ((op.site, value) for value in op.arguments if value)
        elif isinstance(op, Load) and op.field and is_unlinked:
            yield op.site, op.value
        elif isinstance(op, Store) and (
            not op.base or isinstance(body.definitions.get(op.base), Opaque)
        ):
            yield op.site, op.source
        elif isinstance(op, (Load, Call)) and op.value and op.value not in body.users:
            yield op.site, op.value


class Held:
    """An unread call gives its function no arguments, so a field holds what any instance does."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._in_fields = OriginBits(graph, self._in_field)

    def by(self, body: Body, value: Value) -> int:
        """A pointer, the variable or member that it is the address of, or a function's result."""
        graph, op = self._graph, body.definitions.get(body.plain(value))
        bits = self._at(body, value)
        if isinstance(op, FunctionAddress):
            for callee in graph.program.functions.get(op.symbol, ()):
                bits |= union(self._at(callee, each) for each in callee.returned)
        elif isinstance(op, (Local, Global, Member)):
            type_ = graph.program.resolve(op.field.type if isinstance(op, Member) else op.type)
            for frame in graph.frames_of[body]:
                cell = graph.memory.existing_cell(frame.base + op.value, type_)
                bits |= 0 if cell is None else graph.solver[cell]
        return bits & graph.tokens.starts

    def unseen_results(self, function: Symbol) -> int:
        """What it would also return, given an object that no read call gives it."""
        bodies = self._graph.program.functions[function]
        results = ((body, value) for body in bodies for value in body.returned)
        bits = union(self._at(*each) & ~self._seen(*each) for each in results)
        return bits & self._graph.tokens.starts

    def _at(self, body: Body, value: Value) -> int:
        graph = self._graph
        frames = graph.frames_of.get(body, ())[:1] if isinstance(body.types[value], Pointer) else ()
        return self._seen(body, value) | union(self._in_fields(each, value) for each in frames)

    def _in_field(self, origin: Origin) -> int:
        op = origin[2]
        return self._by_field.get(op.field, 0) if isinstance(op, Load) and op.field else 0

    def _seen(self, body: Body, value: Value) -> int:
        frames = self._graph.frames_of.get(body, ())
        return union(self._graph.solver[frame.base + value] for frame in frames)

    @cached_property
    def _by_field(self) -> dict[Field, int]:
        found: dict[Field, int] = defaultdict(int)
        for body in self._graph.frames_of:
            for op in body.function.ops:
                if isinstance(op, Store) and op.field and isinstance(op.type, Pointer):
                    found[op.field] |= self._seen(body, op.source)
        return found


def _names(body: Body, value: Value) -> set[bytes]:
    function, values = body.function, {value, body.plain(value), *body.sources(value)}
    names = {name for name, held, _ in function.variables if held in values}
    parameters = zip(function.parameter_names, function.parameters, strict=False)
    names |= {name for name, held in parameters if held in values}
    inner: set[bytes] = set()
    for op in map(body.definitions.get, values):
        match op:
            case Load() | Member() if op.field:
                names.add(op.field.name)
            case Load() | Shift():
                is_nested = op.base < value  # or else it is a loop's step
                inner |= _names(body, op.base) if is_nested else set()
            case Local():
                names.add(op.name)
            case Global() | FunctionAddress():
                names.add(op.symbol.name)
            case Call() if op.callee:
                names.add(op.callee.name)
    return inner | {name.encode(errors="surrogateescape") for name in names if name}
