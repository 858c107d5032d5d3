"""Once an object has left our sight, every free that is not proved to be another's may be its."""

from collections.abc import Iterator

from memshift.flow.bodies import Body
from memshift.flow.graph import Graph, Invocation
from memshift.flow.origins import near_origins
from memshift.flow.roles import Deallocator, libc_name
from memshift.flow.tokens import Fixed, Lost
from memshift.ir.ops import Load, Member, Op, Shift
from memshift.ir.types import VOID, is_untyped, target_of
from memshift.transforms.arrays.checks.declared_frees import declared_allocations
from memshift.transforms.arrays.checks.registry import Solved
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.uses.frees import untyped_release
from memshift.transforms.arrays.verdicts import UntypedFree, Verdict


def unproved_frees(target: Target, solved: Solved) -> Iterator[Verdict]:
    graph, tokens = target.graph, target.graph.tokens
    own = tokens.of_split(target.split) & tokens.mask(Fixed, Lost)
    has_left = graph.solver[graph.out_of_sight] & own
    for invocation, index, role, is_empty in solved.unproved:
        # An inline array goes with its block, so only a free that is told a size can go wrong.
        if target.inline and not (has_left and isinstance(role, Deallocator) and role.declared):
            continue
        if invocation.call in target.usage.typed_frees or not (has_left or is_empty):
            continue
        if not _could_be_object(target, invocation, index, only_loaded=not has_left):
            continue
        if isinstance(role, Deallocator):
            yield from untyped_release(target, invocation, role, is_seen=False)
        elif (
            invocation.callee
            and libc_name(graph.program.library_name(invocation.callee)) == "realloc"
        ):
            site = invocation.address or invocation.call.site
            yield UntypedFree(site, invocation.callee, invocation.address is not None)


def frees_found_from_prefixes(target: Target, solved: Solved) -> Iterator[Verdict]:
    """An allocator that links its prefixes steps from one to its block, to free a whole tree."""
    if declared_allocations(target) and not target.inline:
        for invocation, role in solved.shared(_frees_behind_prefixes):
            yield from untyped_release(target, invocation, role, is_seen=False)


def _frees_behind_prefixes(graph: Graph) -> list[tuple[Invocation, Deallocator]]:
    found = []
    for each in (each for each in graph.invocations if each.is_written):
        roles = graph.summaries.deallocators(each.callee) if each.callee else ()
        for role in (r for r in roles if r.declared and r.argument < len(each.arguments)):
            ways = near_origins(graph, each.frame, each.arguments[role.argument].node)
            if any(_is_step_over_prefix(frame.body, op) for frame, _, op in ways):
                found.append((each, role))
    return found


def _is_step_over_prefix(body: Body, op: Op | None) -> bool:
    if isinstance(op, Member):
        return op.field.offset > 0
    return isinstance(op, Shift) and op.stride * (body.constant(op.amount) or 0) > 0


def _could_be_object(target: Target, invocation: Invocation, index: int, only_loaded: bool) -> bool:
    """By the type that it has before it is converted for the call."""
    if not invocation.is_written:
        return not only_loaded
    body = invocation.frame.body
    for value in body.sources(invocation.call.arguments[index]):
        pointee, op = target_of(body.types[value]), body.definitions.get(value)
        if only_loaded and not isinstance(op, Load):
            continue
        if pointee is None or pointee is VOID or (is_untyped(pointee) and isinstance(op, Shift)):
            return True
        layouts, split = target.graph.layouts, target.split
        is_base = layouts.record(pointee) and split.fits(0, pointee)
        if (is_base and layouts.starts_like(target.type, pointee)) or split.is_viewed_through(
            pointee
        ):
            return True
    return False
