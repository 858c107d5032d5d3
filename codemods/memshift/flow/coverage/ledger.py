"""Every reading so far, and which of the text each one covers."""

from collections import defaultdict
from collections.abc import Hashable
from functools import lru_cache
from typing import TypeVar

from memshift.core.sites import Site, Span
from memshift.csource.spans import holds, intersection, union
from memshift.csource.tree import SourceTree
from memshift.flow.coverage.variants import BuildVariant
from memshift.ir.declarations import Name, Prototype, Record
from memshift.ir.functions import Function, Reading

_Item = TypeVar("_Item")
_PLACES = 64
"""A place is asked about for each macro that bears on it, and a header has hundreds of readings."""


class Ledger:
    def __init__(self, tree: SourceTree) -> None:
        self.readings: dict[BuildVariant, Reading] = {}
        self.of_unit: dict[BuildVariant, list[BuildVariant]] = defaultdict(list)
        """Those that were read, by their usual variant."""
        self.of_path: dict[str, list[Reading]] = defaultdict(list)
        """By the file that the parser was given."""
        self.records: set[Record] = set()
        self.outlines: dict[Function, BuildVariant] = {}
        """Each function whose body has been left out, with the variant that has it."""
        self._tree = tree
        self._including: dict[str, list[tuple[BuildVariant, Reading]]] = defaultdict(list)
        self._gaps: dict[str, list[Span]] = {}
        self._understood: dict[tuple[str, int], tuple[str, int]] = {}
        self.compiling = lru_cache(_PLACES)(self._compiling)
        self.lowering = lru_cache(_PLACES)(self._lowering)
        self._functions: set[Hashable] = set()
        self._layouts: set[Hashable] = set()
        self._names: set[Name] = set()
        self._prototypes: set[Prototype] = set()

    @property
    def size(self) -> int:
        """Grows whenever a reading adds to the program."""
        declared = len(self._layouts) + len(self._names) + len(self._prototypes)
        return len(self._functions) + declared

    def add(self, variant: BuildVariant, reading: Reading) -> None:
        """A second reading of one variant brings bodies that the first deferred."""
        self.compiling.cache_clear()
        self.lowering.cache_clear()
        self._tree.learn_includes(variant.path, frozenset(reading.skipped))
        # Units repeat their headers' places, which can be shared.
        reading.understood = {self._understood.setdefault(at, at) for at in reading.understood}
        reading.deferred = {path: union(spans) for path, spans in reading.deferred.items()}
        for path, skipped in reading.skipped.items() if not reading.problems else ():
            if self._gaps.get(path) != []:
                left = union((*skipped, *reading.deferred.get(path, ())))
                self._gaps[path] = intersection(self._gaps.get(path, left), left)
        functions = (*reading.functions, *reading.patterns.values())
        self._functions.update((f.digest or id(f), f.symbol, f.site) for f in functions)
        self.outlines |= {f: variant for f in reading.functions if f.is_outline}
        # Every unit repeats what its headers declare, and one copy of that is enough.
        reading.records = _new(reading.records, self.records)
        reading.names = _new(reading.names, self._names)
        reading.prototypes = _new(reading.prototypes, self._prototypes)
        self._layouts.update((r.type, r.site, r.last_field, r.size) for r in reading.records)
        earlier = self.readings.setdefault(variant, reading)
        if earlier is reading:
            self.of_unit[variant.usual].append(variant)
            self.of_path[variant.path].append(reading)
            for path in reading.skipped:
                self._including[path].append((variant, reading))
            return
        earlier.functions += reading.functions
        earlier.records += reading.records
        earlier.names += reading.names
        earlier.prototypes += reading.prototypes
        earlier.understood |= reading.understood
        earlier.deferred = {
            path: intersection(spans, reading.deferred.get(path, ()))
            for path, spans in earlier.deferred.items()
        }

    def gaps(self, path: str) -> list[Span]:
        """The text that no reading without errors covers."""
        return self._gaps.get(path, [(0, len(self._tree[path].data))])

    def including(self, path: str) -> list[BuildVariant]:
        return [variant for variant, _ in self._including.get(path, ())]

    def _compiling(self, path: str, offset: int) -> list[tuple[BuildVariant, Reading]]:
        including = self._including.get(path, ())
        return [each for each in including if not holds(each[1].skipped[path], offset)]

    def _lowering(self, path: str, offset: int) -> list[tuple[BuildVariant, Reading]]:
        compiling = self.compiling(path, offset)
        return [each for each in compiling if not holds(each[1].deferred.get(path, ()), offset)]

    def is_read_cleanly(self, path: str, offset: int) -> bool:
        return path in self._gaps and not holds(self._gaps[path], offset)

    def is_read(self, path: str, offset: int) -> bool:
        return self.is_read_cleanly(path, offset) or (path, offset) in self._understood

    def is_garbled(self, site: Site) -> bool:
        """Whether every reading that covers it has errors."""
        return not self.is_read_cleanly(site.path, site.offset)


def _new(items: list[_Item], seen: set[_Item]) -> list[_Item]:
    fresh = [item for item in items if item not in seen]
    seen.update(fresh)
    return fresh


def lacks_header(reading: Reading) -> bool:
    return any(problem.missing_header for problem in reading.problems)


def compiles(reading: Reading, path: str, offset: int) -> bool:
    return path in reading.skipped and not holds(reading.skipped[path], offset)
