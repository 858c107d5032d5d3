"""Whether each allocator that a struct uses can be given a twin."""

from collections.abc import Iterator
from math import prod

from memshift.flow.linear import CONSTANT
from memshift.flow.roles import callee_name
from memshift.flow.tokens import Allocation, Mark
from memshift.flow.tokens import Target as CallTarget
from memshift.ir.ops import Compare, Load
from memshift.transforms.arrays.advice import ask_for_deallocator, likely_frees
from memshift.transforms.arrays.checks.registry import Solved, check
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.uses.pointers import is_always_object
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
        if role.resizes is not None and not target.is_libc(call):
            yield from _check_resize(target, allocation)
        if target.inline and (role.stores is not None or (role.observes and not role.declared)):
            message = f"`{name}` cannot be given the larger size that an inline array needs"
            yield Diagnostic("counted-allocation", call.site, message)
        elif role.stores is not None and (role.observes or role.keeps or role.fill is not None):
            message = f"`{name}` does more with the block than store it through its argument"
            yield Diagnostic("custom-allocator", call.site, message)
        elif role.keeps and role.counts and not role.declared and _may_grow(target, allocation):
            # A header that the allocator holds on to cannot be counted as one size and be another.
            message = f"`{name}` records each object's size, and a small object would grow"
            yield Diagnostic("counted-allocation", call.site, message)


def _is_object_or_null(target: Target, allocation: Allocation, value: int) -> bool:
    graph, body = target.graph, allocation.body
    frames = graph.frames_of[body]
    if not body.sources(value) or is_always_object(target, frames[0], value):
        return True
    own = graph.tokens[graph.token_for(target.type)] | graph.tokens[Mark.UNTRACKED]
    for each in target.usage.allocations.values():
        own |= each.anywhere | each.raw
    return not any(graph.solver[frame.base + value] & ~own for frame in frames)


def _check_resize(target: Target, allocation: Allocation) -> Iterator[Verdict]:
    """Behind a wrapper, the header may stay where it is while the array moves."""
    body, call = allocation.body, allocation.call
    name, result = callee_name(call), body.copies([call.value])
    if any(body.constant(call.arguments[index]) == 0 for index in allocation.role.size):
        yield Diagnostic(
            "custom-allocator", call.site, f"`{name}` is used to free, with a size of 0"
        )
    for op in () if target.inline else body.function.ops:
        sides = (op.left, op.right) if isinstance(op, Compare) else ()
        if isinstance(op, Compare) and result.intersection(sides) and all(map(body.sources, sides)):
            message = f"the result of `{name}` is compared, as if to learn whether the array moved"
            yield Diagnostic("custom-allocator", op.site, message)


def _may_grow(target: Target, allocation: Allocation) -> bool:
    linear = target.bounds.linear(allocation.body)
    forms = [linear.of(allocation.call.arguments[index]) for index in allocation.role.size]
    if any(factor < 0 for form in forms for factor in form.values()):
        return True
    return prod(form.get(CONSTANT, 0) for form in forms) < target.new_size


def may_grow(target: Target) -> bool:
    """Whether some object may be smaller than the new header."""
    return any(_may_grow(target, each) for each in target.usage.allocations.values())


@check
def declared_frees(target: Target, solved: Solved) -> Iterator[Verdict]:
    usage = target.usage
    declared = [
        call
        for call, each in usage.allocations.items()
        if each.role.declared or _wraps_declared(target, each)
    ]
    for body, call, _ in likely_frees(target) if declared else ():
        if target.is_sized_by(body, call.arguments):
            message = f"`{callee_name(call)}` is given its size, and is not a known deallocator"
            yield ask_for_deallocator(target, call.site, message)
    frees = (usage.typed_frees, usage.untyped_frees, usage.declared_frees, usage.hooked_frees)
    if declared and not (target.inline or any(frees)):
        message = f"nothing frees what `{callee_name(declared[0])}` gives, so each array would leak"
        yield ask_for_deallocator(target, declared[0].site, message)
    # An inline object is in no table, so nothing could correct the size that it is freed with.
    for body, call, role in usage.declared_frees.values() if target.inline else ():
        size = [] if role.size is None else [call.arguments[role.size]]
        is_stored = any(isinstance(body.definitions.get(body.plain(each)), Load) for each in size)
        if is_stored or target.is_sized_by(body, size):
            message = f"`{callee_name(call)}` is given the old size of an object of unknown type"
            yield Diagnostic("counted-allocation", call.site, message)


def _wraps_declared(target: Target, allocation: Allocation) -> bool:
    names = target.graph.summaries.declared_names
    return any(callee_name(call) in names for call in allocation.role.inner)
