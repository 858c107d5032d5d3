"""Which slots an address denotes, and which functions a pointer calls."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from enum import Enum
from functools import cache, partial
from typing import NamedTuple

from memshift.core.sites import Site
from memshift.flow.bodies import Body
from memshift.flow.roles import Allocator
from memshift.flow.solver import Node
from memshift.flow.tokens import positions
from memshift.ir.declarations import Symbol
from memshift.ir.ops import (
    Call,
    Cast,
    FunctionAddress,
    Global,
    Local,
    Math,
    Member,
    Op,
    Shift,
    Text,
    Value,
    VarArg,
)
from memshift.ir.types import (
    VOID,
    VOID_POINTER,
    Code,
    Pointer,
    Struct,
    Type,
    element_of,
    is_byte,
    target_of,
)
from memshift.transforms.malloc.fields.index import FieldSlot, slot_of
from memshift.transforms.malloc.fields.makers import kind_made_by
from memshift.transforms.malloc.fields.network import Network, Slot, Stored
from memshift.transforms.malloc.fields.tracer import Context, Tracer
from memshift.transforms.malloc.slots import stepped_member


class Viewed(NamedTuple):
    """An object of this struct, through a pointer of another type."""

    struct: Struct
    inside: bool = False


class Callee(NamedTuple):
    symbol: Symbol
    site: Site
    """Where its address is taken."""
    types: frozenset[Type | None]
    """What it is taken as, and cast to there."""


class Elsewhere(Enum):
    OUTSIDE = "memory or a function of outside code"
    BYTES = "memory that was not made for pointers"


class Places(Tracer):
    """A trail ends at a pointer to a struct, whose type says which slots lie behind it."""

    def __init__(self, network: Network) -> None:
        super().__init__(network, self)
        self._places: list[Hashable] = []
        self._bits: dict[Hashable, int] = {}
        self._starts = 0
        self.members = cache(self._find_members)
        self._callers: dict[Symbol, list[tuple[Body, Call] | None]] = defaultdict(list)
        """Through pointers. None is outside code."""
        self._waiting: dict[Symbol, list[Callable[[tuple[Body, Call] | None], None]]]
        self._waiting = defaultdict(list)
        self.targets: dict[Call, list[Callee | None]] = defaultdict(list)
        for call, body in network.index.indirect_calls.items():
            self.each(self.value(body, call.pointer), partial(self._add_target, body, call))

    def _bit(self, place: Hashable) -> int:
        if place not in self._bits:
            self._bits[place] = 1 << len(self._places)
            self._places.append(place)
            if isinstance(place, Viewed) and not place.inside:
                self._starts |= self._bits[place]
                self._bit(Viewed(place.struct, True))
        return self._bits[place]

    def _seed(self, node: Node, place: Hashable) -> None:
        self._network.solver.seed(node, self._bit(place))

    def each(self, node: Node, found: Callable[[Hashable], None]) -> None:
        def watcher(bits: int) -> None:
            for position in positions(bits):
                found(self._places[position])

        self._network.solver.watch(node, watcher)

    def slots(
        self, body: Body, address: Value, type_: Type, found: Callable[[Slot | None], None],
        context: Context = (),
    ) -> None:  # fmt: skip
        """Those that a pointer of this type is loaded from or stored in."""
        op = body.definitions.get(address)
        if isinstance(op, (Local, Global)) and not isinstance(element_of(op.type), Struct):
            found(_variable(op))
        else:
            self.slots_at(self.value(body, address, context), type_, found)

    def slots_at(self, node: Node, type_: Type, found: Callable[[Slot | None], None]) -> None:
        def place_found(place: Hashable) -> None:
            if isinstance(place, Viewed):
                # Past its members may lie a table that is carved from its block.
                for slot in (*self.members(place, type_), *[Elsewhere.BYTES] * place.inside):
                    found(slot)
            elif not isinstance(place, Callee):
                found(None if place is Elsewhere.OUTSIDE else place)

        self.each(node, place_found)

    def _find_members(self, view: Viewed, type_: Type) -> list[FieldSlot]:
        layouts = self._network.layouts
        leaves = layouts.leaves(view.struct) if view.inside else layouts.leaves_at(view.struct, 0)
        return [
            slot_of(leaf.path[-1])
            for leaf in leaves
            if leaf.path and isinstance(leaf.type, Pointer)
            if leaf.type is type_ or VOID_POINTER in (leaf.type, type_) or is_byte(target_of(type_))
        ]

    def callees(self, body: Body, call: Call, found: Callable[[Symbol | None], None]) -> None:
        def place_found(place: Hashable) -> None:
            if isinstance(place, Callee) and self._fits(body, call, place):
                found(place.symbol)
            elif place is Elsewhere.OUTSIDE:
                found(None)

        self.each(self.value(body, call.pointer), place_found)

    def _fits(self, body: Body, call: Call, callee: Callee) -> bool:
        """In a large program all functions meet in some `void *`, and only types part them."""
        called = target_of(body.types[call.pointer])
        if not (self._program.is_large and isinstance(called, Code)):
            return True
        is_callable_as = self._network.layouts.is_callable_as
        return any(isinstance(t, Code) and is_callable_as(t, called) for t in callee.types)

    def _add_target(self, body: Body, call: Call, place: Hashable) -> None:
        if isinstance(place, Callee) and self._fits(body, call, place):
            self.targets[call].append(place)
            self.add_caller(place.symbol, (body, call))
        elif place is Elsewhere.OUTSIDE:
            self.targets[call].append(None)

    def add_caller(self, function: Symbol, caller: tuple[Body, Call] | None) -> None:
        self._callers[function].append(caller)
        for waiting in self._waiting.get(function, ()):
            waiting(caller)

    def arguments(self, body: Body, index: int, found: Callable[[Stored | None], None]) -> None:
        def called(caller: tuple[Body, Call] | None) -> None:
            if caller is None:
                found(None)
            elif len(caller[1].arguments) > index and program.can_call(caller[0], body):
                found(Stored(caller[0], caller[1].arguments[index], caller[1].site))

        program, symbol = self._program, body.function.symbol
        assert symbol
        direct = program.calls_to.get(symbol, ())
        is_unused = not (direct or symbol.path or symbol in program.addresses_of)
        if program.is_exported(symbol) or (is_unused and symbol.is_c):
            found(None)
        self._waiting[symbol].append(called)
        for caller in (*direct, *self._callers.get(symbol, ())):
            called(caller)

    def _link(self, node: Node, body: Body, value: Value, context: Context) -> None:
        target = target_of(body.types[value])
        if isinstance(target, Struct) and target.path:
            self._seed(node, Elsewhere.BYTES if _is_past(body, value) else Viewed(target))
        elif target or isinstance(body.definitions.get(value), (Cast, Math)):
            super()._link(node, body, value, context)
        elif value not in body.function.constants:
            self._unseen(node, body, value)

    def _open(self, node: Node, slot: Slot) -> None:
        super()._open(node, slot)
        if is_foreign(self._network, slot):
            self._seed(node, Elsewhere.OUTSIDE)

    def _link_op(self, node: Node, body: Body, op: Op, context: Context) -> None:
        match op:
            case Cast():
                self._take(node, body, [op.operand], context)
            case Shift():
                self._moved(self.value(body, op.base, context), node)
                if member := stepped_member(body, op):
                    start = self._bit(Viewed(member.owner))
                    self._network.solver.seed(node, self._stepped(start) & ~start)
            case Math():
                for value in addresses_in(body, op):
                    self._moved(self.value(body, value, context), node)
            case Member():
                holds_pointers = isinstance(element_of(op.field.type), Pointer)
                self._seed(node, slot_of(op.field) if holds_pointers else Elsewhere.BYTES)
            case Local() | Global():
                holds_pointers = isinstance(element_of(op.type), Pointer)
                self._seed(node, _variable(op) if holds_pointers else Elsewhere.BYTES)
            case FunctionAddress():
                types = frozenset(target_of(body.types[v]) for v in body.copies([op.value]))
                self._seed(node, Callee(op.symbol, op.site, types))
            case Text():
                pass
            case VarArg():
                self._unseen(node, body, op.value)
                if isinstance(target_of(body.types[op.value]), Pointer):
                    self._take_outputs(node, body)
            case _:
                self._unseen(node, body, op.value)

    def _take_outputs(self, node: Node, reader: Body) -> None:
        """The addresses of pointers among variable arguments. A `va_list` may be any function's."""
        for body in (
            [reader] if _is_variadic(reader) else filter(_is_variadic, self._program.bodies)
        ):
            symbol, fixed = body.function.symbol, len(body.function.parameters)
            for caller, call in self._program.calls_to.get(symbol, ()) if symbol else ():
                given = call.arguments[fixed:]
                types = {value: target_of(caller.types[caller.plain(value)]) for value in given}
                self._take(node, caller, (v for v in types if isinstance(types[v], Pointer)), ())

    def _moved(self, source: Node, target: Node) -> None:
        self._network.flow(source, target, self._stepped)

    def _stepped(self, bits: int) -> int:
        return bits | (bits & self._starts) << 1

    def _allocated(self, node: Node, body: Body, call: Call, role: Allocator) -> None:
        types = {target_of(body.types[value]) for value in body.copies([call.value])}
        is_table = types <= {VOID, None} or any(isinstance(each, Pointer) for each in types)
        self._seed(node, call if is_table else Elsewhere.BYTES)
        # The new block holds what the old one did.
        kept = (index for index in (role.resizes, role.copies) if index is not None)
        self._take(node, body, (call.arguments[index] for index in kept), ())

    def _supplied(self, node: Node, body: Body, call: Call, callee: Symbol | None) -> None:
        is_room = kind_made_by(self._program.library_name(callee)) == "stack"
        self._seed(node, call if is_room else Elsewhere.OUTSIDE)

    def _unseen(self, node: Node, body: Body, value: Value) -> None:
        self._seed(node, Elsewhere.OUTSIDE)


