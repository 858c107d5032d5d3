"""Methods and blocks as functions. What a block captures goes to it through a global."""

from collections.abc import Iterator

from memshift.core.sites import Span
from memshift.frontend import kinds, libclang
from memshift.frontend.lowering import Place
from memshift.frontend.objc.messages import Messages, method_symbol
from memshift.frontend.syntax import Node
from memshift.ir.declarations import Signature, Symbol
from memshift.ir.functions import Function
from memshift.ir.ops import NOTHING, FunctionAddress, Value
from memshift.ir.types import (
    VOID,
    Array,
    Code,
    Pointer,
    Struct,
    Type,
    as_value,
    pointer_to,
    structs_in,
)

_LOCALS = (kinds.VARIABLE, kinds.PARAMETER)
_FRAMEWORK = method_symbol("callBack:", False)


def has_body(node: Node) -> bool:
    """Whether it defines a method or a block."""
    is_either = node.kind in kinds.METHODS or node.kind == kinds.OTHER_DECLARATION
    return is_either and any(child.kind == kinds.BLOCK for child in node.children)


class Bodies(Messages):
    def begin(self, nodes: list[Node]) -> None:
        self._from_outside: set[int] = set()
        super().begin(nodes)

    def top_level(self, nodes: list[Node], span: Span) -> Function | None:
        if not has_body(nodes[-1]):
            return super().top_level(nodes, span)
        self.begin(nodes)
        return self.define_body(nodes[-1], span)

    def declare_other(self, node: Node) -> None:
        if node.kind == kinds.INSTANCE_VARIABLE:
            self.hold(self.instance_variable(node), node, "an instance variable")
        super().declare_other(node)

    def hold(self, place: Place, node: Node, what: str) -> None:
        """The runtime makes, copies and destroys what is there."""
        self.note_instance(place.type, node, what)

    def define_body(self, node: Node, span: Span) -> Function:
        body = next(child for child in node.children if child.kind == kinds.BLOCK)
        parameters = [child for child in node.children if child.kind == kinds.PARAMETER]
        if node.kind in kinds.METHODS:
            symbol = method_symbol(self.syntax.name(node.cursor))
            self.set_result(self.clang.getCursorResultType(node.cursor))
        else:
            symbol = self._block_symbol(node)
            self._from_outside = {name.declaration for name in self._captures(node)}
            self.result = next((as_returned for as_returned in self._results(body)), VOID)
        values = tuple(map(self.bind_parameter, parameters))
        code = Code(self.result, tuple(self.named(each).type for each in parameters), False)
        if node.kind in kinds.METHODS and self._is_for_frameworks(node, code):
            self.send(_FRAMEWORK, [self._address(symbol, code, node)], VOID, self.site(node))
        self.statement(body)
        self.leave(NOTHING, body)
        function = self._finished(symbol, node, span, values)
        function.parameter_names = tuple(self.named(each).name for each in parameters)
        written = (self.types.spelling(self.clang.getCursorType(p.cursor)) for p in parameters)
        is_variadic = bool(self.clang.Cursor_isVariadic(node.cursor))
        function.signature = Signature("", tuple(written), is_variadic)
        return function

    def set_result(self, written: libclang.Type) -> None:
        self.result = self.types.of(written)

    def _finished(
        self, symbol: Symbol, node: Node, span: Span, parameters: tuple[Value, ...]
    ) -> Function:
        function = self.finish(symbol, node, span)
        function.parameters, function.result, function.needs_cxx = parameters, self.result, True
        return function

    def _results(self, node: Node) -> Iterator[Type]:
        """libclang has no type for a block's declaration."""
        if node.kind == kinds.RETURN:
            yield from map(self.type_of, node.operands)
        elif node.kind not in (kinds.BLOCK_LITERAL, kinds.LAMBDA):
            for child in node.children:
                yield from self._results(child)

    def _address(self, function: Symbol, code: Type, node: Node) -> Value:
        out = self.out
        value = out.new(pointer_to(code))
        return self.emit(FunctionAddress(value, out.current, function, self.site(node)))

    def _is_for_frameworks(self, method: Node, code: Code) -> bool:
        """Whether one may call it with a pointer. None knows the project's structs."""
        types = (code.result, *code.parameters)
        if not any(isinstance(each, (Pointer, Struct)) for each in types) or any(
            struct.path in self.tree for struct in structs_in(code)
        ):
            return False
        cursor, site = method.cursor, self.site(method)
        overridden = self.syntax.overridden(cursor)
        if any(self.syntax.site(each).path not in self.tree for each in overridden):
            return True
        first = self.syntax.site(self.clang.getCanonicalCursor(cursor))
        if overridden or first != site or site.path not in self.tree:
            return False
        # Without the framework's header, an override looks like a private method that has no user.
        text = self.tree[site.path]
        senders = map(text.token_before, text.occurrences(text.token_at(site.offset).text))
        return not any(t.text == b"]" or (t.is_word and t.text != b"super") for t in senders)

    def accessors(self, nodes: list[Node], span: Span) -> Iterator[Function]:
        """The getter and the setter that `@synthesize` stands for, written or not."""
        node = nodes[-1]
        getter, setter = self.accessor_names(self.clang.getCursorReferenced(node.cursor))
        for variable in (child for child in node.children if child.kind == kinds.FIELD_NAME):
            self.begin(nodes)
            place = self.instance_variable(variable)
            self.hold(place, variable, "a property")
            self.result = place.type
            self.leave(self.read(place, variable), variable)
            yield self._finished(method_symbol(getter), variable, span, ())
            self.begin(nodes)
            value = self.out.new(as_value(place.type))
            self.write(self.instance_variable(variable), value, variable)
            self.leave(NOTHING, variable)
            function = self._finished(method_symbol(setter), variable, span, (value,))
            function.parameter_names = ("",)
            yield function

    def value(self, node: Node) -> Value:
        if node.kind != kinds.BLOCK_LITERAL or not node.children:
            return super().value(node)
        block = node.children[-1]
        for name in self._captures(block):
            if name.declaration not in self._from_outside:
                place, slot = self.variable(name), self._slot(name)
                if isinstance(place.type, (Struct, Array)):
                    self.hold(place, name, "a block's copy of one")
                is_copied = slot.type is place.type
                self.write(slot, (self.read if is_copied else self.address_of)(place, name), name)
        self.capture_this(node)
        code = self.type_of(node)
        target = code.target if isinstance(code, Pointer) else code
        return self._address(self._block_symbol(block), target, node)

    def capture_this(self, block: Node) -> None:
        """C has none."""

    def _block_symbol(self, block: Node) -> Symbol:
        site = self.site(block)
        return Symbol("^", site.path, "block", f"{site.offset}.{site.spelled_offset}")

    def _captures(self, block: Node) -> list[Node]:
        inside = list(block.walk())
        own = {each.declaration for each in inside if each.kind in _LOCALS}
        names = {
            n.declaration: n for n in inside if n.kind == kinds.NAME and n.declaration not in own
        }
        return [
            name
            for name in names.values()
            if self.named(name).kind in _LOCALS and not self.named(name).symbol
        ]

    def _slot(self, name: Node) -> Place:
        """It holds the address of a `__block` variable or of an object, and else the value."""
        _, word, type_, _, site = self.named(name)
        is_marked = self.clang.Cursor_hasAttrs(self.clang.getCursorReferenced(name.cursor))
        held = pointer_to(type_) if is_marked or isinstance(type_, (Struct, Array)) else type_
        symbol = Symbol(word, site.path, "block", f"{site.offset}.{site.spelled_offset}")
        return self.shared(symbol, held, name)

    def variable(self, node: Node) -> Place:
        if node.declaration not in self._from_outside:
            return super().variable(node)
        slot, type_ = self._slot(node), self.named(node).type
        return slot if slot.type is type_ else Place(type_, self.read(slot, node))
