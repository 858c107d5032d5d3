"""Whether the project's own code shows that a callback from outside only borrows an argument."""

from functools import cache, cached_property

from memshift.flow.bodies import Body
from memshift.flow.graph import Frame, Graph
from memshift.flow.tokens import Target
from memshift.ir.declarations import Field, Symbol
from memshift.ir.ops import Call, Compare, Global, Load, Local, Member, Phi, Shift, Store, Value
from memshift.transforms.malloc.meanings import RELEASES
from memshift.transforms.malloc.parameters import passed_on
from memshift.transforms.malloc.slots import Slots


class Callbacks:
    def __init__(self, graph: Graph, slots: Slots) -> None:
        self._graph, self._slots = graph, slots
        self.borrows = cache(self._borrows)

    def _borrows(self, body: Body, call: Call, index: int) -> bool:
        graph, frames, bits = self._graph, self._graph.frames_of[body], 0
        for frame in frames:
            bits |= graph.solver[frame.base + call.pointer]
        symbols = {t.symbol for t in graph.tokens.among(bits, Target) if isinstance(t, Target)}
        own = [each for symbol in symbols for each in graph.program.functions.get(symbol, ())]
        parameters = [(each, v) for each in own for v in each.function.parameters[index:][:1]]
        if any(map(self._is_release, symbols)) or not self._freed.isdisjoint(parameters):
            return False
        if any(_only_uses(*pair) for pair in parameters):
            return True
        argument = call.arguments[index]
        return self._is_row(frames[0], argument) or self._gets_variables(frames, call, argument)

    def _is_row(self, frame: Frame, argument: Value) -> bool:
        """Nobody can free one row of a block, whether it is worked out or read from a table."""
        body = frame.body
        op = body.definitions.get(body.plain(argument))
        if isinstance(op, Load) and not op.field:
            tables = set(self._slots.fields_of(frame, op.base))
            return bool(tables) and tables <= self._row_tables
        return _is_part(body, argument)

    @cached_property
    def _row_tables(self) -> set[Field]:
        """The fields whose elements are set to parts of one block, and never to a new one."""
        parts, wholes = set[Field](), set[Field]()
        for frame, store in (each for stores in self._slots.stores.values() for each in stores):
            tables = () if store.field else self._slots.fields_of(frame, store.base)
            if _is_part(frame.body, store.source):
                parts.update(tables)
            elif _is_part(frame.body, store.base):
                made = map(frame.body.definitions.get, frame.body.sources(store.source))
                wholes.update(tables if any(isinstance(op, Call) for op in made) else ())
        return parts - wholes

    def _is_release(self, symbol: Symbol) -> bool:
        summaries = self._graph.summaries
        role, name = summaries.allocator(symbol), self._graph.program.library_name(symbol)
        resizes = role is not None and role.resizes is not None
        return name in RELEASES or resizes or bool(summaries.deallocators(symbol))

    @cached_property
    def _freed(self) -> set[tuple[Body, Value]]:
        """The parameters that their function passes on to be freed."""
        freed = (
            (each.frame.body, value)
            for each in self._graph.invocations
            if each.callee and each.is_written and self._is_release(each.callee)
            for value in each.call.arguments
        )
        return passed_on(self._graph.program, freed)

    def _gets_variables(self, frames: list[Frame], call: Call, argument: Value) -> bool:
        """Nobody can free a variable, unless a comparison keeps variables away from the call."""
        body = frames[0].body
        for value in body.copies(body.sources(argument)):
            for op in body.users.get(value, ()):
                if isinstance(op, Compare) and 0 not in map(body.constant, (op.left, op.right)):
                    return False
        found = (op for frame in frames for _, _, op in self._slots.origins(frame, argument))
        return bool(call.value) and any(isinstance(op, (Local, Global)) for op in found)


def _is_part(body: Body, address: Value) -> bool:
    """Whether it lies a varying number of elements into something."""
    op = body.definitions.get(body.plain(address))
    if isinstance(op, Phi):
        steps = map(body.definitions.get, op.operands)
        return any(isinstance(each, Shift) and each.base == op.value for each in steps)
    is_forward = isinstance(op, Shift) and op.stride > 1
    return isinstance(op, Shift) and is_forward and body.constant(op.amount) is None


def _only_uses(body: Body, parameter: Value) -> bool:
    """One that ignores its argument shows nothing: it may stand in for a destructor."""
    copies = body.copies([parameter])
    users = [op for value in copies for op in body.users.get(value, ())]
    if any(isinstance(op, Store) and op.source in copies for op in users):
        return False
    return any(isinstance(op, (Call, Load, Store, Member, Shift)) for op in users)
