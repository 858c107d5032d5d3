"""Read one unit in one configuration."""

import sys
from collections.abc import Iterator
from ctypes import c_void_p
from itertools import compress

from memshift.core import limits
from memshift.csource.tree import SourceTree
from memshift.facts import Declared, Holder, Problem, Reading
from memshift.frontend import kinds, parse
from memshift.frontend.declarations import Declarations
from memshift.frontend.reader import Request, TopLevel, UnitReader
from memshift.frontend.recorder import Recorder
from memshift.frontend.repeats import Repeats
from memshift.frontend.types import Types

__all__ = ["Request", "failed", "read_unit"]


def read_unit(request: Request, tree: SourceTree) -> Reading:
    sys.setrecursionlimit(max(sys.getrecursionlimit(), limits.NESTING))
    contents = {tree.root / path: data for path, data in request.overlays}
    with parse.parsed(tree.root / request.path, request.flags, contents) as unit:
        if unit is None:
            return failed(request, "the parser does not accept this unit's flags")
        if request.is_cxx:
            from memshift.frontend.cxx.unit import CxxReader  # most projects never need it

            return CxxReader(request, tree, unit).read()
        return _CReader(request, tree, unit).read()


def failed(request: Request, reason: str) -> Reading:
    return Reading([], [], {}, {}, [Problem(request.path, 0, reason)], set())


class _CReader(UnitReader):
    def __init__(self, request: Request, tree: SourceTree, unit: c_void_p) -> None:
        super().__init__(request, tree, unit)
        self.out = Recorder(self.syntax, tree, Types(self.syntax), request.fields)
        self.lowering = Declarations(self.out)

    def read(self) -> Reading:
        pending, focus = self._top_level(), self.request.focus
        repeats = Repeats(self.request, self.tree, self.skipped)
        if repeats.are_possible:
            repeats.learn(self._typed_declarations(pending))
        waiting = [top for top in pending if repeats.is_one(top)]
        pending = [top for top in pending if not repeats.is_one(top)]
        if focus is None:
            for top in pending:
                self._lower(top)
            return self.reading(waiting)
        worded = [(top, repeats.words(top)) for top in pending]
        while worded:
            chosen = [_holds(words, focus) or repeats.is_asked_for(top) for top, words in worded]
            if not any(chosen):
                break
            for top, _ in compress(worded, chosen):
                self._lower(top)
            worded = [pair for pair, done in zip(worded, chosen, strict=True) if not done]
            names = {holder.name.encode() for holder in self.holders(self._is_asked_for)}
            focus = focus | self.tree.macros.leading_to(names)
        return self.reading([*waiting, *(top for top, _ in worded)])

    def _typed_declarations(self, tops: list[TopLevel]) -> Iterator[tuple[TopLevel, bytes]]:
        for top in tops:
            if top.cursor.kind != kinds.FUNCTION:
                type_ = self.out.types.of_cursor(top.cursor)
                if "{" in type_ or "*" in type_:
                    yield top, self.syntax.name(top.cursor).encode(errors="surrogateescape")

    def _top_level(self) -> list[TopLevel]:
        found = [top for cursor in self.top_cursors() if (top := self.located(cursor))]
        for cursor, _, _ in found:
            if cursor.kind == kinds.FUNCTION and "@" in (name := self.out.function_name(cursor)):
                self.out.static_functions[name.partition("@")[0]] = name
        return found

    def _lower(self, top: TopLevel) -> None:
        cursor, out = top.cursor, self.out
        node = self.syntax.tree(cursor)
        self.lowering.top_level(node, top.path, top.span)
        self.note_understood(node)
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

    def _is_asked_for(self, type_: str) -> bool:
        record = self.out.types.record(type_)
        return bool(record and record.last_field and record.fields[-1].name in self.request.fields)


def _holds(words: set[bytes], focus: frozenset[bytes]) -> bool:
    # What a body includes is in no declaration's own text, so it cannot wait.
    return not focus.isdisjoint(words) or b"include" in words or not words
