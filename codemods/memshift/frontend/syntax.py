"""One parsed unit: its cursors as a light tree, and their places in the project's files."""

import os
from collections.abc import Iterator
from ctypes import POINTER, byref, c_uint, c_void_p
from pathlib import Path

from memshift.core.paths import IGNORES_CASE, decoded, real_path, slashed
from memshift.core.sites import Site, Span
from memshift.frontend import flatten, kinds
from memshift.frontend.libclang import Cursor, Location, library
from memshift.project.root import relative_path

_INTEGER_RESULT = 1
_OPERATORS = {
    kinds.UNARY: kinds.UNARY_OPERATORS,
    kinds.BINARY: kinds.BINARY_OPERATORS,
    kinds.COMPOUND_ASSIGNMENT: kinds.BINARY_OPERATORS,
}


class Node:
    """Parentheses are left out, except around a struct, and a constant expression is one node."""

    __slots__ = ("children", "index", "kind", "parent", "row")

    def __init__(self, row: flatten.Row, children: list["Node"], index: int) -> None:
        self.row = row
        self.kind = row[0]
        self.children = children
        self.index = index
        """Its place in the tree's nodes. Its descendants come just before it."""
        self.parent = self

    @property
    def cursor(self) -> Cursor:
        return Cursor.from_buffer_copy(self.row[10])

    @property
    def declaration(self) -> int:
        """Stands for what it declares or names, within one unit."""
        return self.row[3]

    @property
    def operator(self) -> str:
        return _OPERATORS[self.kind][self.row[4]] if self.kind in _OPERATORS else ""

    @property
    def constant(self) -> int | None:
        """Of a constant expression, a `sizeof`, an `offsetof` or a constant at file scope."""
        return None if self.row[5] == flatten.NO_VALUE else self.row[5]

    @property
    def operands(self) -> list["Node"]:
        return [child for child in self.children if 100 <= child.kind < 200]

    @property
    def first_index(self) -> int:
        node = self
        while node.children:
            node = node.children[0]
        return node.index

    def walk(self) -> Iterator["Node"]:
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            pending += reversed(node.children)

    def bare(self) -> "Node":
        """Itself without parentheses and implicit conversions."""
        node = self
        while node.kind in (kinds.PARENTHESES, kinds.UNEXPOSED) and len(node.children) == 1:
            node = node.children[0]
        return node

    def user(self) -> "Node":
        """The nearest ancestor that is more than parentheses."""
        node = self.parent
        while node.kind == kinds.PARENTHESES and node.parent is not node:
            node = node.parent
        return node


def nodes_of(rows: bytes) -> list[Node]:
    """The root comes last."""
    nodes: list[Node] = []
    orphans: list[Node] = []
    for index, row in enumerate(flatten.ROW.iter_unpack(rows)):
        if row[1]:
            node = Node(row, orphans[-row[1] :], index)
            del orphans[-row[1] :]
            for child in node.children:
                child.parent = node
        else:
            node = Node(row, [], index)
        nodes.append(node)
        orphans.append(node)
    return nodes


class _Paths(dict[int, str]):
    """Relative for a file of the project, else absolute; empty for text that has no file."""

    def __init__(self, root: Path) -> None:
        super().__init__({0: ""})
        self._root = root
        self._folders: dict[str, str] = {}

    def __missing__(self, file: int) -> str:
        folder, name = os.path.split(_file_name(file))
        if folder not in self._folders:
            self._folders[folder] = real_path(folder)
        real = os.path.join(self._folders[folder], name)
        real = real_path(real) if IGNORES_CASE or os.path.islink(real) else real
        return self.setdefault(file, relative_path(real, self._root) or slashed(real))


def _file_name(file: int) -> str:
    return decoded(library().text(library().getFileName(file)).encode(errors="surrogateescape"))


class Syntax:
    def __init__(self, root: Path) -> None:
        self.clang = library()
        self.paths = _Paths(root)
        self._file, self._offset = c_void_p(), c_uint()
        self._outputs = (byref(self._file), None, None, byref(self._offset))

    def _output(self) -> tuple[str, int]:
        return self.paths[self._file.value or 0], self._offset.value

    def place(self, location: Location) -> tuple[str, int]:
        self.clang.getFileLocation(location, *self._outputs)
        return self._output()

    def expanded_at(self, location: Location) -> tuple[str, int]:
        self.clang.getExpansionLocation(location, *self._outputs)
        return self._output()

    def _site(self, location: Location) -> Site:
        place = self.place(location)
        self.clang.getSpellingLocation(location, *self._outputs)
        path, offset = self._output()
        return Site(*place, path, offset if path else 0)

    def site(self, cursor: Cursor) -> Site:
        return self._site(self.clang.getCursorLocation(cursor))

    def site_of(self, node: Node) -> Site:
        row, paths = node.row, self.paths
        if not row[6]:  # a constant, which seldom needs one
            return self.site(node.cursor)
        return Site(paths[row[6]], row[7], paths[row[8]], row[9] if row[8] else 0)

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

    def selector(self, message: Cursor) -> list[Site]:
        """Where each of its words stands."""
        clang, words = self.clang, list[Site]()
        while (word := clang.Cursor_getSpellingNameRange(message, len(words), 0)).begin:
            words.append(self._site(clang.getRangeStart(word)))
        return words

    def overridden(self, method: Cursor) -> list[Cursor]:
        bases, count = POINTER(Cursor)(), c_uint()
        self.clang.getOverriddenCursors(method, byref(bases), byref(count))
        found = [Cursor.from_buffer_copy(bases[index]) for index in range(count.value)]
        if found:
            self.clang.disposeOverriddenCursors(bases)
        return found

    def integer(self, cursor: Cursor) -> int | None:
        result = self.clang.Cursor_Evaluate(cursor)
        if not result:
            return None
        is_integer = self.clang.EvalResult_getKind(result) == _INTEGER_RESULT
        value: int | None = self.clang.EvalResult_getAsLongLong(result) if is_integer else None
        self.clang.EvalResult_dispose(result)
        return value

    def children(self, cursor: Cursor) -> list[Cursor]:
        rows = flatten.ROW.iter_unpack(flatten.list_children(cursor))
        return [Cursor.from_buffer_copy(row[10]) for row in rows]

    def leaf(self, cursor: Cursor) -> Node:
        """A declaration, without what it holds."""
        type_ = self.clang.getCursorType(cursor).identity
        first = self.clang.getCanonicalCursor(cursor).declaration
        row = (cursor.kind, 0, type_, first, 0, flatten.NO_VALUE, 0, 0, 0, 0, bytes(cursor))
        return Node(row, [], 0)

    def tree(self, cursor: Cursor) -> Node:
        return nodes_of(flatten.flatten(cursor)[0])[-1]
