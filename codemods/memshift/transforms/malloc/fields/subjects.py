"""What a verdict is about: the fields and globals that hold bulk data, and those that are named."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property

from memshift.core.errors import MemshiftError
from memshift.core.model import FieldKind
from memshift.core.sites import Site
from memshift.core.suggest import suggest
from memshift.csource.tree import SourceTree
from memshift.flow.bodies import Body
from memshift.flow.roles import callee_name
from memshift.ir.declarations import Field, Record, Symbol
from memshift.ir.ops import Call, Shift, Value
from memshift.ir.types import (
    VOID,
    Array,
    Code,
    Floating,
    Integer,
    Pointer,
    Struct,
    Type,
    element_of,
    is_byte,
    target_of,
)
from memshift.project.model import Project
from memshift.transforms.malloc.fields.index import FieldSlot, slot_of
from memshift.transforms.malloc.fields.network import Network, Stored
from memshift.transforms.malloc.fields.places import Places, Viewed
from memshift.transforms.struct_names import names_of_records

Key = tuple[str, Site]
_SMALLEST_BULK = 256
"""In bytes, for a static array."""


@dataclass(frozen=True)
class Subject:
    name: str
    kind: FieldKind
    site: Site
    type: Type
    slot: FieldSlot | Symbol | None = None
    values: tuple[tuple[Body, Value], ...] = ()
    """For an argument: it, in each configuration."""
    owner_names: frozenset[str] = frozenset()
    spelling: str = ""
    named: bool = False
    has_rows: bool = True
    """If it is a table of pointers, what they point at is its data."""

    @property
    def key(self) -> Key:
        """The same however much of the program has been read."""
        return self.name, self.site


class Subjects:
    def __init__(
        self, project: Project, tree: SourceTree, network: Network, places: Places
    ) -> None:
        self._project, self._tree, self._network = project, tree, network
        self._places = places
        self._program, self._index = network.program, network.index
        self.struct_names = names_of_records(self._program, tree, unions=True)

    def _fields(self, struct: Struct) -> Iterator[tuple[Record, Field]]:
        """With those of its members whose types have no name."""
        for record in self._program.records.get(struct, ()):
            for field in record.fields:
                if field.name.isidentifier():
                    yield record, field
                if isinstance(field.type, Struct) and not self.struct_names.get(field.type, True):
                    yield from self._fields(field.type)

    @cached_property
    def _all_fields(self) -> dict[FieldSlot, tuple[Struct, Record, Field]]:
        """By the name of the outermost struct that has them as its own."""
        found: dict[FieldSlot, tuple[Struct, Record, Field]] = {}
        for struct in sorted(self.struct_names, key=lambda each: not each.name):
            for record, field in self._fields(struct):
                found.setdefault(FieldSlot(field.owner, field.name), (struct, record, field))
        return found

    def has_field(self, slot: FieldSlot) -> bool:
        return slot in self._all_fields

    def of_field(self, slot: FieldSlot, named: bool = False) -> Subject:
        struct, record, field = self._all_fields[slot]
        type_, names = self._program.resolve(field.type), self.struct_names[struct]
        has_rows = named or self._holds_bulk(slot_of(field), type_)
        is_table = isinstance(element_of(type_), Pointer) and (has_rows or not field.trailing)
        is_array = isinstance(type_, Array) and not is_table
        home, text = record.site, self._tree[record.site.path]
        offsets = () if home.in_macro else text.occurrences(field.name.encode(), home.offset)
        return Subject(
            name=f"{self._display_name(struct)}.{field.name}",
            kind="trailing-array" if is_array else "field",
            site=Site.at(home.path, next(iter(offsets), home.offset)),
            type=type_,
            slot=slot if is_array else slot_of(field),
            owner_names=frozenset(names),
            spelling=field.spelling,
            named=named,
            has_rows=has_rows,
        )

    def _display_name(self, struct: Struct) -> str:
        return struct.name or min(self.struct_names[struct], default="(unnamed)")

    def _of_global(self, symbol: Symbol, named: bool = False) -> Subject | None:
        _, op = self._index.globals[symbol]
        homes = [symbol.path] if symbol.path else self._defining.get(symbol.name, [])
        if not homes or homes[0] not in self._tree:
            return None
        offsets = () if symbol.scope else self._tree[homes[0]].occurrences(symbol.name.encode())
        site = next((Site.at(homes[0], offset) for offset in offsets), op.site)
        type_ = self._program.resolve(op.type)
        return Subject(symbol.name, "global", site, type_, symbol, named=named)

    @cached_property
    def _defining(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for name in (each for each in self._program.names if each.kind == "variable"):
            found[name.word].append(name.path)
        return found

    def bulk(self, payloads: Iterable[FieldSlot]) -> Iterator[Subject]:
        """`payloads` are the fields that were trailing arrays."""
        converted = set(payloads)
        for slot, (_, record, field) in self._all_fields.items():
            type_ = self._program.resolve(field.type)
            is_open = field.trailing and self._is_open(record)
            if slot in converted or is_open or self._holds_bulk(slot_of(field), type_):
                yield self.of_field(slot)
        for symbol, (_, op) in self._index.globals.items():
            type_ = self._program.resolve(op.type)
            is_bulk = self._holds_bulk(symbol, type_) or self._is_large_array(type_)
            if is_bulk and symbol.name.isidentifier() and (subject := self._of_global(symbol)):
                yield subject

    def _is_open(self, record: Record) -> bool:
        element = element_of(record.fields[-1].type)
        return bool(record.last_field) and (record.bound or 0) <= 1 and self._is_plain(element)

    def _is_plain(self, type_: Type | None) -> bool:
        if isinstance(type_, Struct):
            return bool(type_.path) and not self._network.layouts.holds_address(type_)
        return isinstance(type_, (Integer, Floating))

    def _is_large_array(self, type_: Type) -> bool:
        count = 1
        while isinstance(type_, Array):
            count, type_ = count * (type_.count or 0), type_.element
        return isinstance(type_, Floating) and count * type_.size >= _SMALLEST_BULK

    def _holds_bulk(self, slot: FieldSlot | Symbol, type_: Type) -> bool:
        """Numbers or plain structs, of which the code shows that there are many. Text is not."""
        if not isinstance(element_of(type_), Pointer):
            return False
        element = innermost(type_)
        if isinstance(element, Floating):
            return slot in self._index.loads or slot in self._network.writes
        if element is VOID:
            return any(map(_is_number, self._viewed_as(slot)))
        is_text = isinstance(element, Integer) and is_byte(element) and element.signed
        return not is_text and self._is_plain(element) and self._has_many(slot)

    def _viewed_as(self, slot: FieldSlot | Symbol) -> Iterator[Type | None]:
        for body, load in self._index.loads.get(slot, ()):
            yield from (target_of(body.types[value]) for value in body.copies([load.value]))

    def _has_many(self, slot: FieldSlot | Symbol) -> bool:
        for body, load in self._index.loads.get(slot, ()):
            if any(isinstance(op, Shift) for op in body.users.get(load.value, ())):
                return True
        stores = (each for each in self._network.writes.get(slot, ()) if isinstance(each, Stored))
        for body, value, _ in stores:
            call = body.definitions.get(body.plain(value))
            if isinstance(call, Call) and (
                role := self._network.summaries.allocator_at(body, call)
            ):
                return any(body.constant(call.arguments[index]) is None for index in role.size)
        return False

    def slots(self, owner: str, name: str) -> list[FieldSlot]:
        return [
            slot
            for slot, (struct, _, _) in self._all_fields.items()
            if fnmatchcase(slot.name, name)
            if any(fnmatchcase(each, owner) for each in self.struct_names[struct])
        ]

    def named(self, request: str) -> list[Subject]:
        """A name with no dot is a global's."""
        owner, _, name = request.rpartition(".")
        if owner:
            found = [self.of_field(slot, named=True) for slot in self.slots(owner, name)]
        else:
            symbols = (each for each in self._index.globals if fnmatchcase(each.name, name))
            found = [each for symbol in symbols if (each := self._of_global(symbol, named=True))]
        inside = [each for each in found if self._project.in_scope(each.site.path)]
        is_glob = any(mark in request for mark in "*?[")
        bulk = {each.key for each in self.bulk(())} if is_glob else set()
        usable = [each for each in inside if (each.key in bulk if is_glob else self._is_data(each))]
        if not usable:
            raise MemshiftError(self._explain_miss(request, found, inside))
        return usable

    def _is_data(self, subject: Subject) -> bool:
        if isinstance(element_of(subject.type), Pointer):
            return not isinstance(innermost(subject.type), Code)
        if isinstance(subject.slot, FieldSlot):
            return self._all_fields[subject.slot][2].trailing
        return isinstance(subject.type, Array)

    def _explain_miss(self, request: str, found: list[Subject], inside: list[Subject]) -> str:
        owner, _, name = request.rpartition(".")
        if inside:
            return f"`{request}` is no pointer to data"
        if found:
            return f"`{request}` is declared in {found[0].site.path}, outside the paths given"
        if not owner:
            hint = suggest(name, {symbol.name for symbol in self._index.globals})
            return f"the project uses no global `{name}`.{hint or ' A field is STRUCT.FIELD.'}"
        structs = [struct for struct, names in self.struct_names.items() if owner in names]
        if not structs:
            known = {each for names in self.struct_names.values() for each in names}
            return f"the project defines no struct `{owner}`.{suggest(owner, known)}"
        fields = list(dict.fromkeys(field.name for _, field in self._fields(structs[0])))
        hint = suggest(name, fields) or f" Its fields are {', '.join(fields)}."
        return f"`{owner}` has no field `{name}`.{hint}"

    def reaching(self, glob: str) -> Iterator[Subject]:
        """The pointers that these functions are given, and the data in the structs among them."""
        program = self._program

        def is_meant(symbol: Symbol) -> bool:
            return fnmatchcase(symbol.name, glob) or fnmatchcase(program.library_name(symbol), glob)

        direct = (
            c for symbol, calls in program.calls_to.items() if is_meant(symbol) for c in calls
        )
        indirect = (
            (body, call)
            for call, body in self._index.indirect_calls.items()
            if fnmatchcase(call.pointer_name, glob)
            or any(each and is_meant(each.symbol) for each in self._places.targets[call])
        )
        arguments: dict[tuple[str, Site], list[tuple[Body, Value]]] = defaultdict(list)
        for body, call in (*direct, *indirect):
            if call.site.path not in self._tree or not self._project.in_scope(call.site.path):
                continue
            for index, argument in enumerate(call.arguments):
                name, value = f"argument {index + 1} of {callee_name(call)}", body.plain(argument)
                value = value if isinstance(body.types[value], Pointer) else argument
                target = target_of(body.types[value])
                is_handle = isinstance(target, Struct) and target.path not in self._tree
                if (
                    target
                    and not isinstance(target, Code)
                    and (self._is_plain(target) or not is_handle)
                ):
                    arguments[name, call.site].append((body, value))
                    for type_ in self._types_behind(body, value):
                        yield from self._data_in(type_, set())
        for (name, site), values in arguments.items():
            body, value = values[0]
            yield Subject(
                name, "argument", site, body.types[value], None, tuple(values), named=True
            )

    def _types_behind(self, body: Body, pointer: Value) -> list[Type]:
        """A `void *` leads to the structs that it is made from."""
        if (written := innermost(body.types[pointer])) is not VOID:
            return [written]
        places: list[object] = []
        self._places.each(self._places.value(body, pointer), places.append)
        self._network.settle()
        return [each.struct for each in places if isinstance(each, Viewed) and not each.inside]

    def _data_in(self, struct: Type, seen: set[Type]) -> Iterator[Subject]:
        seen.add(struct)
        for _, field in self._fields(struct) if isinstance(struct, Struct) else ():
            type_, slot = self._program.resolve(field.type), FieldSlot(field.owner, field.name)
            if slot in self._all_fields and self._holds_bulk(slot_of(field), type_):
                yield self.of_field(slot, named=True)
            elif innermost(type_) not in seen:
                yield from self._data_in(innermost(type_), seen)


def innermost(type_: Type) -> Type:
    while isinstance(type_, (Pointer, Array)):
        type_ = type_.target if isinstance(type_, Pointer) else type_.element
    return type_


def _is_number(type_: Type | None) -> bool:
    return isinstance(type_, (Integer, Floating)) and not is_byte(type_)
