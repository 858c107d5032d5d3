"""Where a C++ declaration stands: in which classes, namespaces and templates."""

import hashlib
from collections.abc import Iterator

from memshift.csource.tree import SourceTree
from memshift.frontend import kinds
from memshift.frontend.libclang import Cursor
from memshift.frontend.syntax import Syntax

_STANDARD = ("std", "__gnu_cxx", "__gnu_debug")


def digest(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="surrogateescape"), digest_size=6).hexdigest()


class Scopes:
    def __init__(self, syntax: Syntax, tree: SourceTree) -> None:
        self._syntax, self._clang, self._tree = syntax, syntax.clang, tree

    def around(self, declaration: Cursor) -> Iterator[Cursor]:
        """Innermost first. `extern "C"` is no scope."""
        parent = self._clang.getCursorSemanticParent(declaration)
        while parent.kind in kinds.DECLARATIONS:
            if parent.kind not in (kinds.LINKAGE, kinds.OTHER_DECLARATION):
                yield parent
            parent = self._clang.getCursorSemanticParent(parent)

    def parent(self, declaration: Cursor) -> Cursor | None:
        return next(self.around(declaration), None)

    def identity(self, declaration: Cursor) -> str:
        """The same in every unit."""
        return self._clang.text(self._clang.getCursorUSR(declaration))

    def is_ours(self, declaration: Cursor) -> bool:
        return self._syntax.site(declaration).path in self._tree

    def is_standard(self, declaration: Cursor) -> bool:
        scopes = list(self.around(declaration))
        in_library = bool(scopes) and self._syntax.name(scopes[-1]) in _STANDARD
        return in_library and not self.is_ours(declaration)

    def is_lambda(self, declaration: Cursor | None) -> bool:
        return declaration is not None and self._syntax.name(declaration).startswith("(lambda")

    def is_pattern(self, declaration: Cursor) -> bool:
        """Whether it is a template, or part of one, with the types not filled in."""
        chain = (declaration, *self.around(declaration))
        return any(cursor.kind in kinds.TEMPLATES for cursor in chain)

    def is_instantiated(self, declaration: Cursor) -> bool:
        chain = (declaration, *self.around(declaration))
        specialized = map(self._clang.getSpecializedCursorTemplate, chain)
        return any(pattern.kind in kinds.DECLARATIONS for pattern in specialized)

    def class_of(self, function: Cursor) -> Cursor | None:
        """The class that `this` points at. A lambda is taken to have no object."""
        parent = self.parent(function)
        if parent is None or parent.kind in (kinds.NAMESPACE, *kinds.CALLABLES):
            return None
        return (
            None if self._clang.CXXMethod_isStatic(function) or self.is_lambda(parent) else parent
        )

    def qualified_name(self, declaration: Cursor) -> str:
        """Without the namespaces that a library keeps to itself, such as `__cxx11`."""
        scopes = [self._syntax.name(scope) for scope in self.around(declaration)]
        shown = [name for name in scopes[:-1] if name and not name.startswith("__")] + scopes[-1:]
        return "::".join([*reversed(shown), self._syntax.name(declaration)])
