"""A block that is an object on one path and something larger on another cannot be split."""

from collections.abc import Iterator

from memshift.flow.bodies import Body
from memshift.flow.graph import View
from memshift.flow.tokens import Allocation
from memshift.ir.ops import Call, Value
from memshift.ir.types import Integer, Pointer, Struct, Type
from memshift.transforms.arrays.checks.registry import Solved, check
from memshift.transforms.arrays.frames import transitive_callers
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.uses.pointers import may_be_part
from memshift.transforms.arrays.verdicts import Verdict
from memshift.transforms.diagnostics import Diagnostic

_MOST_CALLERS = 4


@check
def shared_allocations(target: Target, solved: Solved) -> Iterator[Verdict]:
    message = "this allocation also serves other kinds of object, and is no plain wrapper"
    for call, allocation in target.usage.allocations.items():
        if _serves_others(target, solved, allocation):
            yield Diagnostic("shared-allocation", call.site, message)


def _serves_others(target: Target, solved: Solved, allocation: Allocation) -> bool:
    graph, split, measured = target.graph, target.split, allocation.terms.types
    others = {each.type for each in allocation.splits} | allocation.types
    if not graph.solver[allocation.node] & allocation.raw:
        return any(_is_larger(target, each) for each in others)
    views = {
        type_: raw
        for type_, each in solved.views.items()
        if (raw := [view for view in each if graph.solver[view.source.node] & allocation.raw])
    }
    others |= {each for each in views if target.type not in measured or each in measured}
    # However small another type is, the block may be an array of it.
    strangers = {
        each
        for each in views.keys() - {target.type}
        if not (split.is_viewed_through(each) or may_be_part(target, each))
    }
    body, arguments = allocation.body, allocation.call.arguments
    sizes = [arguments[index] for index in allocation.role.size]
    counted = (strangers & measured) - {split.element}
    return (
        any(_is_larger(target, each) for each in others)
        or any(isinstance(each, (Struct, Pointer)) for each in counted)
        or _is_returned_as(target, allocation, [v for each in strangers for v in views[each]])
        or (target.type in measured and _has_other_callers(target, body, sizes, _MOST_CALLERS))
    )


def _is_larger(target: Target, other: Type) -> bool:
    if other is target.type or not isinstance(other, Struct):
        return False
    return not (target.split.fits(0, other) or target.split.is_viewed_through(other))


def _is_returned_as(target: Target, allocation: Allocation, views: list[View]) -> bool:
    """Whether a caller of the allocating function converts its result, and never to the struct."""
    makers = transitive_callers(target, allocation.body) if views else set()
    for frame, node in ((view.frame, view.source.node) for view in views if view.frame):
        call = frame.body.definitions.get(frame.body.plain(node - frame.base))
        is_made = isinstance(call, Call) and not makers.isdisjoint(frame.callees.get(call, ()))
        if call and is_made and target.pointer not in _types_of(frame.body, call.value):
            return True
    return False


def _has_other_callers(target: Target, body: Body, sizes: list[Value], depth: int) -> bool:
    """Whether callers supply the struct's size, and one neither does nor gets an object."""
    sizing, frames = target.graph.sizes, target.graph.frames_of.get(body, ())
    if not depth or target.type in sizing.terms(body, sizes, into_callers=False).types:
        return False
    for caller, call in {(f.body, c) for each in frames for f, c in filter(None, each.callers)}:
        given = [each for each in call.arguments if isinstance(caller.types[each], Integer)]
        if not given or target.pointer in _types_of(caller, call.value):
            continue
        if not target.is_sized_by(caller, given):
            return True
        if _has_other_callers(target, caller, given, depth - 1):
            return True
    return False


def _types_of(body: Body, value: Value) -> set[Type]:
    return {body.types[each] for each in body.copies([value])}
