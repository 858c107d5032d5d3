"""Read one unit in one configuration."""

import os
import sys
from collections.abc import Callable
from ctypes import c_void_p
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

from memshift.core import limits
from memshift.csource.text import words_of
from memshift.csource.tree import SourceTree
from memshift.frontend import flatten, kinds, parse, precompiled
from memshift.frontend.blanks import as_prototypes, blanked, settled_bodies, with_empty_bodies
from memshift.frontend.guesses import GivesUp, read_with_guesses
from memshift.frontend.objc.bodies import Bodies
from memshift.frontend.objc.members import declare_members
from memshift.frontend.outlines import add_outlines, outlines_in
from memshift.frontend.precompiled import Precompiled
from memshift.frontend.reader import Request, TopLevel, UnitReader
from memshift.frontend.statements import Statements
from memshift.frontend.syntax import Node, nodes_of
from memshift.frontend.types import Types
from memshift.ir.declarations import Name, Prototype, Symbol
from memshift.ir.functions import Problem, Reading
from memshift.ir.types import Code

__all__ = ["Request", "failed", "read_unit"]

_TYPES = (kinds.STRUCT, kinds.UNION, kinds.ENUM, kinds.TYPEDEF)
_LOWERED = frozenset(kinds.EXPRESSIONS) - {kinds.INTEGER, kinds.FLOATING}
_KIND_COLUMN = slice(0, None, flatten.ROW.size // 8)
_DECLARATION_COLUMN = slice(3, None, flatten.ROW.size // 8)


def read_unit(request: Request, tree: SourceTree) -> Reading:
    sys.setrecursionlimit(max(sys.getrecursionlimit(), limits.NESTING))
    if request.precompiled and not request.prefix_end:
        return _precompile(request, tree)
    is_plain_c = not (request.is_cxx or request.has_blocks) and request.path in tree
    read_less = _read_unsettled if request.settled else _read_outlined
    return (is_plain_c and read_less(request, tree)) or _read_whole(request, tree)


def _read_unsettled(request: Request, tree: SourceTree) -> Reading | None:
    """None if no body can be left out, as when a name has another type this time."""
    if not (blanks := settled_bodies(request, tree)):
        return None
    reading = _read_whole(with_empty_bodies(request, tree, blanks), tree)
    deferred = {(path, span) for path, spans in reading.deferred.items() for span in spans}
    compiled = ((each.path, each.span) for each in blanks if each.is_compiled(reading))
    return reading if deferred.issuperset(compiled) else None


def _read_outlined(request: Request, tree: SourceTree) -> Reading | None:
    """None if there is no outline, or if the unit gives the text of one another meaning."""
    macros = {flag[2:].partition("=")[0].encode() for flag in request.flags if flag[:2] == "-D"}
    outlines = [
        each
        for each in outlines_in(tree[request.path])
        if not request.asks_for(request.path, each.blank.span)
        if tree.macros.names.isdisjoint(each.words) and macros.isdisjoint(each.words)
    ]
    if not outlines:
        return None
    reading = _read_cleanly(as_prototypes(request, tree, (each.blank for each in outlines)), tree)
    return reading if not reading.problems and add_outlines(reading, outlines) else None


def _read_whole(request: Request, tree: SourceTree) -> Reading:
    if request.precompiled and not (reading := _read_cleanly(request, tree)).problems:
        return reading
    if request.may_guess:
        return read_with_guesses(request, tree, partial(_read, tree=tree))
    return _read(request, tree=tree)


def _precompile(request: Request, tree: SourceTree) -> Reading:
    with parse.parsed(Path(request.path), request.flags, {}) as unit:
        if unit is None:
            return failed(request, "the parser does not accept this unit's flags")
        reader = _CReader(request, tree, unit)
        reading = reader.reading if request.is_cxx else reader.read(lowers_unused=True)
    if reading.problems or not parse.precompile(request.path, request.flags, request.precompiled):
        return failed(request, "it cannot be precompiled")
    precompiled.save(request.precompiled, reading)
    return Reading()


def _read_cleanly(request: Request, tree: SourceTree) -> Reading:
    """With errors it has only those, since it could not say what was understood of a prefix."""
    prefix = None
    if request.precompiled:
        prefix = precompiled.load(request.precompiled)
        request = blanked(request, tree, [(request.path, 0, request.prefix_end, b"")])
        request = replace(request, flags=(*request.flags, "-include-pch", request.precompiled))
    return _read(request, bool, tree=tree, prefix=prefix)


def _read(
    request: Request,
    gives_up: GivesUp = lambda _: False,
    *,
    tree: SourceTree,
    prefix: Precompiled | None = None,
) -> Reading:
    contents = {tree.root / path: data for path, data in request.overlays}
    main = tree.root / request.path
    if request.c_linkage:
        wrapper = b'extern "C" {\n#include "%b"\n}\n' % os.fsencode(main.name)
        main = main.with_name(f"{main.name}{parse.PRECOMPILED}.cc")
        contents[main] = wrapper
    with parse.parsed(main, request.flags, contents) as unit:
        if unit is None:
            return failed(request, "the parser does not accept this unit's flags")
        if request.is_cxx:
            from memshift.frontend.cxx.unit import CxxReader  # most projects never need it

            reader: CxxReader | _CReader = CxxReader(request, tree, unit)
        else:
            reader = _CReader(request, tree, unit, prefix)
        if gives_up(reader.reading.problems):
            return Reading(problems=reader.reading.problems)
        reading = _less_settled(reader, reader.read()) if request.c_linkage else reader.read()
    if prefix:
        prefix.add_to(reading)
    if not request.is_cxx:  # in one order, with a prefix or without
        reading.functions.sort(key=lambda function: function.site)
        reading.records.sort(key=lambda record: record.site)
    return reading


def _less_settled(reader: UnitReader, reading: Reading) -> Reading:
    """Much of C is not valid C++, so only what needs that language is taken from it."""
    functions, reading.functions = reading.functions, []
    for function in functions:
        if reader.is_settled(function.site.path, function.span):
            reading.deferred.setdefault(function.site.path, []).append(function.span)
        else:
            reading.functions.append(function)
    return reading


def failed(request: Request, reason: str) -> Reading:
    return Reading(problems=[Problem(request.path, 0, reason)])


class _CReader(UnitReader):
    def __init__(
        self, request: Request, tree: SourceTree, unit: c_void_p, prefix: Precompiled | None = None
    ) -> None:
        super().__init__(request, tree, unit)
        self._types = Types(self.syntax)
        self._lowering = (Bodies if request.has_blocks else Statements)(
            self.syntax, tree, self._types
        )
        symbols = (each.symbol for each in (prefix.reading.prototypes if prefix else ()))
        self._lowering.static_functions |= {each.name: each for each in symbols if each.path}

    def read(self, lowers_unused: bool = False) -> Reading:
        """A header's static function is lowered only if the unit uses it."""
        pending, unused, elsewhere, own = [], {}, [], self.request.path
        tops = list(self.declarations())
        if isinstance(self._lowering, Bodies):
            declare_members(self, self._lowering, tops)
        may_change = self._retyped(tops) if self.request.settled else lambda _: False
        for top in tops:
            self._declare(top)
            is_function = top.node.kind == kinds.FUNCTION
            if is_function and not top.is_definition:
                pending += [top] if self.reading.problems else []
            elif is_function and self.is_settled(top.path, top.span) and not may_change(top):
                elsewhere.append(top)
            elif not is_function or top.path == own or self.request.asks_for(top.path, top.span):
                pending.append(top)
            elif top.path in self.request.elsewhere:
                elsewhere.append(top)
            elif top.is_external or lowers_unused:
                pending.append(top)
            else:
                unused[top.node.declaration] = top
        for top in pending:
            named = memoryview(self._lower(top)).cast("q")[_DECLARATION_COLUMN]
            pending += [unused.pop(key) for key in dict.fromkeys(named) if key in unused]
        for top in sorted((*elsewhere, *unused.values()), key=lambda top: top.span):
            self.reading.deferred.setdefault(top.path, []).append(top.span)
        self.reading.records = self._types.all_records()
        return self.reading

    def _retyped(self, tops: list[TopLevel]) -> Callable[[TopLevel], bool]:
        """Another type can change what any body means, and a variable those that name it."""
        others = (top for top in tops if top.node.kind != kinds.FUNCTION)
        asked = [top.node for top in others if self.request.asks_for(top.path, top.span)]
        if not asked or any(node.kind != kinds.VARIABLE for node in asked):
            return lambda _: bool(asked)
        names = {self.syntax.name(node.cursor).encode(errors="surrogateescape") for node in asked}
        macros = self.tree.macros
        words = macros.leading_to(names | macros.pasting(names))
        return lambda top: (
            not words.isdisjoint(words_of(self.tree[top.path].code[slice(*top.span)]))
        )

    def _declare(self, top: TopLevel) -> None:
        node = top.node
        if node.kind not in (kinds.FUNCTION, kinds.VARIABLE, kinds.TYPEDEF):
            return
        cursor = node.cursor
        name, type_ = self.syntax.name(cursor), self._types.of_node(node)
        if node.kind == kinds.FUNCTION and isinstance(type_, Code):
            symbol = Symbol(name) if top.is_external else self._lowering.symbol(cursor)
            self.reading.prototypes.append(Prototype(symbol, top.path, type_))
            if not top.is_external:
                self._lowering.static_functions[name] = symbol
            return
        kind: Literal["typedef", "variable", "extern"] = "typedef"
        if node.kind == kinds.VARIABLE:
            is_extern = self.syntax.clang.Cursor_hasVarDeclExternalStorage(cursor) == 1
            kind = "extern" if is_extern and not top.is_definition else "variable"
        self.reading.names.append(Name(name, top.path, type_, kind))

    def _only_declares(self, rows: bytes) -> bool:
        """Most types hold no expression but constants, and need only be known."""
        column = memoryview(rows).cast("q")[_KIND_COLUMN]
        if not _LOWERED.isdisjoint(column):
            return False
        for index, kind in enumerate(column):
            if kind in kinds.CLASSES:
                row = flatten.ROW.unpack_from(rows, index * flatten.ROW.size)
                self._types.struct(Node(row, [], 0).cursor)
        return True

    def _lower(self, top: TopLevel) -> bytes:
        rows, digest = flatten.flatten(top.node.cursor)
        is_known = digest in self.request.known and top.node.kind in (
            kinds.FUNCTION,
            kinds.VARIABLE,
        )
        if is_known and not self.reading.problems:
            return rows
        if top.node.kind in _TYPES and not self.reading.problems and self._only_declares(rows):
            return rows
        nodes = nodes_of(rows)
        if self.reading.problems:
            self.note_understood(nodes)
        if not is_known and (function := self._lowering.top_level(nodes, top.span)):
            self.add(function, top, digest)
        for node in nodes if self.request.has_blocks else ():
            if node.kind == kinds.BLOCK_LITERAL and node.children:
                self._lower(top._replace(node=node.children[-1]))
        for node in nodes:  # so that they are freed now, and the collector need not find them
            del node.parent
        return rows
