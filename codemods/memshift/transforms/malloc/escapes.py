"""The ways in which outside code could come to free or resize a block."""

from collections.abc import Iterator
from functools import cache, cached_property
from typing import NamedTuple, assert_never

from memshift.flow.graph import Exit, Frame, Graph
from memshift.flow.origins import Origin, OriginBits
from memshift.flow.outside import is_undeclared
from memshift.flow.solver import Node
from memshift.flow.tokens import Typed
from memshift.ir.declarations import Field
from memshift.ir.ops import Call, Global, Local, Member
from memshift.ir.types import Code, Pointer, Struct, Type, is_untyped, target_of
from memshift.transforms.diagnostics import Diagnostic
from memshift.transforms.malloc.block_types import BlockTypes
from memshift.transforms.malloc.blockers import Blocker
from memshift.transforms.malloc.callbacks import Callbacks
from memshift.transforms.malloc.containers import crossings, held_slots
from memshift.transforms.malloc.exports import Exports, Handout
from memshift.transforms.malloc.family import blocks_in
from memshift.transforms.malloc.lifetimes import Lifetimes
from memshift.transforms.malloc.ownership import Ownership
from memshift.transforms.malloc.slots import Slots

_ONLY_READ_BY_LIBC = ("environ", "optarg")


class _Members(NamedTuple):
    """The blocks that can be reached from a pointer."""

    near: int
    """Its target holds them, and whoever declares that type could replace them."""
    loose: int
    """At any depth, and the project may never free them."""


