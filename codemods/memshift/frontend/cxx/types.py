"""C++ types as the IR's. A struct that C can also see is the type that C makes of it."""

from collections.abc import Iterator

from memshift.core.sites import Site
from memshift.frontend import kinds, libclang
from memshift.frontend.cxx.scopes import Scopes, digest
from memshift.frontend.libclang import Cursor
from memshift.frontend.syntax import Syntax
from memshift.frontend.types import Types
from memshift.ir.declarations import Field
from memshift.ir.types import INT, VOID_POINTER, Integer, Struct, Type, pointer_to


class CxxTypes(Types):
    def __init__(self, syntax: Syntax, scopes: Scopes) -> None:
        super().__init__(syntax)
        self._scopes = scopes
        self._references: dict[Struct, set[str]] = {}

    def _scope(self, definition: Cursor) -> str | None:
        around = self._scopes.around(definition)
        names = [self._syntax.name(each) for each in around if each.kind not in kinds.CALLABLES]
        return "".join(f"{n}::" for n in reversed(names) if n.isidentifier()) if names else None

    def _convert(self, type_: libclang.Type) -> Type:
        if type_.kind in kinds.REFERENCES:
            return pointer_to(self.of(self._clang.getPointeeType(type_)))
        if type_.kind == kinds.MEMBER_POINTER:
            return INT  # it holds no address
        if type_.kind == kinds.UNEXPOSED_TYPE and self.spelling(type_).split()[-1:] == ["char8_t"]:
            return Integer(1, False)
        return VOID_POINTER if type_.kind == kinds.NULL_POINTER else super()._convert(type_)

    def is_reference(self, type_: libclang.Type) -> bool:
        return self._clang.getCanonicalType(type_).kind in kinds.REFERENCES

    def holds_reference(self, field: Field) -> bool:
        if field.owner not in self._references:
            definition, type_of = self.definition(field.owner), self._clang.getCursorType
            cursors = self.fields_of(definition) if definition else []
            references = (each for each in cursors if self.is_reference(type_of(each)))
            self._references[field.owner] = set(map(self._syntax.name, references))
        return field.name in self._references[field.owner]

    def definition(self, type_: Type) -> Cursor | None:
        return self._definitions.get(type_) if isinstance(type_, Struct) else None

    def instances_of(self, template: str) -> list[Type]:
        """Those met so far."""
        return [type_ for type_ in self._definitions if type_.name == template]

    def may_have_array(self, type_: Type) -> bool:
        return isinstance(type_, Struct) and (not type_.path or self.has_trailing_array(type_))

    def arguments(self, declaration: Cursor) -> Iterator[libclang.Type]:
        """The types that a template is given, and the templates around it."""
        clang = self._clang
        for cursor in (declaration, *self._scopes.around(declaration)):
            if cursor.kind in kinds.CLASSES:
                type_ = clang.getCanonicalType(clang.getCursorType(cursor))
                count = clang.Type_getNumTemplateArguments(type_)
                found = [clang.Type_getTemplateArgumentAsType(type_, i) for i in range(count)]
            else:
                count = clang.Cursor_getNumTemplateArguments(cursor)
                found = [clang.Cursor_getTemplateArgumentType(cursor, i) for i in range(count)]
            yield from (clang.getCanonicalType(each) for each in found if each.kind)

    def fields_of(self, definition: Cursor) -> list[Cursor]:
        return [] if self._scopes.is_standard(definition) else super().fields_of(definition)

    def _identify(self, declaration: Cursor) -> Struct:
        """A lambda in a template is another class in each instantiation."""
        type_ = super()._identify(declaration)
        if type_.name or not type_.path or not self._scopes.is_instantiated(declaration):
            return type_
        own = Struct("", type_.path, type_.distinction + digest(self._scopes.identity(declaration)))
        self._definitions[own] = self._definitions.pop(type_)
        return own

    def _distinction(self, definition: Cursor, site: Site) -> str:
        scopes = self._scopes
        around = scopes.around(definition)
        in_cxx_scope = any(scope.kind in (kinds.NAMESPACE, kinds.CLASS) for scope in around)
        if in_cxx_scope or scopes.is_instantiated(definition):
            return f"<{digest(scopes.identity(definition))}>"
        return super()._distinction(definition, site)

    def _tag(self, definition: Cursor) -> str:
        """A struct that only a typedef names has its place at the keyword."""
        syntax = self._syntax
        name = syntax.name(definition)
        is_named = name.isidentifier() and syntax.site(definition) != syntax.start(definition)
        return name if is_named else ""
