"""Where the standard library keeps pointers, and whom it hands them to.

Its templates cannot look into a pointer that they are given as a value to keep. So each pointer
type has one slot, which stands for every container, pair and function object at once. An object
of the project's that the library holds is known by its address, in the slot of that type.
"""

from memshift.frontend import kinds, libclang
from memshift.frontend.cxx.contents import Contents, slot_type
from memshift.frontend.cxx.symbols import of_type
from memshift.frontend.cxx.variables import Variables
from memshift.frontend.libclang import Cursor
from memshift.frontend.lowering import Place
from memshift.frontend.syntax import Node
from memshift.ir.declarations import Symbol
from memshift.ir.ops import NOTHING, Call, Value
from memshift.ir.types import (
    VOID,
    VOID_POINTER,
    Array,
    Code,
    Pointer,
    Struct,
    Type,
    as_value,
    element_of,
    pointer_to,
    target_of,
)


class Kept(Variables):
    exposed: dict[Type, None]
    """The classes whose objects the library makes, copies, calls or destroys, in this unit."""

    def slot(self, type_: Type, node: Node) -> Place | None:
        held = slot_type(type_)
        return self.global_place(of_type("kept", held), held, node) if held else None

    def keep(self, value: Value, node: Node) -> None:
        """As its own type, and as each base class."""
        type_ = self.out.types[value]
        if value not in self.out.constants and (slot := self.slot(type_, node)):
            self.write(slot, value, node)
            class_ = self.classes.of(target_of(type_) or VOID)
            for base in class_.bases if class_ else ():
                self.keep(self.converted(value, pointer_to(base), node), node)

    def give(self, address: Value, type_: Type, node: Node) -> None:
        """An object, on which unseen code may call what its class offers."""
        if class_ := self.classes.of(type_):
            self.exposed[class_.type] = None
        if not self.classes.is_standard(element_of(type_)):
            self.keep(self.converted(address, pointer_to(type_), node), node)

    def share(self, place: Place, node: Node) -> None:
        """The library may read it, and assign to it."""
        if slot := self.slot(place.type, node):
            self.keep(self.read(place, node), node)
            self.write(place, self.read(slot, node), node)

    def supply(self, type_: Type, node: Node) -> Value:
        """What the library may give as a value of this type."""
        if isinstance(type_, Struct):
            return self.held(type_, node).base
        slot = self.slot(type_, node)
        if slot is None:
            return NOTHING if type_ is VOID else self.out.new(type_)
        values = [self.read(slot, node)]
        if inner := self.slot(target_of(type_) or VOID, node):
            values.append(inner.base)
        return self.either(values, type_, node)

    def held(self, type_: Type, node: Node) -> Place:
        """Any object of this type that the library has."""
        type_ = element_of(type_)
        pointer = pointer_to(type_)
        if slot_type(type_) or isinstance(type_, Code) or self.types.may_have_array(type_):
            return Place(type_, self.supply(pointer, node))
        own = self.global_place(of_type("kept", type_), type_, node).base
        if self.classes.is_standard(type_):
            return Place(type_, own)
        return Place(type_, self.either([self.supply(pointer, node), own], pointer, node))

    def storage(self, maker: str, pointer: Type, node: Node) -> Value:
        """Bytes that are the library's, named for the function that gives them."""
        return self.temporary(Array(target_of(pointer) or VOID, None), self.site(node), maker)

    def either(self, values: list[Value], type_: Type, node: Node) -> Value:
        out = self.out
        values = [self.converted(value, type_, node) for value in values]
        if len(values) <= 1:
            return values[0] if values else NOTHING
        ends = [out.block([out.current]) for _ in values]
        out.join(ends)
        return out.choice(type_, values, ends)

    def mix(self, contents: Contents, node: Node) -> None:
        """Within one call, the library converts pointers and constructs objects as it sees fit."""
        self.exposed |= contents.classes
        untyped = self.slot(VOID_POINTER, node) if VOID_POINTER in contents.values else None
        for type_ in contents.values:
            target = target_of(type_)
            if target is None or target is VOID or isinstance(target, Code):
                continue
            class_, slot = self.classes.of(target), self.slot(type_, node)
            if slot and untyped:
                self.write(untyped, self.read(slot, node), node)
            if slot and class_ and class_.bases:
                self.keep(self.read(slot, node), node)

    def hand_over(self, value: Value, node: Node) -> None:
        """The library is given the node's value, to do with as it likes."""
        type_ = self.type_of(node)
        if isinstance(type_, Struct):
            self.give(value, type_, node)
            return
        self.keep(value, node)
        self.look_behind(value, node)

    def look_behind(self, value: Value, node: Node) -> None:
        """The library calls a function that it is given, and may iterate over pointers."""
        target = target_of(self.out.types[value])
        if isinstance(target, Code) and value not in self.out.constants:
            function = self.clang.getCanonicalType(self.clang.getCursorType(node.cursor))
            if function.kind == kinds.POINTER:
                function = self.clang.getPointeeType(function)
            self._call_with_kept(None, value, [], function, node)
        elif isinstance(target, Pointer):
            self.share(Place(target, value), node)

    def call_unseen(self, function: Cursor, node: Node) -> None:
        """As code that we cannot see would call it."""
        owner = self.scopes.class_of(function)
        this = [self.held(self.types.of_cursor(owner), node).base] if owner else []
        type_ = self.clang.getCursorType(function)
        self._call_with_kept(self.symbol(function), NOTHING, this, type_, node)

    def _call_with_kept(
        self, callee: Symbol | None, pointer: Value, this: list[Value], type_: libclang.Type,
        node: Node,
    ) -> None:  # fmt: skip
        arguments = [self.supply_as(each, node) for each in self.types.parameters(type_)]
        written = self.clang.getResultType(type_)
        result = self.types.of(written)
        value = self.emit_call(callee, [*this, *arguments], result, node, pointer)
        if isinstance(result, Struct):
            self.give(value, result, node)
        elif value:
            self.keep(value, node)
            if isinstance(target := target_of(result), Pointer):
                self.share(Place(target, value), node)

    def supply_as(self, written: libclang.Type, node: Node) -> Value:
        type_ = self.types.of_parameter(written)
        if self.types.is_reference(written) and isinstance(type_, Pointer):
            return self.held(type_.target, node).base
        return self.supply(type_, node)

    def emit_call(
        self, callee: Symbol | None, arguments: list[Value], result: Type, node: Node,
        pointer: Value = NOTHING,
    ) -> Value:  # fmt: skip
        """One that the text does not spell as C would."""
        out, site = self.out, self.site(node)
        value = NOTHING if result is VOID else out.new(as_value(result))
        return self.emit(Call(value, out.current, callee, pointer, tuple(arguments), site))
