"""What the front end reports about a unit: flat facts about where values go.

A *type* is a string: `void`, `i4`, `f8`, `*T` for a pointer, `[T` for an array, `{name@path` for a
struct or union (with no path where it is incomplete), and `(R,A,B` for a function.

A *node* is a string that names something that holds a value:

    l:NAME:OFFSET:FUNCTION   a local        p:INDEX:FUNCTION   what callers pass
    s:NAME:OFFSET:FUNCTION   a static one   r:FUNCTION         what a function returns
    g:NAME                   a global
    f:NAME:RECORD            a field, in every instance at once
    t:...                    the result of one expression
    k:SLOT                   a place that outside code keeps for us
    *NODE                    what NODE points at

The name of a static function or variable ends in `@path`. A C++ name that needs telling from its
namesakes has `#SCOPE.OVERLOAD` before that. A C++ reference is a pointer, and `this` is a method's
first parameter.
"""

from typing import Literal

from msgspec import Struct

Nodes = tuple[str, ...]
Span = tuple[int, int]

VARIADIC = "k:..."
"""Where the extra arguments of the project's variadic functions go."""


class Site(Struct, frozen=True, order=True, gc=False):
    """A token. In a macro's body, `path` and `offset` give the macro's use, else the token."""

    path: str
    offset: int
    spelled_path: str
    spelled_offset: int

    @property
    def in_macro(self) -> bool:
        return self.offset != self.spelled_offset or self.path != self.spelled_path


class Field(Struct, frozen=True, gc=False):
    name: str
    type: str
    spelling: str
    """Its type as written, less the outermost bound if it is the trailing array."""
    offset: int
    size: int
    alignment: int
    bit_field: bool = False


class Record(Struct, frozen=True, gc=False):
    type: str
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


class Holder(Struct, frozen=True, gc=False):
    """A name through which code can reach a struct that has, or may have, a trailing array."""

    name: str
    type: str
    path: str
    kind: Literal["typedef", "value", "container"]


class Signature(Struct, frozen=True, gc=False):
    """Types as a declaration writes them."""

    result: str
    parameters: tuple[str, ...]
    variadic: bool


class Function(Struct, frozen=True, gc=False):
    """A definition, or with an empty name a top-level declaration that holds expressions."""

    name: str
    site: Site
    span: Span
    parameters: tuple[str, ...] = ()
    """Their names."""
    result: str = "void"
    variadic: bool = False
    signature: Signature | None = None
    first_statement: Site | None = None
    """After the declarations that open its body."""
    needs_cxx: bool = False
    """A call of it takes more than a name and arguments: an object, a scope, a template."""


class Declared(Struct, frozen=True, gc=False):
    """A function with external linkage, as one file declares it."""

    name: str
    path: str
    read_only: tuple[int, ...]
    """The parameters that point at const."""
    type: str = ""
    parameters: tuple[str, ...] = ()
    """In C++, their types."""


Operation = Literal[
    "cast", "shift", "difference", "member", "object", "function", "math", "size", "test", "opaque"
]


class Value(Struct, frozen=True, gc=False):
    """An expression that makes a new value.

    operation  operands     detail                      constant
    cast       the value    pointee's names, by `|`     the integer, if it is one
    shift      the pointer  `+` or `-`                  bytes moved, if known; see `amount`
    member     the base     the field's node            its offset
    object                  the variable's node, `"`    (an address of storage; `"` is a literal)
    function                its name
    math       both sides   the operator                the right side, if known
    size                    the type measured           its value
    test       both sides   the operator, `!`, none     the side that is known, if one is
    opaque     its parts    (code that the compiler or we could not make sense of)
    """

    node: str
    operation: Operation
    operands: Nodes
    type: str
    site: Site
    function: str
    detail: str = ""
    constant: int | None = None
    amount: Nodes = ()


class Flow(Struct, frozen=True, gc=False):
    source: str
    target: str


class Argument(Struct, frozen=True, gc=False):
    nodes: Nodes
    type: str
    constant: int | None = None
    read_only: bool = False
    """It is passed as a pointer to const."""


