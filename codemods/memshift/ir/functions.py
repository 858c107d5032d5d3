"""A function's body, and all that one parse of a unit yields."""

import re

import msgspec

from memshift.core.sites import Site, Span
from memshift.ir.declarations import Name, Prototype, Record, Signature, Symbol
from memshift.ir.layout_uses import LayoutUse
from memshift.ir.ops import NOTHING, Op, Value
from memshift.ir.types import VOID, Type

_NOT_FOUND = re.compile(r"'(.*)' file not found")


class Block(msgspec.Struct, gc=False):
    """A basic block. Block 0 is the entry, and one with no successor leaves the function."""

    predecessors: list[int]
    condition: Value = NOTHING
    """What was tested on the way in from its one predecessor."""
    holds: bool | None = None
    """Whether that was nonzero. None for a `case`."""
    label: int | None = None
    """The number of a `case`, or the lowest of its range."""


class Function(msgspec.Struct, eq=False, gc=False):
    """A definition, or with no symbol a declaration at file scope that holds expressions."""

    symbol: Symbol | None
    site: Site
    span: Span
    types: list[Type]
    constants: dict[Value, int]
    ops: list[Op]
    """Those of one block are in the order in which they run, phis aside."""
    blocks: list[Block]
    layout_uses: list[LayoutUse]
    variables: list[tuple[str, Value, int]]
    """Each pointer that a local in SSA form holds, with the local's name and offset."""
    parameters: tuple[Value, ...] = ()
    parameter_names: tuple[str, ...] = ()
    result: Type = VOID
    signature: Signature | None = None
    first_statement: Site | None = None
    """After the declarations that open its body."""
    needs_cxx: bool = False
    """A call of it takes more than a name and arguments: an object, a scope, a template."""
    is_outline: bool = False
    """It only does arithmetic, and its body has been left out until that matters."""
    digest: int = 0
    """The same wherever the same text is read with the same meaning."""
    problem: str = ""
    """The compiler's first error in it."""

    __hash__ = object.__hash__

    @property
    def name(self) -> str:
        return self.symbol.name if self.symbol else ""

    def holds(self, site: Site) -> bool:
        return site.path == self.site.path and self.span[0] <= site.offset < self.span[1]


class Problem(msgspec.Struct, frozen=True, gc=False):
    """A compiler error."""

    path: str
    offset: int
    message: str

    @property
    def missing_header(self) -> str:
        found = _NOT_FOUND.search(self.message)
        return found[1] if found else ""


class Reading(msgspec.Struct):
    """What one parse of one unit found, and which of the project's text that covers."""

    functions: list[Function] = []
    records: list[Record] = []
    prototypes: list[Prototype] = []
    names: list[Name] = []
    skipped: dict[str, list[Span]] = {}
    """For every file that it included, what the preprocessor left out."""
    deferred: dict[str, list[Span]] = {}
    """Bodies that parsed, but that this unit does not use."""
    problems: list[Problem] = []
    understood: set[tuple[str, int]] = set()
    """If there are problems: where each name that made it into the tree is spelled."""
    pointer_size: int = 8
    borrowers: frozenset[str] = frozenset()
    """The C++ library's functions that it calls, which neither keep nor free their arguments."""
    patterns: dict[Site, Function] = {}
    """The C++ templates before any type is filled in, by where each body starts."""
    instantiated: set[Site] = set()
    outside: tuple[str, ...] = ()
    """The files that it included and that are not the project's sources."""
