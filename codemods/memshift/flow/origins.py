"""Where a pointer comes from, through casts, arguments and results, but not through memory."""

from collections.abc import Callable, Iterator

from memshift.flow.bodies import same_address
from memshift.flow.components import ReachableBits
from memshift.flow.graph import Frame, Graph
from memshift.flow.solver import Node
from memshift.ir.ops import Call, Op, Value
from memshift.ir.types import Type

_NEAR = 24
Origin = tuple[Frame, Value, Op | None]
"""With no operation, it is a constant, or a parameter that an unseen caller passes."""


def origins(
    graph: Graph,
    start: Frame,
    node: Node,
    stops_at: Callable[[Type], bool] = lambda _: False,
    only_by_name: bool = False,
) -> Iterator[Origin]:
    """Null is left out. An allocation is an origin, and so is a value of a type to stop at.

    Calls through pointers may join what never meets, so they can be left out.
    """
    pending = [(start, node - start.base)]
    seen = set(pending)
    for frame, value in pending:
        inner, is_open = step_back(graph, frame, value, only_by_name)
        if (inner or is_open) and stops_at(frame.body.types[value]):
            inner, is_open = [], True
        if is_open:
            yield frame, value, frame.body.definitions.get(value)
        for pair in inner:
            if pair not in seen:
                seen.add(pair)
                pending.append(pair)


def near_origins(graph: Graph, start: Frame, node: Node) -> Iterator[Origin]:
    """The first few, by calls that name their callee, for a question that every use asks."""
    pending = [(start, node - start.base)]
    for frame, value in pending:
        if len(frame.callers) > _NEAR and value in frame.body.function.parameters:
            continue
        inner, is_open = step_back(graph, frame, value, only_by_name=True)
        if is_open:
            yield frame, value, frame.body.definitions.get(value)
        pending += (each for each in inner[: max(0, _NEAR - len(pending))] if each not in pending)


def way_back(
    graph: Graph, start: Frame, value: Value, stops_at: Callable[[Type], bool]
) -> Iterator[tuple[Frame, Value]]:
    """The values between a pointer and its origins, but for those of a type to stop at."""
    pending, seen = [(start, value)], {(start, value)}
    for frame, each in pending:
        if not stops_at(frame.body.types[each]):
            yield frame, each
            fresh = set(step_back(graph, frame, each)[0]) - seen
            seen |= fresh
            pending += fresh


def step_back(
    graph: Graph, frame: Frame, value: Value, only_by_name: bool = False
) -> tuple[list[tuple[Frame, Value]], bool]:
    """What a value is taken from, and whether it is an origin too."""
    body = frame.body
    if not value or body.function.constants.get(value) == 0:
        return [], False
    op = body.definitions.get(value)
    if op is None and (index := body.parameter_index(value)) is not None:
        calls = [each for each in frame.callers if each and (each[1].callee or not only_by_name)]
        inner = [(each, v) for each, call in calls for v in call.arguments[index : index + 1]]
        return inner, len(calls) < len(frame.callers)
    if isinstance(op, Call) and op not in graph.allocations:
        callees = frame.callees.get(op, ()) if op.callee or not only_by_name else ()
        inner = [(callee, each) for callee in callees for each in callee.body.returned]
        if (rule := graph.program.rule_for(op.callee)) and rule.returns is not None:
            inner = [(frame, each) for each in op.arguments[rule.returns :][:1]]
    else:
        inner = [(frame, each) for each in same_address(op)]
    return inner, not inner


class OriginBits:
    """The union of some bits over a pointer's origins."""

    def __init__(self, graph: Graph, bits_of: Callable[[Origin], int]) -> None:
        self._graph, self._bits_of = graph, bits_of
        self._frames: dict[Node, Frame] = {}
        self._reachable = ReachableBits(self._expand)

    def __call__(self, start: Frame, value: Value) -> int:
        self._frames[start.base + value] = start
        return self._reachable(start.base + value)

    def _expand(self, node: Node) -> tuple[int, list[Node]]:
        frame = self._frames[node]
        inner, is_open = step_back(self._graph, frame, value := node - frame.base)
        self._frames.update((each.base + v, each) for each, v in inner)
        bits = self._bits_of((frame, value, frame.body.definitions.get(value))) if is_open else 0
        return bits, [each.base + v for each, v in inner]
