"""What C++ can do with a struct's type that depends on its layout, and that has no rewrite."""

import re
from collections.abc import Iterator

from memshift.facts import Site, plain_name, stored_type
from memshift.frontend import kinds
from memshift.frontend.cxx.library import OWNERS, is_own_deleter
from memshift.frontend.cxx.recorder import CxxRecorder
from memshift.frontend.libclang import Cursor
from memshift.frontend.syntax import Node

_MEASURING = (b"sizeof", b"offsetof", b"__builtin_offsetof")
_BUILT_IN = frozenset(
    b"bool char short int long signed unsigned float double void wchar_t char16_t char32_t".split()
)
# These name a type without ever holding or measuring one.
_TRAITS = ("is_", "remove_", "add_", "enable_if", "conditional", "decay", "reference_wrapper")


class Obstacles:
    def __init__(self, out: CxxRecorder) -> None:
        self._out, self._clang, self._types = out, out.clang, out.types
        self._checked: set[str] = set()
        self._instantiated: list[tuple[str, Cursor]] = []

    def take_instantiated(self) -> list[tuple[str, Cursor]]:
        """The project's classes that were made from templates, since the last time."""
        found, self._instantiated = self._instantiated, []
        return found

    def check(self, top: Node) -> None:
        out = self._out
        is_generic = top.kind in kinds.CALLABLES and out.scopes.is_instantiated(top.cursor)
        for node in top.walk():
            if node.kind not in kinds.EXPRESSIONS and node.kind not in kinds.DECLARATIONS:
                continue
            type_ = self._types.of_node(node)
            record = type_.lstrip("*[")
            if record[:1] == "{" and record not in self._checked:
                self._check_class(record, out.syntax.site(node.cursor))
            if node.kind == kinds.SIZE_OF and is_generic and not node.operands:
                self._check_size(top.cursor, node)
            elif node.kind == kinds.NAME and node.children:
                self._check_variable_template(node)
            elif self._types.has_trailing_array(type_):
                self._check_object(node, type_, is_generic)

    def _block(self, code: str, type_: str, node: Node, message: str) -> None:
        self._out.obstacle(code, type_, self._out.syntax.site(node.cursor), message)

    def _check_object(self, node: Node, type_: str, is_generic: bool) -> None:
        if node.kind == kinds.VARIABLE and is_generic:
            self._block("template-conflict", type_, node, "a template declares one by value")
        elif node.kind == kinds.CALL and node.user().kind not in (kinds.VARIABLE, kinds.NEW):
            callee = self._clang.getCursorReferenced(node.cursor)
            result = self._types.of(self._clang.getResultType(self._clang.getCursorType(callee)))
            if result != "*" + type_:
                self._block("copied-object", type_, node, "a temporary is made")

    def _check_class(self, type_: str, site: Site) -> None:
        self._checked.add(type_)
        out, definition = self._out, self._types.definition(type_)
        if definition is None:
            return
        name, given = plain_name(type_).partition("<")[0], self._given(definition)
        if not out.scopes.is_ours(definition):
            self._check_library_class(name, definition, site)
            return
        home = out.syntax.site(definition)
        for base in self._types.bases(definition):
            is_parameter = base == "?" and self._derives_from_parameter(definition)
            for record in given if is_parameter else [base]:
                out.obstacle("derived-class", record, home, f"`{name}` is derived from it")
        if out.scopes.is_instantiated(definition):
            self._instantiated.append((type_, definition))
            if given and (place := self._measure_outside_methods(definition)):
                for record in given:
                    message = f"the template `{name}` may measure it"
                    out.obstacle("template-conflict", record, place, message)
        if self._types.has_trailing_array(type_) and (why := self._unlike_c(definition)):
            out.obstacle("cxx-class", type_, home, why)

    def _check_library_class(self, name: str, definition: Cursor, site: Site) -> None:
        out = self._out
        is_standard = out.scopes.is_standard(definition)
        arguments = list(self._types.arguments(definition))
        if is_standard and name == "unique_ptr" and not is_own_deleter(out, arguments[1]):
            message = "`std::unique_ptr` owns a header, with no deleter of the project's own"
            out.obstacle("smart-pointer", self._types.of(arguments[0]), site, message)
        for index, argument in enumerate(arguments):
            type_ = self._types.of(argument)
            inner = type_.lstrip("*[")
            if inner[:1] == "{" and inner not in self._checked:
                self._check_class(inner, site)
            is_owned = is_standard and name in OWNERS and index == 0 and type_[0] == "{"
            if not is_owned and not (is_standard and name.startswith(_TRAITS)):
                message = f"`{out.scopes.qualified_name(definition)}` holds it by value"
                out.obstacle("copied-object", stored_type(type_), site, message)

    def _given(self, declaration: Cursor) -> list[str]:
        """The structs with a trailing array that a template's arguments name."""
        given = (self._types.of(each).lstrip("*[") for each in self._types.arguments(declaration))
        return [type_ for type_ in given if type_ and self._types.has_trailing_array(type_)]

    def _derives_from_parameter(self, definition: Cursor) -> bool:
        syntax = self._out.syntax
        pattern = self._clang.getSpecializedCursorTemplate(definition)
        bases = (child for child in syntax.children(pattern) if child.kind == kinds.BASE)
        return any(
            all(part.kind != kinds.TEMPLATE_NAME for part in syntax.children(base))
            for base in bases
        )

    def _measure_outside_methods(self, definition: Cursor) -> Site | None:
        """libclang does not show what a class's constants and bounds come to."""
        syntax = self._out.syntax
        pattern = self._clang.getSpecializedCursorTemplate(definition)
        members = syntax.children(pattern) if pattern.kind in kinds.DECLARATIONS else []
        data = (m for m in members if m.kind not in (*kinds.CALLABLES, kinds.FUNCTION_TEMPLATE))
        sizes = (n for m in data for n in syntax.tree(m).walk() if n.kind == kinds.SIZE_OF)
        open_ = (size for size in sizes if syntax.integer(size.cursor) is None)
        return next((syntax.site(size.cursor) for size in open_), None)

    def _check_size(self, function: Cursor, size: Node) -> None:
        """In an instantiation, libclang does not say which type `sizeof(T)` measures."""
        words = set(self._operand_text(size))
        if size.children or words & _BUILT_IN or words & {b"*", b"alignof", b"noexcept"}:
            return
        value, given = self._out.syntax.integer(size.cursor), self._given(function)
        # Nor does it list the arguments of a member template, or those in a pack.
        identity = self._out.scopes.identity(function)
        arguments = set(re.findall(r"\w+", identity[identity.find("<") : identity.rfind(">#")]))
        for record in self._types.all_records():
            is_given = record.type in given or plain_name(record.type) in arguments
            if is_given and (value in (None, record.size) or b"[" in words):
                message = "a template measures it as `sizeof(T)`"
                self._block("template-conflict", record.type, size, message)

    def _operand_text(self, size: Node) -> Iterator[bytes]:
        site = self._out.syntax.site(size.cursor)
        if site.spelled_path in self._out.tree:
            for token in self._out.tree[site.spelled_path].tokens(site.spelled_offset):
                if token.text == b")":
                    return
                yield token.text

    def _check_variable_template(self, name: Node) -> None:
        declaration = self._clang.getCursorReferenced(name.cursor)
        is_variable = declaration.kind in (kinds.VARIABLE, kinds.OTHER_DECLARATION)
        if is_variable and self._out.scopes.is_ours(declaration):
            pattern = self._out.syntax.span(declaration)
            text = self._out.tree.texts.get(pattern[0])
            if text and any(word in text.code[slice(*pattern[1])] for word in _MEASURING):
                own = self._out.scopes.parent(declaration)
                for child in name.children:
                    type_ = self._types.of_node(child) if child.kind == kinds.TYPE_NAME else "?"
                    if own is None or type_ != self._types.of_cursor(own):
                        self._block(
                            "template-conflict", type_, name, "a variable template measures it"
                        )

    def _unlike_c(self, definition: Cursor) -> str:
        scopes = self._out.scopes
        if scopes.is_instantiated(definition):
            return "it is made from a template"
        if any(scope.kind == kinds.NAMESPACE for scope in scopes.around(definition)):
            return "it is defined in a namespace"
        if definition.kind == kinds.CLASS or self._types.bases(definition):
            return "it is a class, or has a base class"
        members = self._out.syntax.children(definition)
        is_built = any(m.kind in (kinds.CONSTRUCTOR, kinds.DESTRUCTOR) for m in members)
        if is_built or not self._clang.isPODType(self._clang.getCursorType(definition)):
            return "it has a constructor, a destructor or a virtual method"
        return ""
