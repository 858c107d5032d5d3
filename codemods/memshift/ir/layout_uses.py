"""Text that depends on a struct's layout, whether it is evaluated or not."""

from typing import Literal

import msgspec

from memshift.core.sites import Site
from memshift.ir.declarations import Symbol
from memshift.ir.types import Struct, Type

Purpose = Literal["element", "address", "converted-address", "size", "offset", "other"]


class FieldUse(msgspec.Struct, frozen=True, gc=False):
    """A trailing array is named, or another member is named where no operation shows it."""

    owner: Type
    """`UNKNOWN` in a template that does not say, and `VOID` for a member that is no field."""
    field: str
    site: Site
    purpose: Purpose
    outer: Site | None = None
    """The `&` or the `sizeof`."""
    null_base: Site | None = None
    """Where `((T *)0)` starts, in a home-made `offsetof`."""
    spelling: str = ""
    """The type of `&array`."""
    index: int | None = None
    is_const: bool = False


class Measure(msgspec.Struct, frozen=True, gc=False):
    """A `sizeof`, `offsetof` or `_Alignof`."""

    what: Literal["size", "array-size", "array-offset", "member-offset", "alignment"]
    type: Type
    """The struct concerned, or else the type measured."""
    site: Site
    parts: tuple[Site, ...] = ()
    """The type and field names inside it."""


class Instance(msgspec.Struct, frozen=True, gc=False):
    """A struct with a trailing array exists by value."""

    type: Struct
    site: Site
    what: str
    variable: Symbol | Site | None = None
    """For one variable of exactly this type: its symbol, or the site of a local."""
    declaration: Site | None = None
    """Where its declaration starts."""
    is_static: bool = False
    is_definition: bool = True


class Assignment(msgspec.Struct, frozen=True, gc=False):
    """One struct with a trailing array is assigned to another."""

    type: Struct
    target: Site
    source: Site
    lvalues: bool
    """Both sides have an address, and nothing uses the result."""
    fills_array: bool = False
    """The source is a compound literal that gives the array a value."""


class Unsupported(msgspec.Struct, frozen=True, gc=False):
    """The language does something with a struct that depends on its layout and has no rewrite."""

    code: str
    type: Struct
    site: Site
    message: str


class PastHeader(msgspec.Struct, frozen=True, gc=False):
    """The array is named as what follows the struct, as in `(char *)(p + 1)`."""

    type: Struct
    site: Site
    """Of the `1`, the `sizeof` or the `offsetof`."""


class Constructed(msgspec.Struct, frozen=True, gc=False):
    """Placement `new` builds a struct with a trailing array."""

    type: Struct
    site: Site
    is_untyped: bool
    """The room is given as `void *`."""


LayoutUse = Constructed | PastHeader | FieldUse | Measure | Instance | Assignment | Unsupported
