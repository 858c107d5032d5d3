"""The fields and variables of a program: what writes each, and which write a load sees."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import cache, cached_property
from itertools import repeat

from memshift.flow.bodies import Body, same_address
from memshift.flow.graph import Graph
from memshift.flow.roles import callee_name
from memshift.ir.declarations import Field
from memshift.ir.ops import Call, Copy, Global, Load, Local, Math, Member, Op, Store, Value
from memshift.ir.types import Array, Integer, Type, element_of
from memshift.transforms.shifted.carving.budget import Budget

Slot = Hashable
"""A field of every object, a variable, or else all that has one type."""


def slot_of(body: Body, op: Load | Store) -> Slot:
    if op.field:
        return _field(op.field)
    place = body.definitions.get(op.base)
    is_variable = isinstance(place, (Local, Global)) and place.type is type_of(body, op)
    return _named(place) if is_variable or isinstance(place, Member) else type_of(body, op)


def is_initial(body: Body, store: Store) -> bool:
    """Whether it may be an initializer's, which runs only once or stands for any element."""
    op = body.definitions.get(store.base)
    while isinstance(op, Member) and not isinstance(op.field.type, Array):
        op = body.definitions.get(op.base)
    if isinstance(op, (Local, Global)):
        return isinstance(op.type, Array) or (isinstance(op, Global) and bool(op.symbol.scope))
    return isinstance(op, Member)


def type_of(body: Body, op: Load | Store) -> Type:
    return body.types[op.value] if isinstance(op, Load) else op.type


def _field(field: Field) -> Slot:
    return field.owner, "" if field.in_union else field.name


def _named(op: Op | None) -> Slot:
    match op:
        case Member():
            return _field(op.field)
        case Global():
            return op.symbol
        case Local():
            return op.site
    return None


