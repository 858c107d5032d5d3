"""Which pointer fields are regions behind their struct, and where each starts."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from functools import cmp_to_key
from typing import NamedTuple

from memshift.flow.bodies import Body
from memshift.flow.program import Program
from memshift.ir.ops import Call, Compare, Difference, Load, Local, Math, Shift, Store, Value
from memshift.ir.types import Code, Integer, Pointer, Struct, target_of
from memshift.transforms.shifted.carving.polynomials import Polynomial, constant
from memshift.transforms.shifted.carving.values import OBJECT, Address, Values, Vocabulary

_Stores = list[tuple[Body, Store]]


class Carve(NamedTuple):
    """One assignment that points a field behind its own struct."""

    body: Body
    store: Store
    name: str
    root: str
    """What its address is worked out from."""
    start: Polynomial
    """From the start of the object."""

    @property
    def is_in_larger_block(self) -> bool:
        """Whether its function finds the object by arithmetic."""
        made = map(self.body.definitions.get, self.body.sources(self.store.base))
        return any(isinstance(op, (Shift, Math)) for op in made)


@dataclass(eq=False)
class Carving:
    vocabulary: Vocabulary
    carves: list[Carve] = field(default_factory=list)
    fields: dict[str, Polynomial] = field(default_factory=dict)
    """The regions, in the order of their places, each with its start."""
    later: list[str] = field(default_factory=list)
    """Those that do not start right behind the struct."""
    markers: set[str] = field(default_factory=set)
    """The fields that are carved too, but only ever compared."""
    strays: list[tuple[Store, str]] = field(default_factory=list)
    """Where a region's field is given some other address."""

    def values_in(self, body: Body) -> Values:
        """What a function stores in a count is that count, whatever it is called there."""
        counts, struct = self.vocabulary.counts, self.vocabulary.struct
        known: dict[Value, Polynomial] = {}
        for op in body.function.ops:
            if isinstance(op, Store) and op.field and op.field.owner is struct:
                known |= _alias(body, op.source, counts.get(op.field.name))
            elif isinstance(op, Call) and (callee := self._carver_called(op)):
                inner = self.values_in(callee) if callee is not body else None
                for parameter, given in zip(callee.function.parameters, op.arguments, strict=False):
                    if inner and isinstance(callee.types[parameter], Integer):
                        known |= _alias(body, given, inner.number(parameter))
        return Values(self.vocabulary, body, known)

    def _carver_called(self, call: Call) -> Body | None:
        """One that is given the object, and calls no other such."""
        pointer = Pointer(self.vocabulary.struct)
        for body in (each.body for each in self.carves if each.body.function.symbol == call.callee):
            symbols = {each.body.function.symbol for each in self.carves}
            takes_it = any(body.types[each] is pointer for each in body.function.parameters)
            if call.callee and takes_it and symbols.isdisjoint(c.callee for c in body.calls):
                return body
        return None


def _alias(body: Body, value: Value, count: Polynomial | None) -> dict[Value, Polynomial]:
    is_variable = count is not None and value and body.constant(value) is None
    return {body.plain(value): count} if count is not None and is_variable else {}


def find_carvings(program: Program, structs: Set[Struct]) -> dict[Struct, Carving]:
    stores: dict[Struct, _Stores] = defaultdict(list)
    for body in program.bodies if structs else ():
        for op in body.function.ops:
            if isinstance(op, Store) and op.field and op.field.owner in structs:
                stores[op.field.owner].append((body, op))
    likely = (struct for struct, own in stores.items() if any(_is_computed(*e) for e in own))
    found = {struct: _carving(program, struct, stores[struct]) for struct in likely}
    return {struct: carving for struct, carving in found.items() if carving.fields}


