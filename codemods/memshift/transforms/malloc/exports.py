"""What the project's exported functions hand out, and whether it exports a way to free that."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property
from typing import NamedTuple

from memshift.flow.bodies import Body
from memshift.flow.graph import Exit, Frame, Graph
from memshift.flow.solver import Node
from memshift.ir.ops import Load, Local, Math, Store, Value
from memshift.ir.types import Struct, Type, target_of
from memshift.transforms.malloc.ownership import Ownership
from memshift.transforms.malloc.parameters import passed_on
from memshift.transforms.malloc.slots import Slots


class Handout(NamedTuple):
    """Blocks that an entry point leaves to its caller: as its result, or through a parameter."""

    frame: Frame
    type: Type
    blocks: int


class Exports:
    def __init__(self, graph: Graph, slots: Slots, ownership: Ownership) -> None:
        self._graph, self._slots, self._ownership = graph, slots, ownership
        self.outputs = cache(self._outputs)
        self.result = cache(self._result)

    def is_exported(self, frame: Frame) -> bool:
        """Otherwise it is a callback, if outside code can call it at all."""
        return frame in self._exported

    @cached_property
    def _exported(self) -> set[Frame]:
        graph = self._graph
        returning = {exit_.frame for exit_ in graph.exits if exit_.way == "result"}
        return {
            frame
            for frame in graph.frames
            if None in frame.callers and (symbol := frame.body.function.symbol)
            if frame in returning or graph.program.is_exported(symbol)
        }

    def _result(self, exit_: Exit) -> Handout:
        frame, blocks = exit_.frame, 0
        assert frame
        for value in frame.body.returned if self._ownership.blocks_at(frame.result) else ():
            blocks |= self._handed_out(frame, value, _returns_const(frame))
        return Handout(frame, exit_.value.type, blocks)

    def _outputs(self, slot: Node) -> list[Handout]:
        found = []
        for frame, store in self._slots.stores.get(slot, ()):
            if store.field or not self._ownership.blocks_at(frame.base + store.source):
                continue
            for entry, value, op in self._slots.origins(frame, store.base):
                if op is None and value in entry.body.function.parameters:
                    blocks = self._handed_out(frame, store.source, is_const=False)
                    found.append(Handout(entry, self._graph.program.resolve(store.type), blocks))
        return found

    def _handed_out(self, user: Frame, value: Value, is_const: bool) -> int:
        """A getter hands nothing out."""
        ownership, found = self._ownership, 0
        for origin in self._slots.origins(user, value):
            frame, _, op = origin
            if not isinstance(op, Load) or _is_variable(frame, op.base):
                found |= ownership.loose_from(origin, user)
            elif not is_const and self._takes_out(frame, op):
                found |= ownership.blocks_at(frame.base + op.value)
            elif not is_const and not ownership.is_static(frame, op):
                found |= ownership.loose_from(origin, user)
        return found & ownership.blocks_at(user.base + value)

    def _takes_out(self, frame: Frame, load: Load) -> bool:
        """Whether a function also clears the slot, unlinks or counts down, or frees its owner."""
        body, slot = frame.body, self._slots.of(frame, load)
        for op in body.function.ops:
            if not isinstance(op, Store) or _is_variable(frame, op.base):
                continue
            source = body.definitions.get(body.plain(op.source))
            is_counted = isinstance(source, Math) and source.operator == "-"
            is_unlinked = isinstance(source, Load) and isinstance(target_of(op.type), Struct)
            if is_counted or (is_unlinked and op.field):
                return True
        if any(body.constant(op.source) == 0 for op in self._slots.writes(frame, slot)):
            return True
        owner = body.copies([body.plain(load.base)])
        return any(
            value in owner and self._graph.summaries.deallocator_at(call, index)
            for call in body.calls
            for index, value in enumerate(call.arguments)
        )

    def unfreed(self, handout: Handout) -> int:
        """The blocks that callers have no exported function for."""
        type_, blocks = handout.type, handout.blocks
        if not blocks:
            return 0
        if isinstance(target_of(type_), Struct) and type_ in self._freed_types:
            return 0
        if type_ not in self._freed_types:
            return blocks
        blocks &= ~self._handles(type_, blocks)
        return blocks if len(self._producers[type_]) > 1 else 0

    def _handles(self, type_: Type, blocks: int) -> int:
        """Those that are structs, to which the function that frees an untyped pointer casts it."""
        structs, found = self._freed_types[type_], 0
        for allocation in self._graph.tokens.allocations(blocks) if structs else ():
            found |= (
                0
                if structs.isdisjoint(allocation.types | allocation.terms.types)
                else allocation.start
            )
        return found

    @cached_property
    def _freed_types(self) -> dict[Type, set[Type]]:
        """What exported functions are given to free, with the structs that they take it for."""
        found: dict[Type, set[Type]] = {}
        for body, value in self._freed_parameters():
            types = body.types
            targets = (target_of(types[each]) for each in body.copies([value]))
            structs = found.setdefault(types[value], set())
            structs.update(each for each in targets if isinstance(each, Struct))
        return found

    def _freed_parameters(self) -> Iterator[tuple[Body, Value]]:
        """A value that is one, or that is loaded through one as in `destroy(&plan)`."""
        program = self._graph.program
        freed = ((frame.body, value) for frame, value in self._slots.freed)
        symbols = (frame.body.function.symbol for frame in self._exported)
        prototypes = (each for s in filter(None, symbols) for each in program.prototypes.get(s, ()))
        headers = {each.path for each in prototypes if program.is_header(each.path)}
        for body, value in passed_on(program, freed):
            # Callers see all of a header, even if only some of it is unused here.
            symbol = body.function.symbol
            own = program.prototypes.get(symbol, ()) if symbol and not symbol.path else ()
            if any(each.path in headers for each in own):
                yield body, value
        for frame, value, op in self._slots.freed_origins:
            if op is None and self.is_exported(frame):
                yield frame.body, value
            elif isinstance(op, Load) and op.field is None:
                is_element = frame.body.definitions.get(frame.body.plain(op.base)) is not None
                entries = () if is_element else self._slots.origins(frame, op.base)
                if any(each is None and self.is_exported(entry) for entry, _, each in entries):
                    yield frame.body, value

    @cached_property
    def handouts(self) -> list[Handout]:
        found, slots = [], set()
        for exit_ in self._graph.exits:
            if exit_.way == "result" and exit_.through is None:
                found.append(self.result(exit_))
            elif exit_.way == "result" and exit_.through == "*":
                slots.add(self._graph.memory.current(exit_.value.node))
        found += (each for slot in sorted(slots) for each in self.outputs(slot))
        return [each for each in found if each.blocks and self.is_exported(each.frame)]

    @cached_property
    def _producers(self) -> dict[Type, set[str]]:
        found = defaultdict(set)
        for frame, type_, blocks in self.handouts:
            if type_ in self._freed_types and blocks & ~self._handles(type_, blocks):
                found[type_].add(frame.body.function.name)
        return found

    @cached_property
    def left_to_callers(self) -> int:
        blocks = 0
        for handout in self.handouts:
            blocks |= self.unfreed(handout)
        return blocks


def _returns_const(frame: Frame) -> bool:
    signature = frame.body.function.signature
    return signature is not None and "const" in signature.result.split("*")[-2:][0].split()


def _is_variable(frame: Frame, address: Value) -> bool:
    return isinstance(frame.body.definitions.get(address), Local)
