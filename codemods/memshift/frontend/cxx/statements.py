"""C++ statements, and the expressions that act as one: `throw` and lambdas."""

from memshift.frontend import kinds
from memshift.frontend.cxx.calls import Calls
from memshift.frontend.cxx.preparation import VARIABLES
from memshift.frontend.cxx.symbols import of_type
from memshift.frontend.expressions import Ends
from memshift.frontend.lowering import Place
from memshift.frontend.syntax import Node
from memshift.ir.ops import NOTHING, Opaque, Value
from memshift.ir.types import (
    INT,
    UNKNOWN,
    VOID,
    VOID_POINTER,
    Array,
    Pointer,
    Struct,
    pointer_to,
    target_of,
)


class Statements(Calls):
    returns_reference = False

    def value(self, node: Node) -> Value:
        match node.kind:
            case kinds.NEW:
                return self.new(node)
            case kinds.DELETE:
                return self.delete(node)
            case kinds.THROW:
                return self._throw(node)
            case kinds.LAMBDA:
                return self._lambda(node)
            case kinds.TYPE_ID:
                self.unevaluated(node.operands)
                return self.temporary(self.type_of(node), self.site(node))
        return super().value(node)

    def condition(self, node: Node) -> Ends:
        if node.kind != kinds.BLOCK:
            return super().condition(node)
        for child in node.children[:-1]:
            self.statement(child)
        return self.condition(node.children[-1])

    def statement(self, node: Node) -> Value:
        if node.kind == kinds.TRY:
            self._try(node)
        elif node.kind == kinds.RANGE_FOR:
            self._range_for(node)
        elif node.kind == kinds.OTHER_DECLARATION and node.operands and self._binds(node):
            self._bindings(node)
        else:
            return super().statement(node)
        return NOTHING

    def returned(self, node: Node) -> Value:
        if self.returns_reference:
            return self.converted(self.address(node), self.result, node)
        if not isinstance(self.result, Struct):
            return super().returned(node)
        place = Place(self.result, self.temporary(self.result, self.site(node)))
        self.initialize(place, node)
        return place.base

    def initialize_variable(self, node: Node, initializer: Node) -> None:
        place = self.variable(node)
        if self.is_reference(node):
            self.bind(place, initializer)
        else:
            self.initialize(place, initializer)
            self.destroy(place.base, place.type, node)

    def declare_variable(self, node: Node) -> None:
        super().declare_variable(node)
        self.note_container(node)

    def note_container(self, variable: Node) -> None:
        """A local that holds headers is followed into inactive code, as one that is a header."""
        declared = self.named(variable)
        own = target_of(declared.type) or declared.type
        if declared.symbol or not self.classes.is_standard(own):
            return
        for type_ in self.reach.of(self.clang.getCursorType(variable.cursor)).values:
            if self.types.may_have_array(target_of(type_) or VOID):
                self.variables.append(
                    (declared.name, self.supply(type_, variable), declared.site.offset)
                )

    def _thrown(self, node: Node) -> Place:
        return self.global_place(of_type("thrown", VOID), VOID_POINTER, node)

    def _throw(self, node: Node) -> Value:
        for operand in node.operands:
            value, type_ = self.value(operand), self.type_of(operand)
            if not self.classes.is_standard(type_):
                self.keep(value, operand)
            if isinstance(type_, Pointer):
                self.write(self._thrown(node), value, node)
        if self.evaluated:
            self.out.join([])
        return NOTHING

    def _try(self, node: Node) -> None:
        """What the body assigns to is in memory, so a handler can start from before it."""
        out, ends = self.out, []
        start = out.current
        for part in node.children:
            out.current = out.block([start])
            if part.kind == kinds.CATCH and part.children[0].kind == kinds.VARIABLE:
                self._catch(part.children[0])
            self.statement(part.children[-1] if part.kind == kinds.CATCH else part)
            ends.append(out.current)
        out.join(ends)

    def _catch(self, variable: Node) -> None:
        self.note_variable(variable, "an exception that is caught by value")
        place, written = self.variable(variable), self.clang.getCursorType(variable.cursor)
        thrown = self._thrown(variable)
        if place.type is VOID_POINTER:
            value = self.read(thrown, variable)
        elif place.type is Pointer(VOID_POINTER) and self.is_reference(variable):
            value = thrown.base
        else:
            value = self.supply_as(written, variable)
        if isinstance(place.type, Struct):
            self.copy(place.base, value, place.type, variable, by_method=True)
            self.destroy(place.base, place.type, variable)
        else:
            self.write(place, value, variable)

    def _lambda(self, node: Node) -> Value:
        for child in node.children:
            self.statement(child)
        for name in self.captures.get(node, ()):
            declared = self.named(name)
            is_own = name.declaration in self.declared and declared.kind in VARIABLES
            if is_own and not declared.symbol and isinstance(declared.type, (Struct, Array)):
                address = self.variable(name).base
                self.write(self.capture_of(name), address, name)
                self.may_copy(address, declared.type, name)
        if self.this and (class_ := target_of(self.out.types[self.this])):
            self.write(self.shared_this(class_, node), self.this, node)
        return self.temporary(self.type_of(node), self.site(node))

    def _range_for(self, node: Node) -> None:
        """Its steps are not in the tree: an iterator is anywhere in its range from the start."""
        *head, body = node.children
        for each in head:
            self.statement(each)
            name = self.named(each).name if each.kind == kinds.VARIABLE else ""
            if not name.startswith("__begin"):
                continue
            place = self.variable(each)
            if isinstance(place.type, Pointer):
                stride = self.types.size_of(each, of_target=True)
                moved = self.shift(each, self.read(place, each), self.out.new(INT), stride, each)
                self.write(place, moved, each)
            elif self.classes.of(place.type):
                self.give(place.base, place.type, each)
                self._give_range(head)
        self.loop(node, _unknown_condition(node), body, None)

    def _give_range(self, head: list[Node]) -> None:
        """Its `end` is called."""
        for each in head:
            if each.kind == kinds.VARIABLE and self.named(each).name.startswith("__range"):
                place = self.variable(each)
                self.give(self.read(place, each), target_of(place.type) or UNKNOWN, each)

    def _binds(self, node: Node) -> bool:
        return any(child.kind == kinds.OTHER_DECLARATION for child in node.children)

    def _bindings(self, node: Node) -> None:
        """`auto [a, b] = whole;`"""
        whole = node.operands[-1]
        type_, out = self.type_of(whole), self.out
        names = [child for child in node.children if child.kind == kinds.OTHER_DECLARATION]
        self.unsupported("copied-object", type_, node, "a structured binding takes it apart")
        while isinstance(type_, Array) and whole.kind == kinds.UNEXPOSED and whole.operands:
            whole = whole.operands[0]  # a copy is a loop over the array
        address, record, class_ = (
            self.value(whole),
            self.types.record(type_),
            self.classes.of(type_),
        )
        fields = record.fields if record else ()
        has_getter = class_ and any(self.syntax.name(each) == "get" for each in class_.methods)
        for index, name in enumerate(names):
            bound = self.type_of(name)
            if isinstance(type_, Array):
                part = address
            elif len(fields) == len(names) and not has_getter:
                place = Place(fields[index].type, address, fields[index])
                is_reference = self.types.holds_reference(fields[index])
                part = (self.read if is_reference else self.address_of)(place, name)
            elif self.classes.is_standard(type_):
                part = self.held(bound, name).base
            else:
                unknown = Opaque(
                    out.new(pointer_to(bound)), out.current, (address,), self.site(name)
                )
                part = self.emit(unknown)
            place = self.variable(name)
            is_global = self.named(name).symbol is not None
            self.write(place, self.read(Place(bound, part), name) if is_global else part, name)


def _unknown_condition(loop: Node) -> Node:
    test = Node(loop.row, [], loop.index)
    test.kind = kinds.FLOATING
    return test
