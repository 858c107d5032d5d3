"""A graph that is built backwards from the questions asked, and only as far as they lead.

Unlike the program's whole graph, it takes a field of all objects for one slot. That is what a
verdict on a field asks, and it costs a fraction of a solve.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from memshift.core.sites import Site
from memshift.flow.bodies import Body
from memshift.flow.layouts import Layouts
from memshift.flow.program import Program
from memshift.flow.solver import Node, Solver, Transfer
from memshift.flow.summaries import Summaries
from memshift.ir.ops import Call, Cast, Load, Math, Member, Phi, Shift, Value, operands_of
from memshift.ir.types import Pointer
from memshift.transforms.malloc.fields.index import Index

Slot = Hashable
"""Where pointers are kept: a field, a variable, or the elements of an allocation."""


OWN_SLOTS = ("thread-result", "pthread-specific", "thread-storage")
"""Those of a library that only the project fills. A Python capsule may be anybody's."""


@dataclass(frozen=True)
class Carried:
    """The slot in which a library keeps pointers for the project."""

    name: str


class Stored(NamedTuple):
    body: Body
    value: Value
    site: Site


class Copied(NamedTuple):
    """The slot holds whatever another does."""

    source: Slot


class Supplied(NamedTuple):
    """A function with no body here, or an allocator, writes it."""

    body: Body
    call: Call


Write = Stored | Copied | Supplied


class Network:
    def __init__(self, program: Program) -> None:
        self.program, self.index = program, Index(program)
        self.layouts, self.summaries = Layouts(program), Summaries(program)
        self.solver = Solver()
        self.writes: dict[Slot, dict[Write, None]] = defaultdict(dict)
        self.readers: dict[Slot, list[Callable[[Write], None]]] = defaultdict(list)
        self.feeders: dict[Node, list[Node]] = defaultdict(list)
        self.returns_argument = cache(_returns_argument)
        self._pending: list[Callable[[], None]] = []

    def later(self, task: Callable[[], None]) -> None:
        self._pending.append(task)

    def flow(self, source: Node, target: Node, transfer: Transfer | None = None) -> None:
        self.feeders[target].append(source)
        self.solver.flow(source, target, transfer)

    def write(self, slot: Slot, write: Write) -> None:
        if write not in self.writes[slot]:
            self.writes[slot][write] = None
            for reader in self.readers.get(slot, ()):
                reader(write)

    def settle(self) -> None:
        while True:
            while self._pending:
                self._pending.pop()()
            if not self.solver.step() and not self._pending:
                return

    def behind(self, nodes: Iterable[Node]) -> list[Node]:
        """These, and all that feed them."""
        found = list(seen := set(nodes))
        for node in found:
            found += (fresh := set(self.feeders.get(node, ())) - seen)
            seen |= fresh
        return found


def _returns_argument(body: Body) -> bool:
    """Whether its result may be made from one, so that each call has a result of its own."""
    pending, parameters = list(body.returned), body.function.parameters
    seen = set(pending)
    for value in pending:
        if value in parameters and isinstance(body.types[value], Pointer):
            return True
        op = body.definitions.get(value)
        if isinstance(op, (Cast, Phi, Shift, Math, Member, Call)) or (
            isinstance(op, Load) and not op.field
        ):
            pending += (fresh := set(operands_of(op)) - seen)
            seen |= fresh
    return False
