"""The operations of a function. Each is itself and no other, so one can be a key.

A *value* is a number, local to its function and defined once. `Function.types` has its type.
Parameters and constants have no operation, and `NOTHING` stands for what cannot matter, such as
the result of floating-point arithmetic.
"""

from typing import Literal

import msgspec

from memshift.core.sites import Site
from memshift.ir.declarations import Field, Signature, Symbol
from memshift.ir.layout_uses import Measure
from memshift.ir.types import Type

Value = int
NOTHING: Value = 0


class _Op(msgspec.Struct, frozen=True, eq=False, gc=False):
    value: Value
    """Its result, or `NOTHING`."""
    block: int

    __hash__ = object.__hash__


class Phi(_Op, frozen=True):
    operands: tuple[Value, ...]
    sources: tuple[int, ...]
    """The block that each comes from."""


class Local(_Op, frozen=True):
    """The address of a variable that is not in SSA form, or of a temporary, which has no name."""

    name: str
    type: Type
    site: Site


class Global(_Op, frozen=True):
    """The address of a variable with static storage."""

    symbol: Symbol
    type: Type
    site: Site


class Text(_Op, frozen=True):
    """The address of a string literal."""

    size: int
    site: Site


class FunctionAddress(_Op, frozen=True):
    symbol: Symbol
    site: Site


class Member(_Op, frozen=True):
    """`&base->field`."""

    base: Value
    field: Field
    site: Site


class Shift(_Op, frozen=True):
    """`base` moved by `amount * stride` bytes. The stride is negative for a subtraction."""

    base: Value
    amount: Value
    stride: int
    site: Site
    in_array: bool = False
    """The base is an array itself, and no pointer that was made from one."""


class Load(_Op, frozen=True):
    """`base->field`, or with no field `*base`."""

    base: Value
    field: Field | None
    site: Site


class Store(_Op, frozen=True):
    base: Value
    field: Field | None
    source: Value
    type: Type
    site: Site


class Copy(_Op, frozen=True):
    """`*target = *source`, for a struct."""

    target: Value
    source: Value
    type: Type
    site: Site


class Cast(_Op, frozen=True):
    """To or from a pointer, or to a narrower integer. One to a float only shows that use."""

    operand: Value
    site: Site
    names: tuple[str, ...] = ()
    """For a cast from `void *`: what it now points at, by typedef and by underlying name."""


class Math(_Op, frozen=True):
    """On integers. Negation and complement are subtractions."""

    operator: Literal["+", "-", "*", "/", "%", "<<", ">>", "&", "|", "^"]
    left: Value
    right: Value
    site: Site


class Difference(_Op, frozen=True):
    """Of two pointers."""

    left: Value
    right: Value
    stride: int
    site: Site


class Compare(_Op, frozen=True):
    operator: Literal["<", ">", "<=", ">=", "==", "!="]
    left: Value
    right: Value
    site: Site


class Size(_Op, frozen=True):
    measure: Measure
    bytes: int | None


class Call(_Op, frozen=True):
    callee: Symbol | None
    """None for a call through `pointer`."""
    pointer: Value
    arguments: tuple[Value, ...]
    site: Site
    """The callee's name."""
    signature: Signature | None = None
    read_only: tuple[int, ...] = ()
    """The arguments that are passed as pointers to const."""
    start: Site | None = None
    """For a call through a pointer: where the whole expression starts."""
    pointer_name: str = ""
    """The variable or field that it is called through."""


class Return(_Op, frozen=True):
    operand: Value
    site: Site


class VarArg(_Op, frozen=True):
    site: Site


class Opaque(_Op, frozen=True):
    """Code that the compiler or we could not make sense of."""

    operands: tuple[Value, ...]
    site: Site


Op = (
    Phi
    | Local
    | Global
    | Text
    | FunctionAddress
    | Member
    | Shift
    | Load
    | Store
    | Copy
    | Cast
    | Math
    | Difference
    | Compare
    | Size
    | Call
    | Return
    | VarArg
    | Opaque
)


def operands_of(op: Op) -> tuple[Value, ...]:
    match op:
        case Load() | Member():
            return (op.base,)
        case Cast() | Return():
            return (op.operand,)
        case Call():
            return (*op.arguments, op.pointer)
        case Math() | Compare() | Difference():
            return op.left, op.right
        case Store():
            return op.base, op.source
        case Phi() | Opaque():
            return op.operands
        case Shift():
            return op.base, op.amount
        case Copy():
            return op.target, op.source
        case Local() | Global() | Text() | FunctionAddress() | Size() | VarArg():
            return ()
