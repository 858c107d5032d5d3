"""Read a C++ unit. It is read whole, since its text does not name all that it calls."""

from collections.abc import Iterator

from msgspec.structs import replace

from memshift.facts import Reading
from memshift.frontend import kinds
from memshift.frontend.cxx.functions import Functions
from memshift.frontend.cxx.recorder import CxxRecorder
from memshift.frontend.libclang import Cursor
from memshift.frontend.reader import TopLevel, UnitReader

_FUNCTIONS = (kinds.FUNCTION, kinds.FUNCTION_TEMPLATE)


class CxxReader(UnitReader):
    out: CxxRecorder

    def read(self) -> Reading:
        self.out = CxxRecorder(self.syntax, self.tree, self.request.fields)
        lowering = Functions(self.out)
        self.names = lowering.names
        found = [pair for cursor in self.top_cursors() for pair in self._declarations(cursor)]
        for cursor, _ in found:
            if cursor.kind in _FUNCTIONS and not self.out.scopes.is_instantiated(cursor):
                first = self.syntax.clang.getCanonicalCursor(cursor)
                self.out.overloads[self.syntax.name(cursor)].add(first.declaration)
        for cursor, _ in found:
            if cursor.kind == kinds.FUNCTION and "@" in (name := self.out.function_name(cursor)):
                self.out.static_functions[self.syntax.name(cursor)] = name
        for cursor, outermost in found:
            node = self.syntax.tree(cursor)
            self.note_understood(node)
            lowering.top_level(node, outermost.path, outermost.span)
        borrowers = frozenset(lowering.library.borrowers)
        return replace(self.reading([]), templates=lowering.templates, borrowers=borrowers)

    def _declarations(
        self, cursor: Cursor, namespace: TopLevel | None = None
    ) -> Iterator[tuple[Cursor, TopLevel]]:
        """Each with the outermost text around it. libclang lists instantiations here too."""
        top = self.located(cursor)
        if cursor.kind == kinds.LINKAGE or (top and cursor.kind == kinds.NAMESPACE):
            around = namespace or (top if cursor.kind == kinds.NAMESPACE else None)
            for child in self.syntax.children(cursor):
                yield from self._declarations(child, around)
        elif top:
            yield cursor, namespace if namespace and namespace.path == top.path else top
