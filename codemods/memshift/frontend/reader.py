"""What reading a unit takes in either language: its declarations, names and coverage."""

from bisect import bisect_left
from collections.abc import Iterator
from ctypes import c_void_p
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from memshift.core.sites import Span
from memshift.csource.spans import within
from memshift.csource.tree import SourceTree
from memshift.frontend import flatten, kinds, parse
from memshift.frontend.libclang import Cursor
from memshift.frontend.syntax import Node, Syntax
from memshift.ir.functions import Function, Reading

_NAMING = (kinds.NAME, kinds.MEMBER, kinds.TYPE_NAME, kinds.FIELD_NAME)


@dataclass(frozen=True)
class Request:
    path: str
    flags: tuple[str, ...]
    overlays: tuple[tuple[str, bytes], ...] = ()
    """Contents to parse in place of some files' own. They keep every offset."""
    known: frozenset[int] = frozenset()
    """The digests of functions that another reading has, which need not be lowered again."""
    elsewhere: frozenset[str] = frozenset()
    """Included files that are units too, so that their bodies can wait."""
    places: frozenset[tuple[str, int]] = frozenset()
    """Bodies that hold one of these are read in any case."""
    settled: frozenset[tuple[str, Span, tuple[Span, ...]]] = frozenset()
    """Bodies that can wait if just these parts of them are skipped, as in an earlier reading."""
    c_linkage: bool = False
    """It is C that is read as C++, and has to link with the units that are read as C."""
    may_guess: bool = False
    """It is for a platform whose headers may be missing."""
    precompiled: str = ""
    """The header that stands for the file's opening directives, or that the file is saved as."""
    prefix_end: int = 0
    """Where those end. 0 if the file is the prefix itself."""

    def asks_for(self, path: str, span: Span) -> bool:
        index = bisect_left(self._places, (path, span[0]))
        return index < len(self._places) and self._places[index] < (path, span[1])

    @cached_property
    def _places(self) -> list[tuple[str, int]]:
        return sorted(self.places)

    @property
    def is_cxx(self) -> bool:
        return self.flags[:2] in (("-x", "c++"), ("-x", "objective-c++"))

    @property
    def is_objective(self) -> bool:
        return self.flags[:2] in (("-x", "objective-c"), ("-x", "objective-c++"))

    @property
    def has_blocks(self) -> bool:
        return self.is_objective or "-fblocks" in self.flags


def body_key(reading: Reading, path: str, span: Span) -> tuple[str, Span, tuple[Span, ...]]:
    """As in `Request.settled`."""
    return path, span, within(reading.skipped.get(path, ()), span)


class TopLevel(NamedTuple):
    node: Node
    """With no children, and no place."""
    path: str
    span: Span
    is_definition: bool
    is_external: bool


class UnitReader:
    def __init__(self, request: Request, tree: SourceTree, unit: c_void_p) -> None:
        flatten.start_unit(request.is_cxx)
        self.request, self.tree, self.unit = request, tree, unit
        self.syntax = Syntax(tree.root)
        skipped = parse.skipped_text(unit, self.syntax)
        self.reading = Reading(
            skipped={path: spans for path, spans in skipped.items() if path in tree},
            problems=parse.problems_of(unit, self.syntax),
            pointer_size=parse.pointer_size(unit),
            outside=tuple(
                sorted(p for p in skipped if p not in tree and parse.PRECOMPILED not in p)
            ),
        )

    def declarations(self, scope: Cursor | None = None) -> Iterator[TopLevel]:
        """The project's own, in a namespace or else at file scope."""
        syntax, paths = self.syntax, self.syntax.paths
        scope = scope or syntax.clang.getTranslationUnitCursor(self.unit)
        for row in flatten.ROW.iter_unpack(flatten.list_children(scope)):
            if paths[row[6]] in self.reading.skipped:
                span = (row[7], max(row[7], row[9]) if row[6] == row[8] else row[7])
                is_external = row[4] == kinds.EXTERNAL_LINKAGE
                top = TopLevel(Node(row, [], 0), paths[row[6]], span, bool(row[5]), is_external)
                yield from self._members(top) if row[0] in kinds.CONTAINERS else [top]
            elif row[0] == kinds.LINKAGE and parse.PRECOMPILED in paths[row[6]]:
                yield from self.declarations(Node(row, [], 0).cursor)  # for `c_linkage`

    def _members(self, container: TopLevel) -> Iterator[TopLevel]:
        """Of a class, category or protocol of Objective-C. An implicit one has no text."""
        for row in flatten.ROW.iter_unpack(flatten.list_children(container.node.cursor)):
            if row[0] in kinds.MEMBERS:
                path = self.syntax.paths[row[6]]
                is_written = path in self.reading.skipped and row[6] == row[8]
                member = container._replace(node=Node(row, [], 0))
                span = (row[7], max(row[7], row[9]))
                yield member._replace(path=path, span=span) if is_written else member

    def is_settled(self, path: str, span: Span) -> bool:
        settled = self.request.settled
        is_same = bool(settled) and body_key(self.reading, path, span) in settled
        return is_same and not self.request.asks_for(path, span)

    def add(self, function: Function, top: TopLevel, digest: int) -> None:
        start, end = top.span
        inside = (
            p for p in self.reading.problems if p.path == top.path and start <= p.offset <= end
        )
        function.problem = next((problem.message for problem in inside), "")
        function.digest = digest
        self.reading.functions.append(function)

    def note_understood(self, nodes: list[Node]) -> None:
        """Only a unit with errors needs this."""
        clang, understood = self.syntax.clang, self.reading.understood
        for node in nodes:
            if node.kind in _NAMING or node.kind in kinds.DECLARATIONS:
                declaration = clang.getCursorReferenced(node.cursor)
                if declaration.kind not in kinds.DECLARATIONS or (
                    node.kind != kinds.FUNCTION and clang.isInvalidDeclaration(declaration)
                ):
                    continue
            elif node.kind == kinds.MESSAGE:
                understood.update((at.path, at.offset) for at in self.syntax.selector(node.cursor))
            elif node.kind != kinds.RETURN:
                continue
            site = self.syntax.site_of(node)
            understood.add((site.path, site.offset))
            understood.add((site.spelled_path, site.spelled_offset))