def _is_computed(body: Body, store: Store) -> bool:
    """A quick test, which most stores fail."""
    assert store.field
    pointee = target_of(store.field.type)
    if pointee is None or isinstance(pointee, Code) or pointee is store.field.owner:
        return False
    made = list(map(body.definitions.get, body.sources(store.source)))
    read = (body.definitions.get(op.base) for op in made if isinstance(op, Load) and not op.field)
    is_cursor = any(isinstance(op, Local) for op in read)
    return is_cursor or any(isinstance(op, (Shift, Math, Call)) for op in made)


def _carving(program: Program, struct: Struct, stores: _Stores) -> Carving:
    # Which functions carve has to be known before the counts that they set.
    trial = Carving(Vocabulary(program, struct))
    if not (carvers := [carve.body for carve in _carves(trial, stores)]):
        return trial
    carving = Carving(Vocabulary(program, struct), carves=_carves(trial, stores))
    _learn_counts(carving, stores, set(carvers))
    carves = _carves(carving, stores)
    carves = _carves(carving, stores, {carve.name: carve.start for carve in reversed(carves)})
    cursors = _cursors(carving, stores, {carve.store for carve in carves})
    others = cursors | {carve.name for carve in carves if _is_nested(program, carve.store)}
    starts = {carve.name: carve.start for carve in reversed(carves) if carve.name not in others}
    carving.markers = _only_compared(program, struct, starts.keys())
    starts = {name: start for name, start in starts.items() if name not in carving.markers}

    def compared(one: str, other: str) -> int:
        distance = starts[one] - starts[other]
        return distance.grows - (starts[other] - starts[one]).grows

    order = [carve.name for carve in carves if carve.name in starts]
    carving.fields = {n: starts[n] for n in sorted(dict.fromkeys(order), key=cmp_to_key(compared))}
    roots = {carve.name: carve.root for carve in carves}
    carving.carves = [
        carve._replace(root=_region_behind(carve.root, roots, starts.keys()))
        for carve in carves
        if carve.name in starts
    ]
    sizes = {constant(record.size) for record in program.records[struct]}
    later = {carve.name for carve in carving.carves if carve.start not in sizes}
    carving.later = [name for name in carving.fields if name in later]
    carved = {carve.store for carve in carves}
    for body, store in stores:
        assert store.field
        if store.field.name in starts and store not in carved and body.sources(store.source):
            address = carving.values_in(body).address(store.source)
            if not address or address.offset or address.root not in starts:
                carving.strays.append((store, store.field.name))
    return carving


def _is_nested(program: Program, store: Store) -> bool:
    """Whether the field points at one more object of open length, and at no array of data."""
    pointee = target_of(program.resolve(store.field.type)) if store.field else None
    record = program.record(pointee)
    is_open = record is None or (record.last_field is not None and (record.bound or 0) <= 1)
    return isinstance(pointee, Struct) and is_open


def _region_behind(root: str, roots: Mapping[str, str], regions: Set[str]) -> str:
    """A cursor is no region, but moves with the one that it starts from."""
    for _ in roots:
        root = root if root in regions else roots.get(root, OBJECT)
    return root


def _carves(carving: Carving, stores: _Stores, known: Mapping[str, Polynomial] = {}) -> list[Carve]:
    """A function may also set one field anew, from another whose start is `known`."""
    vocabulary, found = carving.vocabulary, []
    size = constant(min(r.size for r in vocabulary.program.records[vocabulary.struct]))
    by_body: dict[Body, list[Store]] = defaultdict(list)
    for body, store in stores:
        by_body[body] += [store] * _is_computed(body, store)
    for body, own in by_body.items():
        values = carving.values_in(body) if own else None
        starts = {OBJECT: constant(0)}
        for store in own if values else ():
            assert store.field and values
            address = values.address(store.source)
            base = starts.get(address.root, known.get(address.root)) if address else None
            if not address or base is None or not _is_own(values, store):
                continue
            start = base + address.offset
            is_behind = start == size or (start - size).grows
            is_behind &= address.root in starts or known.get(store.field.name) == start
            if is_behind and address.root != store.field.name:
                starts[store.field.name] = start
                found.append(Carve(body, store, store.field.name, address.root, start))
    return found


