"""A header's address that is kept among a tagged union's numbers, moved, and cast back."""

from collections.abc import Iterator

from memshift.flow.bodies import Body
from memshift.flow.tokens import Lost
from memshift.ir.ops import Call, Math, Return, Value
from memshift.ir.types import VOID, Code, Struct, target_of
from memshift.transforms.arrays.checks.headers import users
from memshift.transforms.arrays.checks.registry import Solved, check
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.verdicts import Unproved, Verdict
from memshift.transforms.diagnostics import Diagnostic

_MOST_CALLS = 2


@check
def moved_numbers(target: Target, solved: Solved) -> Iterator[Verdict]:
    graph, message = target.graph, "this number may be a header's address that has been moved"
    moved = graph.tokens.known(Lost(target.split, is_number=True, is_moved=True))
    for body, cast in target.index.casts_of_numbers if moved else ():
        steps = map(body.definitions.get, body.sources(cast.operand))
        if all(isinstance(op, Math) for op in steps):
            continue  # a sum that is cast at once is followed as an address
        nodes = (frame.base + cast.operand for frame in graph.frames_of.get(body, ()))
        if any(graph.solver[node] & moved for node in nodes) and _is_looked_into(
            target, body, cast.value
        ):
            yield Unproved(Diagnostic("header-arithmetic", cast.site, message))


def _is_looked_into(target: Target, body: Body, pointer: Value, depth: int = _MOST_CALLS) -> bool:
    """As bytes, or as what the array holds. Any other struct is one, and `void *` is a handle."""
    split, copies, symbol = target.split, body.copies([pointer]), body.function.symbol
    for view in {target_of(body.types[each]) for each in copies} - {None, VOID}:
        if not isinstance(view, (Struct, Code)) or view is split.element or view in split.tenants:
            return True
    onward: list[tuple[Body, Value]] = []
    for op in users(body, copies):
        if isinstance(op, Return) and symbol:
            onward += [(b, call.value) for b, call in target.program.calls_to.get(symbol, ())]
        elif isinstance(op, Call):
            if (rule := target.program.rule_for(op.callee)) and rule.length:
                return True
            onward += target.parameters_given(op, copies)
    return depth > 0 and any(_is_looked_into(target, *each, depth - 1) for each in onward)
