"""Messages, properties and instance variables.

An object is a number, since it is no memory of the project's. Each instance variable is one global
for all objects, and a message goes to every method of the project's that has its selector.
"""

from typing import Any

from memshift.core.sites import Site
from memshift.frontend import kinds
from memshift.frontend.libclang import Cursor
from memshift.frontend.lowering import Place
from memshift.frontend.statements import Statements
from memshift.frontend.syntax import Node
from memshift.ir.declarations import Symbol
from memshift.ir.ops import NOTHING, Call, Global, Value
from memshift.ir.types import (
    SIZE,
    UNKNOWN,
    VOID,
    Code,
    Pointer,
    Struct,
    Type,
    as_value,
    is_byte,
    pointer_to,
    target_of,
)

_OBJECTS = (kinds.SELF, kinds.OBJECT_STRING, kinds.SELECTOR, kinds.PROTOCOL_NAME)
_STEPS = ("++", "--", "x++", "x--")


def method_symbol(selector: str, is_ours: bool = True) -> Symbol:
    """Its name is the word by which the text mentions it."""
    return Symbol(
        selector.partition(":")[0], "", "method" if is_ours else "framework", "-" + selector
    )


_BOX, _UNBOX = method_symbol("box:", False), method_symbol("unbox:", False)
_TO_STRING = method_symbol("stringWithUTF8String:", False)