class Escapes:
    def __init__(
        self,
        graph: Graph,
        slots: Slots,
        types: BlockTypes,
        ownership: Ownership,
    ) -> None:
        self._graph, self._slots, self._types = graph, slots, types
        self.ownership = ownership
        self.exports = Exports(graph, slots, self.ownership)
        self._callbacks = Callbacks(graph, slots)
        self._lifetimes = Lifetimes(graph, slots)
        self._in_outputs = OriginBits(graph, self._in_output)
        self._members = cache(self._find_members)
        self._contents = cache(self._find_contents)
        self._parts = cache(self._find_parts)
        self._direct_slots = cache(self._find_direct_slots)

    def blockers(self, exit_: Exit) -> Iterator[Blocker]:
        graph, node = self._graph, exit_.value.node
        match exit_.way:
            case "lent":
                pass
            case "freed":
                message = f"`{exit_.name}` may free or resize it"
                blocks = blocks_in(graph, graph.solver[node])
                if exit_.frame and exit_.call:
                    blocks |= self._freed_for_unseen_callers(exit_, exit_.frame, exit_.call)
                yield Blocker(Diagnostic("library-frees", exit_.site, message), blocks)
            case "argument":
                if exit_.through is None:
                    yield from self._given(exit_, f"`{exit_.name}` is not known")
            case "callback":
                yield from self._at_callback(exit_)
            case "result":
                yield from self._at_export(exit_)
            case "variable":
                yield from self._in_variable(exit_)
            case _:
                assert_never(exit_.way)

    def _freed_for_unseen_callers(self, exit_: Exit, frame: Frame, call: Call) -> int:
        rule, blocks = self._graph.program.rule_for(call.callee), 0
        indices = () if rule is None else rule.frees_through if exit_.through else rule.frees
        for value in (each for index in indices for each in call.arguments[index:][:1]):
            blocks |= self._slots.behind_unseen_callers(
                frame, value, is_address=bool(exit_.through)
            )
        return blocks

    def _given(self, exit_: Exit, who: str, is_borrowed: bool = False) -> Iterator[Blocker]:
        """An argument of a call into outside code."""
        frame, call, (node, type_) = exit_.frame, exit_.call, exit_.value
        assert frame
        assert call
        value = node - frame.base
        places = [index for index, each in enumerate(call.arguments) if each == value]
        is_const = bool(places) and set(places) <= set(call.read_only)
        blocks = 0 if is_borrowed else self.ownership.blocks_at(node)
        if places and not is_borrowed:
            blocks = self._types.at(frame, value)
            is_indirect = is_const or not isinstance(type_, Pointer)
            if blocks and self.ownership.is_only_lent(frame, value, may_be_stored=is_indirect):
                blocks = 0
            elif is_indirect:
                blocks &= self.ownership.loose(frame, value) if blocks else 0
            else:
                blocks |= self._slots.behind_unseen_callers(frame, value)
                if blocks and call.callee is None and frame not in self._slots.orphans:
                    blocks &= self._lifetimes.loose(frame, value)
        yield _may_free(exit_, f"{who}, and may take ownership of it", blocks)
        target, blocks = target_of(type_), 0
        if target is not None and not is_untyped(target):
            is_told = not (isinstance(target, Struct) and is_undeclared(self._graph.program, exit_))
            members = self._members(target, is_told=is_told)
            blocks = members.loose | (0 if is_const or exit_.way == "callback" else members.near)
        if places and is_untyped(target) and not (is_const or is_borrowed):
            blocks |= self._in_outputs(frame, value)
        for token in self._graph.tokens.among(self._graph.solver[node], Typed):
            if isinstance(token, Typed) and is_untyped(target) and not is_borrowed:
                blocks |= self._members(token.type, is_told=False).loose
        yield _may_free(exit_, f"{who}, and is given something that points at it", blocks)

    def _in_output(self, origin: Origin) -> int:
        """If it is the address of one pointer, as in `get(&name)`, that one may be replaced."""
        graph, (frame, address, op) = self._graph, origin
        if not isinstance(op, (Local, Global, Member)):
            return 0
        type_ = graph.program.resolve(op.field.type if isinstance(op, Member) else op.type)
        cell = graph.memory.existing_cell(frame.base + address, type_)
        if cell is None or not isinstance(type_, Pointer):
            return 0
        return self.ownership.blocks_at(cell)

    def _find_members(self, type_: Type, is_told: bool) -> _Members:
        graph, near, loose = self._graph, 0, 0
        first = (graph.memory.find(graph.memory.wild), type_)
        for slot, _ in self._parts(*first) if is_told and self._is_shared(type_) else ():
            near |= self.ownership.blocks_at(slot)
        pending, seen = [first], {first}
        for pair in pending:
            blocks, following = self._contents(*pair)
            loose |= blocks
            pending += (fresh := following - seen)
            seen |= fresh
        return _Members(near, loose)

    def _find_contents(self, node: Node, type_: Type) -> tuple[int, set[tuple[Node, Type]]]:
        """The loose blocks in one object, and the objects that it points at."""
        memory, loose, following = self._graph.memory, 0, set()
        for slot, targets in self._parts(node, type_) if self._is_shared(type_) else ():
            loose |= self.ownership.loose_in(slot)
            if any(isinstance(each, Pointer) for each in targets):
                for frame, store in self._slots.stores.get(slot, ()):
                    loose |= self._in_outputs(frame, store.source)
            following |= {(memory.find(slot), each) for each in targets if memory.is_accessed(slot)}
        return loose, following

    def _is_shared(self, type_: Type) -> bool:
        """The project holds all the code that knows a struct which no header defines."""
        program = self._graph.program
        if not isinstance(type_, Struct):
            return not isinstance(type_, Code)
        is_in_header = program.is_header(type_.path) or program.is_public(type_.path)
        return is_in_header or type_ in self._told_types

    @cached_property
    def _told_types(self) -> set[Type | None]:
        """A source file may spell out a library's struct, along with the function that takes it."""
        program = self._graph.program
        return {
            target_of(program.resolve(parameter))
            for symbol, prototypes in program.prototypes.items()
            if symbol not in program.functions
            for prototype in prototypes
            for parameter in prototype.type.parameters
        }

    def _find_parts(self, node: Node, type_: Type) -> list[tuple[Node, list[Type]]]:
        """The slots of an object that hold anything, with the types that each points at."""
        graph, found = self._graph, []
        for leaf in graph.layouts.leaves(type_):
            if graph.layouts.can_hold_address(leaf.type):
                slot, target = graph.memory.cell_of(node, leaf), target_of(leaf.type)
                tokens = graph.tokens.among(graph.solver[slot], Typed) if is_untyped(target) else ()
                targets = [each.type for each in tokens if isinstance(each, Typed)]
                found.append((slot, [target, *targets] if target else targets))
        return found

    def _at_callback(self, exit_: Exit) -> Iterator[Blocker]:
        frame, call = exit_.frame, exit_.call
        if exit_.through is not None:
            yield from self._behind_callback(exit_)
        elif call is None:
            message = f"`{exit_.name}` returns it, and can be called by outside code"
            if frame and isinstance(exit_.value.type, Pointer):
                yield _may_free(exit_, message, self.ownership.blocks_at(exit_.value.node))
            else:
                yield _may_free(exit_, message, self.exports.result(exit_).blocks)
        elif frame and call.callee is None:
            rule = self._graph.program.rules.of_project(call.pointer_name)
            places = [i for i, v in enumerate(call.arguments) if frame.base + v == exit_.value.node]
            if rule and not {*rule.frees, *rule.frees_through, *rule.frees_members} & {*places}:
                return
            borrows = (self._callbacks.borrows(frame.body, call, index) for index in places)
            name = f"`{call.pointer_name}`" if call.pointer_name else "the function called here"
            is_borrowed = bool(places) and not rule and all(borrows)
            yield from self._given(exit_, f"{name} may come from outside", is_borrowed)

    def _behind_callback(self, exit_: Exit) -> Iterator[Blocker]:
        """What a function that outside code calls leaves where its arguments point."""
        slot = self._graph.memory.current(exit_.value.node)
        for handout in self.exports.outputs(slot):
            if not self.exports.is_exported(handout.frame):
                function = handout.frame.body.function
                message = f"`{function.name}` can be called by outside code, and hands it out"
                yield Blocker(
                    Diagnostic("library-may-free", function.site, message), handout.blocks
                )
        if exit_.call is None and isinstance(exit_.through, Field):
            message = (
                f"it is left in the field `{exit_.through.name}`, which outside code can reach"
            )
            yield from self._left_in(slot, "library-may-free", message, exit_)

    def _at_export(self, exit_: Exit) -> Iterator[Blocker]:
        if exit_.through is None:
            yield self._unfreed(self.exports.result(exit_))
            yield from self._returned_by_value(exit_)
            return
        slot = self._graph.memory.current(exit_.value.node)
        outputs = self.exports.outputs(slot)
        yield from (self._unfreed(each) for each in outputs if self.exports.is_exported(each.frame))
        if isinstance(exit_.through, Field):
            message = (
                f"it is left in the public field `{exit_.through.name}`, and not freed from it"
            )
            yield from self._left_in(slot, "caller-frees", message, exit_)
        for frame, store in self._slots.stores.get(slot, ()):
            owners = blocks_in(self._graph, self._graph.solver[frame.base + store.base])
            is_element = exit_.through == "*" and owners and not self.ownership.is_freed(slot)
            if is_element or (owners and owners & self.exports.left_to_callers):
                message = "it is left in memory that callers can reach, and not freed from there"
                blocks = self.ownership.loose(frame, store.source)
                yield Blocker(Diagnostic("caller-frees", store.site, message), blocks)

    def _unfreed(self, handout: Handout) -> Blocker:
        function = handout.frame.body.function
        message = f"`{function.name}` is exported, and no exported function frees what it hands out"
        diagnostic = Diagnostic("caller-frees", function.site, message)
        return Blocker(diagnostic, self.exports.unfreed(handout))

    def _returned_by_value(self, exit_: Exit) -> Iterator[Blocker]:
        """Callers know such a struct, wherever it is defined."""
        assert exit_.frame
        program = self._graph.program
        result = program.resolve(exit_.frame.body.function.result)
        if isinstance(result, Struct) and not program.is_public(result.path):
            message = f"`{exit_.name}` returns it in a struct, and nothing frees it from there"
            for slot, _ in self._parts(self._graph.memory.find(exit_.value.node), result):
                yield from self._left_in(slot, "caller-frees", message, exit_)

    def _in_variable(self, exit_: Exit) -> Iterator[Blocker]:
        slot, name = self._graph.memory.current(exit_.value.node), exit_.name
        if name in _ONLY_READ_BY_LIBC:
            return
        if name not in self._defined_variables:
            message = f"it can be reached from `{name}`, a library's variable"
            is_direct = slot in self._direct_slots(name)
            blocks = self.ownership.blocks_at(slot) if is_direct else 0
            yield _may_free(exit_, message, blocks)
            yield from self._left_in(slot, "library-may-free", message, exit_)
        else:
            message = f"callers can reach it from `{name}`, and the project does not free it there"
            yield from self._left_in(slot, "caller-frees", message, exit_)

    @cached_property
    def _defined_variables(self) -> set[str]:
        return {name.word for name in self._graph.program.names if name.kind == "variable"}

    def _find_direct_slots(self, variable: str) -> set[Node]:
        graph = self._graph
        types = (each.type for each in graph.program.names if each.word == variable)
        nodes = [node for symbol, node in graph.globals.items() if symbol.name == variable]
        parts = (self._parts(graph.memory.find(n), t) for t in set(types) for n in nodes)
        return {slot for each in parts for slot, _ in each}

    def _left_in(self, slot: Node, code: str, message: str, exit_: Exit) -> Iterator[Blocker]:
        """At each store that is to blame."""
        loose = rest = self.ownership.loose_in(slot)
        for frame, store in self._slots.stores.get(slot, ()) if loose else ():
            if blocks := loose & self.ownership.blocks_at(frame.base + store.source):
                rest &= ~blocks
                yield Blocker(Diagnostic(code, store.site, message), blocks)
        yield Blocker(Diagnostic(code, exit_.site, message), rest)

    def in_containers(self) -> Iterator[Blocker]:
        """The graph has one slot for each type that C++ containers hold, so any may be the one."""
        held = list(held_slots(self._graph))
        crossing = crossings(self._graph) if held else {}
        for slot, type_ in held if crossing else ():
            members = (
                self._members(type_.target, False) if isinstance(type_.target, Struct) else None
            )
            freers = set(self._slots.freers.get(slot, ()))
            for frame, store in self._slots.stores.get(slot, ()):
                here = crossing.get(frame.body)
                if frame in freers or (self.ownership.is_freed(slot) and not here):
                    continue
                function, site, container, is_export = here or next(iter(crossing.values()))
                code = "caller-frees" if is_export else "library-may-free"
                message = (
                    f"`{function}` shares a `std::{container}` with outside code, which may hold it"
                )
                blocks = self.ownership.loose(frame, store.source)
                yield Blocker(
                    Diagnostic(code, site, message), blocks | (members.loose if members else 0)
                )

    def handed_to_outside(self, exit_: Exit, frame: Frame) -> Iterator[Blocker]:
        """A callback's arguments may lead to a library's struct that the project has a copy of."""
        for value in frame.body.function.parameters:
            target = target_of(frame.body.types[value])
            if target and not is_untyped(target):
                name = frame.body.function.name
                message = f"outside code calls `{name}`, and can reach it from the arguments"
                yield _may_free(exit_, message, self._members(target, is_told=False).loose)


def _may_free(exit_: Exit, message: str, blocks: int) -> Blocker:
    return Blocker(Diagnostic("library-may-free", exit_.site, message), blocks)