def _is_past(body: Body, pointer: Value) -> bool:
    """As in `(double **)(m + 1)`, which means what follows the object and not another one."""
    op = body.definitions.get(pointer)
    if not isinstance(op, Shift) or op.in_array or body.constant(op.amount) != 1:
        return False
    users = body.users.get(pointer, ())
    return any(isinstance(u, Cast) and body.types[u.value] is not VOID_POINTER for u in users)


def _is_variadic(body: Body) -> bool:
    return body.function.signature is not None and body.function.signature.variadic


def _variable(op: Local | Global) -> Slot:
    return op.symbol if isinstance(op, Global) else op


def addresses_in(body: Body, op: Math) -> Iterator[Value]:
    """The operands of some arithmetic that were pointers. An offset was a difference of two."""
    for value in (op.left, op.right) if op.operator in "+&|^" else (op.left,):
        pending = [value]
        for each in pending:
            inner = body.definitions.get(each)
            if isinstance(body.types[each], Pointer):
                yield value
                break
            if isinstance(inner, Cast):
                pending.append(inner.operand)
            elif isinstance(inner, Math):
                pending += addresses_in(body, inner)


def is_foreign(network: Network, slot: Slot) -> bool:
    """Whether it is a library's to fill, or a hook that callers set."""
    program = network.program
    if isinstance(slot, Symbol):
        return program.is_shared_variable(slot) and program.is_library_variable(slot.name)
    if not isinstance(slot, FieldSlot):
        return False
    if slot.owner.path not in program.paths:
        return True
    record = program.record(slot.owner) if program.is_public(slot.owner.path) else None
    fields = record.fields if record else ()
    return any(f.name == slot.name and isinstance(target_of(f.type), Code) for f in fields)