class Messages(Statements):
    def __init__(self, *parts: Any) -> None:
        super().__init__(*parts)
        self.selectors: set[str] = set()
        """Of the methods that the project declares."""
        self.type_of = self._type_with_properties

    def _type_with_properties(self, node: Node) -> Type:
        """libclang gives the use of a property no type."""
        type_ = self.types.of_node(node)
        if type_ is not UNKNOWN or not self._is_property(node):
            return type_
        clang, declared = self.clang, self.clang.getCursorReferenced(node.cursor)
        if declared.kind == kinds.PROPERTY:
            return self.types.of_cursor(declared)
        if clang.Cursor_getNumArguments(declared):
            return self.types.of_cursor(clang.Cursor_getArgument(declared, 0))
        return self.types.of(clang.getCursorResultType(declared))

    def _is_property(self, node: Node) -> bool:
        """Or a method that is called with a dot."""
        return node.kind == kinds.MEMBER and self.named(node).kind in (
            kinds.PROPERTY,
            *kinds.METHODS,
        )

    def spelled(self, site: Site, skipping: int = 0) -> bytes:
        if site.spelled_path not in self.tree:
            return b""
        return self.tree[site.spelled_path].token_at(site.spelled_offset + skipping).text

    def value(self, node: Node) -> Value:
        kind = node.kind
        if kind == kinds.MESSAGE:
            return self._message(node)
        if kind in _OBJECTS or kind in (kinds.OBJECT_BOOLEAN, kinds.AVAILABILITY):
            return self.out.new(self.type_of(node))
        if kind == kinds.ENCODING:
            for name in (each for each in node.children if each.kind == kinds.TYPE_NAME):
                self.note_instance(self.type_of(name), name, "an `@encode` of it")
            return NOTHING
        if self._is_property(node):
            return self._get(node)
        is_assignment = kind == kinds.COMPOUND_ASSIGNMENT or node.operator in ("=", *_STEPS)
        if is_assignment and node.children and self._is_property(node.children[0]):
            return self._set(node, *node.children)
        return super().value(node)

    def place(self, node: Node) -> Place:
        if self._is_property(node) or node.kind == kinds.MESSAGE:
            type_, value = self.type_of(node), self.value(node)
            return Place(
                type_, value if isinstance(type_, Struct) else self.copied(value, type_, node)
            )
        if node.kind == kinds.MEMBER and self.named(node).kind == kinds.INSTANCE_VARIABLE:
            for owner in node.operands:
                self.value(owner)
            return self.instance_variable(node)
        return super().place(node)

    def instance_variable(self, node: Node) -> Place:
        _, name, type_, _, site = self.named(node)
        return self.shared(Symbol(name, site.path, "object", str(site.offset)), type_, node)

    def shared(self, symbol: Symbol, type_: Type, node: Node) -> Place:
        out = self.out
        out.ops.append(
            Global(out.new(pointer_to(type_)), out.current, symbol, type_, self.site(node))
        )
        return Place(type_, out.ops[-1].value)

    def cast(self, node: Node, operand: Node) -> Value:
        """What goes into an object, as in `@(x)`, is out of the project's sight."""
        type_ = self.type_of(node)
        if isinstance(target_of(type_), Code) and self.types.is_object(operand):
            return self.send(_UNBOX, [self.value(operand)], type_, self.site(node))
        if type_ is not SIZE or not self.types.is_object(node):
            return super().cast(node, operand)
        target = target_of(as_value(self.type_of(operand)))
        is_boxed = node.kind == kinds.UNEXPOSED and self.spelled(self.site(node)) == b"@"
        if self.types.is_object(operand) or not (is_boxed or isinstance(target, Code)):
            return super().cast(node, operand)
        return self.send(
            _TO_STRING if is_byte(target) else _BOX, [self.value(operand)], SIZE, self.site(node)
        )

    def send(
        self, method: Symbol, arguments: list[Value], result: Type, site: Site,
        read_only: tuple[int, ...] = (),
    ) -> Value:  # fmt: skip
        out = self.out
        value = NOTHING if result is VOID else out.new(as_value(result))
        return self.emit(
            Call(value, out.current, method, NOTHING, tuple(arguments), site, None, read_only)
        )

    def _message(self, node: Node) -> Value:
        clang, operands = self.clang, node.operands
        method, parts = clang.getCursorReferenced(node.cursor), self.syntax.selector(node.cursor)
        is_to_super = self.spelled(self.site(node), skipping=1) == b"super"
        if operands and node.children[0] is operands[0] and not is_to_super:
            receiver = self.value(operands.pop(0))
            if isinstance(target_of(self.out.types[receiver]), Code):
                self.send(_BOX, [receiver], VOID, self.site(node))
        is_known = method.kind in kinds.METHODS
        words = (self.spelled(each).decode(errors="surrogateescape") for each in parts)
        unknown = "".join(word + ":" * bool(operands) for word in words)
        symbol = method_symbol(
            self.syntax.name(method) if is_known else unknown,
            self.syntax.site(method).path in self.tree if is_known else unknown in self.selectors,
        )
        arguments = [self.message_argument(method, at, each) for at, each in enumerate(operands)]
        read_only = tuple(
            index
            for index, each in enumerate(operands)
            if isinstance(self.type_of(each), Pointer) and self.types.points_at_const(each)
        )
        result = self.types.of(clang.getCursorResultType(method)) if is_known else SIZE
        site = parts[0] if parts else self.site(node)
        return self.send(symbol, arguments, result, site, read_only)

    def message_argument(self, method: Cursor, index: int, node: Node) -> Value:
        return self.argument(node)

    def _accessors(self, use: Node) -> tuple[Symbol, Symbol]:
        declared = self.named(use)
        if declared.kind == kinds.PROPERTY:
            getter, setter = self.accessor_names(self.clang.getCursorReferenced(use.cursor))
        else:
            getter = self.spelled(self.site(use)).decode(errors="surrogateescape")
            setter = f"set{getter[:1].upper()}{getter[1:]}:"
        is_ours = declared.site.path in self.tree
        return method_symbol(getter, is_ours), method_symbol(setter, is_ours)

    def accessor_names(self, declaration: Cursor) -> tuple[str, str]:
        clang = self.clang
        return (
            clang.text(clang.Cursor_getObjCPropertyGetterName(declaration)),
            clang.text(clang.Cursor_getObjCPropertySetterName(declaration)),
        )

    def _get(self, use: Node) -> Value:
        for owner in use.operands:
            self.value(owner)
        return self.send(self._accessors(use)[0], [], self.type_of(use), self.site(use))

    def _set(self, node: Node, use: Node, source: Node | None = None) -> Value:
        if node.operator == "=" and source:
            for owner in use.operands:
                self.value(owner)
            value = self.converted(self.argument(source), self.type_of(use), source)
        else:
            sign = node.operator.strip("x")[0] if source is None else node.operator[:-1]
            amount = self.value(source) if source else self.out.constant(1, SIZE)
            value = self._arithmetic(node, sign, self._get(use), amount, use)
        self.send(self._accessors(use)[1], [value], VOID, self.site(use))
        return value

    def statement(self, node: Node) -> Value:
        if node.kind != kinds.FOR_IN:
            return super().statement(node)
        head, collection, body = node.children
        self.value(collection)
        element = head.children[0] if head.kind == kinds.DECLARATION_STATEMENT else head
        place = self.variable(element) if element.kind == kinds.VARIABLE else self.place(element)
        found = self.send(method_symbol("nextObject", False), [], place.type, self.site(node))
        self.write(place, found, element)
        self._loop_of_unknown_shape(node, [], body)
        return NOTHING
