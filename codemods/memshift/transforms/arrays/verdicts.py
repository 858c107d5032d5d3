"""What a use of a struct can call for. A use that is safe yields nothing."""

from dataclasses import dataclass, field
from typing import NamedTuple, assert_never

from memshift.core.sites import Site
from memshift.flow.bodies import Body
from memshift.flow.graph import Exit
from memshift.flow.roles import ByteOperation, Deallocator
from memshift.flow.tokens import Allocation
from memshift.ir.declarations import Symbol
from memshift.ir.layout_uses import Instance
from memshift.ir.ops import Call, Cast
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
            case Placed():
                self.placed[verdict.cast] = None
            case Backed():
                self.backed[verdict.instance] = None
            case _:
                assert_never(verdict)

    def body_of(self, call: Call) -> Body:
        own = (
            self.allocations.get(call) or self.whole_object.get(call) or self.typed_frees.get(call)
        )
        return (own or self.declared_frees[call]).body
