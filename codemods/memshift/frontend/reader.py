"""What reading a unit takes in either language: its declarations, names and coverage."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from ctypes import c_void_p
from dataclasses import dataclass
from typing import NamedTuple

from memshift.csource.tree import SourceTree
from memshift.facts import Holder, Reading, Span, records_in, stored_type
from memshift.frontend import kinds, parse
from memshift.frontend.libclang import Cursor
from memshift.frontend.recorder import Recorder
from memshift.frontend.syntax import Node, Syntax

_NAMING = (kinds.NAME, kinds.MEMBER, kinds.TYPE_NAME, kinds.FIELD_NAME)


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
    converted: frozenset[tuple[str, int]] = frozenset()
    """Where the structs are defined that an earlier run converted."""
    usual: Mapping[str, list[Span]] | None = None
    """What the unit's usual configuration skips. Bodies that read the same there can wait."""
    elsewhere: frozenset[str] = frozenset()
    """Included files that are units too, so that their bodies can wait."""
    places: frozenset[tuple[str, int]] = frozenset()
    """Declarations that hold one of these are read in any case."""

    @property
    def is_cxx(self) -> bool:
        return self.flags[:2] == ("-x", "c++")


class TopLevel(NamedTuple):
    cursor: Cursor
    path: str
    span: Span


class UnitReader:
    out: Recorder

    def __init__(self, request: Request, tree: SourceTree, unit: c_void_p) -> None:
        self.request, self.tree, self.unit = request, tree, unit
        self.syntax = Syntax(tree.root)
        self.problems = parse.problems_of(unit, self.syntax)
        skipped = parse.skipped_text(unit, self.syntax)
        self.skipped = {path: spans for path, spans in skipped.items() if path in tree}
        self.outside = tuple(
            sorted(p for p in skipped if p not in tree and parse.PRECOMPILED not in p)
        )
        self.understood: set[tuple[str, int]] = set()
        self.names: list[Holder] = []

    def top_cursors(self) -> list[Cursor]:
        cursors = self.syntax.children(self.syntax.clang.getTranslationUnitCursor(self.unit))
        return [cursor for cursor in cursors if cursor.kind not in kinds.PREPROCESSING]

    def located(self, cursor: Cursor) -> TopLevel | None:
        """None for a declaration that is not the project's."""
        syntax = self.syntax
        if syntax.expanded_at(syntax.clang.getCursorLocation(cursor))[0] not in self.tree:
            return None
        path, span = syntax.span(cursor)
        return TopLevel(cursor, path, span) if path in self.tree else None

    def reading(self, deferred: Iterable[TopLevel]) -> Reading:
        spans: dict[str, list[Span]] = defaultdict(list)
        for top in deferred:
            spans[top.path].append(top.span)
        holders = self.holders(self._may_have_array)
        return Reading(
            facts=[*self.out.facts, *self.out.types.all_records(), *holders],
            types=list(self.out.node_types.items()),
            skipped=self.skipped,
            deferred=dict(spans),
            problems=self.problems,
            understood=self.understood,
            pointer_size=parse.pointer_size(self.unit),
            outside=self.outside,
        )

    def note_understood(self, top: Node) -> None:
        clang = self.syntax.clang
        for node in top.walk() if self.problems else ():
            if node.kind == kinds.RETURN:
                site = self.syntax.site(node.cursor)
                self.understood.add((site.path, site.offset))
            elif node.kind in _NAMING or node.kind in kinds.DECLARATIONS:
                declaration = clang.getCursorReferenced(node.cursor)
                if declaration.kind in kinds.DECLARATIONS and (
                    node.kind == kinds.FUNCTION or not clang.isInvalidDeclaration(declaration)
                ):
                    site = self.syntax.site(node.cursor)
                    self.understood.add((site.path, site.offset))
                    self.understood.add((site.spelled_path, site.spelled_offset))

    def _may_have_array(self, type_: str) -> bool:
        if type_.endswith("@") or self.out.types.has_trailing_array(type_):
            return True
        record = self.out.types.record(type_) if self.request.converted else None
        return bool(record and (record.site.path, record.site.offset) in self.request.converted)

    def holders(self, wanted: Callable[[str], bool]) -> list[Holder]:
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
