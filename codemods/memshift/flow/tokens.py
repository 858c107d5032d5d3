"""What a pointer can be known to point at. Each token is one bit in the solver's sets."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum

import msgspec

from memshift.core.sites import Site
from memshift.flow.bodies import Body
from memshift.flow.layouts import Split
from memshift.flow.roles import Allocator
from memshift.flow.sizes import Terms
from memshift.flow.solver import Node
from memshift.ir.declarations import Field, Symbol
from memshift.ir.ops import Call
from memshift.ir.types import Type


class Fixed(msgspec.Struct, frozen=True):
    """A place in the fixed part of a split struct."""

    split: Split
    offset: int
    drifted: bool = False
    """It has moved on from there by some amount, and may have left the fixed part."""
    of_member_array: bool = False
    """It was made from an array member, and not from an object that starts with one."""


class Payload(msgspec.Struct, frozen=True):
    """The array of a split struct: its start, or a place further in."""

    split: Split
    inside: bool = False


class Lost(msgspec.Struct, frozen=True):
    """Perhaps an object of a split struct, by a way that only a free has to allow for."""

    split: Split
    is_number: bool = False
    """It was kept among a tagged union's numbers, and is an object again once it is cast back."""
    is_moved: bool = False
    """Something was added to that number."""


class Typed(msgspec.Struct, frozen=True):
    """An object of any other type."""

    type: Type


class Interior(msgspec.Struct, frozen=True):
    """A member of such an object."""

    type: Type


class Carved(msgspec.Struct, frozen=True):
    """Some way on from the start of such an object, by arithmetic that ignores its type."""

    type: Type


class Variable(msgspec.Struct, frozen=True):
    """One variable of a split struct's type."""

    key: Symbol | Site


def embedded_in(field: Field) -> Variable:
    """Stands for that member of every object."""
    return Variable(Symbol(field.name, field.owner.path, field.owner.name, "member"))


class Target(msgspec.Struct, frozen=True):
    """A function. For a library's, `site` is where its address was taken."""

    symbol: Symbol
    type: Type | None
    site: Site | None = None


class Mark(Enum):
    BUFFER = "bytes that are not on the heap, or that are part of another object"
    OUTSIDE = "memory of no known type, or a function, from outside the project"
    UNTRACKED = "perhaps anything that has left the project's sight"


Token = Fixed | Payload | Lost | Typed | Interior | Carved | Variable | Target | Mark


@dataclass(eq=False)
class Allocation:
    """A call that gives a new block: of libc, or of the outermost wrapper around that.

    It has four bits in a row: the block's start, a place inside it, and the same two again for
    as long as the block is raw memory that has taken on no type.
    """

    body: Body
    call: Call
    role: Allocator
    node: Node
    """Holds the block's tokens, and feeds the calls that really allocate it."""
    bit: int
    terms: Terms
    types: set[Type] = field(default_factory=set)
    """What its function converts the block to point at."""
    splits: list[Split] = field(default_factory=list)
    """The split structs whose objects it makes."""

    @property
    def start(self) -> int:
        return 1 << self.bit

    @property
    def anywhere(self) -> int:
        return 3 << self.bit

    @property
    def raw(self) -> int:
        return 4 << self.bit


def positions(bits: int) -> Iterator[int]:
    if bits.bit_count() < 8:
        while bits:
            yield (top := bits.bit_length() - 1)
            bits ^= 1 << top
        return
    digits = f"{bits:b}"
    last, index = len(digits) - 1, digits.find("1")
    while index >= 0:
        yield last - index
        index = digits.find("1", index + 1)


class Tokens:
    def __init__(self) -> None:
        self._bits: dict[Token, int] = {}
        self._tokens: dict[int, Token] = {}
        self._allocations: dict[int, Allocation] = {}
        self._count = 0
        self._kinds: dict[type, int] = {}
        self._of_split: dict[Split, int] = {}
        self.tangled: set[Split] = set()
        self.starts = 0
        """The first bit of each allocation."""
        self.blocks = self.raw = self.heap = 0
        """The first two of each, the last two, and all four."""
        self.claimed = 0
        """The first two of each that makes objects of a split struct."""

    def __getitem__(self, token: Token) -> int:
        bit = self._bits.get(token)
        if bit is None:
            self._tokens[self._count] = token
            bit = self._bits[token] = 1 << self._count
            self._count += 1
            self._kinds[type(token)] = self._kinds.get(type(token), 0) | bit
            if isinstance(token, (Fixed, Payload, Lost)):
                self._of_split[token.split] = self._of_split.get(token.split, 0) | bit
        return bit

    def __len__(self) -> int:
        return self._count

    def tangle(self, bits: int) -> None:
        """These are mixed up with all kinds of pointer, so their offsets would never end."""
        for token in self.among(bits, Fixed):
            assert isinstance(token, Fixed)
            self.tangled.add(token.split)

    def widened(self, token: Token) -> Token:
        if isinstance(token, Fixed) and token.split in self.tangled:
            return token if token == Fixed(token.split, 0) else Fixed(token.split, 0, True)
        return token

    def known(self, token: Token) -> int:
        """Its bit, or 0 if nothing has ever held it."""
        return self._bits.get(token, 0)

    def add(self, allocation: Allocation) -> None:
        bit = allocation.bit = self._count
        self._count += 4
        self._allocations |= dict.fromkeys(range(bit, bit + 4), allocation)
        self.starts |= 1 << bit
        self.blocks |= 3 << bit
        self.raw |= 12 << bit
        self.heap |= 15 << bit

    def mask(self, *kinds: type) -> int:
        bits = 0
        for kind in kinds:
            bits |= self._kinds.get(kind, 0)
        return bits

    def of_split(self, split: Split) -> int:
        return self._of_split.get(split, 0)

    def at(self, position: int) -> Token:
        return self._tokens[position]

    def among(self, bits: int, *kinds: type) -> list[Token]:
        return [self._tokens[position] for position in positions(bits & self.mask(*kinds))]

    def allocations(self, bits: int) -> list[Allocation]:
        """Those that have any of their bits here, in the order in which they were met."""
        found = dict.fromkeys(self._allocations[at] for at in positions(bits & self.heap))
        return list(found)[::-1]
