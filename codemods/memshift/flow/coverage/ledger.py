"""Every reading so far, and which of the text each one covers."""

from collections import defaultdict
from collections.abc import Hashable
from functools import reduce

from memshift.core.sites import Site, Span
from memshift.csource.spans import holds, intersection, union
from memshift.csource.tree import SourceTree
from memshift.flow.coverage.variants import BuildVariant
from memshift.ir.functions import Reading


class Ledger:
    def __init__(self, tree: SourceTree) -> None:
        self.readings: dict[BuildVariant, Reading] = {}
        self._tree = tree
        self._including: dict[str, list[tuple[BuildVariant, Reading]]] = defaultdict(list)
        self._gaps: dict[str, list[Span]] = {}
        self._understood: set[tuple[str, int]] = set()
        self._contents: set[Hashable] = set()

    @property
    def size(self) -> int:
        """Grows whenever a reading adds to the program."""
        return len(self._contents)

    def add(self, variant: BuildVariant, reading: Reading) -> None:
        self.readings[variant] = reading
        self._tree.learn_includes(variant.path, frozenset(reading.skipped))
        self._understood |= reading.understood
        for spans in reading.deferred.values():
            spans.sort()
        for path, skipped in reading.skipped.items():
            self._including[path].append((variant, reading))
            if not reading.problems and self._gaps.get(path) != []:
                left = union((*skipped, *reading.deferred.get(path, ())))
                self._gaps[path] = reduce(intersection, (self._gaps.get(path, left), left))
        functions = (*reading.functions, *reading.patterns.values())
        self._contents.update((f.digest or id(f), f.symbol, f.site) for f in functions)
        self._contents.update((r.type, r.site, r.last_field, r.size) for r in reading.records)
        self._contents.update(reading.names, reading.prototypes)

    def gaps(self, path: str) -> list[Span]:
        """The text that no reading without errors covers."""
        return self._gaps.get(path, [(0, len(self._tree[path].data))])

    def including(self, path: str) -> list[BuildVariant]:
        return [variant for variant, _ in self._including.get(path, ())]

    def compiling(self, path: str, offset: int) -> list[tuple[BuildVariant, Reading]]:
        including = self._including.get(path, ())
        return [each for each in including if not holds(each[1].skipped[path], offset)]

    def lowering(self, path: str, offset: int) -> list[tuple[BuildVariant, Reading]]:
        compiling = self.compiling(path, offset)
        return [each for each in compiling if not holds(each[1].deferred.get(path, ()), offset)]

    def is_read_cleanly(self, path: str, offset: int) -> bool:
        return path in self._gaps and not holds(self._gaps[path], offset)

    def is_read(self, path: str, offset: int) -> bool:
        return self.is_read_cleanly(path, offset) or (path, offset) in self._understood

    def is_garbled(self, site: Site) -> bool:
        """Whether every reading that covers it has an error in that declaration."""
        return not self.is_read_cleanly(site.path, site.offset)


def compiles(reading: Reading, path: str, offset: int) -> bool:
    return path in reading.skipped and not holds(reading.skipped[path], offset)