def _is_own(values: Values, store: Store) -> bool:
    """Whether the object that is written is the one that the address comes from."""
    body = values.body
    base = body.plain(store.base)
    if isinstance(body.definitions.get(base), Local):
        return True  # an initializer, which is copied there
    pending, seen = [store.source], {store.source}
    for value in pending:
        op = body.definitions.get(plain := body.plain(value))
        if plain == base or (isinstance(op, Load) and _is_same_place(body, op, base)):
            return True
        inner = {*body.sources(plain), *getattr(op, "arguments", ())}
        inner |= {getattr(op, name, 0) for name in ("base", "left")}
        if isinstance(op, Local):  # a cursor whose address is taken
            inner |= {each.source for each in body.users.get(plain, ()) if isinstance(each, Store)}
        pending += inner - seen - {0}
        seen |= inner
    return False


def _is_same_place(body: Body, load: Load, other: Value) -> bool:
    """As `(*out)` and `self->matrix` are, each time that they are read."""
    twin = body.definitions.get(other)
    if not isinstance(twin, Load) or twin.field != load.field:
        return False
    one, two = (body.definitions.get(body.plain(each.base)) for each in (load, twin))
    is_same_global = getattr(one, "symbol", 0) == getattr(two, "symbol", 1)
    return is_same_global or body.plain(load.base) == body.plain(twin.base)


def _learn_counts(carving: Carving, stores: _Stores, carvers: set[Body]) -> None:
    """From the function that sets most of them."""
    vocabulary = carving.vocabulary
    symbols = {body.function.symbol for body in carvers}
    counts = [(b, s) for b, s in stores if s.field and isinstance(s.field.type, Integer)]
    makers = {b for b, _ in counts if b in carvers or any(c.callee in symbols for c in b.calls)}
    times = Counter((body, store.field) for body, store in counts)
    changing = {member for (body, member), n in times.items() if n > 1 or body not in makers}
    own = Counter(body for body, store in counts if store.field not in changing)
    for body, _ in own.most_common(1):
        for store in (s for b, s in counts if b is body and s.field not in changing):
            assert store.field
            if store.source:
                vocabulary.counts[store.field.name] = Values(vocabulary, body).number(store.source)
    for body, store in counts:  # a count that another maker sets to a constant is no one value
        assert store.field
        number, known = body.constant(store.source), vocabulary.counts.get(store.field.name)
        if known is not None and known.number != number and not (number is None is known.number):
            del vocabulary.counts[store.field.name]


def _cursors(carving: Carving, stores: _Stores, carved: set[Store]) -> set[str]:
    """The fields that move on from where they start, and not just in a view of the object."""
    found = set()
    for body, store in stores:
        assert store.field
        if store not in carved and isinstance(store.field.type, Pointer):
            address = (values := Values(carving.vocabulary, body)).address(store.source)
            is_moved = address and address != Address(address.root) and address.root != OBJECT
            is_variable = isinstance(body.definitions.get(body.plain(store.base)), Local)
            if is_moved and not is_variable and _is_own(values, store):
                found.add(store.field.name)
    return found


def _only_compared(program: Program, struct: Struct, names: Set[str]) -> set[str]:
    """Such as `end`, which marks a place and holds no data."""
    compared, used = set[str](), set[str]()
    for body in (each for each in program.bodies if Pointer(struct) in each.types):
        for op in body.function.ops:
            if isinstance(op, Load) and op.field and op.field.owner is struct:
                copies = body.copies([op.value])
                users = (u for v in copies for u in body.users.get(v, ()) if u.value not in copies)
                for user in users if op.field.name in names else ():
                    is_test = isinstance(user, (Compare, Difference))
                    (compared if is_test else used).add(op.field.name)
    return compared - used
