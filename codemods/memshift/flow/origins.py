"""Where a pointer comes from, through casts, arguments and results, but not through memory."""

from collections.abc import Callable, Iterator

from memshift.flow.bodies import same_address
from memshift.flow.graph import Frame, Graph
from memshift.flow.solver import Node
from memshift.ir.ops import Call, Op, Value
from memshift.ir.types import Type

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
        body = frame.body
        op, index = body.definitions.get(value), body.parameter_index(value)
        inner = [(frame, each) for each in same_address(op)]
        is_open = not inner
        if not value or body.function.constants.get(value) == 0:
            continue
        if stops_at(body.types[value]):
            inner, is_open = [], True
        elif index is not None:
            calls = [
                each for each in frame.callers if each and (each[1].callee or not only_by_name)
            ]
            inner = [(each, v) for each, call in calls for v in call.arguments[index : index + 1]]
            is_open = len(calls) < len(frame.callers)
        elif isinstance(op, Call) and op not in graph.allocations:
            callees, rule = frame.callees.get(op, ()), graph.program.rule_for(op.callee)
            callees = callees if op.callee or not only_by_name else ()
            inner = [(callee, each) for callee in callees for each in callee.body.returned]
            if rule and rule.returns is not None:
                inner = [(frame, each) for each in op.arguments[rule.returns :][:1]]
            is_open = not inner
        if is_open:
            yield frame, value, op
        pending += (fresh := [pair for pair in dict.fromkeys(inner) if pair not in seen])
        seen.update(fresh)
