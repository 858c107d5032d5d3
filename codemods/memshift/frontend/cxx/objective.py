"""Objective-C++: where C++ changes what a method, a block or an instance variable does."""

from memshift.core.sites import Span
from memshift.frontend import kinds, libclang
from memshift.frontend.cxx.functions import Functions
from memshift.frontend.cxx.preparation import Prepared
from memshift.frontend.libclang import Cursor
from memshift.frontend.lowering import Place
from memshift.frontend.objc.bodies import Bodies, has_body
from memshift.frontend.syntax import Node
from memshift.ir.functions import Function
from memshift.ir.ops import Value
from memshift.ir.types import target_of


class CxxBodies(Bodies, Functions):
    def lower(self, prepared: Prepared, span: Span) -> Function | None:
        node = prepared.nodes[-1]
        if not has_body(node):
            return super().lower(prepared, span)
        self.start(prepared, node.cursor)
        function = self.define_body(node, span)
        self._sweep(prepared.nodes)
        return function

    def set_result(self, written: libclang.Type) -> None:
        super().set_result(written)
        self.returns_reference = self.types.is_reference(written)

    def place(self, node: Node) -> Place:
        if self._gives_reference(node):
            return Place(self.type_of(node), super().value(node))
        return super().place(node)

    def value(self, node: Node) -> Value:
        if self._gives_reference(node):
            return self.read(self.place(node), node)
        return super().value(node)

    def _gives_reference(self, node: Node) -> bool:
        if node.kind != kinds.MESSAGE:
            return False
        method = self.clang.getCursorReferenced(node.cursor)
        return self.types.is_reference(self.clang.getCursorResultType(method))

    def message_argument(self, method: Cursor, index: int, node: Node) -> Value:
        parameter = self.clang.getCursorType(self.clang.Cursor_getArgument(method, index))
        return self.address(node) if self.types.is_reference(parameter) else self.value(node)

    def hold(self, place: Place, node: Node, what: str) -> None:
        super().hold(place, node, what)
        if self.classes.of(place.type):
            self.give(place.base, place.type, node)

    def capture_this(self, block: Node) -> None:
        if self.this and (class_ := target_of(self.out.types[self.this])):
            self.write(self.shared_this(class_, block), self.this, block)
