"""Everything that the program does with each struct, and what stands in the way of changing it."""

from math import prod

from memshift.flow.bounds import Bounds
from memshift.flow.graph import Graph
from memshift.ir.layout_uses import FieldUse, Instance
from memshift.transforms.arrays import advice
from memshift.transforms.arrays.checks import CHECKS, Solved
from memshift.transforms.arrays.checks.allocators import is_replaceable
from memshift.transforms.arrays.checks.lost_frees import frees_found_from_prefixes, unproved_frees
from memshift.transforms.arrays.classify import classify_all
from memshift.transforms.arrays.suppliers import find_suppliers
from memshift.transforms.arrays.target import Target


def study(graph: Graph, targets: list[Target]) -> None:
    classify_uses(graph, targets)
    solved = Solved(graph)
    for target in (target for target in targets if not target.is_ruled_out):
        _run_checks(target, solved)
        _name_root_cause(target, solved)


def _run_checks(target: Target, solved: Solved) -> None:
    # The other checks count the frees that these two find.
    for check in (unproved_frees, frees_found_from_prefixes, *CHECKS):
        for verdict in () if target.is_hopeless else check(target, solved):
            target.add(verdict)
            if target.is_hopeless:
                break


def classify_uses(graph: Graph, targets: list[Target]) -> None:
    bounds = Bounds(graph)
    by_split = {graph.splits[target.type]: target for target in targets}
    for split, target in by_split.items():
        target.graph, target.bounds, target.split = graph, bounds, split
        target.usage.rooms = [op for op, own in graph.rooms.items() if own is split]
        target.suppliers = find_suppliers(target)
    for call, allocation in graph.allocations.items():
        for split in (split for split in allocation.splits if split in by_split):
            by_split[split].usage.allocations[call] = allocation
    studied = {split: target for split, target in by_split.items() if not target.is_ruled_out}
    classify_all(graph, studied)


def _name_root_cause(target: Target, solved: Solved) -> None:
    usage = target.usage
    if not (usage.allocations or usage.rooms or usage.placed or usage.blockers):
        target.block("never-allocated", None, "nothing in the project allocates it")
    hooked = [each for each in usage.allocations.values() if is_replaceable(target, solved, each)]
    suspects = [(each.body, each.call) for each in hooked]
    suspects += advice.measuring_wrappers(target)
    if advice.may_follow_from_allocator(target):
        suspects += advice.suspected_allocators(target)
    if suspects:
        advice.blame_allocators(target, suspects)
    advice.mention_inline(target)
    if unread := [each for each in usage.blockers if "does not parse" in each.message]:
        usage.blockers = dict.fromkeys(unread)  # the rest may be its consequences


def is_open_ended(target: Target) -> bool:
    """Whether the array is more than its bound says."""
    record, usage = target.record, target.usage
    if record.bound is None or target.suppliers or usage.rooms:
        return True
    for call, allocation in usage.allocations.items():
        factors = [allocation.body.constant(call.arguments[i]) for i in allocation.role.size]
        if None in factors or prod(filter(None, factors)) > record.size:
            return True
    for body, call in advice.suspected_allocators(target):
        sizes = (each for each in call.arguments if target.is_sized_by(body, [each]))
        if any(body.constant(size) not in range(record.size + 1) for size in sizes):
            return True
    uses = [
        use
        for use in target.program.layout_uses(FieldUse, target.type)
        if use.field == target.array
    ]
    made = any(blocker.code.startswith(("made-", "custom-")) for blocker in usage.blockers)
    past = any(use.index is not None and use.index >= record.bound for use in uses)
    # As in mapped memory: one element, a variable index, and no object of the project's making.
    has_objects = usage.allocations or target.program.layout_uses(Instance, target.type)
    is_indexed = any(use.purpose == "element" and use.index is None for use in uses)
    is_overlaid = record.bound <= 1 and is_indexed and not has_objects
    return past or is_overlaid or (made and any(use.index is None for use in uses))
