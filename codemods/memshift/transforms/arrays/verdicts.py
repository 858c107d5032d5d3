"""What a use of a struct can call for. A use that is safe yields nothing."""

from dataclasses import dataclass, field
from typing import NamedTuple, assert_never

from memshift.core.sites import Site
from memshift.flow.bodies import Body
from memshift.flow.graph import Exit
from memshift.flow.roles import ByteOperation, Deallocator
from memshift.flow.tokens import Allocation
from memshift.ir.declarations import Symbol
from memshift.ir.layout_uses import Instance, Measure
from memshift.ir.ops import Call, Cast, Local, Value
from memshift.ir.types import Struct
from memshift.transforms.diagnostics import Diagnostic


class TypedFree(NamedTuple):
    """A call that frees nothing else."""

    body: Body
    call: Call
    role: Deallocator


class DeclaredFree(NamedTuple):
    """A call of a declared deallocator that an object may reach among other things."""

    body: Body
    call: Call
    role: Deallocator


class HookedFree(NamedTuple):
    """A declared deallocator that an object reaches through a pointer."""

    function: Symbol
    argument: int
    site: Site


class UntypedFree(NamedTuple):
    """A `free` or `realloc`, called or stored, that an object may reach among other things."""

    site: Site
    function: Symbol
    is_stored: bool = False


class HarmlessWipe(NamedTuple):
    """A wrapper's call that wipes and frees, and wipes nothing of an object but its fixed part."""

    call: Call


class WholeObject(NamedTuple):
    """A `memset` or one of its kin, over the fixed part and the array."""

    body: Body
    call: Call
    operation: ByteOperation


class Spanning(NamedTuple):
    """A fill, a write or a read that may run from the fixed part into the array."""

    body: Body
    call: Call
    address: Value
    member: str = ""
    """Where it starts, unless that is the object's own start or an offset from there."""
    has_offset: bool = False


class ClearsSentinel(NamedTuple):
    """A fill of an embedded node that has no array, which stays as it is with its `sizeof`."""

    call: Call
    measure: Measure


class RoomyVariable(NamedTuple):
    """A local union or struct that holds an object and room for its array."""

    holder: Struct
    site: Site
    member: str


class Deleted(NamedTuple):
    """An `operator delete` or a `delete[]` of bytes, which frees nothing else."""

    call: Call


class UsableSize(NamedTuple):
    """A `malloc_usable_size` of an object."""

    call: Call


class Handle(NamedTuple):
    """An object that a library holds as user data."""

    exit: Exit


class Placed(NamedTuple):
    """The cast at which a function makes an object in its caller's buffer."""

    cast: Cast


class Backed(NamedTuple):
    """A variable that needs storage for its array."""

    instance: Instance


class Unproved(NamedTuple):
    """A blocker that the user can vouch against, at its site or at a member's declaration."""

    diagnostic: Diagnostic
    offset: int | None = None
    """Where in the fixed part the pointer started."""


Verdict = (
    Diagnostic
    | Unproved
    | Exit
    | TypedFree
    | DeclaredFree
    | HookedFree
    | UntypedFree
    | HarmlessWipe
    | WholeObject
    | Spanning
    | ClearsSentinel
    | RoomyVariable
    | Handle
    | Deleted
    | UsableSize
    | Placed
    | Backed
)


@dataclass
class Usage:
    """The sites to rewrite, and the reasons not to."""

    allocations: dict[Call, Allocation] = field(default_factory=dict)
    typed_frees: dict[Call, TypedFree] = field(default_factory=dict)
    declared_frees: dict[Call, DeclaredFree] = field(default_factory=dict)
    hooked_frees: dict[HookedFree, None] = field(default_factory=dict)
    untyped_frees: dict[UntypedFree, None] = field(default_factory=dict)
    harmless_wipes: set[Call] = field(default_factory=set)
    whole_object: dict[Call, WholeObject] = field(default_factory=dict)
    spanning: dict[Call, Spanning] = field(default_factory=dict)
    sentinel_sizes: set[Measure] = field(default_factory=set)
    roomy: dict[RoomyVariable, None] = field(default_factory=dict)
    rooms: list[Local | Call] = field(default_factory=list)
    """Each `alloca` and `new` that makes an object."""
    deletes: dict[Call, None] = field(default_factory=dict)
    usable_sizes: dict[Call, None] = field(default_factory=dict)
    handles: list[Exit] = field(default_factory=list)
    placed: dict[Cast, None] = field(default_factory=dict)
    backed: dict[Instance, None] = field(default_factory=dict)
    exits: list[Exit] = field(default_factory=list)
    """Where outside code is handed an object."""
    blockers: dict[Diagnostic, None] = field(default_factory=dict)
    trusted: dict[Diagnostic, None] = field(default_factory=dict)

    def add(self, verdict: Verdict) -> None:
        match verdict:
            case Diagnostic():
                self.blockers[verdict] = None
            case Unproved():
                self.blockers[verdict.diagnostic] = None
            case Exit():
                self.exits.append(verdict)
            case TypedFree():
                self.typed_frees[verdict.call] = verdict
            case DeclaredFree():
                self.declared_frees[verdict.call] = verdict
            case HookedFree():
                self.hooked_frees[verdict] = None
            case UntypedFree():
                self.untyped_frees[verdict] = None
            case HarmlessWipe():
                self.harmless_wipes.add(verdict.call)
            case WholeObject():
                self.whole_object[verdict.call] = verdict
            case Spanning():
                self.spanning[verdict.call] = verdict
            case ClearsSentinel():
                del self.whole_object[verdict.call]
                self.sentinel_sizes.add(verdict.measure)
            case RoomyVariable():
                self.roomy[verdict] = None
            case Deleted():
                self.deletes[verdict.call] = None
            case UsableSize():
                self.usable_sizes[verdict.call] = None
            case Handle():
                self.handles.append(verdict.exit)
            case Placed():
                self.placed[verdict.cast] = None
            case Backed():
                self.backed[verdict.instance] = None
            case _:
                assert_never(verdict)

    def body_of(self, call: Call) -> Body:
        if call in self.spanning:
            return self.spanning[call].body
        own = (
            self.allocations.get(call) or self.whole_object.get(call) or self.typed_frees.get(call)
        )
        return (own or self.declared_frees[call]).body
