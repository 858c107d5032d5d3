"""Everything that the program does with one struct, and what stands in the way of changing it."""

from math import prod

from memshift.analysis.arrays.advice import blame_allocators, mention_inline
from memshift.analysis.arrays.allocations import Allocations
from memshift.analysis.arrays.allocator_checks import check_allocators
from memshift.analysis.arrays.header_uses import HeaderUses
from memshift.analysis.arrays.instances import check_instances
from memshift.analysis.arrays.origins import Origins
from memshift.analysis.arrays.ownership import check_ownership
from memshift.analysis.arrays.payload_uses import trace_payload
from memshift.analysis.arrays.suppliers import find_suppliers
from memshift.analysis.arrays.target import Target
from memshift.facts import (
    Access,
    Call,
    Holder,
    records_in,
)


def ask_for_mentions(target: Target) -> None:
    """Every expression of the struct's type goes back to one of these names."""
    needs, home = target.needs, target.record.site.path
    needs.word(target.array, "layout", home)
    for holder in () if target.is_ruled_out else target.program.all(Holder):
        if target.spellings.isdisjoint(records_in(holder.type)):
            continue
        if holder.kind == "value":
            needs.word(holder.name, "header", holder.path)
        else:
            needs.word(holder.name, "layout" if holder.kind == "typedef" else "hint", holder.path)


def study(target: Target, named: bool) -> None:
    if target.is_ruled_out and (named or target.record.bound is None):
        return
    target.suppliers = find_suppliers(target)
    origins = Origins(target)
    allocations = Allocations(target, origins)
    allocations.find()
    if target.is_ruled_out:
        return
    uses = HeaderUses(target, origins)
    uses.trace()
    if not target.inline:
        check_ownership(target, uses)
    allocations.check()
    trace_payload(target)
    _check_indirect_access(target)
    check_instances(target)
    usage = target.usage
    if allocations.suspects:
        blame_allocators(target, list(allocations.suspects))
    else:
        check_allocators(target, origins)
    mention_inline(target)
    _check_shared_tail(target)
    if not (usage.allocations or usage.placed or usage.hazards):
        target.block("never-allocated", None, "nothing in the project allocates it")
    sites = (*usage.allocations, *usage.typed_frees, *usage.untyped_frees, *usage.whole_object)
    target.needs.sites.update(fact.site for fact in sites)


def is_open_ended(target: Target) -> bool:
    """Whether the array is more than its bound says."""
    record = target.record
    if record.bound is None or target.suppliers:
        return True
    for call in target.usage.allocations:
        role = target.program.roles.allocator_at(call)
        factors = [call.arguments[index].constant for index in role.size] if role else []
        if None in factors or prod(filter(None, factors)) > record.size:
            return True
    if any(_asks_for_more(target, call) for call in target.program.all(Call)):
        return True
    accesses = [a for a in target.program.all(Access) if a.record == target.type]
    made = any(hazard.code.startswith(("made-", "custom-")) for hazard in target.usage.hazards)
    past = any(a.index is not None and a.index >= record.bound for a in accesses)
    return past or (made and any(access.index is None for access in accesses))


def _asks_for_more(target: Target, call: Call) -> bool:
    """Whether a function that is no known allocator is asked for the struct's size and more."""
    if call.type != "*void":
        return False
    sizes = [a.nodes for a in call.arguments if a.type[0] == "i" and a.constant is None]
    if not sizes or not any(map(target.is_typed, target.program.local_closure([call.node]))):
        return False
    return any(("+", target.record.size) in target.sizes.grown_sizes(size) for size in sizes)


def _check_shared_tail(target: Target) -> None:
    for field in target.record.fields[:-1]:
        if not field.size and not field.bit_field and field.type[0] in "[{":
            message = f"`{field.name}` has no size, so it marks or shares the same bytes"
            target.block("unsupported-declaration", target.record.last_field, message)


def _check_indirect_access(target: Target) -> None:
    """Outside code that is given a `T **` can free or replace the header behind it."""
    program = target.program
    for node, type_ in program.types.items():
        if not target.is_pointer(type_[1:]) or type_[0] != "*":
            continue
        for copy in program.local_closure([node]):
            for call, index in program.passed_to.get(copy, ()):
                name, rule = program.library_name(call.callee), program.rule_for(call.callee)
                if call.callee:
                    target.needs.definition(call.callee)
                if not name or name.startswith("memshift_") or program.roles.allocator(call.callee):
                    continue
                if not program.roles.deallocator(call.callee, index) and (
                    rule is None or index in rule.frees_through
                ):
                    message = f"`{name}` is given the address of a header pointer"
                    target.block("unknown-function", call.site, message)
                elif (
                    rule and rule.length and not (rule.calls or program.roles.byte_operation(call))
                ):
                    _follow_every_free(target)


def _follow_every_free(target: Target) -> None:
    """The pointer's own bytes are sent somewhere, and may come back without a type."""
    program = target.program
    target.needs.uses("free", "maybe-header")
    for call in () if target.inline else program.calls_to.get("free", ()):
        nodes = [node for argument in call.arguments for node in argument.nodes]
        if any(not program.made_by.get(node) for node in nodes):
            target.usage.untyped_frees[call] = None
