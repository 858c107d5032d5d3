"""C's types, without qualifiers or typedefs. Each exists once, so `is` compares them."""

import copyreg
from collections.abc import Mapping
from typing import Any, ClassVar, Self, dataclass_transform

_Recipe = tuple[type, tuple[object, ...]]
_INTERNED: dict[_Recipe, Any] = {}
_RECIPES: dict[object, _Recipe] = {}


@dataclass_transform(eq_default=False, frozen_default=True)
class Type:
    """It has no metaclass, which would slow every `isinstance`."""

    _fields: ClassVar[tuple[str, ...]]

    def __init_subclass__(cls) -> None:
        cls._fields = cls.__match_args__ = tuple(cls.__annotations__)  # type: ignore[attr-defined, misc]
        copyreg.pickle(cls, _RECIPES.__getitem__)

    def __new__(cls, *parts: object) -> Self:
        found: Self | None = _INTERNED.get((cls, parts))
        if found is None:
            found = _INTERNED[cls, parts] = super().__new__(cls)
            _RECIPES[found] = cls, parts
            for name, part in zip(cls._fields, parts, strict=True):
                setattr(found, name, part)
        return found

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, _RECIPES[self][1]))})"


class Void(Type):
    pass


class Unknown(Type):
    """Of a template's parameter, or of code with an error."""


class Integer(Type):
    size: int
    signed: bool


class Floating(Type):
    """Complex and vector types too."""

    size: int


class Pointer(Type):
    """A C++ reference too. A pointer to an array counts as a pointer to its elements."""

    target: Type


class Array(Type):
    element: Type
    count: int | None


class Struct(Type):
    """A struct, union or class. Its `Record` has the layout."""

    name: str
    """Its tag, or else the typedef that names it, or nothing."""
    path: str
    """The file that defines it. Empty where it is incomplete."""
    distinction: str
    """What tells it from others of its name in that file."""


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
