"""C++ types as type strings. A struct that C can also see gets the name that C gives it."""

from collections.abc import Iterator

from memshift.facts import Site
from memshift.frontend import kinds
from memshift.frontend.cxx.scopes import Scopes, digest
from memshift.frontend.libclang import Cursor, Type
from memshift.frontend.syntax import Syntax
from memshift.frontend.types import Types


class CxxTypes(Types):
    def __init__(self, syntax: Syntax, scopes: Scopes) -> None:
        super().__init__(syntax)
        self._scopes = scopes
        self._record_names: dict[int, str] = {}

    def _encode(self, type_: Type) -> str:
        if type_.kind in kinds.REFERENCES:
            return "*" + self.of(self._clang.getPointeeType(type_))
        return "*void" if type_.kind == kinds.NULL_POINTER else super()._encode(type_)

    def record_name(self, declaration: Cursor) -> str:
        if declaration.declaration not in self._record_names:
            self._record_names[declaration.declaration] = super().record_name(declaration)
        return self._record_names[declaration.declaration]

    def definition(self, type_: str) -> Cursor | None:
        return self._undescribed.get(type_)

    def may_have_array(self, type_: str) -> bool:
        return type_[0] == "{" and (type_.endswith("@") or self.has_trailing_array(type_))

    def arguments(self, declaration: Cursor) -> Iterator[Type]:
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

    def bases(self, definition: Cursor) -> list[str]:
        """Those of a template are read from its text, where a parameter shows as `?`."""
        pattern = self._clang.getSpecializedCursorTemplate(definition)
        children = self._syntax.children(definition)
        if not children and pattern.kind in kinds.DECLARATIONS:
            children = self._syntax.children(pattern)
        return [self.of_cursor(child) for child in children if child.kind == kinds.BASE]

    def fields_of(self, definition: Cursor) -> list[Cursor]:
        return [] if self._scopes.is_standard(definition) else super().fields_of(definition)

    def _distinction(self, definition: Cursor, site: Site) -> str:
        scopes = self._scopes
        in_cxx_scope = any(
            s.kind in (kinds.NAMESPACE, kinds.CLASS) for s in scopes.around(definition)
        )
        if in_cxx_scope or scopes.is_instantiated(definition):
            return f"<{digest(scopes.identity(definition))}>"
        return super()._distinction(definition, site)

    def _tag(self, definition: Cursor) -> str:
        """A struct that only a typedef names has its place at the keyword."""
        syntax = self._syntax
        name = syntax.name(definition)
        is_named = name.isidentifier() and syntax.site(definition) != syntax.start(definition)
        return name if is_named else ""
