"""What a Python expression may stand for.

A type is written `void`, `i4`, `f8`, `*T` for a pointer, `[T` for an array, or `{name@path` for one
of the C's structs. A ctypes class adds `{py:N`, `c1` and `c4` are the characters that ctypes reads
as strings, and `{cdef:NAME` is a type that only a `cdef` knows.
"""

from dataclasses import dataclass, field
from typing import Literal

import libcst as cst

from memshift.transforms.python.literals import String
from memshift.transforms.python.syntax import Node

Via = Literal["ctypes", "cffi"]


@dataclass(frozen=True, slots=True)
class Outside:
    """Something that Python or a library defines, by its dotted name."""

    name: str


@dataclass(frozen=True, slots=True)
class Module:
    path: str


@dataclass(frozen=True, slots=True)
class Unparsed:
    """Something from one of the project's modules, which has not been worth parsing so far."""

    path: str


@dataclass(frozen=True, slots=True)
class Function:
    node: cst.FunctionDef | cst.Lambda
    is_bound: bool = False


@dataclass(frozen=True, slots=True)
class Class:
    node: cst.ClassDef


@dataclass(frozen=True, slots=True)
class Object:
    """An instance of one of the project's classes that is no ctypes structure."""

    of: cst.ClassDef


@dataclass(frozen=True, slots=True)
class Container:
    """A tuple, list, set, dict or generator, known by where it is made."""

    site: Node
    part: str = ""


@dataclass(frozen=True, slots=True)
class Text:
    node: String
    text: str = field(compare=False)


@dataclass(frozen=True, slots=True)
class Number:
    value: int


@dataclass(frozen=True, slots=True)
class Library:
    via: Via


@dataclass(frozen=True, slots=True)
class Symbol:
    """A function or variable of a shared library."""

    name: str
    via: Via


@dataclass(frozen=True, slots=True)
class CType:
    type: str
    maker: cst.BaseExpression | None = None
    """For an array, the `T * n` that gives its length."""


@dataclass(frozen=True, slots=True)
class Data:
    """A C value. An address that is held as an integer or a `void *` keeps its pointer's type."""

    type: str
    via: Via
    origin: str = ""
    """`r:FUNCTION` returned it, `p:FUNCTION` stored it through an argument, `f:FIELD` held it,
    `*` and one of those pointed at it, `a:FIELD:TYPE` is that array, or it is `PYTHON`'s own."""


@dataclass(frozen=True, slots=True)
class Member:
    """`T.field` on a ctypes class, which describes the field."""

    type: str
    name: str


@dataclass(frozen=True, slots=True)
class Measure:
    """A struct's size, or with `member` the offset of that."""

    type: str
    member: str = ""


@dataclass(frozen=True, slots=True)
class Opaque:
    kind: str


UNKNOWN = Opaque("unknown")
"""It could be anything, a C object too."""
OTHER = Opaque("other")
"""What outside code returned. It is no C object unless one was handed to outside code."""
BYTES = Opaque("bytes")
"""Memory that Python filled, or something around it. It comes with `OTHER`."""
PYTHON = "python"

Value = (
    Outside
    | Module
    | Unparsed
    | Function
    | Class
    | Object
    | Container
    | Text
    | Number
    | Library
    | Symbol
    | CType
    | Data
    | Member
    | Measure
    | Opaque
)
Values = set[Value]

_DEEPEST = 4


def wrapped(wrapper: Literal["*", "["], type_: str) -> str:
    """A pointer to a type, or an array of it. A loop that keeps wrapping comes to an end."""
    return type_ if len(type_) - len(base_of(type_)) >= _DEEPEST else wrapper + type_


def base_of(type_: str) -> str:
    return type_.lstrip("*[")
