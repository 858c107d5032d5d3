"""How far an address may go from each region's start before it meets a gap."""

from collections.abc import Iterable
from itertools import pairwise

from memshift.flow.layouts import Layouts
from memshift.ir.types import CHAR, Floating, Integer, Pointer, Type, is_untyped, target_of
from memshift.transforms.shifted.carving.polynomials import ZERO, Polynomial
from memshift.transforms.shifted.carving.regions import Carving
from memshift.transforms.shifted.carving.symbols import Symbols
from memshift.transforms.shifted.carving.values import OBJECT


class Extents:
    def __init__(
        self, carving: Carving, totals: Iterable[Polynomial], symbols: Symbols, layouts: Layouts
    ) -> None:
        self.later, self._layouts = carving.later, layouts
        self.regions = {name: symbols.add_layout(at) for name, at in carving.fields.items()}
        """Each with its start."""
        self.totals = list(map(symbols.add_layout, totals))
        self.starts = {OBJECT: ZERO} | self.regions
        self.ends = dict.fromkeys(self.starts, self.starts[self.later[0]])
        self.ends |= {one: self.starts[other] for one, other in pairwise(self.later)}
        del self.ends[self.later[-1]]
        fields = (carve.store.field for carve in carving.carves)
        self.elements = {each.name: target_of(each.type) for each in fields if each}

    def region(self, name: str) -> str:
        """As a message names it."""
        if name != OBJECT:
            return f"`{name}`"
        first = next(iter(self.regions))
        return "the header" if first in self.later else f"`{first}`"

    def group(self, name: str) -> str:
        """No gap lies between the header and a region that starts right behind it."""
        return name if name in self.later else OBJECT

    def room(self, name: str) -> Polynomial | None:
        """Up to the next gap. The last region has none behind it."""
        return self.ends[name] - self.starts[name] if name in self.ends else None

    def length(self, name: str) -> Polynomial:
        """Of a region. That of the last is zero, unless all allocations agree on it."""
        ends = [*self.regions.values(), *self.totals[:1] * (len(set(self.totals)) == 1)]
        spans = dict(zip(self.regions, pairwise(ends), strict=False))
        start, end = spans.get(name, (ZERO, ZERO))
        return end - start

    def element_size(self, name: str) -> int:
        return self.size_of(self.elements.get(name))

    def spare_bytes(self, name: str) -> int:
        """What a region of text has beyond its counts, as for the end of a string."""
        is_text, room = self.elements.get(name) is CHAR, self.room(name)
        return dict(room.terms).get((), 0) if is_text and room else 0

    def holds_one_string(self, name: str) -> bool:
        return self.spare_bytes(name) == 1 and bool(self.length(name).unknowns)

    def size_of(self, element: Type | None) -> int:
        return 1 if element is None or is_untyped(element) else self._layouts.size(element)

    def is_fenced(self, name: str, step: int) -> bool:
        """Whether C forbids a region's elements to be read on into a neighbour, of another type."""
        names = list(self.regions)
        if name == OBJECT or is_untyped(self.elements[name]):
            return False
        index = names.index(name) + step
        own = self._scalars(name)
        return index < 0 or own.isdisjoint(self._scalars(names[index]))

    def _scalars(self, name: str) -> set[object]:
        """A `void *` region may hold any, and a complex number is two real ones."""
        element = self.elements[name]
        types = [leaf.type for leaf in self._layouts.leaves(element)] if element else []
        found: set[object] = {each.size for each in types if isinstance(each, Integer)}
        found |= {type(each) for each in types if not isinstance(each, Integer)}
        is_any = not any(isinstance(each, (Integer, Floating, Pointer)) for each in types)
        return {1, 2, 4, 8, Floating, Pointer} if is_any else found
