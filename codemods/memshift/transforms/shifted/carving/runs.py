"""What has to hold for a run of bytes to lie between two gaps."""

from collections.abc import Iterator
from typing import NamedTuple

from memshift.ir.ops import Value
from memshift.ir.types import target_of
from memshift.transforms.shifted.carving.addresses import LOST, MEMBER, Root
from memshift.transforms.shifted.carving.frames import Frame
from memshift.transforms.shifted.carving.polynomials import ONE, ZERO, Polynomial, constant
from memshift.transforms.shifted.carving.values import OBJECT


class Demand(NamedTuple):
    goal: Polynomial | None
    """It must not be negative. None stands for a use that no proof would settle."""
    root: Root
    message: str
    unless: Polynomial | None = None
    """For an index that C keeps in its region: the demand stands only if this is not negative."""
    length: Polynomial = ZERO


class Runs:
    def __init__(self, frame: Frame) -> None:
        self.frame, self._body, self._scope = frame, frame.body, frame.scope
        self._extents, self._graph = frame.scope.extents, frame.scope.slots.graph

    def roots(self, value: Value) -> list[Root]:
        roots = (each for each in self.frame.roots(value) if each.name != MEMBER)
        return sorted(roots, key=lambda each: (each.name, each.is_retyped))

    def refused(self, value: Value, message: str) -> Iterator[Demand]:
        for root in () if self.is_whole(value) else self.roots(value):
            yield Demand(None, root, message.format(self.name(root)))

    def name(self, root: Root) -> str:
        return "an address in an object" if root.name == LOST else self._extents.region(root.name)

    def is_whole(self, value: Value) -> bool:
        """Whether it can only be the start of an object."""
        roots = self.roots(value)
        return all(each.name == OBJECT for each in roots) and not (
            roots and self.frame.number(value)
        )

    def is_in_header(self, value: Value) -> bool:
        """As an object's address with a tag is."""
        offset = self.frame.number(value).number if self.roots(value) else None
        is_near = offset is not None and offset < self._graph.layouts.size(self._scope.struct)
        return is_near and all(each.name == OBJECT for each in self.roots(value))

    def element(self, pointer: Value) -> Polynomial:
        return constant(
            self._extents.size_of(target_of(self._body.types[self._body.plain(pointer)]))
        )

    def run(
        self, address: Value, length: Polynomial | None, what: str = "this", is_typed: bool = True
    ) -> Iterator[Demand]:
        """These bytes lie between two gaps. A length of None is not known."""
        frame, extents = self.frame, self._extents
        for root in self.roots(address):
            if root.name == LOST:
                yield Demand(None, root, f"it is not known which region {what} is in")
                continue
            start, region = frame.number(address), extents.region(root.name)
            is_own = is_typed and not root.is_retyped
            if root.name in extents.later:
                unless = -start - ONE if is_own and extents.is_fenced(root.name, -1) else None
                yield Demand(start, root, f"{what} may reach back from {region}", unless)
            if (room := extents.room(root.name)) is None:
                continue
            message = f"{what} is not shown to stay in {region}"
            is_fenced = is_own and extents.is_fenced(root.name, 1)
            if length is None:
                yield from [Demand(None, root, message)] * (not is_fenced)
                continue
            rest = extents.totals[0] - extents.starts[root.name] if extents.totals else room
            unless = frame.shaped(rest, root) - start - length if is_fenced else None
            yield Demand(frame.shaped(room, root) - start - length, root, message, unless, length)
