"""Follow values forward or back, returning only to the call that was entered."""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

from memshift.analysis.graph import Edge, function_of, is_shared
from memshift.analysis.needs import Needs, Weight
from memshift.analysis.program import Program
from memshift.facts import Site, Value

State = TypeVar("State", bound=Hashable)
_SEALED = "sealed"


@dataclass(slots=True, eq=False)
class Step(Generic[State]):
    node: str
    state: State
    site: Site | None
    """The last expression on the way."""
    entry: Hashable = None
    """How the walk came into the current function. None if any caller may be the one."""
    slot: str = ""
    """The last shared slot on the way."""
    previous: "Step[State] | None" = None

    def trail(self) -> Iterator["Step[State]"]:
        step: Step[State] | None = self
        while step:
            yield step
            step = step.previous


class Walk(Generic[State]):
    """Iterate over it, and for each step say where to go on."""

    def __init__(self, program: Program, needs: Needs, forward: bool, weight: Weight) -> None:
        self._program, self._needs, self._forward = program, needs, forward
        self._weight: Weight = weight
        self._queue: deque[Step[State]] = deque()
        self._seen: set[Hashable] = set()
        self._callers: dict[Hashable, list[Step[State]]] = defaultdict(list)
        self._exits: dict[Hashable, list[tuple[Step[State], Edge, State]]] = defaultdict(list)

    def __iter__(self) -> Iterator[Step[State]]:
        while self._queue:
            yield self._queue.popleft()

    def start(self, node: str, state: State, site: Site | None, sealed: bool = False) -> None:
        """A sealed walk does not go on into the callers of the function that it starts in."""
        slot = node if is_shared(node) else ""
        self._push(Step(node, state, site, _SEALED if sealed else None, slot))

    def go(self, step: Step[State], node: str, state: State, site: Site | None) -> None:
        """Within one function."""
        self._arrive(step, node, state, site, step.entry)

    def edges(self, step: Step[State]) -> list[Edge]:
        program, needs, node = self._program, self._needs, step.node
        if node[0] in "pr" and (node[0] == "r") == self._forward and step.entry is None:
            needs.uses(function_of(node), self._weight_at(step))
            if program.addresses_of.get(function_of(node)):
                pointer_uses(program, needs, function_of(node))
        if node[0] == "c" and needs.first_time(("cells", program.cells.owners[node])):
            _ask_for_callbacks(program, needs, node)
        if self._forward:
            calls = [call for call, _ in program.passed_to.get(node, ())]
        else:
            calls = program.result_of.get(node, [])
        for call in calls:
            if call.callee:
                needs.definition(call.callee)
            else:
                pointer_sources(program, needs, call.pointer)
        return (program.edges_from if self._forward else program.edges_to).get(node, [])

    def spread(self, step: Step[State], state: State) -> None:
        for edge in self.edges(step):
            self.follow(step, edge, state)

    def follow(self, step: Step[State], edge: Edge, state: State) -> None:
        node = edge.target if self._forward else edge.source
        site = edge.call.site if edge.call else step.site
        if edge.kind == "copy" or not edge.call:
            self._arrive(step, node, state, site, step.entry)
        elif (edge.kind == "enter") == self._forward:
            entry = (node, state, bool(step.slot))
            self._callers[entry, edge.call.node].append(step)
            self._arrive(step, node, state, site, entry, self._slot_across(edge))
            for leaving, way_out, result in self._exits.get((entry, edge.call.node), ()):
                self._return(leaving, way_out, result, step.entry)
        elif step.entry is None:
            self._return(step, edge, state, None)
        else:
            self._exits[step.entry, edge.call.node].append((step, edge, state))
            for caller in self._callers.get((step.entry, edge.call.node), ()):
                self._return(step, edge, state, caller.entry)

    def _return(self, step: Step[State], edge: Edge, state: State, entry: Hashable) -> None:
        node = edge.target if self._forward else edge.source
        site = edge.call.site if edge.call else step.site
        self._arrive(step, node, state, site, entry, self._slot_across(edge))

    def _slot_across(self, edge: Edge) -> str:
        """A call with several possible callees mixes their values as a shared slot does."""
        mixes = edge.call and len(self._program.targets.get(edge.call.node, ())) > 1
        return "" if not mixes else edge.source if edge.kind == "enter" else edge.target

    def _arrive(
        self,
        step: Step[State],
        node: str,
        state: State,
        site: Site | None,
        entry: Hashable,
        slot: str = "",
    ) -> None:
        if is_shared(node):
            self._push(Step(node, state, site, None, node, step))
        else:
            self._push(Step(node, state, site, entry, slot or step.slot, step))

    def _push(self, step: Step[State]) -> None:
        key = (step.node, step.state, step.entry, bool(step.slot))
        if key not in self._seen:
            self._seen.add(key)
            self._queue.append(step)
            self._needs.node(step.node, self._weight_at(step))

    def _weight_at(self, step: Step[State]) -> Weight:
        return "maybe-header" if step.slot and self._weight == "header" else self._weight


