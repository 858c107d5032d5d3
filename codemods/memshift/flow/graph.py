"""The constraints that linking builds up, and the record of where each came from."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from memshift.core.sites import Site
from memshift.flow.bodies import Body
from memshift.flow.containers import Containers
from memshift.flow.layouts import Layouts, Split
from memshift.flow.memory import Memory
from memshift.flow.program import Program
from memshift.flow.sizes import Sizes
from memshift.flow.solver import Node, Solver, Transfer
from memshift.flow.stored_measures import StoredMeasures
from memshift.flow.summaries import Summaries
from memshift.flow.tokens import Allocation, Fixed, Mark, Target, Token, Tokens, Typed
from memshift.flow.transfers import Transfers, is_mild
from memshift.ir.declarations import Field, Symbol
from memshift.ir.ops import Call, Local, Op, Value
from memshift.ir.types import Code, Pointer, Struct, Type, is_untyped, target_of


@dataclass(eq=False)
class Frame:
    """A function's nodes: for one call of it, or for all the calls that share them."""

    body: Body
    base: Node
    """The node of value 0. The others follow it."""
    result: Node
    parent: "tuple[Frame, Call] | None" = None
    """For a copy: the call that it was made for."""
    allocation: Allocation | None = None
    """For a copy of a wrapper: what it allocates."""
    callers: "list[tuple[Frame, Call] | None]" = field(default_factory=list)
    """None stands for a caller whose arguments are not known."""
    callees: "dict[Call, list[Frame]]" = field(default_factory=dict)

    def ancestry(self) -> Iterable[Call]:
        """The calls that it is a copy for, innermost first."""
        frame = self
        while frame.parent:
            frame, call = frame.parent
            yield call


class Operand(NamedTuple):
    node: Node
    type: Type


class Invocation(NamedTuple):
    """A call of a library's function, or of one of the project's that has a role."""

    frame: Frame
    call: Call
    callee: Symbol | None
    """None for a call through a pointer that the configuration names."""
    arguments: tuple[Operand, ...]
    result: Operand
    is_written: bool = True
    """Otherwise a library makes the call, and `call` is where it is given the function."""
    address: Site | None = None
    """For a call through a pointer: where the library function's address was taken."""


class View(NamedTuple):
    """A pointer or an integer is converted to a pointer that has a type."""

    source: Operand
    target: Type
    """What it now points at."""
    site: Site
    frame: Frame | None = None
    op: Op | None = None


class Exit(NamedTuple):
    """A value that code outside the project gets hold of."""

    value: Operand
    way: Literal["result", "argument", "callback", "variable", "freed", "lent"]
    """An exported function's result or output; an argument of an unknown function; an argument
    or result of a callback; a shared variable; or what a described function frees, or only
    follows."""
    name: str
    site: Site
    frame: Frame | None = None
    call: Call | None = None
    through: Field | Literal["*"] | None = None
    """If outside code has to follow a pointer to get at it: the last step."""


