"""What a program can learn from a wrapper's resize: that the object moved, or that it is gone."""

from collections.abc import Iterator
from math import prod

from memshift.flow.bodies import Body, same_address
from memshift.flow.graph import Frame
from memshift.flow.linear import CONSTANT
from memshift.flow.origins import origins
from memshift.flow.roles import callee_name
from memshift.flow.tokens import Allocation, Fixed
from memshift.flow.uses import Ordering, uses
from memshift.ir.ops import Call
from memshift.transforms.arrays.frames import transitive_callers
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.verdicts import Verdict
from memshift.transforms.diagnostics import Diagnostic


def check_resize(target: Target, allocation: Allocation) -> Iterator[Verdict]:
    """A twin can take the header out of a wrapper's block, unless the wrapper remembers that."""
    call, name = allocation.call, callee_name(allocation.call)
    if _is_given_zero(target, allocation):
        message = f"`{name}` is used to free, with a size of 0"
        yield Diagnostic("custom-allocator", call.site, message)
    if target.inline or not allocation.role.keeps:
        return
    callers = transitive_callers(target, allocation.body)
    for use in _comparisons(target):
        bits = target.graph.solver[use.node] | target.graph.solver[use.other]
        if bits & allocation.start and _is_made_by(target, use, callers):
            message = f"the result of `{name}` is compared, as if to learn whether the array moved"
            yield Diagnostic("custom-allocator", use.site, message)


def may_notice_moves(target: Target) -> bool:
    """Whether any code can ask if a resize has returned its argument."""
    return bool(target.usage.exits) or any(_comparisons(target))


def least_size(target: Target, allocation: Allocation) -> int:
    linear = target.bounds.linear(allocation.body)
    forms = [linear.of(allocation.call.arguments[index]) for index in allocation.role.size]
    if any(factor < 0 for form in forms for factor in form.values()):
        return 0
    return prod(form.get(CONSTANT, 0) for form in forms)


def _is_given_zero(target: Target, allocation: Allocation) -> bool:
    body, role = allocation.body, allocation.role
    pending = [(body, allocation.call.arguments[index]) for index in role.size]
    if not role.keeps:
        return any(body.constant(size) == 0 for _, size in pending)
    for body, size in pending:
        if any(body.constant(each) == 0 for each in _merged_into(body, size)):
            return True
        for value in body.sources(size):
            pending += [each for each in _supplied(target, body, value) if each not in pending]
    return False


def _merged_into(body: Body, value: int) -> list[int]:
    found = [value]
    for each in found:
        found += [v for v in same_address(body.definitions.get(each)) if v and v not in found]
    return found


def _supplied(target: Target, body: Body, value: int) -> list[tuple[Body, int]]:
    """The arguments behind a parameter, or what the callees behind a result return."""
    op, symbol = body.definitions.get(value), body.function.symbol
    if isinstance(op, Call):
        return [(callee, each) for callee in target.definitions(op) for each in callee.returned]
    if symbol is None or (index := body.parameter_index(value)) is None:
        return []
    calls = target.program.calls_to.get(symbol, ())
    return [(caller, each) for caller, call in calls for each in call.arguments[index:][:1]]


def _comparisons(target: Target) -> Iterator[Ordering]:
    for use in uses(target.graph, target.graph.tokens[Fixed(target.split, 0)]):
        if isinstance(use, Ordering) and use.frame and not _is_in_allocator(target, use.frame):
            body, base = use.frame.body, use.frame.base
            if body.sources(use.node - base) and body.sources(use.other - base):
                yield use


def _is_in_allocator(target: Target, frame: Frame) -> bool:
    return any(call in target.graph.allocations for call in frame.ancestry())


def _is_made_by(target: Target, use: Ordering, callers: set[Frame]) -> bool:
    """Whether both sides can come from functions that were running during the resize."""
    assert use.frame
    return use.frame in callers or all(
        any(frame in callers for frame, _, _ in origins(target.graph, use.frame, node))
        for node in (use.node, use.other)
    )
