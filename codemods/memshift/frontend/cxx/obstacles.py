"""What C++ can do with a struct's type that depends on its layout, and that has no rewrite."""

import re
from collections.abc import Iterator

from memshift.core.sites import Site
from memshift.frontend import kinds
from memshift.frontend.cxx.classes import Class
from memshift.frontend.cxx.contents import OWNERS
from memshift.frontend.cxx.symbols import Symbols
from memshift.frontend.cxx.temporaries import is_assigned
from memshift.frontend.libclang import Cursor
from memshift.frontend.syntax import Node
from memshift.ir.layout_uses import LayoutUse, Unsupported
from memshift.ir.types import Array, Pointer, Struct, Type, element_of

_MEASURING = (b"sizeof", b"offsetof", b"__builtin_offsetof")
_BUILT_IN = frozenset(
    b"bool char short int long signed unsigned float double void wchar_t char16_t char32_t".split()
)
# These name a type without ever holding or measuring one.
_TRAITS = ("is_", "remove_", "add_", "enable_if", "conditional", "decay", "reference_wrapper")


def _innermost(type_: Type) -> Type:
    while isinstance(type_, (Pointer, Array)):
        type_ = type_.target if isinstance(type_, Pointer) else type_.element
    return type_


class Obstacles:
    def __init__(self, at: Symbols) -> None:
        self._at, self._clang, self._types = at, at.clang, at.types
        self._syntax, self._scopes = at.syntax, at.scopes
        self._checked: set[Type] = set()
        self.of_classes: list[LayoutUse] = []
        """Those that belong to a type, and not to the function in which it was first met."""
        self.classes: list[Class] = []
        """The project's, in the order in which they were met."""

    def check(self, nodes: list[Node]) -> None:
        top = nodes[-1]
        is_generic = top.kind in kinds.CALLABLES and self._scopes.is_instantiated(top.cursor)
        for node in reversed(nodes):
            if node.kind not in kinds.EXPRESSIONS and node.kind not in kinds.DECLARATIONS:
                continue
            type_ = self._types.of_node(node)
            if type_ not in self._checked:
                self._check_type(type_, self._at.site(node))
            if node.kind == kinds.SIZE_OF and is_generic and not node.operands:
                self._check_size(top.cursor, node)
            elif node.kind == kinds.NAME and node.children:
                self._check_variable_template(node)
            elif self._types.has_trailing_array(type_):
                self._check_object(node, type_, is_generic)

    def _block_type(self, code: str, type_: Type, site: Site, message: str) -> None:
        stored = element_of(type_)
        if isinstance(stored, Struct) and self._types.may_have_array(stored):
            self.of_classes.append(Unsupported(code, stored, site, message))

    def _check_object(self, node: Node, type_: Type, is_generic: bool) -> None:
        clang = self._clang
        if node.kind == kinds.VARIABLE and is_generic:
            self._at.unsupported(
                "template-conflict", type_, node, "a template declares one by value"
            )
        elif node.kind == kinds.CALL and node.user().kind not in (kinds.VARIABLE, kinds.NEW):
            callee = clang.getCursorReferenced(node.cursor)
            if callee.kind == kinds.CONSTRUCTOR and is_assigned(self._at, node):
                return
            if not self._types.is_reference(clang.getResultType(clang.getCursorType(callee))):
                self._at.unsupported("copied-object", type_, node, "a temporary is made")

    def _check_type(self, type_: Type, site: Site) -> None:
        record = _innermost(type_)
        is_new = record not in self._checked
        self._checked |= {type_, record}
        if not is_new or not isinstance(record, Struct):
            return
        if class_ := self._at.classes.of(record):
            self._check_class(class_)
        elif definition := self._types.definition(record):
            self._check_library_class(record.name, definition, site)

    def _check_class(self, class_: Class) -> None:
        self.classes.append(class_)
        name, definition = class_.type.name, class_.definition
        home = self._syntax.site(definition)
        for base in class_.bases:
            self._block_type("derived-class", base, home, f"`{name}` is derived from it")
            self._check_type(base, home)
        given = self._given(definition)
        if given and (place := self._measure_outside_methods(definition)):
            for record in given:
                message = f"the template `{name}` may measure it"
                self._block_type("template-conflict", record, place, message)
        if self._types.has_trailing_array(class_.type) and (why := self._unlike_c(class_)):
            self._block_type("cxx-class", class_.type, home, why)
        described = self._types.record(class_.type)
        for field in described.fields if described else ():
            self._check_type(field.type, home)

    def _check_library_class(self, name: str, definition: Cursor, site: Site) -> None:
        is_standard = self._scopes.is_standard(definition)
        arguments = list(self._types.arguments(definition))
        if is_standard and name == "unique_ptr" and not self._at.reach.is_own_deleter(arguments[1]):
            message = "`std::unique_ptr` owns a header, with no deleter of the project's own"
            self._block_type("smart-pointer", self._types.of(arguments[0]), site, message)
        for index, type_ in enumerate(map(self._types.of, arguments)):
            self._check_type(type_, site)
            is_owned = is_standard and name in OWNERS and index == 0 and isinstance(type_, Struct)
            if not is_owned and not (is_standard and name.startswith(_TRAITS)):
                message = f"`{self._scopes.qualified_name(definition)}` holds it by value"
                self._block_type("copied-object", type_, site, message)

    def _given(self, declaration: Cursor) -> list[Type]:
        """The structs with a trailing array that a template's arguments name."""
        given = (_innermost(self._types.of(each)) for each in self._types.arguments(declaration))
        return list(filter(self._types.has_trailing_array, given))

    def _measure_outside_methods(self, definition: Cursor) -> Site | None:
        """libclang does not show what a class's constants and bounds come to."""
        syntax = self._syntax
        pattern = self._clang.getSpecializedCursorTemplate(definition)
        members = syntax.children(pattern) if pattern.kind in kinds.DECLARATIONS else []
        data = (m for m in members if m.kind not in (*kinds.CALLABLES, kinds.FUNCTION_TEMPLATE))
        sizes = (n for m in data for n in syntax.tree(m).walk() if n.kind == kinds.SIZE_OF)
        return next((syntax.site_of(size) for size in sizes if size.constant is None), None)

    def _check_size(self, function: Cursor, size: Node) -> None:
        """In an instantiation, libclang does not say which type `sizeof(T)` measures."""
        words = set(self._operand_text(size))
        if size.children or words & _BUILT_IN or words & {b"*", b"alignof", b"noexcept"}:
            return
        given = self._given(function)
        # Nor does it list the arguments of a member template, or those in a pack.
        identity = self._scopes.identity(function)
        arguments = set(re.findall(r"\w+", identity[identity.find("<") : identity.rfind(">#")]))
        for record in self._types.all_records():
            is_given = record.type in given or record.type.name in arguments
            if is_given and (size.constant in (None, record.size) or b"[" in words):
                message = "a template measures it as `sizeof(T)`"
                self._at.unsupported("template-conflict", record.type, size, message)

    def _operand_text(self, size: Node) -> Iterator[bytes]:
        site, tree = self._at.site(size), self._at.tree
        if site.spelled_path in tree:
            for token in tree[site.spelled_path].tokens(site.spelled_offset):
                if token.text == b")":
                    return
                yield token.text

    def _check_variable_template(self, name: Node) -> None:
        declaration = self._clang.getCursorReferenced(name.cursor)
        is_variable = declaration.kind in (kinds.VARIABLE, kinds.OTHER_DECLARATION)
        if not is_variable or not self._scopes.is_ours(declaration):
            return
        path, span = self._syntax.span(declaration)
        code = self._at.tree[path].code[slice(*span)] if path in self._at.tree else b""
        if not any(word in code for word in _MEASURING):
            return
        own = self._scopes.parent(declaration)
        for child in name.children:
            type_ = self._types.of_node(child)
            if child.kind == kinds.TYPE_NAME and not (own and type_ is self._types.of_cursor(own)):
                self._at.unsupported(
                    "template-conflict", type_, name, "a variable template measures it"
                )

    def _unlike_c(self, class_: Class) -> str:
        scopes, definition = self._scopes, class_.definition
        if scopes.is_instantiated(definition):
            return "it is made from a template"
        outer = (each for each in scopes.around(definition) if each.kind in kinds.CLASSES)
        if not all(self._syntax.name(each).isidentifier() for each in outer):
            return "it is defined in a struct with no name"
        if definition.kind == kinds.CLASS or class_.bases:
            return "it is a class, or has a base class"
        members = self._syntax.children(definition)
        is_built = any(m.kind in (kinds.CONSTRUCTOR, kinds.DESTRUCTOR) for m in members)
        if is_built or not self._clang.isPODType(self._clang.getCursorType(definition)):
            return "it has a constructor, a destructor or a virtual method"
        return ""
