"""Which regions each pointer may lead into, in a function as some calls run it."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Set
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple, Self

from memshift.flow.bodies import Body
from memshift.flow.roles import callee_name
from memshift.flow.tokens import Allocation
from memshift.ir.ops import (
    Call,
    Cast,
    Load,
    Math,
    Member,
    Op,
    Opaque,
    Phi,
    Shift,
    Store,
    Value,
    VarArg,
)
from memshift.ir.types import (
    VOID,
    VOID_POINTER,
    Array,
    Integer,
    Pointer,
    Struct,
    Type,
    element_of,
    is_byte,
    target_of,
)
from memshift.transforms.shifted.carving.extents import Extents
from memshift.transforms.shifted.carving.polynomials import Polynomial
from memshift.transforms.shifted.carving.regions import Carving
from memshift.transforms.shifted.carving.slots import Slot, Slots, slot_of, type_of
from memshift.transforms.shifted.carving.symbols import Context, Place, Symbols
from memshift.transforms.shifted.carving.values import OBJECT, PASS_ON

MEMBER = "<member>"
"""In an array that is a member, which C lets no index leave."""
LOST = "<lost>"
"""Anywhere in an object."""
DEEPEST_CALL = 12
Route = tuple[tuple[Call, Body], ...]


class Root(NamedTuple):
    """What an address is an offset from."""

    name: str
    birth: "Addresses | None" = None
    """The function that allocated the object, if that is seen."""
    is_retyped: bool = False


class Trace(NamedTuple):
    """An operation, and the calls by which a function gets to it."""

    body: Body
    route: Route
    op: Op


@dataclass(eq=False)
class Scope:
    """What all the functions of one struct share."""

    carving: Carving
    extents: Extents
    symbols: Symbols
    slots: Slots
    allocations: list[Allocation]
    kept: dict[Slot, set[Root]] = field(default_factory=lambda: defaultdict(set))
    """What each slot may hold, beyond the start of its own region."""
    keepers: dict[Slot, dict[Trace, None]] = field(default_factory=lambda: defaultdict(dict))
    moved: set[Slot] = field(default_factory=set)
    """The slots that may hold an address with an offset."""

    def __post_init__(self) -> None:
        self.struct, self.budget = self.carving.vocabulary.struct, self.slots.budget
        self.pointer = Pointer(self.struct)
        self.blocks = sum(each.anywhere for each in self.allocations)
        self.insides = sum(each.start << 1 for each in self.allocations)
        self.births = {each.call for each in self.allocations}
        self.carves = {carve.store for carve in self.carving.carves}
        vocabulary, record = self.carving.vocabulary, self.slots.graph.program.record(self.struct)
        numbers = (
            each.name
            for each in (record.fields if record else ())
            if isinstance(each.type, Integer)
        )
        unset = (name for name in numbers if not self.slots.stores((self.struct, name)))
        counts = {name: vocabulary.unknowns(name) for name in unset} | vocabulary.counts
        self.counts = {
            name: self.symbols.add_layout(count)
            for name, count in counts.items()
            if self.symbols.is_layout(count)
            if all(map(self._is_maker, self.slots.writers((self.struct, name))))
        }
        """The fields that say where the regions lie, and never change."""
        self.seeds = cache(self._find_seeds)
        self.starts: set[Slot] = set()
        """The slots that may hold the start of a region."""
        for carve in self.carving.carves:
            self.starts.add(home := self.home_of(carve.body, carve.store))
            self.kept[home].update([Root(carve.name)] * isinstance(home, Type))

    def _is_maker(self, body: Body) -> bool:
        allocates = any(each.body is body for each in self.allocations)
        return allocates or any(each.body is body for each in self.carving.carves)

    def _find_seeds(self, body: Body) -> dict[Value, Polynomial]:
        """The values that are such counts, in a function that makes an object or lays it out."""
        values, found = self.carving.values_in(body), {}
        for value in range(1, len(body.types)) if self._is_maker(body) else ():
            op = body.definitions.get(value)
            is_own = isinstance(op, Load) and op.field and op.field.owner is self.struct
            if isinstance(body.types[value], Integer) and not is_own:
                form = values.number(value)
                if form.unknown in self.symbols.layout:
                    found[value] = form
        return found

    def home_of(self, body: Body, op: Load | Store) -> Slot:
        """A pointer whose address is taken may be reached as any other of its type."""
        slot, type_ = slot_of(body, op), type_of(body, op)
        return type_ if isinstance(type_, Pointer) and self.slots.is_lent(slot) else slot

    def may_be_punned(self, body: Body, load: Load) -> bool:
        """Whether it may read an address that was stored as another type, or another struct's."""
        if not self.bits(body, load.value) & self.insides:
            return False
        home, type_ = self.home_of(body, load), body.types[load.value]
        self.budget.spend(len(self.keepers) // 4)
        for slot, traces in self.keepers.items():
            store = next(iter(traces)).op
            assert isinstance(store, Store)
            is_alike = type_ is store.type or VOID_POINTER in (type_, store.type)
            if (
                slot == home
                or not is_alike
                or self.kept[slot] <= {Root(OBJECT), Root(OBJECT, None, True)}
            ):
                continue
            if isinstance(slot, Type) and isinstance(home, Type):
                return True
            if load.field and store.field and load.field.offset == store.field.offset:
                owners = load.field.owner, store.field.owner
                if any(
                    self.slots.graph.layouts.starts_like(*each) for each in (owners, owners[::-1])
                ):
                    return True
        return False

    def is_text(self, roots: Set[Root]) -> bool:
        return bool(roots) and all(self.extents.holds_one_string(each.name) for each in roots)

    def bits(self, body: Body, value: Value) -> int:
        """Those of the objects' blocks that the whole graph finds there."""
        graph, found = self.slots.graph, 0
        for frame in graph.frames_of.get(body, ()):
            self.budget.spend()
            found |= graph.solver[frame.base + value] & self.blocks
        return found


class Addresses(Context):
    def __init__(self, scope: Scope, body: Body, called: tuple[Self, Call] | None = None) -> None:
        super().__init__(body, called and Place(called[0], called[1].block))
        self.scope, self.called = scope, called
        self.depth: int = called[0].depth + 1 if called else 0
        self.is_exact: bool = called is not None and called[0].is_exact
        """Whether objects are told apart by the function that made them."""
        self.is_repeat = called is not None and any(e.body is body for e in called[0].chain())
        """It stands for all the deeper calls of a function that calls itself."""
        self._entered: dict[tuple[Call, Body], Self] = {}
        self._roots: dict[Value, frozenset[Root]] = {}

    def enter(self, call: Call, body: Body) -> Self:
        if (call, body) not in self._entered:
            self._entered[call, body] = type(self)(self.scope, body, (self, call))
        return self._entered[call, body]

    def follow(self, route: Route) -> Self:
        return self.enter(*route[0]).follow(route[1:]) if route else self

    def chain(self) -> list[Self]:
        """From the outermost function."""
        return [*self.called[0].chain(), self] if self.called else [self]

    def trace(self, op: Op) -> Trace:
        chain = self.chain()
        return Trace(chain[0].body, tuple((e.called[1], e.body) for e in chain if e.called), op)

    def returns(self, call: Call) -> list[Self]:
        """The functions whose result a call has. None, unless all of them can be followed."""
        bodies, active = self.scope.slots.callees(self.body, call), [e.body for e in self.chain()]
        if self.depth >= DEEPEST_CALL or any(b in active or b.function.is_outline for b in bodies):
            return []
        return [self.enter(call, body) for body in bodies]

    def argument(self, value: Value) -> tuple[Self, Value] | None:
        """What a parameter is given."""
        index = self.body.parameter_index(value)
        if index is None or not self.called or index >= len(self.called[1].arguments):
            return None
        return self.called[0], self.called[1].arguments[index]

    def handed_on(self, call: Call) -> Value:
        """The argument that a library's function returns, or returns a place in."""
        rule = self.scope.slots.graph.program.rule_for(call.callee)
        indices = (
            [0]
            if callee_name(call) in PASS_ON
            else [rule.returns, rule.returns_into]
            if rule
            else []
        )
        given = (call.arguments[i] for i in indices if i is not None and i < len(call.arguments))
        return next(given, 0)

    def roots(self, value: Value) -> frozenset[Root]:
        """Empty for what leads into no object."""
        if value not in self._roots:
            self._roots[value] = frozenset()  # only a field's own object is asked for meanwhile
            found, pending = set[Root](), [(self, value, False)]
            seen = set(pending)
            for frame, each, is_retyped in pending:
                self.scope.budget.spend()
                for source in frame._sources(each):
                    if isinstance(source, Root):
                        found.add(source._replace(is_retyped=True) if is_retyped else source)
                    elif (step := (*source, is_retyped or frame._retypes(each))) not in seen:
                        seen.add(step)
                        pending.append(step)
            self._roots[value] = frozenset(found)
        return self._roots[value]

    def _retypes(self, value: Value) -> bool:
        return isinstance(self.body.definitions.get(value), Cast)

    def is_object(self, value: Value) -> bool:
        """As opposed to `m + 1`, which is a way to name what follows one."""
        op = self.body.definitions.get(value)
        is_past = isinstance(op, Shift) and (self.body.constant(op.amount) or 0) * op.stride > 0
        return self.body.types[value] is self.scope.pointer and not is_past

    def _sources(self, value: Value) -> Iterator[Root | tuple[Self, Value]]:
        body = self.body
        op, type_ = body.definitions.get(value), body.types[value]
        if not value or body.constant(value) is not None or not _is_wide(type_):
            return
        if self.is_object(value):
            yield Root(OBJECT, self._birth(value, set()) if self.is_exact else None)
            return
        match op:
            case None:
                yield from filter(None, [self.argument(value)])
            case Cast() if self._is_unrelated(op):
                pass
            case Cast():
                yield from [(self, op.operand)] if self._is_address(op) else self._strays(value)
            case Member() if self.is_closed_array(op):
                yield from [Root(MEMBER)] * bool(self.roots(op.base))
            case Shift() | Member():
                yield self, op.base
            case Phi():
                yield from ((self, each) for each in op.operands)
            case Math():
                yield from ((self, each) for each in self._addends(op))
            case Load():
                yield from self._loaded(op)
            case Call():
                yield from self._result(op)
            case VarArg() | Opaque():
                yield from self._strays(value, may_be_inside=True)

    def is_closed_array(self, op: Member) -> bool:
        """An element's array of numbers is not, since code takes all of them for one."""
        type_, is_own = op.field.type, op.field.owner is self.scope.struct
        is_apart = is_own or is_byte(element_of(type_))
        return isinstance(type_, Array) and is_apart and not (is_own and op.field.trailing)

    def _is_unrelated(self, cast: Cast) -> bool:
        """A `void *` may hold objects and other things, and each comes out as what it is."""
        body, scope, layouts = self.body, self.scope, self.scope.slots.graph.layouts
        target, made = target_of(body.types[cast.value]), body.definitions.get(cast.operand)
        if not isinstance(target, Struct) or not isinstance(made, (Load, Call)):
            return False
        is_alike = layouts.contains(target, scope.struct) or layouts.starts_like(
            scope.struct, target
        )
        is_element = target in scope.extents.elements.values()
        return not (is_alike or is_element) and self.roots(cast.operand) == {Root(OBJECT)}

    def _is_address(self, cast: Cast) -> bool:
        """A number that was never a pointer here has come by some other way."""
        types = self.body.types
        is_number = isinstance(types[cast.value], Pointer) and isinstance(
            types[cast.operand], Integer
        )
        return not is_number or bool(self.roots(cast.operand))

    def _addends(self, op: Math) -> list[Value]:
        """The operands through which its result may still be an address."""
        body = self.body
        is_low_bits = op.operator == "%" or (
            op.operator == "&" and (body.constant(op.right) or -1) > 0
        )
        if is_low_bits or (op.operator == "-" and self.roots(op.right)):
            return []
        is_tag = op.operator not in "+-" and self._is_any_object(op.left)
        return [] if is_tag else [op.left, *[op.right] * (op.operator in "+*&|^")]

    def _is_any_object(self, value: Value) -> bool:
        """Under whatever type."""
        given = self.argument(value := self.body.plain(value))
        return self.is_object(value) or bool(given and given[0]._is_any_object(given[1]))

    def _strays(self, value: Value, may_be_inside: bool = False) -> list[Root]:
        """For what has come by a way that is not followed, which only an object may take."""
        target = target_of(self.body.types[value])
        bits = self.scope.bits(self.body, value) if target else 0
        if may_be_inside and bits & self.scope.insides:
            return [Root(LOST)]
        return [Root(OBJECT)] * bool(target is VOID and bits & ~self.scope.insides)

    def region_in(self, op: Load | Store) -> str:
        is_own = op.field and op.field.owner is self.scope.struct
        return (
            op.field.name
            if is_own and op.field and op.field.name in self.scope.extents.regions
            else ""
        )

    def kept_in(self, op: Load) -> set[Root]:
        scope, is_element = self.scope, isinstance(slot_of(self.body, op), Type)
        is_apart = is_element and not (scope.bits(self.body, op.value) or self.roots(op.base))
        return set() if is_apart else scope.kept.get(scope.home_of(self.body, op), set())

    def _reads_header_as_another(self, op: Load) -> bool:
        """As through a base struct, whose pointer lies where a region's does."""
        scope, target = self.scope, target_of(self.body.types[op.value])
        elements = scope.extents.elements.values()
        if not (op.field and (target is VOID or target in elements)):
            return False
        contains, owner = scope.slots.graph.layouts.contains, op.field.owner
        is_part = any(each and contains(each, owner) for each in (scope.struct, *elements))
        return not is_part and any(each.name == OBJECT for each in self.roots(op.base))

    def _loaded(self, op: Load) -> Iterator[Root]:
        kept, name = self.kept_in(op), self.region_in(op)
        births = {each.birth for each in self.roots(op.base)} if kept or name else set()
        birth = births.pop() if len(births) == 1 else None
        yield from (each._replace(birth=birth) for each in kept)
        if name:
            yield Root(name, birth)
        elif self._reads_header_as_another(op):
            yield Root(LOST)
        else:
            yield from self._strays(op.value, self.scope.may_be_punned(self.body, op))

    def _result(self, call: Call) -> Iterator[Root | tuple[Self, Value]]:
        scope, body = self.scope, self.body
        if call in scope.births:
            yield Root(OBJECT, self if self.is_exact else None)
        elif given := self.handed_on(call):
            yield self, given
        elif scope.slots.graph.summaries.allocator_at(body, call):
            return
        elif target_of(body.types[call.value]) or scope.bits(body, call.value):
            callees = self.returns(call)
            yield from ((each, value) for each in callees for value in each.body.returned)
            is_own = bool(scope.slots.callees(body, call))
            yield from () if callees else self._strays(call.value, may_be_inside=is_own)

    def _birth(self, value: Value, seen: set[Hashable]) -> "Addresses | None":
        """If every way to an object leads back to one allocation."""
        found: set[Addresses | None] = set()
        for each in self.body.sources(value):
            op, given = self.body.definitions.get(each), self.argument(each)
            if (self, each) in seen:
                continue
            seen.add((self, each))
            if isinstance(op, Call) and op in self.scope.births:
                found.add(self)
            elif isinstance(op, Call) and (inner := self.handed_on(op)):
                found.add(self._birth(inner, seen))
            elif isinstance(op, Call) and (callees := self.returns(op)):
                results = ((e, v) for e in callees for v in e.body.returned if e.body.sources(v))
                found.update(callee._birth(result, seen) for callee, result in results)
            else:
                found.add(given[0]._birth(given[1], seen) if given else None)
        return found.pop() if len(found) == 1 else None


def _is_wide(type_: Type) -> bool:
    return isinstance(type_, Pointer) or (isinstance(type_, Integer) and type_.size >= 4)
