"""Edits with what they depend on, and the changes that they add up to."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property

from memshift.core.model import Edit, IncludeRequest, Unit
from memshift.flow.tokens import positions


@dataclass
class Piece:
    edits: list[Edit] = field(default_factory=list)
    includes: list[IncludeRequest] = field(default_factory=list)
    requires: list[Hashable] = field(default_factory=list)
    """The keys of the pieces without which it would be wrong."""
    units: tuple[Unit, ...] = ()
    moves: int = 0
    """The blocks that it takes off libc's heap."""
    follows: int = 0
    """It is required as soon as any of these blocks move."""


class Pieces(dict[Hashable, Piece]):
    def __missing__(self, key: Hashable) -> Piece:
        return self.setdefault(key, Piece())


class Dependencies:
    """Of pieces that are complete. No pair of an allocation and a free is ever listed."""

    def __init__(self, pieces: Pieces) -> None:
        self._pieces = pieces
        self._leaders: dict[Hashable, Hashable] = {}
        self._moved: dict[Hashable, int] = {}
        for key in [other for piece in pieces.values() for other in piece.requires]:
            pieces.setdefault(key, Piece())
        self._connect()

    def component(self, key: Hashable) -> Hashable:
        """The same for any two pieces of which one may require the other."""
        root = key
        while root in self._leaders:
            root = self._leaders[root]
        while key != root:
            self._leaders[key], key = root, self._leaders[key]
        return root

    def _join(self, one: Hashable, other: Hashable) -> None:
        one, other = self.component(one), self.component(other)
        if one != other:
            self._leaders[other] = one
            self._moved[one] = self._moved.get(one, 0) | self._moved.pop(other, 0)

    def _connect(self) -> None:
        movers: dict[int, Hashable] = {}
        self._moved = {key: piece.moves for key, piece in self._pieces.items() if piece.moves}
        everything = 0
        for key, piece in self._pieces.items():
            everything |= piece.moves
            for position in positions(piece.moves):
                self._join(movers.setdefault(position, key), key)
            for other in piece.requires:
                self._join(other, key)
        for key, piece in self._pieces.items():
            rest = piece.follows & everything
            while rest:
                self._join(movers[rest.bit_length() - 1], key)
                rest &= ~self._moved[self.component(key)]

    @cached_property
    def _followers(self) -> dict[Hashable, list[Hashable]]:
        found = defaultdict(list)
        for key, piece in self._pieces.items():
            if piece.follows:
                found[self.component(key)].append(key)
        return found

    def whole(self, keys: Iterable[Hashable]) -> Piece:
        """These pieces and all that they require, as one."""
        pieces, found, moved = self._pieces, dict.fromkeys(keys), 0
        pending = list(found)
        waiting = [k for c in dict.fromkeys(map(self.component, found)) for k in self._followers[c]]
        while pending:
            for key in pending:
                moved |= pieces[key].moves
                fresh = [
                    other for other in dict.fromkeys(pieces[key].requires) if other not in found
                ]
                found |= dict.fromkeys(fresh)
                pending += fresh
            waiting = [key for key in waiting if key not in found]
            pending = [key for key in waiting if pieces[key].follows & moved]
            found |= dict.fromkeys(pending)
        parts = [pieces[key] for key in found]
        return Piece(
            edits=list(dict.fromkeys(edit for piece in parts for edit in piece.edits)),
            includes=sorted({request for piece in parts for request in piece.includes}),
            units=tuple(dict.fromkeys(unit for piece in parts for unit in piece.units)),
        )

    def requiring(self, keys: Iterable[Hashable]) -> set[Hashable]:
        """These pieces, and all that cannot go in without one of them."""
        users = defaultdict(list)
        for key, piece in self._pieces.items():
            for other in piece.requires:
                users[other].append(key)
        found, followed = set(keys), 0
        pending = list(found)
        while pending:
            for key in pending:
                followed |= self._pieces[key].follows
                pending += (fresh := {other for other in users[key] if other not in found})
                found |= fresh
            pending = [k for k, p in self._pieces.items() if p.moves & followed and k not in found]
            found.update(pending)
        return found
