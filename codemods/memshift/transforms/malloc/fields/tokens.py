"""The kinds of memory that a trail can end at, and what stands for several of them."""

from typing import Literal, NamedTuple

from memshift.core.model import Placement
from memshift.core.sites import Site
from memshift.flow.bodies import Body
from memshift.flow.roles import Allocator
from memshift.flow.solver import Node
from memshift.ir.declarations import Symbol
from memshift.ir.ops import (
    Call,
    Global,
    Local,
    Text,
)
from memshift.ir.types import Struct
from memshift.transforms.malloc.fields.index import FieldSlot


class Block(NamedTuple):
    """Of an allocator, or of the outermost wrapper around one."""

    body: Body
    call: Call
    role: Allocator


class Result(NamedTuple):
    """What any other function with no body here returns, or leaves in an argument."""

    body: Body
    call: Call
    callee: Symbol | None


class Storage(NamedTuple):
    op: Local | Global | Text


class Payload(NamedTuple):
    """The array that the runtime gives each object of a converted struct."""

    name: str
    site: Site
    placement: Placement
    is_shifted: bool = False
    """Or else a whole object, of which only the array is placed so."""


class Unseen(NamedTuple):
    way: Literal["caller", "outside", "unread", "unknown"]
    name: str
    site: Site


Source = Block | Result | Storage | Payload | Unseen


class Objects(NamedTuple):
    """Stands for the sources of every object of a struct."""

    struct: Struct


class Tail(NamedTuple):
    """The same, for the start of their trailing arrays."""

    slot: FieldSlot


class Region(NamedTuple):
    """Stands for the sources of the address that a region of a carved tail is given."""

    node: Node
    slot: FieldSlot


class Rounded(NamedTuple):
    """Stands for the sources of an address that is then aligned."""

    node: Node
    alignment: int


class Reach(NamedTuple):
    """A source, and where in its memory a pointer is."""

    source: Source
    inside: bool = False
    alignment: int = 0
    """What it has been rounded to since."""
    tail: FieldSlot | None = None
    """The trailing array or the region that it is in."""
    is_in_tail: bool = False
    """Past that array's start."""
    is_nested: bool = False
    """The object that it is in does not start its memory."""
