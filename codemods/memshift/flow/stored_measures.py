"""Numbers that are kept in a field or a table, and are only ever a size or a member's offset."""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

from memshift.flow.bodies import Body
from memshift.flow.layouts import Layouts
from memshift.flow.program import Program
from memshift.ir.declarations import Symbol
from memshift.ir.ops import Cast, Difference, Global, Load, Member, Shift, Size, Store, Value
from memshift.ir.types import Integer, Struct, Type, element_of, target_of

_MOST_VALUES = 200
_Slot = tuple[Struct, str] | Symbol


class Measured(NamedTuple):
    is_offset: bool
    type: Type
    bytes: int


class StoredMeasures:
    def __init__(
        self, program: Program, layouts: Layouts, is_of_split: Callable[[Struct], bool]
    ) -> None:
        self._program, self._layouts, self._is_of_split = program, layouts, is_of_split
        self.names: set[tuple[str, str]] = set()
        """By which unread code could store another number in such a slot, with their paths."""
        self._known: dict[_Slot, frozenset[Measured]] = {}

    def of(self, body: Body, value: Value) -> frozenset[Measured]:
        """All that a loaded number can be. Nothing if it may be anything else."""
        op = body.definitions.get(body.plain(value))
        slot = _slot(body, op) if isinstance(op, Load) else None
        return self._in(slot) if slot else frozenset()

    def carried_to(self, program: Program) -> "StoredMeasures":
        """To a program that has grown, with new answers for the slots that were relied on."""
        grown = StoredMeasures(program, self._layouts, self._is_of_split)
        for slot in self.relied_on():
            grown._in(slot)
        return grown

    def relied_on(self) -> dict[_Slot, frozenset[Measured]]:
        return {slot: found for slot, found in self._known.items() if found}

    def _in(self, slot: _Slot) -> frozenset[Measured]:
        if slot not in self._known:
            self._known[slot] = self._search(slot)
        return self._known[slot]

    def _search(self, start: _Slot) -> frozenset[Measured]:
        found, slots, setters = set(), {start}, set()
        pending = list(self._stores.get(start, ()))
        for body, value in pending:
            op, symbol = body.definitions.get(body.plain(value)), body.function.symbol
            index = body.parameter_index(body.plain(value))
            if len(pending) > _MOST_VALUES:
                return frozenset()
            if isinstance(op, (Size, Difference)) and (measured := _measured(body, op)):
                found.add(measured)
            elif isinstance(op, Load) and (slot := _slot(body, op)) and slot in self._stores:
                pending += () if slot in slots else self._stores[slot]
                slots.add(slot)
            elif index is not None and symbol and self._is_only_called(symbol):
                setters.add(symbol)
                calls = self._program.calls_to.get(symbol, ())
                given = ((b, v) for b, call in calls for v in call.arguments[index:][:1])
                pending += (each for each in given if each not in pending)
            else:
                return frozenset()
        if not (found and all(map(self._is_sealed, slots))):
            return frozenset()
        for each in (*slots, *setters):
            if isinstance(each, Symbol):
                self.names.add((each.name, each.path))
            else:
                self.names.update((name, each[0].path) for name in (each[0].name, each[1]))
        return frozenset(found)

    def _is_sealed(self, slot: _Slot) -> bool:
        """Whether only the project sets it, by name. A struct with a pointer is no file format."""
        if isinstance(slot, Symbol):
            return not self._program.is_shared_variable(slot)
        type_ = slot[0]
        if self._is_of_split(type_) or self._program.is_public(type_.path):
            return False
        if self._layouts.holds_address(type_):
            return type_ not in self._punned_types
        return type_ not in self._cast_types

    @cached_property
    def _casts(self) -> set[tuple[Type | None, Type | None]]:
        """What each conversion's operand and result point at."""
        ops = ((body, op) for body in self._program.bodies for op in body.function.ops)
        pairs = {(b.types[op.operand], b.types[op.value]) for b, op in ops if isinstance(op, Cast)}
        return {(target_of(before), target_of(after)) for before, after in pairs}

    @cached_property
    def _cast_types(self) -> set[Type]:
        """With their members."""
        pointees = {element_of(each) for pair in self._casts for each in pair if each}
        return {member for each in pointees for _, member in self._layouts.members(each)}

    @cached_property
    def _punned_types(self) -> set[Type]:
        """Those that are cast to or from a struct that neither holds them nor is in them."""
        contains = self._layouts.contains
        return {
            each
            for one, other in self._casts
            if isinstance(one, Struct) and isinstance(other, Struct)
            if not (contains(one, other) or contains(other, one))
            for each in (one, other)
        }

    def _is_only_called(self, function: Symbol) -> bool:
        program = self._program
        return not program.is_exported(function) and function not in program.addresses_of

    @cached_property
    def _stores(self) -> dict[_Slot, list[tuple[Body, Value]]]:
        """To take a field's address counts as storing what is not known."""
        found: dict[_Slot, list[tuple[Body, Value]]] = defaultdict(list)
        for body in self._program.bodies:
            for op in body.function.ops:
                if isinstance(op, Store) and isinstance(op.type, Integer):
                    if slot := _slot(body, op):
                        found[slot].append((body, op.source))
                elif isinstance(op, Member) and isinstance(op.field.type, Integer):
                    found[op.field.owner, op.field.name].append((body, op.value))
                elif isinstance(op, Global) and not _is_only_accessed(body, op.value):
                    found[op.symbol].append((body, op.value))
        return dict(found)


def _slot(body: Body, access: Load | Store) -> _Slot | None:
    if access.field:
        return None if access.field.in_union else (access.field.owner, access.field.name)
    op = body.definitions.get(access.base)
    op = body.definitions.get(op.base) if isinstance(op, Shift) else op
    return op.symbol if isinstance(op, Global) else None


def _is_only_accessed(body: Body, address: Value) -> bool:
    return all(
        _is_only_accessed(body, op.value)
        if isinstance(op, Shift)
        else isinstance(op, (Load, Store)) and op.base == address
        for op in body.users.get(address, ())
    )


def _measured(body: Body, op: Size | Difference) -> Measured | None:
    """A difference is a home-made `offsetof`: `(char *)&p->link - (char *)p`."""
    if isinstance(op, Size):
        what = op.measure.what
        is_known = what in ("size", "member-offset") and op.bytes is not None
        return Measured(what != "size", op.measure.type, op.bytes or 0) if is_known else None
    member = body.definitions.get(body.plain(op.left))
    if op.stride != 1 or not isinstance(member, Member) or member.field.trailing:
        return None
    is_own = _source(body, member.base) == _source(body, op.right)
    return Measured(True, member.field.owner, member.field.offset) if is_own else None


def _source(body: Body, pointer: Value) -> object:
    """The same for each time that a macro loads its argument."""
    op = body.definitions.get(body.plain(pointer))
    return (op.field, _source(body, op.base)) if isinstance(op, Load) else body.plain(pointer)
