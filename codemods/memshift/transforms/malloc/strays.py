"""The frees whose argument may come by a way that the graph does not show."""

from functools import cached_property

from memshift.flow.bodies import Body
from memshift.flow.graph import Frame, Graph, Invocation
from memshift.flow.libraries import rule_of
from memshift.flow.tokens import Mark, Typed
from memshift.ir.ops import Call, Load, Local, Op, Shift, Store, Value
from memshift.ir.types import VOID, Type, is_untyped, target_of
from memshift.transforms.malloc.block_types import BlockTypes
from memshift.transforms.malloc.family import FamilyUse, blocks_in
from memshift.transforms.malloc.slots import Slots, stepped_member

_MAKERS = frozenset((
    "asprintf", "vasprintf", "getline", "getdelim", "open_memstream", "scandir", "realpath",
    "getcwd", "canonicalize_file_name", "get_current_dir_name", "tempnam", "backtrace_symbols",
    "wcsdup",
))  # fmt: skip


class Strays:
    """One rewritten free too many is harmless."""

    def __init__(self, graph: Graph, slots: Slots, types: BlockTypes, lost: int) -> None:
        self._graph, self._slots, self.lost = graph, slots, lost
        self._types = types
        self.out_of_sight = blocks_in(graph, graph.solver[graph.out_of_sight]) | lost

    @cached_property
    def blocks(self) -> int:
        """Those that are stored or lent, and so may come back anywhere."""
        bits = 0
        for slot in self._slots.stores:
            bits |= self._graph.solver[slot]
        return blocks_in(self._graph, bits) | self.out_of_sight

    def is_local(self, use: FamilyUse) -> bool:
        """It only ever gets what its own function has allocated, or has had libc allocate."""
        return not use.is_address and all(
            self._is_new(each.frame.body, argument, set())
            for each in use.invocations
            for argument in each.call.arguments[:1]
        )

    def _is_new(self, body: Body, value: Value, seen: set[Value]) -> bool:
        for op in map(body.definitions.get, body.sources(value)):
            if isinstance(op, Load) and not op.field:
                is_new = op.base in seen or self._holds_only_new(body, op.base, seen | {op.base})
            else:
                is_new = op in self._graph.allocations or self._is_maker(body, op)
            if not is_new:
                return False
        return True

    def _holds_only_new(self, body: Body, address: Value, seen: set[Value]) -> bool:
        """As the variable does whose address `asprintf` or `getline` is given."""
        return isinstance(body.definitions.get(address), Local) and all(
            isinstance(op, Load)
            or (
                isinstance(op, Store)
                and op.source != address
                and self._is_new(body, op.source, seen)
            )
            or self._is_maker(body, op)
            for op in body.users.get(address, ())
        )

    def _is_maker(self, body: Body, op: Op | None) -> bool:
        """Whether it calls a function of libc that makes a block for its caller to free."""
        program = self._graph.program
        if not isinstance(op, Call) or program.library_name(op.callee) not in _MAKERS:
            return False
        rule = program.rule_for(op.callee)
        buffers = op.arguments[rule.returns :][:1] if rule and rule.returns is not None else ()
        return not any(map(body.sources, buffers))

    def is_in_doubt(self, use: FamilyUse) -> bool:
        return use.is_address or not use.invocations or any(map(self._is_murky, use.invocations))

    def in_other_instances(self, use: FamilyUse) -> int:
        """What the place that it frees from holds in any object. Code that copies whole structs
        names no pointer, so it may not have been read."""
        found = 0
        for each in (each for each in use.invocations if each.is_written):
            for argument in each.call.arguments[:1]:
                for frame, _, op in self._slots.origins(each.frame, argument):
                    if isinstance(op, Load):
                        found |= self._slots.in_any_instance(frame, op)
        return blocks_in(self._graph, found)

    def _is_murky(self, invocation: Invocation) -> bool:
        graph, frame = self._graph, invocation.frame
        bits = graph.solver[invocation.arguments[0].node] if invocation.arguments else 0
        if bits & graph.tokens.known(Mark.UNTRACKED) or not bits & graph.tokens.blocks:
            return True
        for source, _, op in self._slots.origins(frame, invocation.call.arguments[0]):
            if source in self._slots.orphans:
                return True
            if isinstance(op, Load):
                type_ = op.field.owner if op.field else source.body.types[op.value]
                if type_ in self.copied_into or (op.field and op.field.in_union):
                    return True
        return False

    @cached_property
    def copied_into(self) -> set[Type]:
        """The types whose pointers `memcpy` may overwrite with the bytes of another type's, and
        those whose pointers are taken for an array, as in `(&s->x)[i]`."""
        graph, bits = self._graph, 0
        for invocation in graph.invocations:
            rule = rule_of(graph, invocation) if invocation.is_written else None
            if rule and rule.copies and max(rule.copies) < len(invocation.arguments):
                body, arguments = invocation.frame.body, invocation.call.arguments
                to, source = (self._pointee(body, arguments[i]) for i in rule.copies)
                if to is not source or is_untyped(to):
                    bits |= graph.solver[invocation.arguments[rule.copies[0]].node]
        types = (each.type for each in graph.tokens.among(bits, Typed) if isinstance(each, Typed))
        found = {member for type_ in types for _, member in graph.layouts.members(type_)}
        for body in graph.program.bodies:
            members = (stepped_member(body, op) for op in body.function.ops if type(op) is Shift)
            found.update(field.owner for field in members if field)
        return found

    def _pointee(self, body: Body, value: Value) -> Type | None:
        """Behind casts. A new block has the one type that its function converts it to."""
        op = body.definitions.get(value := body.plain(value))
        made = self._graph.allocations.get(op) if isinstance(op, Call) else None
        types = made.types - {VOID} if made else set()
        return types.pop() if len(types) == 1 else target_of(body.types[value])

    def may_reach(self, use: FamilyUse) -> int:
        """The blocks that have left the project's sight, and that could come back at this free."""
        graph, found = self._graph, 0 if self.is_local(use) else self.lost
        untracked = graph.tokens.known(Mark.UNTRACKED)
        for each in (each for each in use.invocations if each.arguments):
            if not graph.solver[each.arguments[0].node] & untracked:
                continue
            if not each.is_written:
                return self.out_of_sight
            for frame, value, op in self._slots.origins(each.frame, each.call.arguments[0]):
                if graph.solver[frame.base + value] & untracked and not self._is_own(frame, op):
                    found |= self._types.seen_as(target_of(frame.body.types[value]))
        return found & self.out_of_sight

    def _is_own(self, frame: Frame, op: Op | None) -> bool:
        """Whether it loads a local that only the project fills, and with nothing untracked."""
        graph, body = self._graph, frame.body
        if not isinstance(op, Load) or not isinstance(body.definitions.get(op.base), Local):
            return False
        users = [user for value in body.copies([op.base]) for user in body.users.get(value, ())]
        calls = [user for user in users if isinstance(user, Call)]
        if not all(call in frame.callees for call in calls):
            return False
        slot, untracked = self._slots.of(frame, op), graph.tokens.known(Mark.UNTRACKED)
        writers = (frame, *(callee for call in calls for callee in frame.callees[call]))
        stored = ((f, store.source) for f in writers for store in self._slots.writes(f, slot))
        return not any(graph.solver[f.base + value] & untracked for f, value in stored)
