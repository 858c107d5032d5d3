"""A call of the standard library: which arguments it keeps, which it reads, and which it owns."""

from memshift.frontend import kinds, libclang
from memshift.frontend.cxx.contents import OWNERS, Contents, slot_type
from memshift.frontend.cxx.objects import Objects
from memshift.frontend.libclang import Cursor
from memshift.frontend.lowering import Place
from memshift.frontend.syntax import Node
from memshift.ir.declarations import Symbol
from memshift.ir.ops import NOTHING, Call, Compare, Value
from memshift.ir.types import (
    INT,
    VOID,
    VOID_POINTER,
    Array,
    Code,
    Floating,
    Integer,
    Pointer,
    Struct,
    Type,
    as_value,
    element_of,
    is_byte,
    pointer_to,
    target_of,
)

_GIVE_BACK = frozenset(
    {
        *("move", "forward", "move_if_noexcept", "as_const", "addressof", "launder"),
        *("assume_aligned", "to_address", "min", "max", "clamp"),
    }
)
_MAKERS = ("make_unique", "make_shared", "allocate_shared")
_ASSIGNING = ("swap", "exchange", "tie", "ref", "compare_exchange", "align", "out_ptr", "inout_ptr")
_VIEWS = ("span", "basic_string_view", "__normal_iterator", "reverse_iterator", "move_iterator")
_OF_TEXT = ("operator", "str", "make_", "format", "print", "quoted")
_NO_DELETER = "`{}` owns a header, with no deleter of the project's own"


def _has_count(at: Objects, arguments: list[Node]) -> bool:
    return any(isinstance(t, Integer) and not is_byte(t) for t in map(at.type_of, arguments))