def _ask_for_callbacks(program: Program, needs: Needs, cell: str) -> None:
    """A function that is called through a pointer, as a comparator is, may read the cell."""
    for pointer in program.cells.pointers_to(cell):
        for call, _ in program.passed_to.get(pointer, ()):
            for callee in () if call.callee else program.callees(call):
                needs.definition(callee)
            if not call.callee:
                pointer_sources(program, needs, call.pointer)


def flood(
    program: Program, needs: Needs, starts: Iterable[str], forward: bool, once: bool = False
) -> Iterator[str]:
    """The nodes that a value is copied or cast to, or from.

    Floods that only ask for needs go through each shared slot `once` between them.
    """
    walk: Walk[None] = Walk(program, needs, forward, "hint")
    for node in starts:
        walk.start(node, None, None)
    for step in walk:
        if once and is_shared(step.node) and not needs.first_time((forward, step.node)):
            continue
        yield step.node
        walk.spread(step, None)
        for value in (program.used_in if forward else program.made_by).get(step.node, ()):
            if value.operation == "cast":
                for node in (value.node,) if forward else value.operands:
                    walk.go(step, node, None, value.site)


def pointer_sources(program: Program, needs: Needs, pointer: tuple[str, ...]) -> None:
    """Ask for all that could set a function pointer."""
    if needs.first_time(pointer):
        for _ in flood(program, needs, pointer, forward=False, once=True):
            pass


def pointer_uses(program: Program, needs: Needs, function: str) -> None:
    """Ask for all that could call a function through a pointer."""
    if needs.first_time(("callers", function)):
        addresses = (value.node for value in program.addresses_of[function])
        for _ in flood(program, needs, addresses, forward=True, once=True):
            pass


def nearby(
    program: Program, needs: Needs, starts: Iterable[str], forward: bool, slots: int = 0
) -> Iterator[str]:
    """As `flood`, but through no more than so many shared slots."""
    walk: Walk[int] = Walk(program, needs, forward, "hint")
    for node in starts:
        walk.start(node, 0, None)
    for step in walk:
        yield step.node
        passed = step.state + is_shared(step.node)
        if passed > slots:
            continue
        walk.spread(step, passed)
        for value in (program.used_in if forward else program.made_by).get(step.node, ()):
            if value.operation == "cast" or _is_variant(program, value):
                for node in (value.node,) if forward else value.operands:
                    walk.go(step, node, passed, value.site)


def _is_variant(program: Program, value: Value) -> bool:
    """`&view->member`, where a union stands in for a cast."""
    if value.operation != "member" or value.type[:2] != "*{":
        return False
    owner = program.record(value.detail.split(":", 2)[2])
    return owner is not None and owner.is_union
