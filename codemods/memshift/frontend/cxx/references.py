"""The C++ expressions that designate an object. A reference is a pointer, always followed."""

from abc import ABC, abstractmethod

from memshift.core.sites import Site
from memshift.frontend import kinds, layout_uses
from memshift.frontend.cxx.contents import slot_type
from memshift.frontend.cxx.forwarding import is_only_forwarded
from memshift.frontend.cxx.kept import Kept
from memshift.frontend.cxx.preparation import VARIABLES
from memshift.frontend.libclang import Cursor
from memshift.frontend.lowering import Place
from memshift.frontend.syntax import Node
from memshift.ir.layout_uses import FieldUse, Purpose
from memshift.ir.ops import NOTHING, Compare, FunctionAddress, Opaque, Value
from memshift.ir.types import (
    INT,
    UNKNOWN,
    VOID,
    Array,
    Code,
    Floating,
    Integer,
    Struct,
    Type,
    pointer_to,
    target_of,
)

THROUGH_MEMBER_POINTER = (".*", "->*")
_STORED = (kinds.SUBSCRIPT, kinds.STRING, kinds.COMPOUND_LITERAL)


class References(Kept, ABC):
    in_template = False

    @abstractmethod
    def result_of(self, call: Node) -> tuple[Value, bool]:
        """And whether that is a reference."""

    def call(self, node: Node) -> Value:
        value, is_reference = self.result_of(node)
        return self.read(Place(self.type_of(node), value), node) if is_reference else value

    def address(self, node: Node) -> Value:
        """What a reference is bound to."""
        return self.address_of(self.place(node), node)

    def value(self, node: Node) -> Value:
        kind = node.kind
        if kind == kinds.THIS:
            return self.converted(self.this_value(node), self.type_of(node), node)
        if kind in kinds.NULLS:
            return self.out.constant(0, self.type_of(node))
        if node.operator == "<=>":
            left, right = map(self.value, node.children)
            self.emit(
                Compare(self.out.new(INT), self.out.current, "<", left, right, self.site(node))
            )
            return self.temporary(self.type_of(node), self.site(node))
        if kind in kinds.COMPILE_TIME:
            return self.out.new(self.type_of(node))
        if node.operator in THROUGH_MEMBER_POINTER or (kind == kinds.CAST and self._views(node)):
            return self.read(self.place(node), node)
        if kind == kinds.UNARY and node.operator == "&" and self._names_member(node):
            return NOTHING
        if kind == kinds.NAME and node.children and self.named(node).kind == kinds.ENUM_CONSTANT:
            number, type_ = self.syntax.integer(node.cursor), self.type_of(node)
            return self.out.new(type_) if number is None else self.out.constant(number, type_)
        return super().value(node)

    def _names_member(self, address: Node) -> bool:
        """`&T::member`. Whoever has a pointer to a method may call it."""
        name = address.children[0]
        if name.kind != kinds.NAME or not isinstance(self.type_of(address), Integer):
            return False
        declaration = self.clang.getCursorReferenced(name.cursor)
        if declaration.kind in kinds.CALLABLES:
            self.call_unseen(declaration, name)
        elif field := self.types.field(declaration):
            self.out.layout_uses.append(FieldUse(field.owner, field.name, self.site(name), "other"))
            if slot_type(field.type) or self.classes.of(field.type):
                member = Place(field.type, self.held(field.owner, name).base, field)
                self.share(member, name)
                if not slot_type(field.type):
                    self.give(self.address_of(member, name), field.type, name)
        return True

    def place(self, node: Node) -> Place:
        kind, type_, operator = node.kind, self.type_of(node), node.operator
        if kind in (kinds.NAME, kinds.MEMBER):
            return self._named_place(node, type_)
        if kind in _STORED or (kind == kinds.UNARY and operator == "*"):
            return super().place(node)
        operands = node.operands
        if kind in (kinds.UNEXPOSED, kinds.CAST, kinds.PARENTHESES) and self._views(node):
            inner = self.place(operands[-1])
            if inner.type is type_:
                return inner
            address = self.address_of(inner, operands[-1])
            return Place(type_, self.converted(address, pointer_to(type_), node))
        if kind == kinds.CONDITIONAL and len(operands) == 3:
            return Place(type_, self._either_address(node, pointer_to(type_)))
        if operator == ",":
            self.value(operands[0])
            return self.place(operands[1])
        if operator in THROUGH_MEMBER_POINTER:
            self.give_object(operands[0])
            self.value(operands[1])
            return self.held(type_, node)
        if kind == kinds.CALL:
            value, is_reference = self.result_of(node)
            if is_reference:
                return Place(type_, value)
        else:
            value = self.value(node)
            if kind == kinds.COMPOUND_ASSIGNMENT or operator in ("=", "++", "--"):
                return self.place(operands[0])
        is_address = isinstance(type_, (Struct, Array, Code))
        return Place(type_, value if is_address else self.copied(value, type_, node))

    def give_object(self, node: Node) -> None:
        """What stands before `.*` or `->*`."""
        type_ = self.type_of(node)
        self.keep(
            self.converted(self.value(node), pointer_to(target_of(type_) or type_), node), node
        )

    def _either_address(self, node: Node, pointer: Type) -> Value:
        out, values, ends = self.out, [], []
        for starts, branch in zip(self.condition(node.children[0]), node.children[1:], strict=True):
            out.join(starts)
            is_thrown = self.type_of(branch) is VOID
            values.append(self.value(branch) if is_thrown else self.address(branch))
            ends.append(out.current)
        out.join(ends)
        return out.choice(pointer, values, ends)

    def _views(self, conversion: Node) -> bool:
        """Whether it gives another view of an object, and not a new value."""
        operands, target = conversion.operands, self.type_of(conversion)
        if not operands or target in (VOID, UNKNOWN):
            return False
        operand = operands[-1]
        source = self.type_of(operand)
        if conversion.kind != kinds.CAST:
            return len(operands) == 1 and source is target
        if isinstance(source, Struct) or operand.kind == kinds.INITIALIZER_LIST:
            return source is not target and operand.kind != kinds.INITIALIZER_LIST
        # A cast to a reference is the only one whose operand is not loaded first.
        is_stored = operand.kind in (*_STORED, kinds.MEMBER) or operand.operator == "*"
        is_stored &= operand.kind != kinds.BINARY
        is_variable = operand.kind == kinds.NAME and self.named(operand).kind in VARIABLES
        return (is_stored or is_variable) and not self._is_pattern_cast(source, target)

    def _is_pattern_cast(self, source: Type, target: Type) -> bool:
        return source is UNKNOWN or target_of(source) is UNKNOWN or target_of(target) is UNKNOWN

    def _named_place(self, node: Node, type_: Type) -> Place:
        declared = self.named(node)
        if declared.kind == kinds.FIELD:
            return self._field_place(node, type_)
        operands = self._not_a_field(node) if node.kind == kinds.MEMBER else ()
        if declared.kind in VARIABLES:
            place = self.variable(node)
            return Place(type_, self.read(place, node)) if self.is_reference(node) else place
        out = self.out
        if declared.symbol:
            address = FunctionAddress(
                out.new(pointer_to(type_)), out.current, declared.symbol, self.site(node)
            )
            return Place(type_, self.emit(address))
        if functions := self._overloads(node):
            type_ = self.types.of_cursor(functions[0])
            addresses = [self.function_address(each, node) for each in functions]
            return Place(type_, self.either(addresses, pointer_to(type_), node))
        if isinstance(type_, (Integer, Floating)):
            return Place(type_, self.temporary(type_, self.site(node)))
        unknown = Opaque(out.new(pointer_to(type_)), out.current, operands, self.site(node))
        return Place(type_, self.emit(unknown))

    def _overloads(self, name: Node) -> list[Cursor]:
        """In a braced list, the tree does not say which one is chosen."""
        user = name.parent.parent if name.parent.operator == "&" else name.parent
        if user.kind != kinds.INITIALIZER_LIST and not self.is_designated(user):
            return []
        sets = (child.cursor for child in name.children if child.kind == kinds.OVERLOADS)
        return [function for each in sets for function in self.classes.overloads(each)]

    def function_address(self, function: Cursor, node: Node) -> Value:
        out, symbol = self.out, self.symbol(function)
        value = out.new(pointer_to(self.types.of_cursor(function)))
        return self.emit(FunctionAddress(value, out.current, symbol, self.site(node)))

    def as_function(self, closure: Type, pointer: Type, node: Node) -> Value:
        """A lambda has no `this`, so its address will do."""
        bodies = self.classes.call_operators(closure)
        return self.either([self.function_address(each, node) for each in bodies], pointer, node)

    def _field_place(self, node: Node, type_: Type) -> Place:
        field, out = self.types.field_named_by(node), self.out
        if field is None:
            operands = self._not_a_field(node)
            if self.scopes.is_standard(self.clang.getCursorReferenced(node.cursor)):
                return self.slot(type_, node) or self.held(type_, node)
            unknown = Opaque(out.new(pointer_to(type_)), out.current, operands, self.site(node))
            return Place(type_, self.emit(unknown))
        if node.kind == kinds.NAME:  # as in `sizeof(T::array)`
            purpose: Purpose = "other" if field.trailing else "element"
            out.layout_uses.append(FieldUse(field.owner, field.name, self.site(node), purpose))
            return Place(type_, NOTHING)
        if field.trailing or not self.evaluated:
            is_bound = field.trailing and not layout_uses.decays_in(self, node.user())
            layout_uses.note_field(self, node, field, is_bound and is_only_forwarded(self, node))
        operands = tuple(map(self.value, node.operands))
        base = operands[0] if operands else self.this_value(node)
        outer = target_of(out.types[base])
        if not operands and outer and outer is not field.owner:
            base = self._as_owner(base, outer, field.owner, node)
        place = self.member(base, field, node)
        return Place(type_, self.read(place, node)) if self.types.holds_reference(field) else place

    def _as_owner(self, this: Value, outer: Type, owner: Struct, node: Node) -> Value:
        """An implicit `this` comes without its conversion to a base class."""
        class_ = self.classes.of(outer)
        if self.path_to(outer, owner) or class_ is None:
            return this
        base = next((each for each in class_.bases if self.path_to(each, owner)), owner)
        return self.converted(this, pointer_to(base), node)

    def _not_a_field(self, member: Node) -> tuple[Value, ...]:
        self.note_member_name(member)
        return tuple(map(self.value, member.operands))

    def note_member_name(self, member: Node) -> None:
        """A rename has to know that a name here is not the field's, or may be."""
        name, site, uses = self.syntax.name(member.cursor), self.site(member), self.out.layout_uses
        if self.named(member).kind in kinds.DECLARATIONS:
            if self.in_template or site.in_macro:
                uses.append(FieldUse(VOID, name, site, "element"))
            return
        # libclang gives a dependent member no name, and the place of its base.
        end = self.syntax.end(member.cursor)
        if end.path in self.tree and not end.in_macro:
            token = self.tree[end.path].token_before(end.offset)
            word = token.text.decode(errors="replace")
            uses.append(FieldUse(UNKNOWN, word, Site.at(end.path, token.start), "element"))
