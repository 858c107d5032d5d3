"""Every token in the program that names a function of the malloc family."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from memshift.core.model import Placement
from memshift.core.sites import Site
from memshift.csource.tree import SourceTree
from memshift.flow.array_news import DELETE, NEW
from memshift.flow.bodies import Body
from memshift.flow.graph import Frame, Graph, Invocation
from memshift.flow.tokens import Allocation, Target
from memshift.ir.declarations import Symbol
from memshift.ir.ops import Call
from memshift.transforms.malloc.meanings import (
    ALLOCATORS,
    RELEASES,
    Meaning,
    Meanings,
    written_name,
)


class Step(NamedTuple):
    """A call, and the function that it stands in."""

    body: Body
    call: Call


class Chain(NamedTuple):
    """One way from an allocation, through its wrappers, to the call that gets the memory."""

    use: "FamilyUse"
    allocation: Allocation
    steps: tuple[Step, ...]
    """Outermost first."""
    blocks: int
    resized: int
    """The blocks that a realloc is given on this way."""


@dataclass(eq=False)
class FamilyUse:
    """One token, with all that it means in any unit and configuration."""

    site: Site
    name: str
    """The function of libc that it is, or stands in for."""
    written: str
    function: str
    heap: str
    """Where it allocates: `libc`, `aligned`, `usm`, `placed`, or `object` for a fixed part."""
    placement: Placement | None
    """Where an earlier run has put its blocks."""
    is_address: bool
    """It is stored or passed, and not called."""
    invocations: list[Invocation] = field(default_factory=list)
    chains: list[Chain] = field(default_factory=list)
    blocks: int = 0
    """What it allocates. Every such mask in this rule has only the allocations' first bits."""
    unseen: int = 0
    """One more bit among those, for calls of the wrappers around it that were not read."""

    @property
    def allocates(self) -> bool:
        return self.name in ALLOCATORS

    @property
    def releases(self) -> bool:
        return self.name in RELEASES

    @property
    def on_runtime(self) -> bool:
        return self.heap != "libc" or self.written.startswith("memshift_")

    @property
    def is_new(self) -> bool:
        return self.written == NEW

    @property
    def block_argument(self) -> int:
        return int(self.heap == "object")


def union(masks: Iterable[int]) -> int:
    found = 0
    for mask in masks:
        found |= mask
    return found


def blocks_in(graph: Graph, bits: int) -> int:
    """The blocks that a pointer may lie anywhere in."""
    return (bits | bits >> 1) & graph.tokens.starts


