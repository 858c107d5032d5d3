"""C++ functions to the IR's, with those that stand for calls which the text does not show."""

from collections.abc import Iterator

from memshift.core.sites import Span
from memshift.csource.tree import SourceTree
from memshift.frontend import kinds
from memshift.frontend.cxx.calls import DELETE
from memshift.frontend.cxx.classes import Class
from memshift.frontend.cxx.obstacles import Obstacles
from memshift.frontend.cxx.preparation import Prepared
from memshift.frontend.cxx.statements import Statements
from memshift.frontend.cxx.symbols import of_type
from memshift.frontend.libclang import Cursor
from memshift.frontend.lowering import Place
from memshift.frontend.syntax import Node, Syntax
from memshift.ir.declarations import Symbol
from memshift.ir.functions import Function
from memshift.ir.layout_uses import FieldUse, Measure
from memshift.ir.ops import NOTHING, Value
from memshift.ir.types import VOID, Array, Integer, Type, as_value, pointer_to

FUNCTIONS = (*kinds.CALLABLES, kinds.FUNCTION_TEMPLATE)


def body_of(node: Node) -> Node | None:
    bodies = (child for child in node.children if child.kind in kinds.STATEMENTS)
    return next(bodies, None) if node.kind in FUNCTIONS else None


class Functions(Statements):
    def __init__(self, syntax: Syntax, tree: SourceTree) -> None:
        super().__init__(syntax, tree)
        self.exposed, self.borrowers = {}, {DELETE.name, DELETE.name + "[]"}
        self.obstacles = Obstacles(self)

    def start(self, prepared: Prepared, declaration: Cursor) -> None:
        self.begin(prepared.nodes)
        self.captures = prepared.captures
        self.captured = {name.declaration for names in self.captures.values() for name in names}
        scopes = self.scopes
        self.in_template = scopes.is_pattern(declaration) or scopes.is_instantiated(declaration)
        self.returns_reference = False
        classes = (each for each in scopes.around(declaration) if each.kind in kinds.CLASSES)
        owner = next((each for each in classes if not scopes.is_lambda(each)), None)
        self.this_class = self.types.struct(owner) if owner else None

    def lower(self, prepared: Prepared, span: Span) -> Function | None:
        """None for a declaration that holds nothing of interest."""
        node = prepared.nodes[-1]
        self.start(prepared, node.cursor)
        if node.kind in FUNCTIONS:
            self._default_arguments(node)
        body = body_of(node)
        is_defaulted = node.kind in kinds.CALLABLES and self._is_defaulted_late(node.cursor)
        if body or is_defaulted:
            return self._define_cxx(node, body or node, span, prepared.nodes)
        if node.kind not in FUNCTIONS:
            self._declare(node)
        self._sweep(prepared.nodes)
        return self.finish(None, node, span) if self.out.ops or self.out.layout_uses else None

    def _declare(self, node: Node) -> None:
        if node.kind in kinds.CLASSES:  # its fields' defaults are lowered with the class
            for child in node.children:
                if child.kind in (kinds.VARIABLE, *kinds.CLASSES):
                    self._declare(child)
        else:
            self.statement(node)

    def _is_defaulted_late(self, function: Cursor) -> bool:
        """Other units see only a declaration of it, and call that."""
        first = self.clang.getCanonicalCursor(function)
        return self.classes.is_memberwise(function) and not self.classes.is_memberwise(first)

    def _default_arguments(self, node: Node) -> None:
        for index, parameter in enumerate(self.parameters_of(node)):
            if self._has_default(parameter) and parameter.operands and node.kind in kinds.CALLABLES:
                default = parameter.operands[-1]
                value = (
                    self.address(default) if self.is_reference(parameter) else self.value(default)
                )
                self.write(self.default_place(node.cursor, index, parameter), value, parameter)

    def _has_default(self, parameter: Node) -> bool:
        return self.clang.Cursor_getVarDeclInitializer(parameter.cursor).kind in kinds.EXPRESSIONS

    def bind_parameter(self, parameter: Node) -> Value:
        self.declared.add(parameter.declaration)
        self.note_container(parameter)
        if self._has_default(parameter):
            parameter = self.syntax.leaf(parameter.cursor)
        if not self.classes.of(type_ := self.named(parameter).type):
            return super().bind_parameter(parameter)
        self.note_variable(parameter, "a parameter passed by value")
        value = self.out.new(as_value(type_))
        if self.types.has_trailing_array(type_):
            self.write(self.variable(parameter), value, parameter)
        else:  # the caller has made the copy, and destroys it
            self.addresses[parameter.declaration] = value
        return value

    def _bind_this(self, function: Cursor) -> list[Value]:
        owner = self.scopes.class_of(function)
        if owner is None:
            return []
        self.this = self.out.new(pointer_to(self.types.of_cursor(owner)))
        return [self.this]

    def _define_cxx(self, node: Node, body: Node, span: Span, nodes: list[Node]) -> Function:
        cursor, parameters = node.cursor, self.parameters_of(node)
        written = self.clang.getResultType(self.clang.getCursorType(cursor))
        self.result, self.returns_reference = (
            self.types.of(written),
            self.types.is_reference(written),
        )
        this = self._bind_this(cursor)
        values = [*this, *map(self.bind_parameter, parameters)]
        class_ = self.classes.of(self.this_class or VOID) if this else None
        if node.kind == kinds.DESTRUCTOR and class_:
            self.destroy_parts(class_, self.this, node)
        elif body is node and class_ and parameters:
            self.copy(self.this, values[1], class_.type, node, by_method=True)
        elif this and node.kind in (kinds.CONSTRUCTOR, kinds.FUNCTION_TEMPLATE):
            self._member_initializers(node, class_)
        if body is not node:
            self.statement(body)
        self.leave(self.this if body is node and self.returns_reference else NOTHING, body)
        self._sweep(nodes)
        function = self.finish(self.symbol(cursor), node, span)
        function.parameters, function.result = tuple(values), self.result
        self.describe(function, node, parameters, body)
        function.parameter_names = ("this",) * len(this) + function.parameter_names
        function.needs_cxx = self._needs_cxx(node, parameters)
        return function

    def _needs_cxx(self, node: Node, parameters: list[Node]) -> bool:
        return (
            self.scopes.parent(node.cursor) is not None
            or self.in_template
            or self.returns_reference
            or not self.syntax.name(node.cursor).isidentifier()
            or any(map(self.is_reference, parameters))
            or any(map(self._has_default, parameters))
        )

    def _member_initializers(self, node: Node, class_: Class | None) -> None:
        given: set[object] = set()
        for previous, child in zip([node, *node.children], node.children, strict=False):
            if child.kind not in kinds.EXPRESSIONS:
                continue
            field = (
                self.types.field_named_by(previous) if previous.kind == kinds.FIELD_NAME else None
            )
            type_ = self.type_of(child)
            if field:
                given.add(field)
                if field.trailing:
                    use = FieldUse(field.owner, field.name, self.site(previous), "other")
                    self.out.layout_uses.append(use)
                self.initialize(self.member(self.this, field, previous), child)
            elif self.types.definition(type_) and previous.kind != kinds.FIELD_NAME:
                given.add(type_)
                self.initialize(Place(type_, self.converted(self.this, type_, child)), child)
            else:
                self.value(child)
        if class_ and node.kind == kinds.CONSTRUCTOR:
            self.construct_parts(class_, self.this, node, frozenset(given))

    def _sweep(self, nodes: list[Node]) -> None:
        """An expression can stand in any type or template argument, where no value goes."""
        uses, checked = self.out.layout_uses, 0
        seen = set()
        for node in reversed(nodes):
            if node.kind == kinds.UNEXPOSED:
                names_field = any(child.kind == kinds.FIELD_NAME for child in node.children)
                matters = names_field and isinstance(self.type_of(node), Integer)
            elif node.kind in (kinds.MEMBER, kinds.NAME):
                matters = isinstance(self.type_of(node), Array)
                matters = matters and self.named(node).kind == kinds.FIELD
            else:
                matters = node.kind == kinds.SIZE_OF
            if matters:
                seen |= {u.site for u in uses[checked:] if isinstance(u, (FieldUse, Measure))}
                checked = len(uses)
                if self.site(node) not in seen and self._is_about_layout(node):
                    self.unevaluated([node])
        self.obstacles.check(nodes)

    def _is_about_layout(self, node: Node) -> bool:
        field = self.types.field_named_by(node) if node.kind in (kinds.MEMBER, kinds.NAME) else None
        return field is None or field.trailing

    def _begin_unwritten(self, declaration: Cursor) -> Node:
        node = self.syntax.leaf(declaration)
        self.start(Prepared([node]), declaration)
        return node

    def _finish_unwritten(
        self, symbol: Symbol | None, node: Node, parameters: list[Value], result: Type = VOID
    ) -> Function:
        """It has no text, so it holds no site."""
        offset = self.site(node).offset
        function = self.finish(symbol, node, (offset, offset))
        function.parameters, function.parameter_names = tuple(parameters), ("",) * len(parameters)
        function.result, function.needs_cxx = result, True
        return function

    def unseen_callers(self, function: Cursor) -> Iterator[Function]:
        """A virtual call reaches every override, as if the base's method called each."""
        clang, symbol = self.clang, self.symbol(function)
        type_ = clang.getCursorType(function)
        result = self.types.of(clang.getResultType(type_))
        for base in self.classes.overridden(function):
            node = self._begin_unwritten(function)
            if self.scopes.is_ours(base):
                taken = map(self.types.of_parameter, self.types.parameters(type_))
                values = [*self._bind_this(base), *(self.out.new(as_value(t)) for t in taken)]
                this = self.converted(self.this, pointer_to(self.this_class or VOID), node)
                self.leave(self.emit_call(symbol, [this, *values[1:]], result, node), node)
                yield self._finish_unwritten(self.symbol(base), node, values, result)
            elif not self.scopes.is_standard(base):
                callback = self.function_address(function, node)
                self.emit_call(self.symbol(base), [callback], VOID, node)
                yield self._finish_unwritten(None, node, [])
        if symbol.name.startswith(("operator new", "operator delete")):
            node = self._begin_unwritten(function)
            heap, rest = self.own_heap(node), [NOTHING] * (len(self.types.parameters(type_)) - 1)
            if result is VOID:
                self.emit_call(symbol, [self.read(heap, node), *rest], VOID, node)
            else:
                self.write(heap, self.emit_call(symbol, [NOTHING, *rest], result, node), node)
            yield self._finish_unwritten(None, node, [])

    def field_default(self, class_: Class, prepared: Prepared) -> Function:
        """Every constructor calls these."""
        node = prepared.nodes[-1]
        self.start(prepared, node.cursor)
        self.this = self.out.new(pointer_to(class_.type))
        field, default = self.types.field_named_by(node), node.operands[-1]
        is_bound = isinstance(self.type_of(default), Integer) and isinstance(
            self.type_of(node), Array
        )
        if field and not is_bound:
            self.initialize(Place(field.type, self.this, field), default)
        self._sweep(prepared.nodes)
        function = self._finish_unwritten(of_type("defaults", class_.type), node, [self.this])
        function.span = self.syntax.span(node.cursor)[1]
        return function

    def library_use(self, class_: Class) -> Function:
        """All that the library may do with the objects of a class that it is given."""
        node = self._begin_unwritten(class_.definition)
        for method in filter(self.classes.is_called_unseen, class_.methods):
            self.call_unseen(method, self.syntax.leaf(method))
        address = self.held(class_.type, node).base
        self.construct_by_default(address, class_.type, node)
        self.destroy(address, class_.type, node)
        for part in self.class_parts(class_, address, node):
            if part.field is None:
                self.give(part.base, part.type, node)
            else:
                self.may_copy(self.address_of(part, node), part.type, node)
        return self._finish_unwritten(None, node, [])
