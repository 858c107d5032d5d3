"""One parsed unit: its cursors as a light tree, and their places in the project's files."""

import os
from collections.abc import Iterator
from ctypes import byref, c_uint, c_void_p
from pathlib import Path

from memshift.facts import Site, Span
from memshift.frontend import kinds
from memshift.frontend.libclang import CONTINUE, RECURSE, Cursor, CursorVisitor, Location, library

_INTEGER_RESULT = 1


class Node:
    __slots__ = ("children", "cursor", "kind", "parent", "type")

    def __init__(self, cursor: Cursor, parent: "Node | None") -> None:
        self.cursor = cursor
        self.kind: int = cursor.kind
        self.parent = parent
        self.children: list[Node] = []
        self.type = ""
        """Filled in on first use."""

    @property
    def operands(self) -> list["Node"]:
        return [child for child in self.children if child.kind in kinds.EXPRESSIONS]

    def walk(self) -> Iterator["Node"]:
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            pending += reversed(node.children)

    def bare(self) -> "Node":
        """Itself without parentheses."""
        node = self
        while node.kind == kinds.PARENTHESES and node.children:
            node = node.children[0]
        return node

    def user(self) -> "Node":
        """The nearest ancestor that is more than parentheses."""
        node = self.parent or self
        while node.kind == kinds.PARENTHESES and node.parent:
            node = node.parent
        return node


def _identity(cursor: Cursor) -> tuple[int, int]:
    kind = cursor.kind
    return kind, cursor.statement if 100 <= kind < 350 else cursor.declaration


class Syntax:
    def __init__(self, root: Path) -> None:
        self.clang = library()
        self._prefix = os.path.join(root, "")
        self._paths: dict[int | None, str] = {None: ""}
        self._file, self._offset = c_void_p(), c_uint()
        self._outputs = (byref(self._file), None, None, byref(self._offset))

    def path_of(self, file: int | None) -> str:
        """Relative for a file of the project, else absolute; empty for text that has no file."""
        if file not in self._paths:
            real = os.path.realpath(self.clang.text(self.clang.getFileName(file)))
            self._paths[file] = real.removeprefix(self._prefix)
        return self._paths[file]

    def place(self, location: Location) -> tuple[str, int]:
        self.clang.getFileLocation(location, *self._outputs)
        return self.path_of(self._file.value), self._offset.value

    def expanded_at(self, location: Location) -> tuple[str, int]:
        self.clang.getExpansionLocation(location, *self._outputs)
        return self.path_of(self._file.value), self._offset.value

    def _site(self, location: Location) -> Site:
        path, offset = self.place(location)
        self.clang.getSpellingLocation(location, *self._outputs)
        return Site(path, offset, self.path_of(self._file.value), self._offset.value)

    def site(self, cursor: Cursor) -> Site:
        return self._site(self.clang.getCursorLocation(cursor))

    def start(self, cursor: Cursor) -> Site:
        return self._site(self.clang.getRangeStart(self.clang.getCursorExtent(cursor)))

    def end(self, cursor: Cursor) -> Site:
        return self._site(self.clang.getRangeEnd(self.clang.getCursorExtent(cursor)))

    def span(self, cursor: Cursor) -> tuple[str, Span]:
        """The text that a declaration came from, whole macro uses included."""
        extent = self.clang.getCursorExtent(cursor)
        path, start = self.expanded_at(self.clang.getRangeStart(extent))
        end_path, end = self.place(self.clang.getRangeEnd(extent))
        return path, (start, max(start, end) if end_path == path else start)

    def name(self, cursor: Cursor) -> str:
        return self.clang.text(self.clang.getCursorSpelling(cursor))

    def integer(self, cursor: Cursor) -> int | None:
        result = self.clang.Cursor_Evaluate(cursor)
        if not result:
            return None
        is_integer = self.clang.EvalResult_getKind(result) == _INTEGER_RESULT
        value: int | None = self.clang.EvalResult_getAsLongLong(result) if is_integer else None
        self.clang.EvalResult_dispose(result)
        return value

    def children(self, cursor: Cursor) -> list[Cursor]:
        found: list[Cursor] = []

        def visit(child: Cursor, _parent: Cursor, _data: object) -> int:
            found.append(child)
            return CONTINUE

        self.clang.visitChildren(cursor, CursorVisitor(visit), None)
        return found

    def tree(self, cursor: Cursor) -> Node:
        top = Node(cursor, None)
        nodes = {_identity(cursor): top}

        def visit(child: Cursor, parent: Cursor, _: object) -> int:
            above = nodes.get(_identity(parent), top)
            node = nodes[_identity(child)] = Node(child, above)
            above.children.append(node)
            return RECURSE

        self.clang.visitChildren(cursor, CursorVisitor(visit), None)
        return top