class Family:
    def __init__(self, graph: Graph, tree: SourceTree) -> None:
        self._graph, self._program, self._tree = graph, graph.program, tree
        self._uses: dict[tuple[Site, str], FamilyUse] = {}
        self._meaning = Meanings(graph.program, tree).of
        self._addresses: dict[Symbol, list[FamilyUse]] = defaultdict(list)
        for symbol, calls in self._program.calls_to.items():
            for body, call in calls if self._meaning(symbol) else ():
                self._add(symbol, body, call.site, is_address=False)
        for symbol, addresses in self._program.addresses_of.items():
            for body, op in addresses if self._meaning(symbol) else ():
                self._add(symbol, body, op.site, is_address=True)
        self.uses = sorted(self._uses.values(), key=lambda use: (use.site, use.name))
        self._heirs: dict[Allocation, int] = defaultdict(int)
        for invocation in graph.invocations:
            if invocation.callee is None and invocation.call in graph.allocations:
                self._add_declared_call(invocation)
        for invocation in graph.invocations:
            if meaning := self._meaning(invocation.callee):
                self._add_invocation(invocation, meaning)
        wrapped = (use for use in self.uses if any(chain.steps[1:] for chain in use.chains))
        for position, use in enumerate(wrapped, len(graph.tokens)):
            use.unseen = 1 << position
            use.blocks |= use.unseen
        self.new_blocks = union(use.blocks for use in self.uses if use.is_new)

    def takes(self, release: FamilyUse) -> int:
        """The blocks that a sound program could give it."""
        return self.new_blocks if release.written == DELETE else ~self.new_blocks

    def wrappers(self) -> dict[Symbol, int]:
        """Each, with the bits that stand for its unread calls."""
        found: dict[Symbol, int] = defaultdict(int)
        for use in self.uses:
            for body in {step.body for chain in use.chains for step in chain.steps[1:]}:
                if body.function.symbol:
                    found[body.function.symbol] |= use.unseen
        return found

    def use_at(self, invocation: Invocation) -> FamilyUse | None:
        meaning = self._meaning(invocation.callee)
        site = invocation.address or invocation.call.site
        return self._uses.get((site, meaning.name)) if meaning else None

    def _add(self, callee: Symbol, body: Body, site: Site, is_address: bool) -> None:
        meaning, function = self._meaning(callee), body.function
        if not meaning or site.path not in self._tree or self._meaning(function.symbol):
            return
        if (site, meaning.name) not in self._uses:
            name, heap, placement = meaning
            use = FamilyUse(
                site, name, written_name(callee), function.name, heap, placement, is_address
            )
            self._uses[site, name] = use
            self._addresses[callee] += [use] * is_address

    def _add_declared_call(self, invocation: Invocation) -> None:
        """The graph does not look behind a pointer that the configuration calls an allocator."""
        graph, frame, call = self._graph, invocation.frame, invocation.call
        allocation = graph.allocations[call]
        for target in graph.tokens.among(graph.solver[frame.base + call.pointer], Target):
            assert isinstance(target, Target)
            for use in self._addresses.get(target.symbol, ()):
                if use.allocates and target.site in (None, use.site):
                    steps = (Step(frame.body, call),)
                    use.chains.append(Chain(use, allocation, steps, allocation.start, 0))
                    use.blocks |= allocation.start
            for body in self._program.functions.get(target.symbol, ()):
                for callee in graph.frames_of.get(body, ()):
                    for inner in graph.tokens.allocations(graph.solver[callee.result]):
                        self._heirs[inner] |= allocation.start

    def _add_invocation(self, invocation: Invocation, meaning: Meaning) -> None:
        graph, frame, call = self._graph, invocation.frame, invocation.call
        if use := self.use_at(invocation):
            use.invocations.append(invocation)
        if meaning.name not in ALLOCATORS or invocation.callee in self._program.functions:
            return
        allocation = frame.allocation
        if allocation is None or call not in allocation.role.inner:
            allocation = graph.allocations.get(call)
        if allocation is None:
            return
        resized = 0
        if meaning.name in RELEASES:
            old = invocation.arguments[int(meaning.heap == "object")]
            resized = blocks_in(graph, graph.solver[old.node])
        blocks = allocation.start | self._heirs.get(allocation, 0)
        steps = _steps_to(allocation, frame, call)
        for each, own_steps in [(use, steps)] if use else self._generated_uses(frame, steps):
            each.chains.append(Chain(each, allocation, own_steps, blocks, resized))
            each.blocks |= blocks

    def _generated_uses(
        self, frame: Frame, steps: tuple[Step, ...]
    ) -> list[tuple[FamilyUse, tuple[Step, ...]]]:
        """The tokens that name the function of a MEMSHIFT_ALLOCATORS in which a call stands."""
        found = []
        pending = [frame] if self._meaning(frame.body.function.symbol) else []
        for callee in pending:
            symbol = callee.body.function.symbol
            meaning = self._meaning(symbol)
            for caller, call in filter(None, callee.callers):
                assert symbol and meaning
                if self._meaning(caller.body.function.symbol):
                    pending.append(caller)
                    continue
                direct = self._uses.get((call.site, meaning.name))
                outer = tuple(s for s in steps if not self._meaning(s.body.function.symbol))
                for use in [direct] if direct else self._addresses.get(symbol, ()):
                    found.append((use, outer or (Step(caller.body, call),)))
        return found


def _steps_to(allocation: Allocation, frame: Frame, call: Call) -> tuple[Step, ...]:
    steps = [Step(frame.body, call)]
    while call is not allocation.call and frame.parent:
        frame, call = frame.parent
        steps.append(Step(frame.body, call))
    return tuple(reversed(steps))
