"""The functions that the project defines for some builds, and takes from a library in others.

A stub for a platform does nothing, and would hide all that the real one does with a pointer.
"""

import re
from collections.abc import Mapping
from functools import cached_property

from memshift.core.sites import Site
from memshift.csource.branches import Branch, branches_of
from memshift.csource.tree import SourceTree
from memshift.flow.coverage.variants import BuildVariant
from memshift.flow.program import Program
from memshift.flow.roles import LIBRARY_ALLOCATORS, LIBRARY_BYTE_OPERATIONS, LIBRARY_FREES
from memshift.ir.declarations import Symbol
from memshift.ir.functions import Function, Reading

_WITH_ROLES = {*LIBRARY_ALLOCATORS, *LIBRARY_FREES, *LIBRARY_BYTE_OPERATIONS}
"""The rules rewrite the calls of these, and have their own checks of a second definition."""
_LIBRARY_HEADER = re.compile(rb"#\s*include\s*<")


class Fallbacks:
    def __init__(self, tree: SourceTree, readings: Mapping[BuildVariant, Reading]) -> None:
        self._tree = tree
        self._usual = [r for v, r in readings.items() if v == BuildVariant(v.unit, v.unit.path)]

    def __call__(self, program: Program, symbol: Symbol) -> bool:
        if not symbol.is_c or symbol.name in _WITH_ROLES:
            return False
        sites = [body.function.site for body in program.functions[symbol]]
        if symbol.name in program.rules.named and not symbol.path:
            declaring = {each.path for each in program.prototypes.get(symbol, ())}
            callers = {call.site.path for _, call in program.calls_to.get(symbol, ())}
            homes = {site.path for site in sites}
            if all(map(self._around, sites)) or (declaring <= homes and not callers <= homes):
                return True
        calls = program.calls_to.get(symbol, ())
        if symbol not in self._declared:
            return any(body.function in self._functions for body, _ in calls)
        return all(self._stands_in(symbol, site, [c.site for _, c in calls]) for site in sites)

    @cached_property
    def _declared(self) -> set[Symbol]:
        return {each.symbol for reading in self._usual for each in reading.prototypes}

    @cached_property
    def _functions(self) -> set[Function]:
        return {each for reading in self._usual for each in reading.functions}

    def _around(self, site: Site) -> list[Branch]:
        tree = self._tree
        branches = tree.branches_at(site.path, site.offset) if site.path in tree else []
        return [each for each in branches if not tree.is_guard(each)]

    def _stands_in(self, symbol: Symbol, definition: Site, calls: list[Site]) -> bool:
        """Whether another branch has a library's header in its place, for a call in both."""
        around, name = self._around(definition), symbol.name.encode(errors="surrogateescape")
        if not around or self._tree.macros.named(name):
            return False
        if not any(set(self._around(call)) <= set(around[:-1]) for call in calls):
            return False
        text, first = self._tree[definition.path], (*around[-1].earlier, around[-1])[0]
        others = [b for b in branches_of(text) if first in (b, *b.earlier) and b != around[-1]]
        parts = [text.code[each.start : each.end] for each in others if not each.dead]
        head = re.compile(rb"\b%b\s*\([^;{]*([;{])" % re.escape(name))
        ends = [end for part in parts for end in head.findall(part)]
        return b"{" not in ends and (bool(ends) or any(map(_LIBRARY_HEADER.search, parts)))
