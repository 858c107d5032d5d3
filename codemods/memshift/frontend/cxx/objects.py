"""Constructing, copying and destroying the objects of classes, where the text does not say so.

What memory holds does not depend on order, so an object's destructor is called where it is made.
That is also where its exact class is known.
"""

from abc import ABC, abstractmethod

from memshift.frontend import kinds
from memshift.frontend.cxx.classes import Class
from memshift.frontend.cxx.contents import Contents, slot_type
from memshift.frontend.cxx.references import References
from memshift.frontend.cxx.symbols import destructor_of, of_type
from memshift.frontend.cxx.temporaries import is_assigned
from memshift.frontend.libclang import Cursor
from memshift.frontend.lowering import Place
from memshift.frontend.syntax import Node
from memshift.ir.declarations import Record, Symbol
from memshift.ir.ops import Value
from memshift.ir.types import (
    UNKNOWN,
    VOID,
    VOID_POINTER,
    Array,
    Code,
    Struct,
    Type,
    element_of,
    pointer_to,
    target_of,
)

_WRAPPING = (kinds.UNEXPOSED, kinds.CAST, kinds.PARENTHESES)


class Objects(References, ABC):
    @abstractmethod
    def construct(self, address: Value, call: Node, constructor: Cursor) -> None: ...

    @abstractmethod
    def default_argument(self, function: Cursor, index: int, node: Node) -> Value: ...

    def value(self, node: Node) -> Value:
        type_ = self.type_of(node)
        if node.kind == kinds.INITIALIZER_LIST and isinstance(type_, (Struct, Array)):
            if not is_assigned(self, node):
                self.unsupported("copied-object", type_, node, "a temporary is made")
            address = self.temporary(type_, self.site(node))
            self.initialize(Place(type_, address), node)
            self.destroy(address, type_, node)
            return address
        if node.kind == kinds.UNEXPOSED and len(operands := node.operands) > 1:
            is_elvis = len(operands) == 4 and self.site(operands[0]) == self.site(operands[1])
            if isinstance(self.type_of(operands[0]), Struct) and not is_elvis:
                return self.opaque(node)
        return super().value(node)

    def cast(self, node: Node, operand: Node) -> Value:
        type_, source = self.type_of(node), self.type_of(operand)
        if not isinstance(type_, Struct):
            return super().cast(node, operand)
        value = self.value(operand)
        if not isinstance(source, Array):
            return self.converted(value, type_, node)
        self.look_behind(value, operand)  # a `std::initializer_list`
        if self.classes.of(source):
            self.give(value, source, node)
        elif slot := self.slot(element_of(source), node):
            self.write(slot, self.read(Place(element_of(source), value), node), node)
        return self.temporary(type_, self.site(node))

    def is_aggregate(self, type_: Type) -> bool:
        if not isinstance(type_, Struct):
            return isinstance(type_, Array)
        class_ = self.classes.of(type_)
        return not (class_.has_constructor if class_ else self.classes.is_standard(type_))

    def parts_of(self, record: Record, base: Value, node: Node) -> list[Place]:
        class_ = self.classes.of(record.type)
        bases = [self._base(base, each, node) for each in (class_.bases if class_ else ())]
        return bases + super().parts_of(record, base, node)

    def _base(self, address: Value, base: Type, node: Node) -> Place:
        return Place(base, self.converted(address, pointer_to(base), node))

    def class_parts(self, class_: Class, address: Value, node: Node) -> list[Place]:
        """Its bases and members, as far as they are the project's classes."""
        record = self.types.record(class_.type)
        parts = self.parts_of(record, address, node) if record else []
        return [part for part in parts if self.classes.of(part.type)]

    def initialize(self, place: Place, node: Node) -> None:
        type_, made = place.type, self._unwrapped(node)
        if place.field and self.types.holds_reference(place.field):
            self.bind(place, node)
        elif isinstance(self.type_of(node), Struct) and not isinstance(element_of(type_), Struct):
            self.write(place, self._converted_unseen(node, type_), node)
        elif not isinstance(element_of(type_), Struct):
            super().initialize(place, made if made.kind == kinds.INITIALIZER_LIST else node)
        elif made.kind == kinds.INITIALIZER_LIST and self.is_aggregate(type_):
            self._initialize_aggregate(place, made)
        elif constructor := self._constructor_of(made, type_):
            self.construct(self.address_of(place, node), made, constructor)
        elif made.kind == kinds.INITIALIZER_LIST or self.type_of(node) is not type_:
            self._construct_unseen(self.address_of(place, node), type_, made)
        elif node.parent.kind == kinds.INITIALIZER_LIST or self.is_designated(node.parent):
            self.unsupported("copied-object", type_, node, "the whole struct is copied")
            self.copy(self.address_of(place, node), self.value(node), type_, node, by_method=True)
        elif made.operands or made.kind != kinds.UNEXPOSED:
            self.copy(self.address_of(place, node), self.value(node), type_, node, by_method=False)

    def bind(self, reference: Place, node: Node) -> None:
        """In a braced list, the tree does not show the temporary that a conversion makes."""
        target = target_of(reference.type) or UNKNOWN
        while node.kind == kinds.INITIALIZER_LIST and len(items := node.operands) == 1:
            if element_of(self.type_of(items[0])) is not target:
                break
            node = items[0]
        given = element_of(self.type_of(node))
        is_derived = isinstance(given, Struct) and isinstance(target, Struct)
        if given is target or is_derived or UNKNOWN in (given, target):
            self.write(reference, self.address(node), node)
            return
        place = Place(target, self.temporary(target, self.site(node)))
        self.initialize(place, node)
        self.destroy(place.base, target, node)
        self.write(reference, place.base, node)

    def _converted_unseen(self, item: Node, type_: Type) -> Value:
        """Nor does it show the operator that turns an object into a scalar."""
        source, value = self.type_of(item), self.value(item)
        if self.scopes.is_lambda(self.types.definition(source)):
            return self.as_function(source, type_, item)
        contents = self.reach.of(self.clang.getCursorType(item.cursor))
        contents.values[type_] = None
        self.give(value, source, item)
        self.mix(contents, item)
        return self.supply(type_, item)

    def _initialize_aggregate(self, place: Place, items: Node) -> None:
        operands = items.operands
        if len(operands) == 1 and self.type_of(operands[0]) is place.type:
            self.initialize(place, operands[0])
            return
        super().initialize(place, items)
        self.construct_by_default(self.address_of(place, items), place.type, items)

    def _unwrapped(self, node: Node) -> Node:
        while node.kind in _WRAPPING and (operands := node.operands):
            if self.type_of(operands[-1]) is not self.type_of(node):
                break
            node = operands[-1]
        return node

    def _constructor_of(self, node: Node, type_: Type) -> Cursor | None:
        if node.kind != kinds.CALL or element_of(self.type_of(node)) is not element_of(type_):
            return None
        callee: Cursor = self.clang.getCursorReferenced(node.cursor)
        return callee if callee.kind == kinds.CONSTRUCTOR else None

    def _construct_unseen(self, address: Value, type_: Type, node: Node) -> None:
        """libclang shows a braced list as written, without the constructors that it calls."""
        definition, pending, items = self.types.definition(element_of(type_)), [node], []
        for item in pending:
            if self.type_of(item) is VOID or item.kind == kinds.INITIALIZER_LIST:
                pending += item.operands
            else:
                self.unsupported("copied-object", self.type_of(item), item, "it may be copied")
                items.append(item)
        if definition is None:
            self.opaque(node)
        elif self.classes.of(type_) or self.scopes.is_standard(definition):
            cursors = (definition, *(item.cursor for item in items))
            contents = self.reach.of(*map(self.clang.getCursorType, cursors))
            for item in items:
                self.fill_aggregates(contents, self._hand_over_item(item), item)
            self.give(address, type_, node)
            self.mix(contents, node)
        else:
            constructor = Symbol(self.scopes.qualified_name(definition))
            self.emit_call(constructor, [address, *map(self.value, items)], VOID, node)

    def _hand_over_item(self, item: Node) -> Value:
        """The constructor may take it by reference, or read the bytes that it points at."""
        place = self.place(item)
        value = self.read(place, item)
        self.hand_over(value, item)
        if not place.variable and not isinstance(place.type, (Struct, Array)):
            self.keep(self.address_of(place, item), item)
        self.borrow("std::initializer_list", [value], item)
        return value

    def fill_aggregates(self, contents: Contents, value: Value, node: Node) -> None:
        """An object with no constructor is built unseen. Any member that can take a value may."""
        if value in self.out.constants or not slot_type(self.out.types[value]):
            return
        pending = [self.held(type_, node) for type_ in contents.classes if self.is_aggregate(type_)]
        for place in pending:
            type_ = element_of(place.type)
            is_whole = isinstance(type_, Struct) and type_ is self.type_of(node)
            if is_whole or self._takes(type_, self.out.types[value]):
                self.write(Place(type_, self.address_of(place, node)), value, node)
            elif self.is_aggregate(type_) and (record := self.types.record(type_)):
                parts = self.parts_of(record, self.address_of(place, node), node)
                pending += [part for part in parts if not (part.field and part.field.trailing)]
            elif isinstance(type_, Struct) and (definition := self.types.definition(type_)):
                self.give(self.address_of(place, node), type_, node)
                contents.add(self.reach.of(self.clang.getCursorType(definition)))

    def _takes(self, member: Type, given: Type) -> bool:
        """By an implicit conversion."""
        if slot_type(member) is slot_type(given):
            return True
        target = target_of(given)
        class_ = self.classes.of(target or VOID)
        bases = map(pointer_to, class_.bases if class_ else ())
        is_data = target is not None and not isinstance(target, Code)
        return (is_data and member is VOID_POINTER) or any(self._takes(member, b) for b in bases)

    @abstractmethod
    def borrow(self, name: str, values: list[Value], node: Node) -> None: ...

    def copy(self, target: Value, source: Value, type_: Type, node: Node, by_method: bool) -> None:
        """With `by_method`, the constructors and assignments of its parts may run."""
        self.write(Place(type_, target), source, node)
        if by_method:
            self.may_copy(target, type_, node)
            self.may_copy(source, type_, node)

    def may_copy(self, address: Value, type_: Type, node: Node) -> None:
        class_ = self.classes.of(type_)
        if class_ and self._copies_by_method(class_):
            self.give(address, type_, node)

    def _copies_by_method(self, class_: Class) -> bool:
        for method in class_.methods:
            if method.kind == kinds.CONSTRUCTOR or self.syntax.name(method) == "operator=":
                taken = self.types.parameters(self.clang.getCursorType(method))[:1]
                for type_ in map(self.types.of, taken):
                    if class_.type in (type_, target_of(type_)):
                        return True
        return any(map(self._copies_by_method, self.classes.parts(class_)))

    def construct_by_default(self, address: Value, type_: Type, node: Node) -> None:
        class_ = self.classes.of(type_)
        if class_ is None:
            return
        constructors = [each for each in class_.methods if each.kind == kinds.CONSTRUCTOR]
        usable = [each for each in constructors if self._needs_no_argument(each)]
        for constructor in usable:
            count = self.clang.Cursor_getNumArguments(constructor)
            defaults = [self.default_argument(constructor, i, node) for i in range(count)]
            self.emit_call(self.symbol(constructor), [address, *defaults], VOID, node)
        if not usable:
            self.construct_parts(class_, address, node)

    def _needs_no_argument(self, constructor: Cursor) -> bool:
        clang = self.clang
        if not clang.Cursor_getNumArguments(constructor):
            return True
        first = clang.Cursor_getArgument(constructor, 0)
        return clang.Cursor_getVarDeclInitializer(first).kind in kinds.EXPRESSIONS

    def construct_parts(
        self, class_: Class, address: Value, node: Node, given: frozenset[object] = frozenset()
    ) -> None:
        """`given` has the fields and the bases that a constructor initializes itself."""
        if class_.initialized:
            self.emit_call(of_type("defaults", class_.type), [address], VOID, node)
        for part in self.class_parts(class_, address, node):
            if (part.field or part.type) not in given and self._has_code(part.type):
                self.construct_by_default(self.address_of(part, node), part.type, node)

    def _has_code(self, type_: Type) -> bool:
        """Whether making or ending an object of this type runs any of the project's."""
        class_ = self.classes.of(type_)
        if class_ is None:
            return False
        if class_.has_constructor or class_.has_destructor or class_.initialized:
            return True
        return any(self._has_code(part.type) for part in self.classes.parts(class_))

    def destroy(self, address: Value, type_: Type, node: Node) -> None:
        class_ = self.classes.of(type_)
        if class_ is None:
            return
        if any(map(self.classes.is_standard, class_.bases)):  # which may call what it overrides
            self.give(address, type_, node)
        if class_.has_destructor:
            self.emit_call(destructor_of(class_.type), [address], VOID, node)
        else:
            self.destroy_parts(class_, address, node)

    def destroy_parts(self, class_: Class, address: Value, node: Node) -> None:
        for part in self.class_parts(class_, address, node):
            if self._has_code(part.type):
                self.destroy(self.address_of(part, node), part.type, node)