class Graph:
    def __init__(
        self, program: Program, split_types: Iterable[Struct], reads_prefixes: bool
    ) -> None:
        self.program = program
        self.layouts, self.sizes = Layouts(program), Sizes(program)
        self.summaries, self.containers = Summaries(program, reads_prefixes), Containers(program)
        self.splits: Mapping[Type, Split] = {
            type_: Split(type_, self.layouts) for type_ in split_types
        }
        self.stored_measures = StoredMeasures(program, self.layouts, self._is_of_split)
        self.tokens = Tokens()
        self.solver = Solver(is_mild, self.tokens.tangle)
        self.memory = Memory(self.solver, self.containers)
        self.transfers = Transfers(self.tokens, self.layouts, self.splits)
        self.frames: list[Frame] = []
        self.frames_of: dict[Body, list[Frame]] = {}
        self.rooms: dict[Local | Call, Split] = {}
        self.allocations: dict[Call, Allocation] = {}
        self.invocations: list[Invocation] = []
        self.views: list[View] = []
        self.exits: list[Exit] = []
        self.globals: dict[Symbol, Node] = {}
        """The address of each."""
        self.barriers: set[Node] = set()
        """What a declared allocator returns. How it got there is not our concern."""
        self.linked_prefixes: dict[Type, Node] = {}
        """The structs that declared allocators keep in lists, with the objects that follow each."""
        self.out_of_sight = self.solver.new()
        """All that can come back as `Mark.UNTRACKED`."""

    def move_to(self, summaries: Summaries) -> None:
        """To a program that has grown, and of which all that was assumed still holds."""
        self.summaries, self.sizes = summaries, Sizes(summaries.program)
        self.program = self.layouts.program = self.containers.program = summaries.program
        self.stored_measures = self.stored_measures.carried_to(summaries.program)
        vars(self.layouts).pop("tagged_unions", None)
        for call, each in self.allocations.items():  # a wrapper may have gained a definition
            each.role = summaries.allocator_at(each.body, call) or each.role

    def _is_of_split(self, type_: Struct) -> bool:
        return type_ in self.splits or self.transfers.is_partial(type_)

    def add_frame(self, body: Body) -> Frame:
        base = self.solver.new(len(body.types) + 1)
        frame = Frame(body, base, base + len(body.types))
        self.frames.append(frame)
        self.frames_of.setdefault(body, []).append(frame)
        return frame

    def seed(self, node: Node, token: Token) -> None:
        if node not in self.barriers:
            self.solver.seed(node, self.tokens[token])

    def flow(self, source: Node, target: Node, transfer: Transfer | None = None) -> None:
        if target in self.barriers and source not in self.barriers:
            transfer = self.transfers.blocks_only
        self.solver.flow(source, target, transfer)

    def token_for(self, type_: Type) -> Token:
        split = self.splits.get(type_)
        return Fixed(split, 0) if split else Typed(type_)

    def copy(self, source: Node, target: Node, type_: Type) -> None:
        if isinstance(type_, Pointer):
            self.memory.unify(source, target)
        self.flow(source, target)

    def assign(
        self,
        source: Operand,
        target: Operand,
        site: Site,
        frame: Frame | None = None,
        op: Op | None = None,
    ) -> None:
        """With whatever conversion the two types call for."""
        carries = self.layouts.can_hold_address
        if not (carries(source.type) and carries(target.type)):
            if isinstance(source.type, Pointer):
                self.flow(source.node, self.out_of_sight)
            elif self.splits and carries(source.type):  # its parts can be put together again
                self.flow(source.node, self.out_of_sight, self.transfers.objects_only)
            return
        if source.type is target.type:
            self.copy(source.node, target.node, target.type)
            return
        before, after = target_of(source.type), target_of(target.type)
        if before and after:
            self.memory.unify(source.node, target.node)
        elif before or after:
            self.memory.unify(source.node if before else target.node, self.memory.wild)
            self.memory.flatten(self.memory.wild)
        is_direct = before is not None and not is_untyped(before)
        if before and is_direct and not isinstance(before, Code):
            self.seed(source.node, self.token_for(before))
        if after is None or is_untyped(after):
            self.flow(source.node, target.node)
        else:
            self.flow(source.node, target.node, self.transfers.cast(after, is_direct))
            if not isinstance(after, Code) and target.node not in self.barriers:
                self.views.append(View(source, after, site, frame, op))

    def operand(self, frame: Frame, value: Value) -> Operand:
        return Operand(frame.base + value, frame.body.types[value])

    def is_resolved(self, frame: Frame, call: Call) -> bool:
        """Whether anything is known of what a call through a pointer calls."""
        if call.pointer_name in self.summaries.declared_names:
            return True
        known = self.tokens.mask(Target) | self.tokens.known(Mark.OUTSIDE)
        return bool(self.solver[frame.base + call.pointer] & known)
