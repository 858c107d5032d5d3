"""Every way in which the program puts a pointer in a slot."""

from collections.abc import Hashable, Iterator
from functools import cache, partial

from msgspec.structs import replace

from memshift.flow.bodies import Body
from memshift.flow.libraries import is_touched
from memshift.ir.declarations import Symbol
from memshift.ir.ops import Call, Cast, Global, Local, Math, Store, Value
from memshift.ir.types import (
    VOID,
    VOID_POINTER,
    Array,
    Code,
    Integer,
    Pointer,
    Struct,
    Type,
    element_of,
    is_byte,
    is_untyped,
    target_of,
)
from memshift.project.function_rules import FunctionRule
from memshift.transforms.malloc.fields.index import FieldSlot, slot_of
from memshift.transforms.malloc.fields.network import (
    OWN_SLOTS,
    Carried,
    Copied,
    Network,
    Slot,
    Stored,
    Supplied,
    Write,
)
from memshift.transforms.malloc.fields.places import (
    Callee,
    Elsewhere,
    Places,
    Viewed,
    addresses_in,
    is_foreign,
)


class Writes:
    def __init__(self, network: Network, places: Places) -> None:
        self._network, self._places, self._program = network, places, network.program
        self._overlay = cache(self._overlay_once)
        self._pointers = cache(self._find_pointers)

    def add_all(self) -> None:
        network, index = self._network, self._network.index
        outputs = set(self._add_wrappers_with_outputs())
        for body, store in (
            each for each in index.stores if (each[0], each[1].base) not in outputs
        ):
            write = Stored(body, store.source, store.site)
            if store.field is None:
                self._through(body, store.base, self._program.resolve(store.type), write)
                continue
            network.write(slot := slot_of(store.field), write)
            if isinstance(target_of(store.type), Code) and is_foreign(network, slot):
                self._hand_out(body, store.source)
        for body, store in filter(_relocates, index.number_stores):
            self._through(body, store.base, VOID_POINTER, Stored(body, store.source, store.site))
        for body, call in index.library_calls:
            self._add_library_call(body, call)
        for body, to, source in index.byte_copies:
            self._add_copy(body, to, source)
        for struct, casts in index.casts_to.items():
            if self._pointers(struct):
                self._add_views(struct, casts)
        for type_, (record, *_) in self._program.records.items():
            members = [each.type for each in record.fields] if record.is_union else []
            for one, other in ((a, b) for a in members for b in members if self._pointers(a)):
                self._overlay(one, other, False)
                self._overlay(type_, one, True)

    def _add_wrappers_with_outputs(self) -> Iterator[tuple[Body, Value]]:
        """Each call of one is an allocation of its own. Yields the parameters that this settles."""
        program = self._program
        for symbol, bodies in program.functions.items():
            types = (bodies[0].types[value] for value in bodies[0].function.parameters)
            may_be_one = Pointer(VOID_POINTER) in types and symbol not in program.addresses_of
            role = self._network.summaries.allocator(symbol) if may_be_one else None
            if role and role.stores is not None:
                yield from ((body, body.function.parameters[role.stores]) for body in bodies)
                for body, call in (c for c in program.calls_to.get(symbol, ()) if role.takes(c[1])):
                    self._through(
                        body, call.arguments[role.stores], VOID_POINTER, Supplied(body, call)
                    )

    def _through(self, body: Body, address: Value, type_: Type, write: Write) -> None:
        self._places.slots(body, address, type_, partial(self._write, write))

    def _write(self, write: Write, slot: Slot | None) -> None:
        if slot is not None:
            self._network.write(slot, write)

    def _hand_out(self, body: Body, function: Value) -> None:
        def found(place: Hashable) -> None:
            if isinstance(place, Callee):
                self._places.add_caller(place.symbol, None)

        self._places.each(self._places.value(body, function), found)

    def _add_library_call(self, body: Body, call: Call) -> None:
        assert call.callee
        summaries, rule = self._network.summaries, self._program.rule_for(call.callee)
        role, write = summaries.allocator_at(body, call), Supplied(body, call)
        if rule and rule.copies and max(rule.copies) < len(call.arguments):
            to, source = (call.arguments[i] for i in rule.copies)
            target, number = _target_behind(body, to), _target_behind(body, source)
            if isinstance(target, Pointer) and isinstance(number, Integer) and not is_byte(number):
                self._through(body, to, target, write)
            self._add_copy(body, body.plain(to), body.plain(source))
            return
        is_ours = call.callee.name.startswith("memshift_")
        settled = set(self._add_user_data(body, call, rule)) if rule else set()
        for index, argument in enumerate(call.arguments):
            if (
                index in settled
                or not isinstance(body.types[argument], Pointer)
                or index in call.read_only
            ):
                continue
            given, target = target_of(body.types[argument]), _target_behind(body, argument)
            if role or is_ours or summaries.deallocators(call.callee):
                if role and role.stores == index:
                    self._through(body, argument, VOID_POINTER, write)
            elif isinstance(given, Code):
                self._hand_out(body, argument)
            elif isinstance(target, Struct):
                is_known = self._program.is_header(target.path) and given is target
                for slot in self._pointers(target).values() if is_known and not rule else ():
                    self._network.write(slot, write)
            elif isinstance(target, Pointer):
                is_output = isinstance(given, Pointer) and not _is_list(body, argument)
                # As `read` does. A fill stores no address, and libc's other copies are followed.
                is_output |= bool(rule and rule.length and not summaries.byte_operation(call))
                if not rule or (is_output and is_touched(rule, index)):
                    self._through(body, argument, target, write)

    def _add_user_data(self, body: Body, call: Call, rule: FunctionRule) -> Iterator[int]:
        """What a library only carries, as into a thread and out of it. Yields the arguments that
        this settles."""
        given = dict(enumerate(call.arguments))
        for keep in (each for each in rule.keeps if each.argument in given):
            self._network.write(Carried(keep.slot), Stored(body, given[keep.argument], call.site))
        for give in rule.gives:
            if give.slot in OWN_SLOTS and give.through is not None and give.through in given:
                self._through(body, given[give.through], VOID_POINTER, Copied(Carried(give.slot)))
                yield give.through
        for callback in (each for each in rule.calls if each.argument in given):
            passed = [given[i] for i in callback.passes if isinstance(i, int) and i in rule.ignores]
            is_known = bool(passed) and len(passed) == len(callback.passes)
            caller = (body, replace(call, arguments=tuple(passed))) if is_known else None
            found = partial(self._call_back, caller, callback.result)
            self._places.each(self._places.value(body, given[callback.argument]), found)
            yield callback.argument

    def _call_back(
        self, caller: tuple[Body, Call] | None, result: str | None, place: Hashable
    ) -> None:
        bodies = self._program.functions.get(place.symbol, ()) if isinstance(place, Callee) else ()
        if isinstance(place, Callee):
            self._places.add_caller(place.symbol, caller)
        results = [Stored(b, value, b.function.site) for b in bodies for value in b.returned]
        for write in results if bodies else [Copied(Elsewhere.OUTSIDE)]:
            self._write(write, Carried(result) if result else None)

    def _add_copy(self, body: Body, to: Value, source: Value) -> None:
        """A struct's bytes that come back from a buffer are taken to be that struct's own."""
        one, other = target_of(body.types[to]), target_of(body.types[source])
        if isinstance(one, Struct) or isinstance(other, Struct):
            self._overlay(one, other, True)
            return
        types = [each for each in (one, other) if isinstance(each, Pointer)]
        if not (types or VOID in (one, other)) or not all(map(_may_be_table, (one, other))):
            return
        buffer = object()

        def found(is_target: bool, place: Hashable) -> None:
            ways = list(self._by_offset(buffer, is_target, place))
            ways += [(place, buffer)] * (not isinstance(place, (Viewed, Callee)))
            for own, between in ways:
                slot, origin = (own, between) if is_target else (between, own)
                self._network.write(slot, Copied(origin))

        self._places.each(self._places.value(body, to), partial(found, True))
        self._places.each(self._places.value(body, source), partial(found, False))

    def _by_offset(
        self, buffer: object, is_target: bool, place: Hashable
    ) -> Iterator[tuple[Slot, Slot]]:
        """A table of offsets can have a pointer copied to or from any member of a struct.

        Two whose types fit share a slot between them, since there are too many to pair.
        """
        if isinstance(place, Viewed) and place.inside:
            for leaf in self._network.layouts.leaves(place.struct):
                if leaf.path and isinstance(leaf.type, Pointer):
                    keys = (leaf.type, "any member", *["any pointer"] * (leaf.type is VOID_POINTER))
                    yield from ((slot_of(leaf.path[-1]), (buffer, is_target, k)) for k in keys)
        elif type_ := self._pointer_in(place):
            keys = (type_, "any pointer", *["any member"] * is_untyped(target_of(type_)))
            yield from ((place, (buffer, not is_target, key)) for key in keys)

    def _pointer_in(self, place: Hashable) -> Type | None:
        """The type of a variable or a field that holds pointers."""
        if isinstance(place, FieldSlot) and (record := self._program.record(place.owner)):
            types = [each.type for each in record.fields if slot_of(each) == place]
        elif isinstance(place, Symbol) and place in self._network.index.globals:
            types = [self._network.index.globals[place][1].type]
        else:
            types = [place.type] if isinstance(place, Local) else []
        return next((t for t in map(element_of, types) if isinstance(t, Pointer)), None)

    def _add_views(self, struct: Type, casts: list[tuple[Body, Cast]]) -> None:
        def found(place: Hashable) -> None:
            if isinstance(place, Viewed) and not place.inside:
                self._overlay(place.struct, struct, False)

        untyped = self._network.solver.new()
        self._places.each(untyped, found)
        for body, cast in casts:
            if isinstance(written := _target_behind(body, cast.operand), Struct):
                self._overlay(written, struct, True)
            else:
                self._network.flow(self._places.value(body, cast.operand), untyped)

    def _overlay_once(self, one: Type | None, other: Type | None, is_meant: bool) -> None:
        """By way of a `void *`, two structs meet only if their members are named alike."""
        if one is other or not (isinstance(one, Struct) and isinstance(other, Struct)):
            return
        theirs = self._pointers(other)
        for (offset, name), slot in self._pointers(one).items():
            for (at, other_name), twin in theirs.items():
                if at == offset and twin != slot and (is_meant or name == other_name):
                    self._network.write(slot, Copied(twin))
                    self._network.write(twin, Copied(slot))

    def _find_pointers(self, type_: Type) -> dict[tuple[int, str], Slot]:
        """By offset and name."""
        leaves = self._network.layouts.leaves(type_) if isinstance(type_, Struct) else ()
        return {
            (leaf.offset, leaf.path[-1].name): slot_of(leaf.path[-1])
            for leaf in leaves
            if leaf.path and isinstance(leaf.type, Pointer)
        }


def _target_behind(body: Body, pointer: Value) -> Type | None:
    return target_of(body.types[body.plain(pointer)])


def _relocates(each: tuple[Body, Store]) -> bool:
    """As `*(uintptr_t *)slot += (uintptr_t)base` does."""
    body, store = each
    if not isinstance(body.definitions.get(store.base), Cast):
        return False
    op = body.definitions.get(source := body.plain(store.source))
    if isinstance(op, Math):
        return op.operator == "+" and any(addresses_in(body, op))
    return isinstance(body.types[source], Pointer)


def _is_list(body: Body, pointer: Value) -> bool:
    """As of a kernel's arguments."""
    op = body.definitions.get(body.plain(pointer))
    return isinstance(op, (Local, Global)) and isinstance(op.type, Array) and op.type.count != 1


def _may_be_table(element: Type | None) -> bool:
    return isinstance(element, Pointer) or is_untyped(element)
