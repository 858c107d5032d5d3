"""Whether each allocator that a struct uses can be given a twin."""

from math import prod

from memshift.analysis.arrays.advice import ask_for_deallocator, blame_allocators, likely_frees
from memshift.analysis.arrays.allocations import size_nodes
from memshift.analysis.arrays.origins import Origins
from memshift.analysis.arrays.target import Target
from memshift.analysis.role_model import Allocator, callee_name
from memshift.analysis.walk import flood
from memshift.facts import Call


def check_allocators(target: Target, origins: Origins) -> None:
    roles = target.program.roles
    pairs = [(c, role) for c in target.usage.allocations if (role := roles.allocator_at(c))]
    if hooked := [call for call, role in pairs if _is_replaceable(target, call, role)]:
        blame_allocators(target, hooked)
        return
    for call, role in pairs:
        _check_call(target, origins, call, role)
    if declared := [call for call, role in pairs if role.declared]:
        _check_declared_frees(target, declared[0])
    if target.inline:
        _check_untyped_sizes(target)


def _is_replaceable(target: Target, call: Call, role: Allocator) -> bool:
    """Whether an embedder can put an allocator of its own behind a hook."""
    if role.declared:
        return False
    pointers = [node for each in (call, *role.inner) for node in each.pointer]
    sources = flood(target.program, target.needs, pointers, forward=False)
    return any(map(target.exports.can_set, sources))


def _check_call(target: Target, origins: Origins, call: Call, role: Allocator) -> None:
    name = callee_name(call)
    if not target.is_visible_at(call.site):
        message = "it is allocated where the struct's definition is not visible"
        target.block("unsupported-use", call.site, message)
    if not target.signature_of(call) and not target.is_libc(call):
        target.block("custom-allocator", call.site, f"`{name}` has no fixed list of parameters")
    for index in {role.resizes, role.copies} - {None}:
        old = call.arguments[index or 0].nodes
        if old and not origins.only_headers(old) and any(origins.of(old)):
            message = f"`{name}` turns other bytes into a header here"
            target.block("made-from-buffer", call.site, message)
    if role.resizes is not None and not target.is_libc(call):
        _check_resize(target, call, role)
    if target.inline and (role.stores is not None or (role.observes and not role.declared)):
        message = f"`{name}` cannot be given the larger size that an inline array needs"
        target.block("counted-allocation", call.site, message)
    elif role.stores is not None and (role.observes or role.keeps or role.fill is not None):
        message = f"`{name}` does more with the block than store it through its argument"
        target.block("custom-allocator", call.site, message)
    elif role.keeps and role.observes and not role.declared:
        _check_counters(target, call, role)


def _check_resize(target: Target, call: Call, role: Allocator) -> None:
    """Behind a wrapper, the header may stay where it is while the array moves."""
    program, name = target.program, callee_name(call)
    if not size_nodes(target, call) and any(call.arguments[i].constant == 0 for i in role.size):
        target.block("custom-allocator", call.site, f"`{name}` is used to free, with a size of 0")
    result = program.local_closure([call.node])
    for test in () if target.inline else program.tests_in.get(call.function, ()):
        if len(test.operands) == 2 and result.intersection(test.operands):
            message = f"the result of `{name}` is compared, as if to learn whether the array moved"
            target.block("custom-allocator", test.site, message)


def _may_grow(target: Target, call: Call, role: Allocator) -> bool:
    return prod(target.sizes.least(call.arguments[index]) for index in role.size) < target.new_size


def may_grow(target: Target) -> bool:
    """Whether some object may be smaller than the new header."""
    roles = ((call, target.program.roles.allocator_at(call)) for call in target.usage.allocations)
    return any(role and _may_grow(target, call, role) for call, role in roles)


def _check_counters(target: Target, call: Call, role: Allocator) -> None:
    """A header that the allocator holds on to cannot be counted as one size and be another."""
    if role.counters and _may_grow(target, call, role):
        message = f"`{callee_name(call)}` records each object's size, and a small object would grow"
        target.block("counted-allocation", call.site, message)


def _check_declared_frees(target: Target, allocation: Call) -> None:
    usage = target.usage
    for call, _ in likely_frees(target):
        if any(target.is_sized_by(argument.nodes) for argument in call.arguments):
            message = f"`{callee_name(call)}` is given its size, and is not a known deallocator"
            ask_for_deallocator(target, call.site, message)
    frees = (usage.typed_frees, usage.untyped_frees, usage.declared_frees, usage.hooked_frees)
    if not (target.inline or any(frees)):
        message = f"nothing frees what `{callee_name(allocation)}` gives, so each array would leak"
        ask_for_deallocator(target, allocation.site, message)


def _check_untyped_sizes(target: Target) -> None:
    """An inline object is in no table, so nothing could correct the size that it is freed with."""
    program = target.program
    for call, index in target.usage.declared_frees.items():
        role = program.roles.deallocator_at(call, index)
        size = call.arguments[role.size].nodes if role and role.size is not None else ()
        if target.type in target.sizes.near(size) or target.is_sized_by(size):
            message = f"`{callee_name(call)}` is given the old size of an object of unknown type"
            target.block("counted-allocation", call.site, message)
