"""What a unit declares: symbols, struct layouts, prototypes and names."""

from typing import Literal, NamedTuple

import msgspec

from memshift.core.sites import Site
from memshift.ir.types import Code, Struct, Type


class Symbol(NamedTuple):
    """A function, or a variable with static storage."""

    name: str
    path: str = ""
    """For internal linkage: the file that first declares it."""
    scope: str = ""
    """For a static local, or in C++: the function, class or namespace that it is in."""
    overload: str = ""

    @property
    def is_c(self) -> bool:
        return not (self.scope or self.overload)

    @property
    def is_method(self) -> bool:
        """Of Objective-C. Its `overload` is its selector behind a `-`."""
        return self.overload.startswith("-")


class Field(msgspec.Struct, frozen=True, gc=False):
    owner: Struct
    name: str
    """An anonymous member has its position, as in `<2>`."""
    type: Type
    spelling: str
    """Its type as written, less the outermost bound if it is the trailing array."""
    offset: int
    size: int
    alignment: int
    bit_field: bool = False
    in_union: bool = False
    trailing: bool = False
    """It is an array, and the last member of a struct."""


class Record(msgspec.Struct, frozen=True, gc=False):
    """One definition of a struct or union, in one configuration."""

    type: Struct
    tag: str
    is_union: bool
    size: int
    alignment: int
    fields: tuple[Field, ...]
    site: Site
    last_field: Site | None
    """The name of its last field, if that is declared as an array."""
    bound: int | None = None
    element_size: int = 0
    in_function: bool = False
    scope: str | None = None
    """In a C++ namespace or class: what qualifies its name, as `a::b::`, which may be nothing."""
    in_class: bool = False

    @property
    def is_scoped(self) -> bool:
        return self.scope is not None


class Signature(msgspec.Struct, frozen=True, gc=False):
    """Types as a declaration writes them."""

    result: str
    parameters: tuple[str, ...]
    variadic: bool


class Prototype(msgspec.Struct, frozen=True, gc=False):
    """A function, as one of the project's files declares it."""

    symbol: Symbol
    path: str
    type: Code
    read_only: tuple[int, ...] = ()
    """In C++: the parameters that point at const."""


class Name(msgspec.Struct, frozen=True, gc=False):
    """A word at file scope, and the type that it stands for or has."""

    word: str
    path: str
    type: Type
    kind: Literal["typedef", "variable", "extern"]
    """`variable` is a definition, and `extern` only a declaration."""
