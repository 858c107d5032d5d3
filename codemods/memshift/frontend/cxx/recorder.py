"""Names for C++ functions and variables, which agree with C's wherever C can see them."""

from collections import Counter, defaultdict

from memshift.csource.tree import SourceTree
from memshift.facts import Obstacle, Site
from memshift.frontend import kinds
from memshift.frontend.cxx.scopes import Scopes, digest
from memshift.frontend.cxx.types import CxxTypes
from memshift.frontend.libclang import Cursor
from memshift.frontend.recorder import Recorder
from memshift.frontend.syntax import Syntax


class CxxRecorder(Recorder):
    types: CxxTypes

    def __init__(self, syntax: Syntax, tree: SourceTree, watched: frozenset[str]) -> None:
        self.scopes = Scopes(syntax, tree)
        super().__init__(syntax, tree, CxxTypes(syntax, self.scopes), watched)
        self.captured: set[int] = set()
        """Locals that a lambda uses. Like statics, they outlive a call."""
        self.overloads: dict[str, set[int]] = defaultdict(set)
        """The functions outside any class, by name."""
        self._namesakes: Counter[tuple[str, str]] = Counter()

    def obstacle(self, code: str, type_: str, site: Site, message: str) -> None:
        if self.types.may_have_array(type_):
            self.facts.append(Obstacle(code, type_, site, message))

    def linked_name(self, declaration: Cursor) -> str:
        scopes, plain = self.scopes, super().linked_name(declaration)
        name, _, path = plain.partition("@")
        identity, parent = scopes.identity(declaration), scopes.parent(declaration)
        if identity in (f"c:@F@{name}", f"c:@{name}") or (name == "main" and not parent):
            return plain
        if not scopes.is_ours(declaration):
            return scopes.qualified_name(declaration)
        if scopes.is_pattern(declaration) or scopes.is_instantiated(declaration):
            path = self.syntax.site(self.clang.getCanonicalCursor(declaration)).path
        elif path and parent is None and len(self.overloads.get(name, ())) <= 1:
            return plain
        scope = digest(scopes.identity(parent)) if parent else ""
        return f"{name}#{scope}.{digest(identity)}" + (f"@{path}" if path else "")

    def _variable_name(self, declaration: Cursor) -> str:
        parent = self.scopes.parent(declaration)
        is_local = parent is not None and parent.kind in (*kinds.CALLABLES, kinds.FUNCTION_TEMPLATE)
        if declaration.kind == kinds.VARIABLE and not is_local:
            return "g:" + self.linked_name(declaration)
        if self.clang.Cursor_hasVarDeclExternalStorage(declaration) == 1:
            return "g:" + self.linked_name(declaration)
        is_static = self.clang.Cursor_hasVarDeclGlobalStorage(declaration) == 1
        kind = "s" if is_static or declaration.declaration in self.captured else "l"
        start = f"{kind}:{self.syntax.name(declaration)}:{self.syntax.site(declaration).offset}"
        # The elements of a parameter pack share their name and place.
        self._namesakes[start, self.scope] += 1
        return f"{start}{'+' * (self._namesakes[start, self.scope] - 1)}:{self.scope}"
