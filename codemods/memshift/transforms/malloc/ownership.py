"""Whether the project keeps hold of a block that outside code can see, and frees it itself."""

from functools import cache, cached_property

from memshift.flow.components import ReachableBits
from memshift.flow.graph import Frame, Graph
from memshift.flow.origins import Origin
from memshift.flow.solver import Node
from memshift.ir.ops import Call, Copy, Global, Load, Local, Op, Return, Store, Value
from memshift.transforms.malloc.scopes import Scopes
from memshift.transforms.malloc.slots import Slots


class Ownership:
    """A block is *loose* at a place unless the pointer there is one that the project will free."""

    def __init__(self, graph: Graph, slots: Slots, scopes: Scopes, freed: int) -> None:
        """`freed` are the blocks that reach any free at all."""
        self._graph, self._slots, self._freed = graph, slots, freed
        self._scopes = scopes
        self.is_freed = cache(self._is_freed)
        self._frames: dict[Node, Frame] = {}
        """Of the values that have been met. Any other node is a slot."""
        self._loose_behind = ReachableBits(self._expand)
        self._cleared_by = cache(self._find_cleared_by)
        self._is_given_up = cache(self._find_is_given_up)

    def blocks_at(self, node: Node) -> int:
        return self._graph.solver[node] & self._graph.tokens.starts

    def is_only_lent(self, frame: Frame, value: Value, may_be_stored: bool) -> bool:
        """Whether it is the result of a call, which this function goes on to free or puts away."""
        body = frame.body
        return all(
            isinstance(op, Call)
            and (
                self._scopes.is_scoped(body, op) or (may_be_stored and self._is_put_away(frame, op))
            )
            for op in map(body.definitions.get, body.sources(value))
        )

    def loose(self, frame: Frame, value: Value) -> int:
        blocks, found = self.blocks_at(frame.base + value), 0
        for origin in self._slots.origins(frame, value) if blocks else ():
            found |= self.loose_from(origin, frame)
        return found & blocks

    def loose_from(self, origin: Origin, user: Frame) -> int:
        blocks, slot = self._one_step(origin)
        if slot is None:
            return blocks
        is_taken_out = slot in self._cleared_by(user)
        return self.blocks_at(origin[0].base + origin[1]) if is_taken_out else self.loose_in(slot)

    def _one_step(self, origin: Origin) -> tuple[int, Node | None]:
        """The blocks that are loose there, or else the slot on which that depends."""
        frame, value, op = origin
        blocks = self.blocks_at(frame.base + value)
        if op is None or not blocks:
            return 0, None  # what outside code supplies was judged where it got it
        if isinstance(op, Load):
            slot = self._slots.of(frame, op)
            return (blocks, None) if self._is_given_up(frame, slot) else (0, slot)
        if isinstance(op, Call) and op in self._graph.allocations:
            return 0 if self._is_put_away(frame, op) else blocks, None
        return blocks & ~self._freed, None

    def loose_in(self, slot: Node) -> int:
        blocks = self.blocks_at(slot)
        return blocks and self._loose_behind(slot) & blocks

    def _expand(self, node: Node) -> tuple[int, list[Node]]:
        """Back from a slot to the values that are stored there, and from a load to its slot."""
        slot = None
        if frame := self._frames.get(node):
            values, origin = self._slots.step_back(frame, node - frame.base)
            loose, slot = self._one_step(origin) if origin else (0, None)
        else:
            loose, values = (0, []) if self.is_freed(node) else self._contents(node)
        self._frames.update((each.base + value, each) for each, value in values)
        nodes = [each.base + value for each, value in values]
        return loose, nodes if slot is None else [*nodes, slot]

    def _contents(self, slot: Node) -> tuple[int, list[tuple[Frame, Value]]]:
        loose, stored, values = 0, 0, []
        for frame, op in self._slots.stores.get(slot, ()):
            stored |= (blocks := self.blocks_at(frame.base + op.source))
            is_scratch = frame in self._slots.freers.get(slot, ()) and _is_private(frame, op.base)
            if blocks and not is_scratch:
                values.append((frame, op.source))
                loose |= self._taken_out(frame, op.source) & blocks
        # The rest has come through a cast of the slot's address, or from a library.
        return loose | self.blocks_at(slot) & ~stored & ~self._freed, values

    def _taken_out(self, user: Frame, value: Value) -> int:
        """The blocks that it has from a slot which the user, or its one caller, clears."""
        blocks, found = self.blocks_at(user.base + value), 0
        cleared = {slot for slot in self._cleared_by(user) if self.blocks_at(slot) & blocks}
        for frame, each, op in self._slots.origins(user, value) if cleared else ():
            if isinstance(op, Load) and self._slots.of(frame, op) in cleared:
                found |= self.blocks_at(frame.base + each)
        return found

    def _find_cleared_by(self, user: Frame) -> set[Node]:
        frames = (user, *(each[0] for each in user.callers[:1] if each and user.parent))
        return {
            slot
            for frame in frames
            for op in self._slots.stores_in(frame.body)
            if frame.body.constant(op.source) is not None
            if self._is_given_up(frame, slot := self._slots.of(frame, op))
        }

    def _is_freed(self, slot: Node) -> bool:
        """Not only to put something else there, or on the way out of a function that failed."""
        pending = list(dict.fromkeys(self._slots.freers.get(slot, ())))
        fillers, seen = {frame for frame, _ in self._slots.stores.get(slot, ())}, set(pending)
        for frame in pending:
            if frame in fillers:
                continue
            if not frame.callers or None in frame.callers:
                return True
            callers = {each[0] for each in frame.callers if each}
            if not callers.isdisjoint(self._mains):
                return True
            pending += (fresh := callers - seen)
            seen |= fresh
        return not self._mains.isdisjoint(seen)

    @cached_property
    def _mains(self) -> set[Frame]:
        return {frame for frame in self._graph.frames if frame.body.function.name == "main"}

    def _find_is_given_up(self, frame: Frame, slot: Node) -> bool:
        """Whether a function clears a slot after a call or a load, without freeing what it held."""
        if frame in self._slots.freers.get(slot, ()):
            return False
        body = frame.body
        for store in self._slots.writes(frame, slot):
            if body.constant(store.source) is None:
                continue
            held = _held(frame, store)
            for op in body.function.ops:
                is_read = isinstance(op, Load) and op.field == store.field
                if (is_read or _passes(op, frame, store, held)) and _precedes(frame, op, store):
                    return True
        return False

    def _is_put_away(self, frame: Frame, allocation: Call) -> bool:
        """Whether its function always stores a new block in a slot that is freed."""
        body = frame.body
        copies = body.copies([allocation.value])
        users = [op for value in copies for op in body.users.get(value, ())]
        for store in users:
            if not isinstance(store, Store) or store.source not in copies or not store.base:
                continue
            slot = self._slots.of(frame, store)
            is_variable = isinstance(body.definitions.get(store.base), Local)
            if is_variable or not self.is_freed(slot) or self._is_given_up(frame, slot):
                continue
            above = set(body.dominators(allocation.block))
            guards = (body.function.blocks[b] for b in set(body.dominators(store.block)) - above)
            tests = [body.null_test(b.condition, b.holds) for b in guards if b.condition]
            if all(test and test[0] in copies for test in tests):
                return True
        return False

    def is_static(self, frame: Frame, load: Load) -> bool:
        found = self._slots.origins(frame, load.base)
        return bool(found) and all(isinstance(op, Global) for _, _, op in found)


def _is_private(frame: Frame, address: Value) -> bool:
    """Whether it is a local variable that is never copied or returned."""
    users = frame.body.users.get(address, ())
    is_local = isinstance(frame.body.definitions.get(address), Local)
    return is_local and not any(isinstance(op, (Copy, Return)) for op in users)


def _held(frame: Frame, store: Store) -> set[Value]:
    """What a function stores where `store` does."""
    body = frame.body
    stores = (each for each in body.users.get(store.base, ()) if isinstance(each, Store))
    held = {body.plain(each.source) for each in stores if each.field == store.field}
    return {value for value in held if body.constant(value) is None}


def _passes(op: Op, frame: Frame, store: Store, held: set[Value]) -> bool:
    """Whether a call is given one of those, or the object."""
    if not isinstance(op, Call) or not (held or op in frame.callees):
        return False
    given = set(map(frame.body.plain, op.arguments))
    return bool(given & held) or (op in frame.callees and frame.body.plain(store.base) in given)


def _precedes(frame: Frame, first: Op, second: Op) -> bool:
    body = frame.body
    if first.block == second.block:
        return body.function.ops.index(first) < body.function.ops.index(second)
    return second.block in body.reachable(first.block, lambda _: False)