class Call(Struct, frozen=True, gc=False):
    node: str
    callee: str
    """Empty for a call through a pointer."""
    pointer: Nodes
    arguments: tuple[Argument, ...]
    type: str
    site: Site
    """The callee's name."""
    function: str
    signature: Signature | None = None
    if_null: Nodes = ()
    """It stands in the branch that is taken when one of these is null."""
    start: Site | None = None
    """For a call through a pointer: where the whole expression starts."""


Use = Literal["element", "address", "converted-address", "size", "offset", "other"]


class Access(Struct, frozen=True, gc=False):
    """A field is named: any trailing array, and any field that has the name of one."""

    record: str
    field: str
    site: Site
    use: Use
    outer: Site | None = None
    """The `&` or the `sizeof`."""
    null_base: Site | None = None
    """Where `((T *)0)` starts, in a home-made `offsetof`."""
    spelling: str = ""
    """The type of `&array`."""
    index: int | None = None
    base: Nodes = ()
    """The struct's address, if the access is evaluated."""


class Measure(Struct, frozen=True, gc=False):
    """A `sizeof` or `offsetof`."""

    node: str
    what: Literal["size", "array-size", "array-offset", "member-offset"]
    type: str
    """The struct concerned, or else the type measured."""
    site: Site
    parts: tuple[Site, ...] = ()
    """The type and field names inside it."""


class Instance(Struct, frozen=True, gc=False):
    """A struct with a trailing array exists by value."""

    type: str
    site: Site
    what: str
    node: str = ""
    """For one variable of exactly this type."""
    declaration: Site | None = None
    """Where its declaration starts."""
    is_static: bool = False
    is_definition: bool = True


class Assignment(Struct, frozen=True, gc=False):
    """One struct is assigned to another."""

    type: str
    target: Site
    source: Site
    lvalues: bool
    """Both sides have an address, and nothing uses the result."""
    fills_array: bool = False
    """The source is a compound literal that gives the array a value."""
    objects: Nodes = ()
    """The addresses of both sides."""


class Obstacle(Struct, frozen=True, gc=False):
    """C++ does something with a struct that depends on its layout, and that has no rewrite."""

    code: str
    type: str
    site: Site
    message: str


Fact = (
    Record
    | Holder
    | Function
    | Declared
    | Value
    | Flow
    | Call
    | Access
    | Measure
    | Instance
    | Assignment
    | Obstacle
)


class Problem(Struct, frozen=True, gc=False):
    """A compiler error."""

    path: str
    offset: int
    message: str


class Templates(Struct, frozen=True):
    """The function bodies in a unit's C++ templates, each known by where it starts."""

    patterns: dict[Site, list[Fact]]
    """What each says before any type is filled in."""
    instantiated: set[Site]


class Reading(Struct, frozen=True):
    """What one parse of one unit found, and which of the project's text that covers."""

    facts: list[Fact]
    types: list[tuple[str, str]]
    """Each pointer node, with its type."""
    skipped: dict[str, list[Span]]
    """For every file that it included, what the preprocessor left out."""
    deferred: dict[str, list[Span]]
    """Bodies that parsed, but that nothing had asked for."""
    problems: list[Problem]
    understood: set[tuple[str, int]]
    """If there are problems: where each name that made it into the tree is spelled."""
    pointer_size: int = 8
    templates: Templates | None = None
    borrowers: frozenset[str] = frozenset()
    """The C++ library's functions that it calls, which neither keep nor free their arguments."""
    outside: tuple[str, ...] = ()
    """The files that it included and that are not the project's sources."""


def stored_type(type_: str) -> str:
    """The type of an array's innermost elements; any other type as it is."""
    return type_.lstrip("[")


def plain_name(name: str) -> str:
    """A function's, variable's or record's name without the file that it belongs to."""
    return name.partition("@")[0].partition("#")[0].lstrip("{")


def records_in(type_: str) -> list[str]:
    return ["{" + part.partition(",")[0] for part in type_.split("{")[1:]]
