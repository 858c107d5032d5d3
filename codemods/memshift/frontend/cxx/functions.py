"""C++ functions, classes and templates to facts."""

from ctypes import POINTER, byref, c_uint

from memshift.facts import (
    Access,
    Argument,
    Call,
    Declared,
    Function,
    Holder,
    Measure,
    Signature,
    Span,
    Templates,
)
from memshift.frontend import kinds
from memshift.frontend.cxx.obstacles import Obstacles
from memshift.frontend.cxx.preparation import prepare
from memshift.frontend.cxx.recorder import CxxRecorder
from memshift.frontend.cxx.statements import Statements
from memshift.frontend.libclang import Cursor
from memshift.frontend.syntax import Node

_BODIES = (kinds.BLOCK, kinds.TRY)
_FUNCTIONS = (*kinds.CALLABLES, kinds.FUNCTION_TEMPLATE)
_NAMED = (kinds.FIELD, kinds.TYPEDEF, kinds.ALIAS, kinds.VARIABLE)
_OWN_HEAP = "k:operator new"


class Functions(Statements):
    def __init__(self, out: CxxRecorder) -> None:
        super().__init__(out)
        self.templates = Templates({}, set())
        self.names: list[Holder] = []
        self._obstacles = Obstacles(out)
        self._initialized: set[str] = set()

    def top_level(self, node: Node, path: str, span: Span) -> None:
        """`span` is that of the outermost declaration: a twin may be defined before it."""
        pending = [(node, False)]
        for each, in_pattern in pending:
            in_pattern = in_pattern or self.out.scopes.is_pattern(each.cursor)
            pending += [(inner, in_pattern) for inner in prepare(self.out, each)]
            self._lower(each, path, span, in_pattern)
            pending += [(field, False) for field in self._instantiated_fields()]

    def _lower(self, node: Node, path: str, span: Span, is_pattern: bool) -> None:
        out = self.out
        out.function, out.scope, self.this = "", "@" + path, None
        body = next((child for child in node.children if child.kind in _BODIES), None)
        if node.kind in _FUNCTIONS:
            self._declare(node, path, span)
        before = len(out.facts)
        if node.kind in _FUNCTIONS and body:
            self._define(node, body, span)
        elif node.kind == kinds.FIELD:
            self._other_declaration(node)
        elif node.kind not in _FUNCTIONS:
            super().top_level(node, path, span)
        self._sweep(node, before)
        self._obstacles.check(node)
        for each in node.walk() if node.kind not in _FUNCTIONS else ():
            if each.kind in _NAMED:
                self._note_name(each.cursor, path)
        if body and is_pattern:
            self.templates.patterns[out.syntax.start(body.cursor)] = out.facts[before:]
            del out.facts[before:]
        elif body:
            self.templates.instantiated.add(out.syntax.start(body.cursor))

    def _note_name(self, cursor: Cursor, path: str) -> None:
        """Code under an inactive `#if` can reach a header through it."""
        type_ = self.clang.getCursorType(cursor)
        name, own = self.out.syntax.name(cursor), self.out.types.of(type_)
        is_type = cursor.kind in (kinds.TYPEDEF, kinds.ALIAS)
        if "{" in own and name.isidentifier():
            self.names.append(Holder(name, own, path, "typedef" if is_type else "value"))
            held = sorted(self.library.contents(type_).pointers) if "<" in own else []
            self.names += [Holder(name, each, path, "value") for each in held if "{" in each]

    def _sweep(self, top: Node, first_fact: int) -> None:
        """An expression can stand in any type or template argument, where no value goes."""
        out = self.out
        seen = {f.site for f in out.facts[first_fact:] if isinstance(f, Access | Measure)}
        for node in top.walk():
            is_offset = node.kind == kinds.UNEXPOSED and any(
                child.kind == kinds.FIELD_NAME for child in node.children
            )
            is_measure = node.kind == kinds.SIZE_OF or (is_offset and self.type_of(node)[0] == "i")
            is_array = node.kind == kinds.MEMBER and self.type_of(node)[0] == "["
            if (is_measure or is_array) and out.syntax.site(node.cursor) not in seen:
                self.unevaluated([node])
            elif node.kind in (kinds.NAME, kinds.FIELD_NAME):
                self._field_by_name(node)

    def _field_by_name(self, node: Node) -> None:
        """As in `sizeof(T::array)`, `.array = {...}` or a constructor's `array{...}`."""
        out = self.out
        declaration = self.clang.getCursorReferenced(node.cursor)
        in_offsetof = node.kind == kinds.FIELD_NAME and self.type_of(node.user())[0] == "i"
        if declaration.kind == kinds.FIELD and not in_offsetof:
            _, name, record, trailing = out.field(declaration)
            if trailing and (node.kind == kinds.NAME or node.user().kind == kinds.CONSTRUCTOR):
                out.facts.append(Access(record, name, out.syntax.site(node.cursor), "other"))

    def _parameters(self, node: Node) -> list[Node]:
        count = self.clang.Cursor_getNumArguments(node.cursor)
        written = [child for child in node.children if child.kind == kinds.PARAMETER]
        if count < 0 or count == len(written):
            return written
        cursors = (self.clang.Cursor_getArgument(node.cursor, index) for index in range(count))
        return [Node(cursor, node) for cursor in cursors]

    def _passed_types(self, function: Cursor) -> list[str]:
        types, owner = self.out.types, self.out.scopes.class_of(function)
        declared = map(types.of_parameter, types.parameters(self.clang.getCursorType(function)))
        return ["*" + types.record_name(owner), *declared] if owner else list(declared)

    def _declare(self, node: Node, path: str, span: Span) -> None:
        out, clang = self.out, self.clang
        name, passed = out.function_name(node.cursor), self._passed_types(node.cursor)
        written = out.types.parameters(clang.getCanonicalType(clang.getCursorType(node.cursor)))
        first = len(passed) - len(written)
        read_only = tuple(
            index
            for index, parameter in enumerate(written, first)
            if clang.isConstQualifiedType(clang.getPointeeType(parameter))
        )
        if "#" in name or "@" not in name:
            out.facts.append(Declared(name, path, read_only, self.type_of(node), tuple(passed)))
        self._note_name(node.cursor, path)
        for index, parameter in enumerate(self._parameters(node), first):
            for default in parameter.operands[-1:] if self._has_default(parameter) else ():
                out.flow(self.passed_as(passed[index], default), (f"p:{index}:{name}",))
        if clang.CXXMethod_isPureVirtual(node.cursor):
            site, names = out.syntax.site(node.cursor), ("",) * len(passed)
            out.facts.append(Function(name, site, span, names, needs_cxx=True))
        if node.kind == kinds.METHOD:
            self._override(node, name, passed)

    def _has_default(self, parameter: Node) -> bool:
        return bool(
            self.clang.Cursor_getVarDeclInitializer(parameter.cursor).kind in kinds.EXPRESSIONS
        )

    def _override(self, node: Node, name: str, passed: list[str]) -> None:
        """A virtual call reaches every override, as if the base's method called each."""
        out, clang = self.out, self.clang
        bases, count = POINTER(Cursor)(), c_uint()
        clang.getOverriddenCursors(node.cursor, byref(bases), byref(count))
        site = out.syntax.site(node.cursor)
        type_ = out.types.of(clang.getResultType(clang.getCursorType(node.cursor)))
        for base in (out.function_name(bases[index]) for index in range(count.value)):
            arguments = tuple(
                Argument((out.typed(f"p:{i}:{base}", each),) if i and each[0] in "*i" else (), each)
                for i, each in enumerate(passed)
            )
            result = out.typed(f"t:{site.offset}:{name}:{base}", type_)
            out.facts.append(Call(result, name, (), arguments, type_, site, base))
            out.flow((result,) if type_[0] in "*i" else (), (out.typed("r:" + base, type_),))
        if count.value:
            clang.disposeOverriddenCursors(bases)

    def _define(self, node: Node, body: Node, span: Span) -> None:
        out, clang, cursor = self.out, self.clang, node.cursor
        name = out.function = out.scope = out.function_name(cursor)
        type_, parameters = clang.getCursorType(cursor), self._parameters(node)
        self.result = out.types.of(clang.getResultType(type_))
        out.typed("r:" + name, self.result)
        names = ["this"] if self._bind_this(node) else []
        for index, parameter in enumerate(parameters, len(names)):
            written = clang.getCursorType(parameter.cursor)
            declared = out.types.of_parameter(written)
            out.named_instance(declared, parameter.cursor, "a parameter passed by value")
            if declared[0] in "*i":
                passed = out.typed(f"p:{index}:{name}", declared)
                out.flow((passed,), (out.variable(parameter.cursor),))
            self.note_container(parameter, self.library.contents(written).pointers - {declared})
            names.append(out.syntax.name(parameter.cursor))
        spellings = tuple(out.types.spelling(clang.getCursorType(p.cursor)) for p in parameters)
        variadic = out.types.is_variadic(type_)
        signature = Signature(out.types.spelling(clang.getResultType(type_)), spellings, variadic)
        statements = (s for s in body.children if s.kind != kinds.DECLARATION_STATEMENT)
        first = next((out.syntax.start(statement.cursor) for statement in statements), None)
        out.facts.append(
            Function(name, out.syntax.site(cursor), span, tuple(names), self.result, variadic,
                     signature, first, self._needs_cxx(node, parameters))
        )  # fmt: skip
        self._link_unseen_callers(node)
        self._member_initializers(node)
        self.statement(body)

    def _needs_cxx(self, node: Node, parameters: list[Node]) -> bool:
        scopes, clang = self.out.scopes, self.clang
        types = [clang.getCanonicalType(clang.getCursorType(p.cursor)) for p in parameters]
        return (
            scopes.parent(node.cursor) is not None
            or scopes.is_instantiated(node.cursor)
            or not self.out.syntax.name(node.cursor).isidentifier()
            or any(type_.kind in kinds.REFERENCES for type_ in types)
            or any(map(self._has_default, parameters))
        )

    def _bind_this(self, node: Node) -> bool:
        """Returns whether it is a parameter. A lambda shares that of the method around it."""
        out, scopes = self.out, self.out.scopes
        if owner := scopes.class_of(node.cursor):
            type_ = "*" + out.types.record_name(owner)
            self.this = (out.typed(f"l:this:0:{out.function}", type_), type_)
            out.flow((out.typed(f"p:0:{out.function}", type_),), self.this[:1])
            if any(each.kind == kinds.LAMBDA for each in node.walk()):
                out.flow(self.this[:1], self._shared_this(owner)[:1])
            return True
        classes = (s for s in scopes.around(node.cursor) if s.kind in kinds.CLASSES)
        if owner := next((each for each in classes if not scopes.is_lambda(each)), None):
            self.this = self._shared_this(owner)
        return False

    def _shared_this(self, owner: Cursor) -> tuple[str, str]:
        type_ = "*" + self.out.types.record_name(owner)
        return self.out.typed(f"k:this:{type_}", type_), type_

    def _link_unseen_callers(self, node: Node) -> None:
        out, name = self.out, self.out.syntax.name(node.cursor)
        is_generic = node.kind == kinds.CONSTRUCTOR and out.scopes.is_instantiated(node.cursor)
        if name == "operator()" or is_generic:
            self.library.may_call(node, node.cursor)
        elif name.startswith("operator new"):
            out.flow(("r:" + out.function,), (out.typed(_OWN_HEAP, "*void"),))
        elif name.startswith("operator delete"):
            out.flow((out.typed(_OWN_HEAP, "*void"),), (f"p:0:{out.function}",))

    def _member_initializers(self, node: Node) -> None:
        if self.out.syntax.name(node.cursor).startswith("operator") or not self.this:
            return
        for previous, child in zip([node, *node.children], node.children, strict=False):
            if child.kind in kinds.EXPRESSIONS and previous.kind == kinds.FIELD_NAME:
                self._initialize_field(self.clang.getCursorReferenced(previous.cursor), child)
            elif child.kind in kinds.EXPRESSIONS and node.kind == kinds.CONSTRUCTOR:
                self.values(child)

    def _initialize_field(self, field: Cursor, value: Node) -> None:
        self.initialize(self.out.field(field)[0], self.out.types.of_cursor(field), value)

    def _other_declaration(self, node: Node) -> None:
        if node.kind == kinds.VARIABLE:
            self._variable(node)
        elif node.kind == kinds.FIELD and node.operands and self._has_initializer(node):
            self._initialize_field(node.cursor, node.operands[-1])
        else:
            if node.kind == kinds.CLASS:
                self.out.types.record_name(node.cursor)
            super()._other_declaration(node)

    def _has_initializer(self, field: Node) -> bool:
        """The other expressions in a field's declaration are bounds and widths."""
        return self.type_of(field.operands[-1])[0] != "i" or (
            self.type_of(field)[0] == "i" and not self.clang.Cursor_isBitField(field.cursor)
        )

    def _instantiated_fields(self) -> list[Node]:
        """libclang lists no members for a class that is made from a template."""
        out = self.out
        found: list[Node] = []
        for type_, definition in self._obstacles.take_instantiated():
            if type_ not in self._initialized:
                self._initialized.add(type_)
                found += map(out.syntax.tree, out.types.fields_of(definition))
        return found
