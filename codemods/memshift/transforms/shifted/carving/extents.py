"""Where each region starts and ends, and whether a length or an offset goes beyond that."""

from collections.abc import Iterable
from itertools import combinations, pairwise

from memshift.flow.layouts import Layouts
from memshift.ir.types import Integer, Type, is_byte, is_untyped, target_of
from memshift.transforms.shifted.carving.polynomials import ONE, ZERO, Polynomial, constant
from memshift.transforms.shifted.carving.regions import Carving
from memshift.transforms.shifted.carving.values import OBJECT, Address


class Extents:
    def __init__(self, carving: Carving, totals: set[Polynomial], layouts: Layouts) -> None:
        self._carving, self.totals, self._layouts = carving, totals, layouts
        self.starts = {OBJECT: ZERO} | carving.fields
        self.ends = dict.fromkeys(self.starts, carving.fields[carving.later[0]])
        self.ends |= {one: carving.fields[other] for one, other in pairwise(carving.later)}
        del self.ends[carving.later[-1]]
        self.divided = carving.vocabulary.divided
        starts = (*carving.fields.values(), *map(self.divided, carving.fields.values()))
        self.counts = {unknown for start in starts for unknown in start.unknowns}
        self.made: list[dict[int, Polynomial]] = []
        """For each object that the function in hand has made: what the counts are there."""

    def cases(self, forms: Iterable[Polynomial]) -> list[Polynomial]:
        """Each, for each object that the function in hand may mean."""
        return [form.with_values(made) for form in forms for made in self.made or [{}]]

    def _evenly(self, forms: Iterable[Polynomial]) -> list[Polynomial]:
        """The same, with divisions carried out. That shows a crossing, and never rules one out."""
        return [self.divided(form, made) for form in forms for made in self.made or [{}]]

    def region(self, root: str) -> str:
        if root != OBJECT:
            return f"`{root}`"
        first = next(iter(self._carving.fields))
        return "the header" if first in self._carving.later else f"`{first}`"

    def room(self, address: Address) -> Polynomial | None:
        """From the address's root to the next gap."""
        end = self.ends.get(address.root)
        return None if end is None else end - self.starts[address.root]

    def length(self, address: Address) -> Polynomial:
        """Of its region."""
        end = self.ends.get(address.root) or next(iter(self.totals), ZERO)
        return end - self.starts[address.root]

    def exceed(self, ends: list[Polynomial], room: Polynomial) -> bool:
        def is_excess(excess: Polynomial) -> bool:
            varying = excess - excess.with_values(dict.fromkeys(excess.unknowns, ZERO))
            return excess.is_positive or (varying.is_positive and excess.unknowns <= self.counts)

        excesses = [end - room for end in ends]
        return any(all(map(is_excess, way(excesses))) for way in (self.cases, self._evenly))

    def spans_earlier(self, address: Address, start: Polynomial) -> bool:
        """As `in[i - k]` does, where `k` runs over the length of the history before `in`, and as
        `items[i - 1]` does behind a sentinel."""
        lowest = start.with_values(dict.fromkeys(start.unknowns - self.counts, ZERO))
        places = [self.starts[address.root] + lowest - each for each in self.starts.values()]
        if lowest.number is not None:
            return lowest.number < 0 and ZERO in places
        loops = self._carving.vocabulary.loops.keys() & address.offset.unknowns
        falls = any(address.offset.rises_with(each) is False for each in loops)
        kinds = [{each in self.counts for each in monomial} for monomial, _ in start.terms]
        is_row = {True, False} in kinds  # as in `body[(y - 1) * width + x]`
        return (falls or is_row) and any(each.number is not None for each in places)

    def may_lack_terminator(self, address: Address, pointer: Type) -> bool:
        """Whether text is taken from a region that has no byte set aside for a string's end."""
        room, element = self.room(address), target_of(pointer)
        is_text = isinstance(element, Integer) and is_byte(element) and element.signed
        return is_text and address.root != OBJECT and room is not None and room.shape[1] <= 0

    def in_bytes(self, numbers: list[Polynomial], pointer: Type) -> list[Polynomial]:
        """The lengths that some numbers may stand for, beside such a pointer."""
        products = (one * other for one, other in combinations(numbers, 2))
        sizes = {ONE, constant(self.element_size(pointer))}
        return [number * size for number in (*numbers, *products) for size in sizes]

    def is_span(
        self, address: Address, lengths: list[Polynomial], beside: Iterable[Address]
    ) -> bool:
        """Whether a length ends with a later region, and is that of none of those `beside`."""
        start = self.starts[address.root] + address.offset
        spans = [end - start for end in self.ends_beyond(address)]
        # From the region's start too, for a stride that goes from one region to the next.
        spans += [each + address.offset for each in spans]
        rooms = list(map(self.length, beside))
        own = set(self._evenly(rooms))
        if set(self._evenly(lengths)).intersection(self._evenly(spans)) - own:
            return True
        # A count that is kept somewhere else cannot be compared, but `2 * n` still shows.
        foreign = (e for e in lengths if e.unknowns and e.unknowns.isdisjoint(self.counts))
        shapes = {each.shape for each in foreign if own.isdisjoint(self._evenly([each]))}
        shapes -= {each.shape for each in rooms}
        return not address.offset and any(each.shape in shapes for each in spans)

    def group(self, address: Address) -> str:
        """No gap lies between the header and a region that starts right behind it."""
        return address.root if address.root in self._carving.later else OBJECT

    def element_size(self, pointer: Type) -> int:
        pointee = target_of(pointer)
        return 1 if pointee is None or is_untyped(pointee) else self._layouts.size(pointee)

    def ends_beyond(self, address: Address) -> set[Polynomial]:
        """Those of the regions behind the next gap."""
        if (gap := self.ends.get(address.root)) is None:
            return set()
        return {end for end in (*self.ends.values(), *self.totals) if (end - gap).grows} | (
            self.totals
        )
