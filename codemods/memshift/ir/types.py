"""C's types, without qualifiers or typedefs. Each exists once, so `is` compares them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

_INTERNED: dict[tuple[object, ...], Any] = {}


class _Interning(type):
    def __call__(cls, *parts: object) -> Any:
        key = (cls, *parts)
        found = _INTERNED.get(key)
        if found is None:
            found = _INTERNED[key] = super().__call__(*parts)
        return found


class Type(metaclass=_Interning):
    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), tuple(vars(self).values())


@dataclass(frozen=True, eq=False)
class Void(Type):
    pass


@dataclass(frozen=True, eq=False)
class Unknown(Type):
    """Of a template's parameter, or of code with an error."""


@dataclass(frozen=True, eq=False)
class Integer(Type):
    size: int
    signed: bool


@dataclass(frozen=True, eq=False)
class Floating(Type):
    """Complex and vector types too."""

    size: int


@dataclass(frozen=True, eq=False)
class Pointer(Type):
    """A C++ reference too. A pointer to an array counts as a pointer to its elements."""

    target: Type


@dataclass(frozen=True, eq=False)
class Array(Type):
    element: Type
    count: int | None


@dataclass(frozen=True, eq=False)
class Struct(Type):
    """A struct, union or class. Its `Record` has the layout."""

    name: str
    """Its tag, or else the typedef that names it, or nothing."""
    path: str
    """The file that defines it. Empty where it is incomplete."""
    distinction: str
    """What tells it from others of its name in that file."""


@dataclass(frozen=True, eq=False)
class Code(Type):
    result: Type
    parameters: tuple[Type, ...]
    variadic: bool


VOID, UNKNOWN = Void(), Unknown()
INT, SIZE, CHAR = Integer(4, True), Integer(8, False), Integer(1, True)
VOID_POINTER = Pointer(VOID)


def element_of(type_: Type) -> Type:
    """The type of an array's innermost elements; any other type as it is."""
    while isinstance(type_, Array):
        type_ = type_.element
    return type_


def pointer_to(type_: Type) -> Pointer:
    return Pointer(element_of(type_))


def target_of(type_: Type) -> Type | None:
    return type_.target if isinstance(type_, Pointer) else None


def as_value(type_: Type) -> Type:
    """Arrays and functions decay, and a struct travels as the address of a copy."""
    return pointer_to(type_) if isinstance(type_, (Array, Code, Struct)) else type_


def is_byte(type_: Type | None) -> bool:
    return isinstance(type_, Integer) and type_.size == 1


def is_untyped(type_: Type | None) -> bool:
    """Whether a pointer to it says nothing about what it points at."""
    if isinstance(type_, Struct):
        return not type_.path
    return type_ is VOID or type_ is UNKNOWN or is_byte(type_)


def completed(type_: Type, defined: Mapping[str, Struct]) -> Type:
    """With each incomplete struct replaced by its definition, if that is given."""
    match type_:
        case Struct(name, ""):
            return defined.get(name, type_)
        case Pointer(target):
            return Pointer(completed(target, defined))
        case Array(element, count):
            return Array(completed(element, defined), count)
        case Code(result, parameters, variadic):
            inner = tuple(completed(each, defined) for each in parameters)
            return Code(completed(result, defined), inner, variadic)
    return type_


def structs_in(type_: Type) -> set[Struct]:
    match type_:
        case Struct():
            return {type_}
        case Pointer(inner) | Array(inner):
            return structs_in(inner)
        case Code(result, parameters):
            return structs_in(result).union(*map(structs_in, parameters))
    return set()
