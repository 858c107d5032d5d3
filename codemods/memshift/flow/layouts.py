"""Which scalars lie where in a type, and which types can be views of the same bytes."""

from collections.abc import Iterator, Set
from functools import cache, cached_property
from typing import NamedTuple

from memshift.flow.program import Program
from memshift.ir.declarations import Field, Record
from memshift.ir.types import (
    VOID_POINTER,
    Array,
    Code,
    Floating,
    Integer,
    Pointer,
    Struct,
    Type,
    element_of,
    is_byte,
    is_untyped,
    target_of,
)


class Leaf(NamedTuple):
    """A scalar, or an array of them. An array of structs has the leaves of its first element."""

    offset: int
    size: int
    type: Type
    path: tuple[Field, ...]

    @property
    def is_array(self) -> bool:
        return bool(self.path) and isinstance(self.path[-1].type, Array)


class MemberArray(NamedTuple):
    """An array in the fixed part of a split struct."""

    field: Field
    start: int
    width: int
    """The size of its innermost elements."""

    @property
    def end(self) -> int:
        return self.start + self.field.size


def round_up(size: int, alignment: int) -> int:
    return -(-size // max(1, alignment)) * max(1, alignment)


class Layouts:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.record = cache(lambda type_: self.program.record(type_))
        self.leaves = cache(self._leaves)
        self.members = cache(self._members)
        self._member_types = cache(lambda type_: {member for _, member in self.members(type_)})
        self.starts_like = cache(self._starts_like)
        self.is_callable_as = cache(self._is_callable_as)
        self.holds_address = cache(self._holds_address)
        self.can_hold_address = cache(self._can_hold_address)
        self._by_offset = cache(self._leaves_by_offset)
        self._inner_arrays = cache(self._find_inner_arrays)

    def forget(self) -> None:
        """The program has gained layouts."""
        for answers in vars(self).values():
            if hasattr(answers, "cache_clear"):
                answers.cache_clear()

    def size(self, type_: Type) -> int:
        if isinstance(type_, (Integer, Floating)):
            return type_.size
        record = self.record(type_)
        return record.size if record else self.program.pointer_size * isinstance(type_, Pointer)

    def _can_hold_address(self, type_: Type) -> bool:
        is_number = isinstance(type_, (Integer, Floating))
        return (
            self.size(type_) >= self.program.pointer_size
            if is_number
            else isinstance(type_, Pointer)
        )

    def _holds_address(self, type_: Type) -> bool:
        return any(isinstance(leaf.type, Pointer) for leaf in self.leaves(type_))

    def _leaves(self, type_: Type) -> tuple[Leaf, ...]:
        if not isinstance(type_, Struct):
            return (Leaf(0, self.size(type_), type_, ()),)
        found: dict[tuple[int, tuple[str, ...]], Leaf] = {}
        for field, inner in self._fields(type_):
            for leaf in self.leaves(inner):
                size = leaf.size if leaf.path else field.size
                path, offset = (field, *leaf.path), field.offset + leaf.offset
                found[offset, tuple(f.name for f in path)] = Leaf(offset, size, leaf.type, path)
        return tuple(sorted(found.values(), key=lambda leaf: leaf.offset))

    def _fields(self, type_: Type) -> Iterator[tuple[Field, Type]]:
        """Of every configuration, each with the type of its elements."""
        for record in self.program.records.get(type_, ()) if isinstance(type_, Struct) else ():
            for field in record.fields:
                inner = element_of(field.type)
                if inner is not type_:
                    yield (
                        field,
                        inner if isinstance(inner, Struct) else self.program.resolve(inner),
                    )

    def _members(self, type_: Type) -> frozenset[tuple[int, Type]]:
        """The type itself and the structs in it, however deep, each with its offset."""
        inner = (
            (field.offset + offset, member)
            for field, stored in self._fields(type_)
            if isinstance(stored, Struct)
            for offset, member in self.members(stored)
        )
        return frozenset(((0, type_), *inner))

    def contains(self, outer: Type, inner: Type) -> bool:
        return inner in self._member_types(outer)

    def is_union(self, type_: Type) -> bool:
        record = self.record(type_)
        return record is not None and record.is_union

    def is_buffer(self, type_: Type) -> bool:
        """An array of numbers, or a union that has one, is how C sets bytes aside."""
        if isinstance(type_, Array) and not isinstance(element_of(type_), (Struct, Pointer)):
            return True
        record = self.record(element_of(type_))
        return bool(
            record and record.is_union and any(self.is_buffer(f.type) for f in record.fields)
        )

    def is_open(self, type_: Type) -> bool:
        """Whether it ends in an array that may go on past its bound."""
        record = self.record(type_)
        return bool(record and record.last_field and (record.bound or 0) <= 1)

    def extent(self, type_: Type) -> int:
        """Its size, less the padding at its end."""
        record = self.record(type_)
        if record is None or not record.fields:
            return self.size(type_)
        return min(record.size, max(field.offset + field.size for field in record.fields))

    def _leaves_by_offset(self, type_: Type) -> dict[int, list[Leaf]]:
        found: dict[int, list[Leaf]] = {}
        for leaf in self.leaves(type_):
            found.setdefault(leaf.offset, []).append(leaf)
        return found

    def leaves_at(self, type_: Type, offset: int) -> list[Leaf]:
        return self._by_offset(type_).get(offset, [])

    def same_kind(self, one: Type, other: Type, pair: tuple[Type, Type]) -> bool:
        """Whether two scalars could be one, while the pair of types is taken to be."""
        if one is other:
            return True
        if not (isinstance(one, Pointer) and isinstance(other, Pointer)):
            return type(one) is type(other) and self.size(one) == self.size(other)
        first, second = one.target, other.target
        if VOID_POINTER in (one, other) or {first, second} == set(pair):
            return True
        if isinstance(first, Struct) and isinstance(second, Struct):
            return (0, first) in self.members(second) or (0, second) in self.members(first)
        if isinstance(first, Code) and isinstance(second, Code):
            return self.is_callable_as(first, second)
        return self.same_kind(first, second, pair)

    def _is_callable_as(self, one: Code, other: Code) -> bool:
        """With no cast in sight. An empty list of parameters may be no prototype."""
        if not one.parameters or not other.parameters:
            return True
        return len(one.parameters) == len(other.parameters) and all(
            map(self._is_passed_as, one.parameters, other.parameters)
        )

    def _is_passed_as(self, one: Type, other: Type) -> bool:
        first, second = target_of(one), target_of(other)
        if first is None or second is None:
            return type(one) is type(other)
        if first is second or is_untyped(first) or is_untyped(second):
            return True
        if not (isinstance(first, Struct) and isinstance(second, Struct)):
            return type(first) is type(second)
        starts = (self.leaves_at(first, 0), self.leaves_at(second, 0))
        is_base = self.contains(first, second) or self.contains(second, first)
        return is_base or not all(starts) or _kinds(starts[0]) == _kinds(starts[1])

    def _starts_like(self, whole: Type, part: Type, end: int | None = None) -> bool:
        """Whether each scalar of `part`, up to an offset, has its like in `whole`."""
        for offset, leaves in self._by_offset(part).items():
            if end is not None and offset >= end:
                break
            others = self.leaves_at(whole, offset)
            if not any(
                self.same_kind(a.type, b.type, (whole, part)) for a in leaves for b in others
            ):
                return False
        return bool(self.leaves(part))

    def may_lie_at(self, whole: Type, offset: int, part: Type) -> bool:
        """More lenient: only scalars that clash, or a layout that is not known, rule it out."""
        if (offset, part) in self.members(whole):
            return True
        if part in self.program.broken_structs or self._cuts_scalar(whole, offset, part):
            return False
        for at, leaves in self._by_offset(part).items():
            others = self.leaves_at(whole, offset + at)
            if not others or type(leaves[0].type) is type(others[0].type):
                continue
            kinds = [{type(leaf.type) for leaf in side} for side in (leaves, others)]
            is_bytes = any(leaf.is_array and is_byte(leaf.type) for leaf in (*leaves, *others))
            if not is_bytes and kinds[0].isdisjoint(kinds[1]):
                return False
        return True

    def is_variant_number(self, field: Field) -> bool:
        """Whether it is a number in a tagged union that keeps addresses in a `void *`."""
        if not field.in_union or field.owner not in self.tagged_unions:
            return False
        others = (type_ for _, type_ in self._fields(field.owner))
        is_number = isinstance(self.program.resolve(field.type), (Integer, Floating))
        return is_number and VOID_POINTER in others

    def _cuts_scalar(self, whole: Type, offset: int, part: Type) -> bool:
        """Whether an array of `part` runs into a scalar, and the next member starts inside that."""
        if not isinstance(whole, Struct) or len(self.program.records.get(whole, ())) != 1:
            return False  # its leaves are of several configurations
        for array in self._inner_arrays(part):
            start, end = offset + array.offset, offset + array.offset + array.size
            for at in range(max(start, end - self.program.pointer_size) + 1, end):
                leaves = self.leaves_at(whole, at)
                if leaves and all(_is_plain(leaf) and at + leaf.size > end for leaf in leaves):
                    return True
        return False

    def _find_inner_arrays(self, type_: Type) -> list[Leaf]:
        """Those that another member follows without a gap."""
        return [
            leaf
            for leaf in self.leaves(type_)
            if leaf.is_array and self.leaves_at(type_, leaf.offset + leaf.size)
            if not any(field.in_union for field in leaf.path)
        ]

    @cached_property
    def tagged_unions(self) -> set[Type]:
        """Those that some struct holds beside an integer, which can say which member is in use."""
        return {
            element_of(field.type)
            for variants in self.program.records.values()
            for record in variants
            if not record.is_union and any(isinstance(f.type, Integer) for f in record.fields)
            for field in record.fields
            if self.is_union(element_of(field.type))
        }


class Split:
    """A struct that ends in an array, seen as its fixed part and that array."""

    def __init__(self, type_: Struct, layouts: Layouts) -> None:
        self.type, self._layouts = type_, layouts
        self.vouched: Set[str] = frozenset()
        """The members that no pointer leaves, on the user's word."""
        self.tenants: Set[Type] = frozenset()
        """The structs, other than its elements, that the program keeps in the array."""
        self.lay_out()

    def lay_out(self) -> None:
        """Again whenever the program has gained layouts."""
        program = self._layouts.program
        self.variants = program.records[self.type]
        """One for each way in which `#if` lays it out."""
        self.record = next(record for record in self.variants if record.last_field)
        self.array = self.record.fields[-1]
        self.element = program.resolve(element_of(self.array.type))
        sizes = (_fixed_size(each, program.pointer_size) for each in self.variants if each.fields)
        self.fixed_size = min(sizes)
        """How many bytes at its start keep their place and meaning."""
        leaves = self._layouts.leaves(self.type)
        self.leaves = [leaf for leaf in leaves if leaf.path[0].name != self.array.name]
        self.offsets = {leaf.offset for leaf in self.leaves} | {0}
        self.array_at = cache(self._array_at)
        self.runs_on = cache(self._runs_on)

    def fits(self, offset: int, view: Type) -> bool:
        """Whether an object of another type, at this offset, ends in the fixed part."""
        layouts = self._layouts
        if (offset, view) in layouts.members(self.type) and offset < self.array.offset:
            return view is not self.type
        return not layouts.is_open(view) and offset + layouts.extent(view) <= self.fixed_size

    def may_hold(self, scalar: Type) -> bool:
        """Any number can stand for bytes, but a pointer with a type is read only where one is."""
        if not isinstance(scalar, Pointer) or scalar is VOID_POINTER:
            return True
        layouts, pair = self._layouts, (self.type, scalar)
        return any(
            leaf.type is scalar
            if leaf.path[-1].owner in layouts.tagged_unions
            else layouts.same_kind(leaf.type, scalar, pair)
            for leaf in layouts.leaves(self.type)
        )

    def is_viewed_through(self, view: Type) -> bool:
        """Whether a union holds the struct, so that a pointer to it is just a way to cast."""
        return self._layouts.is_union(view) and (0, self.type) in self._layouts.members(view)

    def shares_fixed_part(self, other: Type) -> bool:
        starts_like, end = self._layouts.starts_like, self.array.offset
        return not self.leaves or (
            starts_like(other, self.type, end) and starts_like(self.type, other, end)
        )

    def is_mirrored_by(self, other: Type) -> bool:
        """Whether another struct has the same layout, into the array."""
        layouts, pair = self._layouts, (self.type, other)
        record = layouts.record(other)
        if record and layouts.is_open(other) and record.fields[-1].offset != self.array.offset:
            return False
        own = [leaf.type for leaf in layouts.leaves_at(self.element, 0)]
        theirs = layouts.leaves_at(other, self.array.offset)
        is_alike = any(layouts.same_kind(a, b.type, pair) for a in own for b in theirs)
        if not self.leaves:  # any struct that starts with such a scalar would do
            return is_alike and any(leaf.is_array for leaf in theirs)
        return is_alike and self.shares_fixed_part(other)

    def members_at(self, offset: int) -> set[str]:
        """The names of its own members that hold an offset."""
        paths = (leaf.path for leaf in self.leaves if 0 <= offset - leaf.offset < leaf.size)
        return {next((f.name for f in path if f.name.isidentifier()), "") for path in paths}

    def _array_at(self, offset: int) -> list[MemberArray]:
        """Those that hold an offset, outermost first."""
        found = []
        for leaf in self.leaves:
            start = 0
            for field in leaf.path:
                start += field.offset
                if isinstance(field.type, Array) and start <= offset < start + field.size:
                    width = self._layouts.size(element_of(field.type))
                    found.append(MemberArray(field, start, width))
        return found

    def _runs_on(self, offset: int, width: int) -> bool:
        """Whether elements of this size go on from an offset into the array, without a break."""
        layouts, end = self._layouts, offset
        if layouts.size(self.element) != width:
            return False
        for field in self._members_from(self.type, 0, offset):
            if field[0] > end or layouts.size(element_of(field[1].type)) != width:
                return False
            end = max(end, field[0] + field[1].size)
            if width > 1 and type(element_of(field[1].type)) is not type(self.element):
                return False
        return end == self.array.offset

    def _members_from(self, type_: Type, base: int, offset: int) -> Iterator[tuple[int, Field]]:
        record = self.record if type_ is self.type else self._layouts.record(type_)
        fields = record.fields if record else ()
        for index, field in enumerate(fields):
            start = base + field.offset
            if field is self.array or start + field.size <= offset:
                continue
            # A bit-field has the size of its type, but ends where the next member starts.
            later = fields[index + 1 : index + 2] if field.bit_field and not field.in_union else ()
            if any(base + each.offset <= offset for each in later):
                continue
            if isinstance(field.type, Struct) and field.type is not self.element:
                yield from self._members_from(field.type, start, offset)
            else:
                yield start, field


def _kinds(leaves: list[Leaf]) -> set[tuple[type, int]]:
    return {(type(leaf.type), leaf.size) for leaf in leaves}


def _is_plain(leaf: Leaf) -> bool:
    return not leaf.is_array and not any(each.in_union or each.bit_field for each in leaf.path)


def _fixed_size(record: Record, pointer_size: int) -> int:
    *fixed, array = record.fields
    end = max((f.offset + (1 if f.bit_field else f.size) for f in fixed), default=0)
    if fixed and fixed[-1].bit_field:
        end = min(array.offset, fixed[-1].offset + fixed[-1].size)
    return min(array.offset, round_up(end, pointer_size))
