"""An object gets its array only once the wrapper that allocates it has returned."""

from collections.abc import Iterator

from memshift.flow.graph import Frame
from memshift.flow.tokens import Allocation
from memshift.ir.ops import Call, Store
from memshift.transforms.arrays.checks.array_uses import array_uses
from memshift.transforms.arrays.checks.registry import Solved, check
from memshift.transforms.arrays.frames import with_callees
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.verdicts import Unproved, Verdict
from memshift.transforms.diagnostics import Diagnostic


@check
def used_in_the_allocator(target: Target, solved: Solved) -> Iterator[Verdict]:
    """As by an initializer that the wrapper is given, or that a class's table names."""
    graph, allocations = target.graph, target.usage.allocations.values()
    keepers = [each for each in allocations if each.role.keeps and not each.role.declared]
    reaching: dict[Frame, int] = {}
    for body, _, value in array_uses(target) if keepers else ():
        for frame in graph.frames_of.get(body, ()):
            reaching[frame] = reaching.get(frame, 0) | graph.solver[frame.base + value]
    for each in keepers:
        if any(reaching.get(frame, 0) & each.start for frame in _run_with_block(target, each)):
            message = "the allocator hands the object to code that uses it, before it is complete"
            yield Unproved(Diagnostic("custom-allocator", each.call.site, message))


def _run_with_block(target: Target, allocation: Allocation) -> set[Frame]:
    callers = target.graph.frames_of[allocation.body]
    wrappers = [frame for each in callers for frame in each.callees.get(allocation.call, ())]
    pending: list[Frame] = []
    for frame in wrappers:
        inner = [call for call in frame.body.calls if call in allocation.role.inner]
        callees = (each for call in inner for each in frame.callees.get(call, ()))
        wrappers += [each for each in callees if each not in wrappers]
        pending += (each for call in _calls_after(frame, inner) for each in frame.callees[call])
    return with_callees(pending)


def _calls_after(frame: Frame, inner: list[Call]) -> Iterator[Call]:
    """Those that are given the block, or that come after it was stored or handed on."""
    body, ops = frame.body, frame.body.function.ops
    block = body.copies(call.value for call in inner if call.value)
    handovers = [
        op
        for op in body.users_of(block)
        if (isinstance(op, Store) and op.source in block) or op in frame.callees
    ]
    for first in (op for op in handovers if op not in inner):
        onward = body.reachable(first.block, lambda _: False)
        for op in ops[ops.index(first) :]:
            is_later = op.block in onward and op not in inner and not body.runs_if_null(op, block)
            if isinstance(op, Call) and op in frame.callees and is_later:
                yield op