class LibraryCall:
    def __init__(self, at: Objects, node: Node, callee: Cursor, borrowers: set[str]) -> None:
        self._at, self._clang, self._types = at, at.clang, at.types
        self._node, self._callee, self._borrowers = node, callee, borrowers
        self._name = at.syntax.name(callee)
        function = self._clang.getCursorType(callee)
        self._parameters = self._types.parameters(function)
        self._result = self._clang.getResultType(function)
        parent = at.scopes.parent(callee)
        self._class = parent if parent and parent.kind in kinds.CLASSES else None
        self._class_name = at.syntax.name(self._class) if self._class else ""
        self._kept = at.reach.of(self._clang.getCursorType(parent)) if self._class else Contents()
        self._given = at.reach.of(*self._parameters, self._result)
        self._given.add(self._kept)

    def lower(self, this: Value, arguments: list[Node]) -> Value:
        """A reference comes back as a pointer."""
        at, node, result = self._at, self._node, self._types.of(self._result)
        pairs = list(zip(self._parameters, arguments, strict=False))
        is_free = self._class is None
        if is_free and self._name in ("min", "max") and self._are_integers(arguments):
            return self._extreme(*arguments)
        gives_back = is_free and self._name in _GIVE_BACK
        if gives_back and all(self._types.of(each) is result for each, _ in pairs):
            by_reference = self._types.is_reference
            values = [at.address(n) if by_reference(each) else at.value(n) for each, n in pairs]
            return at.either(values, result, node)
        if is_free and self._name == "bit_cast" and slot_type(at.type_of(arguments[0])):
            return at.converted(at.value(arguments[0]), result, node)
        if is_free and self._name in ("next", "prev") and isinstance(result, Pointer):
            return self._stepped(arguments)
        if is_free and self._name == "advance" and isinstance(at.type_of(arguments[0]), Pointer):
            return self._advanced(*arguments)
        if is_free and self._name in ("swap", "exchange") and self._are_scalars(arguments):
            if self._name == "swap":
                return self._trade(list(map(at.place, arguments)))
            return self._exchanged(*arguments)
        if is_free and self._name == "iter_swap" and self._point_at_pointers(arguments):
            types = (target_of(as_value(at.type_of(each))) or VOID for each in arguments)
            return self._trade([*map(Place, types, map(at.value, arguments))])
        self._check_owner(arguments)
        read = [self._argument(parameter, each) for parameter, each in pairs]
        read += [at.value(each) for each in arguments[len(pairs) :]]
        value = self._outcome(result, this, read, arguments)
        at.mix(self._given, node)
        return value

    def _stepped(self, arguments: list[Node]) -> Value:
        """A default argument has no value here."""
        at, stride = self._at, self._stride(self._result) * (-1 if self._name == "prev" else 1)
        pointer, *counts = map(at.value, arguments)
        count = next(filter(None, counts), None) or at.out.constant(1, INT)
        return at.shift(self._node, pointer, count, stride, self._node)

    def _advanced(self, pointer: Node, count: Node) -> Value:
        at, place = self._at, self._at.place(pointer)
        stride = self._stride(self._clang.getCursorType(pointer.cursor))
        moved = at.shift(self._node, at.read(place, pointer), at.value(count), stride, pointer)
        at.write(place, moved, self._node)
        return NOTHING

    def _are_integers(self, arguments: list[Node]) -> bool:
        types = list(map(self._at.type_of, arguments))
        return len(types) == 2 and all(isinstance(each, Integer) for each in types)

    def _extreme(self, one: Node, other: Node) -> Value:
        """With its test, which bounds a loop or an index."""
        at, out, type_ = self._at, self._at.out, self._at.type_of(one)
        values = [at.value(one), at.value(other)]
        left, right = values if self._name == "min" else values[::-1]
        test = at.emit(Compare(out.new(INT), out.current, "<", left, right, at.site(self._node)))
        ends = [out.block([out.current], test, holds) for holds in (True, False)]
        out.join(ends)
        return at.copied(out.choice(type_, values, ends), type_, self._node)

    def _are_scalars(self, arguments: list[Node]) -> bool:
        types = list(map(self._at.type_of, arguments))
        is_pair = len(types) == 2 and not isinstance(types[1], Struct)
        return is_pair and isinstance(types[0], (Pointer, Integer, Floating))

    def _point_at_pointers(self, arguments: list[Node]) -> bool:
        targets = (target_of(as_value(self._at.type_of(each))) for each in arguments)
        return len(arguments) == 2 and all(isinstance(each, Pointer) for each in targets)

    def _trade(self, places: list[Place]) -> Value:
        values = [self._at.read(each, self._node) for each in reversed(places)]
        for place, value in zip(places, values, strict=True):
            self._at.write(place, value, self._node)
        return NOTHING

    def _exchanged(self, target: Node, replacement: Node) -> Value:
        at = self._at
        place, new = at.place(target), at.value(replacement)
        old = at.read(place, target)
        at.write(place, new, target)
        return old

    def _argument(self, parameter: libclang.Type, node: Node) -> Value:
        """Its value, if the library may read through it. Iterators are always passed by value."""
        at, type_ = self._at, self._at.type_of(node)
        by_reference = self._types.is_reference(parameter)
        if isinstance(type_, Struct):
            message = f"`std::{self._name}` is given the whole struct, and may copy it"
            at.unsupported("copied-object", type_, self._node, message)
            value = at.value(node)
            at.give(value, type_, node)
            self._build_from(value, node)
            return NOTHING
        if by_reference and not isinstance(type_, (Array, Code)):
            place = at.place(node)
            if self._name.startswith(_ASSIGNING) or self._class_name == "reference_wrapper":
                at.share(place, node)
            if self._given.classes and not place.variable:
                at.keep(at.address_of(place, node), node)
            value = at.read(place, node)
            self._build_from(value, node)
        else:
            value = at.value(node)
        type_ = as_value(type_)
        target = target_of(type_)
        at.look_behind(value, node)
        is_owned = self._class_name in OWNERS and self._adopts(value, type_, node)
        is_kept = is_owned or slot_type(type_) in self._kept.values
        is_kept |= by_reference and not isinstance(at.type_of(node), Array)
        if isinstance(target, Struct) and not is_kept:
            at.give(value, target, node)
        elif is_kept or self._is_passed_on(type_):
            at.keep(value, node)
        is_printed = self._name == "operator<<" and type_ is VOID_POINTER
        # A string can be made from bytes that came by reference, as in `emplace_back`.
        is_read = is_byte(target) or not (is_kept or is_printed or isinstance(target, Code))
        return value if target is None or is_read else NOTHING

    def _build_from(self, value: Value, node: Node) -> None:
        """Since C++20, the library can build an aggregate from its arguments."""
        builds = self._callee.kind == kinds.CONSTRUCTOR or "emplace" in self._name
        builds |= self._name.startswith((*_MAKERS, "make_", "construct"))
        if builds and not self._at.classes.is_standard(self._at.type_of(node)):
            self._at.fill_aggregates(self._given, value, node)

    def _is_passed_on(self, type_: Type) -> bool:
        """A view or an iterator keeps a pointer, and an algorithm shows it to a callback."""
        if not isinstance(type_, Pointer):
            return False
        result = self._types.of(self._result)
        if self._class_name in _VIEWS or (isinstance(result, Struct) and self._class is None):
            return True
        has_function = any(isinstance(target_of(each), Code) for each in self._given.values)
        return has_function or bool(self._given.classes)

    def _adopts(self, value: Value, type_: Type, node: Node) -> bool:
        """A smart pointer may take a header only if the project's own code will free it."""
        at, target = self._at, target_of(type_)
        if target is None or isinstance(target, Code) or value in at.out.constants:
            return False
        if not any(map(at.reach.is_own_deleter, self._deleters)):
            name = "std::" + ("unique_ptr" if self._class_name == "unique_ptr" else "shared_ptr")
            if name != "std::unique_ptr":  # whose type says as much
                at.unsupported("smart-pointer", target, self._node, _NO_DELETER.format(name))
            given = (as_value(self._types.of(each)) for each in self._deleters)
            if not any(isinstance(target_of(each), Code) for each in given):
                at.emit_call(Symbol(name), [value], VOID, self._node)
        return True

    def _check_owner(self, arguments: list[Node]) -> None:
        at = self._at
        if self._class and self._class_name == "unique_ptr":
            self._deleters = list(self._types.arguments(self._class))[1:2]
        else:
            self._deleters = [self._clang.getCursorType(each.cursor) for each in arguments[1:2]]
        if self._name.startswith(_MAKERS):
            for made in list(self._types.arguments(self._callee))[:1]:
                message = f"`std::{self._name}` allocates it"
                type_ = self._types.of(made)
                at.unsupported("smart-pointer", type_, self._node, message)
                if isinstance(element_of(type_), (Integer, Floating)):
                    name = at.symbol(self._callee).name
                    at.keep(at.storage(name, pointer_to(type_), self._node), self._node)
        elif self._name.startswith("emplace") and arguments:
            type_ = at.type_of(arguments[-1])
            if type_ in self._kept.shared:
                message = _NO_DELETER.format("std::shared_ptr")
                at.unsupported("smart-pointer", target_of(type_) or VOID, self._node, message)

    def _outcome(self, result: Type, this: Value, read: list[Value], nodes: list[Node]) -> Value:
        at, node, target = self._at, self._node, target_of(result)
        is_reference = self._types.is_reference(self._result)
        is_held = isinstance(target, Struct) or (is_reference and slot_type(target or VOID))
        was_kept = slot_type(result) in self._kept.values or (
            result in self._given.values and (target is VOID or isinstance(target, Code))
            and self._name != "align"
        )  # fmt: skip
        is_own = target is not None and not is_held and not (was_kept and not is_byte(target))
        values = [self._borrow(read, nodes, result if is_own else VOID)] if is_own else []
        inside = [each for each in read if target and at.out.types[each] is result]
        if not is_own:
            self._borrow(read, nodes, VOID)
        elif not inside and (self._class_name in _VIEWS or not was_kept):
            values.append(at.storage(at.symbol(self._callee).name, result, node))
        if isinstance(target, Struct) and (is_reference or not was_kept):
            values.append(at.held(target, node).base)
        elif target or was_kept or isinstance(result, Struct) or self._returns_a_callback(result):
            values.append(at.supply(result, node))
        elif result is not VOID:
            values.append(at.out.new(result))
        if self._class_name == "array" and target and not slot_type(target):
            inside.append(at.converted(this, result, node))
        for pointer in inside:
            values.append(
                at.shift(node, pointer, at.out.new(INT), self._stride(self._result), node)
            )
        return at.either(values, as_value(result), node)

    def _returns_a_callback(self, result: Type) -> bool:
        """As `std::invoke`, `std::get` and `std::exchange` do, with an address in an integer."""
        return self._class is None and bool(slot_type(result))

    def _stride(self, pointer: libclang.Type) -> int:
        pointee = self._clang.getPointeeType(self._clang.getCanonicalType(pointer))
        return 1 if pointee.kind == kinds.VOID else max(1, int(self._clang.Type_getSizeOf(pointee)))

    def _unbounded(self, read: list[Value], nodes: list[Node]) -> list[Value]:
        """Only a C string and the ends of a range keep a type that tells how far they are used."""
        at = self._at
        types = [as_value(at.type_of(node)) for node in nodes]
        is_range = len(types) > 1 and types[0] is types[1]
        takes_text = self._class is not None or self._name.startswith(_OF_TEXT)
        is_text = takes_text and not _has_count(at, nodes)
        found = []
        for index, value in enumerate(read):
            target = target_of(at.out.types[value])
            is_bounded = (is_range and index < 2) or (is_text and is_byte(target))
            is_run = isinstance(target, (Integer, Floating)) and not is_bounded
            found.append(at.converted(value, VOID_POINTER, self._node) if is_run else value)
        return found

    def _borrow(self, read: list[Value], nodes: list[Node], result: Type) -> Value:
        at, out = self._at, self._at.out
        pointers = [i for i, each in enumerate(read) if isinstance(out.types[each], Pointer)]
        if result is VOID and not pointers:
            return NOTHING
        symbol = at.symbol(self._callee)
        if (
            pointers == [0]
            and is_byte(target_of(out.types[read[0]]))
            and _has_count(at, nodes[1:2])
        ):
            symbol = Symbol(symbol.name + "(bytes, count)")
        self._borrowers.add(symbol.name)
        read_only = tuple(i for i in pointers if self._types.points_at_const(nodes[i]))
        value = NOTHING if result is VOID else out.new(pointer_to(target_of(result) or VOID))
        site, read = at.site(self._node), self._unbounded(read, nodes)
        return at.emit(
            Call(value, out.current, symbol, NOTHING, tuple(read), site, None, read_only)
        )
