"""Symbols for C++ functions and variables, which agree with C's wherever C can see them."""

from collections import defaultdict

from memshift.csource.tree import SourceTree
from memshift.frontend import kinds
from memshift.frontend.cxx.classes import Classes
from memshift.frontend.cxx.contents import Reach
from memshift.frontend.cxx.scopes import Scopes, digest
from memshift.frontend.cxx.types import CxxTypes
from memshift.frontend.libclang import Cursor
from memshift.frontend.statements import Statements
from memshift.frontend.syntax import Node, Syntax
from memshift.ir.declarations import Symbol
from memshift.ir.layout_uses import Unsupported
from memshift.ir.types import Struct, Type, element_of


def of_type(purpose: str, type_: Type) -> Symbol:
    """Of something that the text does not name, and that exists once for each type."""
    return Symbol(purpose, "", "c++", digest(repr(type_)))


def destructor_of(type_: Struct) -> Symbol:
    return of_type("~" + type_.name, type_)


class Symbols(Statements):
    types: CxxTypes

    def __init__(self, syntax: Syntax, tree: SourceTree) -> None:
        self.scopes = Scopes(syntax, tree)
        types = CxxTypes(syntax, self.scopes)
        self.classes = Classes(syntax, self.scopes, types)
        self.reach = Reach(syntax, self.scopes, types, self.classes)
        self.overloads: dict[str, set[int]] = defaultdict(set)
        """The functions outside any class, by name."""
        self._symbols: dict[int, Symbol] = {}
        super().__init__(syntax, tree, types)

    def symbol(self, declaration: Cursor) -> Symbol:
        if declaration.declaration not in self._symbols:
            self._symbols[declaration.declaration] = self._symbol(declaration)
        return self._symbols[declaration.declaration]

    def _symbol(self, declaration: Cursor) -> Symbol:
        scopes, plain = self.scopes, super().symbol(declaration)
        name, path = plain.name, plain.path
        identity, parent = scopes.identity(declaration), scopes.parent(declaration)
        if identity in (f"c:@F@{name}", f"c:@{name}") or (name == "main" and not parent):
            return plain
        if not scopes.is_ours(declaration):
            return Symbol(scopes.qualified_name(declaration))
        if declaration.kind == kinds.DESTRUCTOR and parent and parent.kind in kinds.CLASSES:
            return destructor_of(self.types.struct(parent))
        first = self.syntax.site(self.clang.getCanonicalCursor(declaration))
        if scopes.is_pattern(declaration) or scopes.is_instantiated(declaration):
            path = first.path
        elif path and parent is None and len(self.overloads.get(name, ())) <= 1:
            return plain
        if scopes.is_lambda(parent):
            path, identity = first.path, f"{identity}{first.offset}.{first.spelled_offset}"
        return Symbol(name, path, scopes.qualified_name(parent) if parent else "", digest(identity))

    def unsupported(self, code: str, type_: Type, node: Node, message: str) -> None:
        stored = element_of(type_)
        if isinstance(stored, Struct) and self.types.may_have_array(stored):
            self.out.layout_uses.append(Unsupported(code, stored, self.site(node), message))
