"""Whether each allocator that a struct uses can be given a twin."""

from collections.abc import Iterator

from memshift.flow.roles import callee_name
from memshift.flow.tokens import Allocation, Mark, Variable
from memshift.flow.tokens import Target as CallTarget
from memshift.ir.ops import Size
from memshift.transforms.arrays.advice import ask_for_allocator
from memshift.transforms.arrays.aligned_blocks import required_multiples, wraps_aligned
from memshift.transforms.arrays.checks.registry import Solved, check
from memshift.transforms.arrays.checks.resizes import check_resize, least_size
from memshift.transforms.arrays.headroom_calls import HEADROOM, headroom_calls
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.uses.pointers import is_always_object
from memshift.transforms.arrays.uses.spans import keeps_old_bytes
from memshift.transforms.arrays.verdicts import Unproved, Verdict
from memshift.transforms.diagnostics import Diagnostic


def is_replaceable(target: Target, solved: Solved, allocation: Allocation) -> bool:
    """Whether a hook on its way can hold a function from outside, or one that is no allocator."""
    graph, role = target.graph, allocation.role
    for call in () if role.declared else (allocation.call, *role.inner):
        for each in solved.invocations.get(call, ()) if not call.callee else ():
            own = graph.summaries.allocator_at(each.frame.body, call) or role
            bits = graph.solver[each.frame.base + call.pointer]
            callees = (
                t.symbol for t in graph.tokens.among(bits, CallTarget) if isinstance(t, CallTarget)
            )
            roles = [graph.summaries.allocator(callee) for callee in callees]
            if not own.declared and (
                bits & graph.tokens[Mark.OUTSIDE]
                or any(not r or r.shape != own.shape for r in roles)
            ):
                return True
    return False


@check
def twins_are_possible(target: Target, solved: Solved) -> Iterator[Verdict]:
    for call, allocation in target.usage.allocations.items():
        name, role = callee_name(call), allocation.role
        if not target.is_visible_at(call.site):
            message = "it is allocated where the struct's definition is not visible"
            yield Diagnostic("unsupported-use", call.site, message)
        if not target.signature_of(call) and not target.is_libc(call):
            yield Diagnostic(
                "custom-allocator", call.site, f"`{name}` has no fixed list of parameters"
            )
        for index in {role.resizes, role.copies} - {None}:
            if not _is_object_or_null(target, allocation, call.arguments[index or 0]):
                message = f"`{name}` turns other bytes into a header here"
                yield Unproved(Diagnostic("made-from-buffer", call.site, message))
        if target.inline and _copies_a_variable(target, allocation):
            message = f"`{name}` would copy the larger size of an inline object from a variable"
            yield Diagnostic("custom-allocator", call.site, message)
        if None in required_multiples(target, call, role):
            message = f"`{name}` needs a size that is a multiple of an alignment that is not known"
            yield Diagnostic("custom-allocator", call.site, message)
        if role.resizes is not None and not target.is_libc(call):
            yield from check_resize(target, allocation)
        is_zeroing = role.terminates or role.clears_from is not None
        if is_zeroing and (role.keeps or role.stores is not None or not keeps_old_bytes(target)):
            message = f"`{name}` zeroes a part of the block, in a way that has no twin"
            yield Diagnostic("custom-allocator", call.site, message)
        stays = role.keeps or wraps_aligned(target, role)
        is_exact = role.unvouched or role.prefixed or role.clears_from is not None
        if target.inline and (role.stores is not None or is_exact):
            message = f"`{name}` cannot be given the larger size that an inline array needs"
            blocker = ask_for_allocator(target, allocation.body, call, message)
            yield blocker if role.stores is None else blocker._replace(remedy="")
        elif role.stores is not None and (role.observes or role.keeps or role.fill is not None):
            message = f"`{name}` does more with the block than store it through its argument"
            yield Diagnostic("custom-allocator", call.site, message)
        elif role.copies is not None and role.observes:
            message = f"`{name}` looks at the size, and cannot copy that much from a header"
            yield Diagnostic("counted-allocation", call.site, message)
        elif stays and role.counts and not role.declared and _outgrows_block(target, allocation):
            # A header that the allocator holds on to cannot be counted as one size and be another.
            message = f"`{name}` records each object's size, and a small object would grow"
            yield ask_for_allocator(target, allocation.body, call, message)
        elif headroom_calls(target, role) and _outgrows_headroom(target, allocation):
            message = f"`{name}` records each object's size, and a short object would grow"
            yield ask_for_allocator(target, allocation.body, call, message)


def _copies_a_variable(target: Target, allocation: Allocation) -> bool:
    graph, source = target.graph, allocation.role.copies
    return source is not None and any(
        graph.solver[frame.base + allocation.call.arguments[source]] & graph.tokens.mask(Variable)
        for frame in graph.frames_of[allocation.body]
    )


def _is_object_or_null(target: Target, allocation: Allocation, value: int) -> bool:
    graph, body = target.graph, allocation.body
    frames = graph.frames_of[body]
    if not body.sources(value) or is_always_object(target, frames[0], value):
        return True
    own = graph.tokens[graph.token_for(target.type)] | graph.tokens[Mark.UNTRACKED]
    for each in target.usage.allocations.values():
        own |= each.anywhere | each.raw
    return not any(graph.solver[frame.base + value] & ~own for frame in frames)


def _outgrows_block(target: Target, allocation: Allocation) -> bool:
    return _may_grow(target, allocation) and not headroom_calls(target, allocation.role)


def _outgrows_headroom(target: Target, allocation: Allocation) -> bool:
    """As an object does that is allocated without its last members."""
    measures = (each for each in allocation.terms.measures if each.type is target.type)
    sites = {each.site for each in measures if each.what == "member-offset"}
    bodies = target.program.bodies if sites else ()
    sizes = (op for body in bodies for op in body.function.ops if isinstance(op, Size))
    found = [op.bytes for op in sizes if op.bytes and op.measure.site in sites]
    is_exact = all(
        allocation.body.constant(allocation.call.arguments[i]) for i in allocation.role.size
    )
    least = least_size(target, allocation)
    found.append(least if is_exact else max(least, target.split.array.offset))
    return min(found) + HEADROOM < target.new_size


def _may_grow(target: Target, allocation: Allocation) -> bool:
    return least_size(target, allocation) < target.new_size


def may_grow(target: Target) -> bool:
    """Whether some object may be smaller than the new header."""
    return any(_may_grow(target, each) for each in target.usage.allocations.values())