class Slots:
    """For all the structs that one graph is asked about."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self._program = graph, graph.program
        self._changers, self._by_block = cache(self._find_changers), cache(_by_block)
        self.callers = cache(self._find_callers)
        self.budget = Budget(0)
        """That of the struct in hand."""
        self._tables: set[Slot] = set()
        self.constants = cache(self._find_constants)

    @cached_property
    def _index(self) -> tuple[dict[Slot, list[tuple[Body, Store]]], dict[Slot, set[Body]]]:
        stores, lenders = defaultdict(list), defaultdict[Slot, set[Body]](set)
        for body in self._program.bodies:
            for op in body.function.ops:
                if isinstance(op, Store):
                    stores[slot_of(body, op)].append((body, op))
                elif isinstance(op, (Local, Global)) and isinstance(op.type, Array):
                    self._add_table(op, body, lenders)
                elif (slot := _named(op)) and any(
                    self._lends(op.value, u) for u in body.users.get(op.value, ())
                ):
                    lenders[slot].add(body)
        return stores, lenders

    def _lends(self, address: Value, user: Op) -> bool:
        """Whether a use of its address may lead to a write that does not name it."""
        if not isinstance(user, Call):
            return not (isinstance(user, (Load, Store)) and user.base == address)
        callees = self._program.functions.get(user.callee, ()) if user.callee else ()
        pairs = (p for e in callees for p in zip(repeat(e), e.function.parameters, user.arguments))
        users = (op for e, own, given in pairs if given == address for op in e.users.get(own, ()))
        is_whole = bool(callees) and not any(each.function.is_outline for each in callees)
        return not (is_whole and all(isinstance(op, Load) for op in users))

    def _add_table(self, table: Local | Global, body: Body, lenders: dict[Slot, set[Body]]) -> None:
        """The IR leaves out the constants that fill an array."""
        for leaf in self.graph.layouts.leaves(element_of(table.type)):
            for slot in (_named(table), *map(_field, leaf.path[-1:])):
                lenders[slot].add(body)
        self._tables.add(_named(table))

    def is_table(self, variable: Slot) -> bool:
        return bool(self._index) and variable in self._tables

    def stores(self, slot: Slot) -> list[tuple[Body, Store]]:
        return self._index[0].get(slot, [])

    def writers(self, slot: Slot) -> set[Body]:
        """The functions that store there, or let others."""
        return {body for body, _ in self.stores(slot)}.union(self._index[1].get(slot, ()))

    def is_lent(self, slot: Slot) -> bool:
        """Whether it may be written through a pointer."""
        return isinstance(slot, Type) or slot in self._index[1]

    def _find_constants(self, slot: Slot) -> set[int]:
        """Those that get there, also by way of others. -1 stands for what may be negative."""
        stores = (each for each in self.stores(slot) if isinstance(each[1].type, Integer))
        pending, found = [(body, store.source, True) for body, store in stores], set[int]()
        seen = set(pending)
        for body, value, is_whole in pending:
            self.budget.spend()
            op, number = body.definitions.get(value), body.constant(value)
            if number is not None:
                found.update([number] * (is_whole or number < 0))
                continue
            if _may_be_negative(body, value):
                found.add(-1)
            steps = {(*each, is_whole) for each in self._copied_from(body, value)}
            if isinstance(op, Math) and op.operator != "&":
                steps = {(body, op.left, False), (body, op.right, False)}
            pending += steps - seen
            seen |= steps
        return found

    def is_signed(self, slot: Slot) -> bool:
        return any(each < 0 for each in self.constants(slot))

    def _copied_from(self, body: Body, value: Value) -> Iterator[tuple[Body, Value]]:
        op, index = body.definitions.get(value), body.parameter_index(value)
        yield from ((body, each) for each in same_address(op))
        if isinstance(op, Load) and not isinstance(slot := slot_of(body, op), Type):
            yield from ((writer, store.source) for writer, store in self.stores(slot))
        for caller, call in filter(None, self.callers(body)) if index is not None else ():
            yield from ((caller, each) for each in call.arguments[index:][:1])

    def callees(self, body: Body, call: Call) -> list[Body]:
        """By name or through a pointer."""
        if call.callee:
            bodies = self._program.functions.get(call.callee, [])
            bodies = [each for each in bodies if self._program.can_call(body, each)]
        else:
            frames = self.graph.frames_of.get(body, ())
            bodies = list(dict.fromkeys(e.body for f in frames for e in f.callees.get(call, ())))
        filled_in = {each.function.site for each in bodies if not each.function.is_outline}
        return [e for e in bodies if not (e.function.is_outline and e.function.site in filled_in)]

    def _find_callers(self, body: Body) -> list[tuple[Body, Call] | None]:
        """None stands for outside code."""
        symbol, program = body.function.symbol, self._program
        calls = (each for frame in self.graph.frames_of.get(body, ()) for each in frame.callers)
        found = [each and (each[0].body, each[1]) for each in calls]
        named = program.calls_to.get(symbol, ()) if symbol else ()
        found += (each for each in named if program.can_call(each[0], body))
        is_outside = symbol is None or program.is_exported(symbol) or not found
        return list(dict.fromkeys((*found, *[None] * is_outside)))

    def _find_changers(self, slot: Slot) -> set[Body]:
        """The functions during which it may be written."""
        pending = list(found := self.writers(slot))
        for body in pending:
            self.budget.spend()
            pending += (fresh := {each[0] for each in self.callers(body) if each} - found)
            found |= fresh
        return found

    def _may_write(self, body: Body, op: Op, slot: Slot) -> bool:
        match op:
            case Store():
                own = slot_of(body, op)
                return own == slot or (isinstance(own, Type) and self.is_lent(slot))
            case Copy():
                return type(slot) is tuple or isinstance(slot, Type)
            case Call():
                given = (body.definitions.get(body.plain(each)) for each in op.arguments)
                callees = self.callees(body, op)
                if isinstance(slot, Type) or (self.is_lent(slot) and slot in map(_named, given)):
                    return True
                return bool(callees) and not self._changers(slot).isdisjoint(callees)
        return False

    def last_write(self, body: Body, slot: Slot, before: Op) -> Op | int | None:
        """What gave a slot the value that it has at an operation: another operation, or a block
        where ways with different values meet. None if it had that value on entry."""
        blocks, block = self._by_block(body), before.block
        self.budget.spend(len(body.function.ops) // 16)
        earlier = blocks[block][: blocks[block].index(before)]
        for above in (*list(body.dominators(block))[1:], *[0] * bool(block), None):
            if found := next((op for op in earlier[::-1] if self._may_write(body, op, slot)), None):
                return found
            if above is None:
                break
            between = (op for each in blocks_between(body, above, block) for op in blocks[each])
            if any(self._may_write(body, op, slot) for op in between):
                return block
            block, earlier = above, blocks[above]
        return None

    def overwritten(self, body: Body, store: Store) -> Iterator[int]:
        """The ways on from a store's block that store there again at once, as in
        `if (++r->head == r->n) r->head = 0`."""
        blocks, slot = self._by_block(body), slot_of(body, store)
        rest = blocks[store.block][blocks[store.block].index(store) + 1 :]
        for block in body.successors[store.block]:
            for op in (*rest, *blocks[block]):
                if isinstance(op, Call):
                    break
                if isinstance(op, Store) and slot_of(body, op) == slot:
                    yield from [block] * (body.plain(op.base) == body.plain(store.base))
                    break


def is_random(op: Op | None) -> bool:
    return isinstance(op, Call) and callee_name(op) in ("rand", "rand_r", "random", "lrand48")


def _may_be_negative(body: Body, value: Value) -> bool:
    """As a difference, a result, an array's element or a rounded real number may."""
    op, type_ = body.definitions.get(value), body.types[value]
    if not (isinstance(type_, Integer) and type_.signed):
        return False
    match op:
        case Math():
            return op.operator == "-"
        case Load():
            return isinstance(slot_of(body, op), Type)
        case Call():
            return not is_random(op)
    return op is None and value not in body.function.parameters


def _by_block(body: Body) -> dict[int, list[Op]]:
    found = defaultdict(list)
    for op in body.function.ops:
        found[op.block].append(op)
    return found


def blocks_between(body: Body, first: int, last: int) -> list[int]:
    """Those on a way from one block to another that does not pass the first again."""
    found = list(seen := set(body.function.blocks[last].predecessors) - {first})
    for block in found:
        found += (fresh := set(body.function.blocks[block].predecessors) - seen - {first})
        seen |= fresh
    return found
