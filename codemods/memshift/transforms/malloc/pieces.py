"""Edits with what they depend on, and the changes that they add up to."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

from memshift.core.model import Edit, IncludeRequest, Unit


@dataclass
class Piece:
    edits: list[Edit] = field(default_factory=list)
    includes: list[IncludeRequest] = field(default_factory=list)
    requires: list[Hashable] = field(default_factory=list)
    """The keys of the pieces without which it would be wrong."""
    units: tuple[Unit, ...] = ()


class Pieces(dict[Hashable, Piece]):
    def __missing__(self, key: Hashable) -> Piece:
        return self.setdefault(key, Piece())

    def whole(self, keys: Iterable[Hashable]) -> Piece:
        """These pieces and all that they require, as one."""
        found = dict.fromkeys(keys)
        pending = list(found)
        for key in pending:
            fresh = [other for other in dict.fromkeys(self[key].requires) if other not in found]
            found |= dict.fromkeys(fresh)
            pending += fresh
        pieces = [self[key] for key in found]
        return Piece(
            edits=list(dict.fromkeys(edit for piece in pieces for edit in piece.edits)),
            includes=sorted({request for piece in pieces for request in piece.includes}),
            requires=list(found),
            units=tuple(dict.fromkeys(unit for piece in pieces for unit in piece.units)),
        )
