"""Every use of an address in a carved object is shown not to cross a gap, or it blocks."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from memshift.core.sites import Site
from memshift.flow.bodies import Body
from memshift.flow.graph import Graph
from memshift.flow.roles import callee_name
from memshift.ir.ops import Call, Phi, Store, Value, operands_of
from memshift.ir.types import Pointer, Struct
from memshift.transforms.shifted.carving.addresses import DEEPEST_CALL, LOST, Root, Scope, Trace
from memshift.transforms.shifted.carving.budget import Budget
from memshift.transforms.shifted.carving.calls import Calls
from memshift.transforms.shifted.carving.contexts import Contexts
from memshift.transforms.shifted.carving.frames import Frame
from memshift.transforms.shifted.carving.outside import lent_tables, told_sizes
from memshift.transforms.shifted.carving.runs import Runs
from memshift.transforms.shifted.carving.slots import Slot
from memshift.transforms.shifted.carving.values import OBJECT

_WITH_GAPS = "memshift_with_gaps"


class Crossing(NamedTuple):
    sites: list[Site]
    """The calls that lead to the use, outermost first, and then the use."""
    region: str
    message: str


def bodies_with(graph: Graph, struct: Struct, blocks: int, budget: Budget) -> Iterator[Body]:
    """The functions that may have an address in an object. An allocator's blocks are none yet."""
    summaries, pointer = graph.summaries, Pointer(struct)
    for body in graph.program.bodies:
        frames, symbol = graph.frames_of.get(body, ()), body.function.symbol
        if pointer not in body.types:
            if not any(graph.solver.any_of(f.base, len(body.types), blocks) for f in frames):
                continue
            if symbol and (summaries.allocator(symbol) or summaries.deallocators(symbol)):
                continue
        budget.spend(len(body.function.ops))
        yield body


class Crossings:
    def __init__(self, scope: Scope, bodies: list[Body]) -> None:
        self._scope, self._graph, self._bodies = scope, scope.slots.graph, bodies
        self._uses: list[Trace] = []
        self._unfollowed: list[Trace] = []
        self._lost: set[Slot] = set()
        self._contexts = Contexts(scope)
        self.pointers: dict[Body, set[Value]] = defaultdict(set)
        """The variables and parameters that point into an object."""
        self.spanning: dict[Call, tuple[Body, int]] = {}
        """The fills and copies that run to the end of the last region, and do not say so yet."""

    def find(self, is_waived: Callable[[list[Site], str], bool]) -> Iterator[Crossing]:
        """Nothing is proved of a use that a marker `is_waived` by, which has served already."""
        contexts = self._gather()
        for trace in self._unfollowed:
            assert isinstance(trace.op, Call)
            message = f"`{callee_name(trace.op)}` is given an address that cannot be followed there"
            yield Crossing(_sites_of(trace), LOST, message)
        told = told_sizes(self._scope, contexts)
        for site, message in (*told, *lent_tables(self._scope, self._bodies)):
            yield Crossing([site], LOST, message)
        for trace in self._uses:
            for demand in contexts.unmet(trace, partial(is_waived, _sites_of(trace))):
                yield Crossing(_sites_of(trace), demand.root.name, demand.message)

    def _gather(self) -> Contexts:
        """Until no more addresses are found in memory. Before that, one may only seem lost."""
        scope = self._scope
        while True:
            before = self._found()
            contexts, self._uses, self._unfollowed = Contexts(scope), [], []
            self._lost.clear()
            self._contexts = contexts
            for body in self._bodies:
                self._visit(contexts.root(body, False))
            for slot in self._lost if self._found() == before else ():
                scope.kept[slot].add(Root(LOST))
            if self._found() == before:
                return contexts

    def _found(self) -> int:
        return sum(map(len, self._scope.kept.values())) + len(self._scope.moved)

    def _visit(self, frame: Frame) -> None:
        function = frame.body.function
        self._scope.budget.spend(len(function.ops))
        named = (*function.parameters, *(value for _, value, _ in function.variables))
        self.pointers[frame.body].update(each for each in named if frame.roots(each))
        for op in function.ops:
            if isinstance(op, Phi) or not any(map(frame.roots, operands_of(op))):
                continue
            if isinstance(op, Call) and self._takes_gaps_in(frame, op):
                continue
            self._uses.append(frame.trace(op))
            if isinstance(op, Store):
                self._keep(frame, op)
            elif isinstance(op, Call):
                self._follow(frame, op)

    def _takes_gaps_in(self, frame: Frame, call: Call) -> bool:
        body = frame.body
        if (length := Calls(Runs(frame), call).spans_all()) is None:
            return False
        contexts = self._contexts
        if (
            contexts.makes_unlike(body)
            and not Calls(Runs(contexts.root(body, True)), call).spans_all()
        ):
            return False
        if contexts.is_given_unlike(body):
            return False
        written = body.definitions.get(body.plain(call.arguments[length]))
        if not (isinstance(written, Call) and callee_name(written) == _WITH_GAPS):
            self.spanning[call] = body, length
        return True

    def _keep(self, frame: Frame, store: Store) -> None:
        scope, slot = self._scope, self._scope.home_of(frame.body, store)
        roots = frame.roots(store.source) if isinstance(store.type, Pointer) else ()
        if roots and store not in scope.carves and store.type is not scope.pointer:
            scope.kept[slot].update(each for each in roots if each.name != LOST)
            self._lost |= {slot for each in roots if each.name == LOST}
            scope.moved.update([slot] * bool(frame.number(store.source)))
            scope.keepers[slot][frame.trace(store)] = None

    def _follow(self, frame: Frame, call: Call) -> None:
        """A function that is given only objects needs no caller to be judged."""
        body, scope = frame.body, self._scope
        given = [each for each in call.arguments if frame.roots(each)]
        if all(frame.is_object(each) for each in given):
            return
        for callee in scope.slots.callees(body, call):
            symbol = callee.function.symbol
            is_whole = all(root.name == OBJECT for each in given for root in frame.roots(each))
            if symbol and is_whole and self._graph.summaries.deallocators(symbol):
                continue
            is_too_far = frame.depth >= DEEPEST_CALL
            if any(_covers(each, frame, call) for each in frame.chain() if each.body is callee):
                continue
            if is_too_far or callee.function.is_outline:
                self._unfollowed.append(frame.trace(call))
            else:
                self._visit(frame.enter(call, callee))


def _covers(earlier: Frame, caller: Frame, call: Call) -> bool:
    """Whether a function that calls itself has been judged for all that this call gives it."""
    pairs = zip(earlier.body.function.parameters, call.arguments, strict=False)
    return earlier.is_repeat and all(caller.roots(v) <= earlier.roots(p) for p, v in pairs)


def _sites_of(trace: Trace) -> list[Site]:
    return [*(call.site for call, _ in trace.route), getattr(trace.op, "site")]  # noqa: B009
