"""Read one unit in one configuration."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from ctypes import c_void_p
from dataclasses import dataclass
from functools import cached_property

from memshift.facts import Declared, Holder, Problem, Reading, Span, records_in, stored_type
from memshift.frontend import kinds, parse
from memshift.frontend.declarations import Declarations
from memshift.frontend.libclang import CONTINUE, Cursor, CursorVisitor
from memshift.frontend.recorder import Recorder
from memshift.frontend.syntax import Node, Syntax
from memshift.source.text import words_of
from memshift.source.tree import SourceTree

_NAMING = (kinds.NAME, kinds.MEMBER, kinds.TYPE_NAME, kinds.FIELD_NAME)
_DEEPEST_EXPRESSION = 50_000


@dataclass(frozen=True)
class Request:
    path: str
    flags: tuple[str, ...]
    overlays: tuple[tuple[str, bytes], ...] = ()
    """Contents to parse in place of some files' own. They keep every offset."""
    focus: frozenset[bytes] | None = None
    """Only declarations with one of these words are read. None means all."""
    fields: frozenset[str] = frozenset()
    """The names of the arrays that were asked for."""


@dataclass
class _TopLevel:
    cursor: Cursor
    path: str
    span: Span
    tree: SourceTree

    @cached_property
    def words(self) -> set[bytes]:
        return words_of(self.tree[self.path].data[slice(*self.span)])


def read_unit(request: Request, tree: SourceTree) -> Reading:
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _DEEPEST_EXPRESSION))
    contents = {tree.root / path: data for path, data in request.overlays}
    with parse.parsed(tree.root / request.path, request.flags, contents) as unit:
        if unit is None:
            problem = Problem(request.path, 0, "the parser does not accept this unit's flags")
            return Reading([], [], {}, {}, [problem], set())
        return _UnitReader(request, tree, unit).read()


class _UnitReader:
    def __init__(self, request: Request, tree: SourceTree, unit: c_void_p) -> None:
        self.request, self.tree, self.unit = request, tree, unit
        self.syntax = Syntax(tree.root)
        self.out = Recorder(self.syntax, tree, request.fields)
        self.lowering = Declarations(self.out)
        self.problems = parse.problems_of(unit, self.syntax)
        self.understood: set[tuple[str, int]] = set()
        self.names: list[Holder] = []

    def read(self) -> Reading:
        pending = self._top_level()
        focus = self.request.focus
        while chosen := [top for top in pending if focus is None or self._holds(top, focus)]:
            for top in chosen:
                self._lower(top)
            done = set(map(id, chosen))
            pending = [top for top in pending if id(top) not in done]
            if focus is not None:
                names = {holder.name.encode() for holder in self._holders(self._is_asked_for)}
                focus = focus | self.tree.macros.leading_to(names)
        deferred: dict[str, list[Span]] = defaultdict(list)
        for top in pending:
            deferred[top.path].append(top.span)
        skipped = parse.skipped_text(self.unit, self.syntax)
        holders = self._holders(self._may_have_array)
        return Reading(
            facts=[*self.out.facts, *self.out.types.all_records(), *holders],
            types=list(self.out.node_types.items()),
            skipped={path: spans for path, spans in skipped.items() if path in self.tree},
            deferred=dict(deferred),
            problems=self.problems,
            understood=self.understood,
            pointer_size=parse.pointer_size(self.unit),
        )

    def _holds(self, top: _TopLevel, focus: frozenset[bytes]) -> bool:
        # What a body includes is in no declaration's own text, so it cannot wait.
        return not focus.isdisjoint(top.words) or b"include" in top.words or not top.words

    def _top_level(self) -> list[_TopLevel]:
        clang, syntax = self.syntax.clang, self.syntax
        cursors: list[Cursor] = []

        def visit(cursor: Cursor, _parent: Cursor, _data: object) -> int:
            if cursor.kind not in kinds.PREPROCESSING:
                cursors.append(cursor)
            return CONTINUE

        clang.visitChildren(clang.getTranslationUnitCursor(self.unit), CursorVisitor(visit), None)
        found = []
        for cursor in cursors:
            if syntax.expanded_at(clang.getCursorLocation(cursor))[0] not in self.tree:
                continue
            path, span = syntax.span(cursor)
            if path in self.tree:
                found.append(_TopLevel(cursor, path, span, self.tree))
            if cursor.kind == kinds.FUNCTION and "@" in (name := self.out.function_name(cursor)):
                self.out.static_functions[name.partition("@")[0]] = name
        return found

    def _lower(self, top: _TopLevel) -> None:
        cursor, out = top.cursor, self.out
        node = self.syntax.tree(cursor)
        self.lowering.top_level(node, top.path, top.span)
        if self.problems:
            self._note_understood(node)
        if cursor.kind not in (kinds.FUNCTION, kinds.VARIABLE, kinds.TYPEDEF):
            return
        name, type_ = self.syntax.name(cursor), out.types.of_node(node)
        if "{" in type_:
            is_typedef = cursor.kind == kinds.TYPEDEF
            self.names.append(Holder(name, type_, top.path, "typedef" if is_typedef else "value"))
        if cursor.kind == kinds.FUNCTION and "@" not in out.function_name(cursor):
            clang = out.clang
            parameters = out.types.parameters(clang.getCanonicalType(clang.getCursorType(cursor)))
            read_only = tuple(
                index
                for index, parameter in enumerate(parameters)
                if clang.isConstQualifiedType(clang.getPointeeType(parameter))
            )
            out.facts.append(Declared(name, top.path, read_only, type_))

    def _note_understood(self, top: Node) -> None:
        clang, pending = self.syntax.clang, [top]
        while pending:
            node = pending.pop()
            pending += node.children
            if node.kind in _NAMING or node.kind in kinds.DECLARATIONS:
                declaration = clang.getCursorReferenced(node.cursor)
                if declaration.kind in kinds.DECLARATIONS and (
                    node.kind == kinds.FUNCTION or not clang.isInvalidDeclaration(declaration)
                ):
                    site = self.syntax.site(node.cursor)
                    self.understood.add((site.path, site.offset))
                    self.understood.add((site.spelled_path, site.spelled_offset))

    def _is_asked_for(self, type_: str) -> bool:
        record = self.out.types.record(type_)
        return bool(record and record.last_field and record.fields[-1].name in self.request.fields)

    def _may_have_array(self, type_: str) -> bool:
        return type_.endswith("@") or self.out.types.has_trailing_array(type_)

    def _holders(self, wanted: Callable[[str], bool]) -> list[Holder]:
        names = [*self.names, *self._members()]
        found = [holder for holder in names if any(map(wanted, records_in(holder.type)))]
        # An initializer list can fill a field without naming it, but not without its struct.
        containers = {
            record.type: field.type
            for record in self.out.types.all_records()
            for field in record.fields
            if any(map(wanted, records_in(field.type)))
        }
        return found + [
            Holder(holder.name, containers[stored_type(holder.type)], holder.path, "container")
            for holder in names
            if holder.kind == "typedef" and stored_type(holder.type) in containers
        ]

    def _members(self) -> Iterator[Holder]:
        for record in self.out.types.all_records():
            if record.site.path in self.tree:
                if record.tag:
                    yield Holder(record.tag, record.type, record.site.path, "typedef")
                for field in record.fields:
                    if "{" in field.type and field.name.isidentifier():
                        yield Holder(field.name, field.type, record.site.path, "value")
