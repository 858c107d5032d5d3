"""Everything that the program does with one struct, and what stands in the way of changing it."""

from math import prod

from memshift.analysis.arrays.allocations import Allocations, size_nodes
from memshift.analysis.arrays.header_uses import HeaderUses
from memshift.analysis.arrays.origins import Origins
from memshift.analysis.arrays.ownership import check_ownership
from memshift.analysis.arrays.payload_uses import trace_payload
from memshift.analysis.arrays.target import Target
from memshift.analysis.roles import Allocator
from memshift.facts import (
    Access,
    Call,
    Holder,
    Instance,
    Record,
    plain_name,
    records_in,
    stored_type,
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
    if target.is_ruled_out and (named or not target.record.bound):
        return
    origins = Origins(target)
    allocations = Allocations(target, origins)
    allocations.find()
    if target.is_ruled_out:
        return
    _check_instances(target)
    uses = HeaderUses(target, origins)
    uses.trace()
    check_ownership(target, uses)
    allocations.check()
    trace_payload(target)
    _check_indirect_access(target)
    usage = target.usage
    for call in usage.allocations:
        if role := target.program.roles.allocator_at(call):
            _check_allocation(target, origins, call, role)
    if not usage.allocations and not usage.hazards:
        target.block("never-allocated", None, "nothing in the project allocates it")
    sites = (*usage.allocations, *usage.typed_frees, *usage.untyped_frees, *usage.whole_object)
    target.needs.sites.update(fact.site for fact in sites)


def is_open_ended(target: Target) -> bool:
    """Whether the array is more than its bound says."""
    record = target.record
    if not record.bound:
        return True
    for call in target.usage.allocations:
        role = target.program.roles.allocator_at(call)
        factors = [call.arguments[index].constant for index in role.size] if role else []
        if None in factors or prod(filter(None, factors)) > record.size:
            return True
    accesses = [a for a in target.program.all(Access) if a.record == target.type]
    made = any(hazard.code.startswith(("made-", "custom-")) for hazard in target.usage.hazards)
    return any((a.index or 0) >= record.bound or (made and a.index is None) for a in accesses)


def _check_instances(target: Target) -> None:
    for instance in target.program.all(Instance):
        if instance.type == target.type:
            target.block("by-value", instance.site, f"it exists outside the heap: {instance.what}")
    for record in target.program.all(Record):
        if any(stored_type(field.type) == target.type for field in record.fields):
            name = plain_name(record.type)
            owner = f"`{name}`" if name.isidentifier() else "another struct or union"
            target.block("by-value", record.site, f"it is embedded in {owner}")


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


def _check_allocation(target: Target, origins: Origins, call: Call, role: Allocator) -> None:
    name = plain_name(call.callee)
    signature = call.signature if role.inner else None
    if not target.is_visible_at(call.site):
        message = "it is allocated where the struct's definition is not visible"
        target.block("unsupported-use", call.site, message)
    if role.inner and (
        not signature or signature.variadic or len(signature.parameters) != len(call.arguments)
    ):
        target.block("custom-allocator", call.site, f"`{name}` has no fixed prototype here")
    if role.resizes is not None:
        old = call.arguments[role.resizes].nodes
        if old and not origins.only_headers(old) and any(origins.of(old)):
            message = f"`{name}` turns other blocks into headers here"
            target.block("shared-allocation", call.site, message)
        if role.inner and old:
            _check_resize(target, call, role)
    if role.keeps and role.observes:
        _check_counters(target, call, role)


def _check_resize(target: Target, call: Call, role: Allocator) -> None:
    """Behind a wrapper, the header may stay where it is while the array moves."""
    program, name = target.program, plain_name(call.callee)
    if not size_nodes(target, call) and any(call.arguments[i].constant == 0 for i in role.size):
        target.block("custom-allocator", call.site, f"`{name}` is used to free, with a size of 0")
    result = program.local_closure([call.node])
    for test in program.tests_in.get(call.function, ()):
        if len(test.operands) == 2 and result.intersection(test.operands):
            message = f"the result of `{name}` is compared, as if to learn whether the array moved"
            target.block("custom-allocator", test.site, message)


def _check_counters(target: Target, call: Call, role: Allocator) -> None:
    """A header that the allocator holds on to cannot be counted as one size and be another."""
    program, name = target.program, plain_name(call.callee)
    totals = [target.sizes.least(call.arguments[index]) for index in role.size]
    if prod(totals) >= target.new_size:
        return
    pointees = {program.type_of(node)[1:] for node in role.nodes}
    barriers = frozenset(f"p:{index}:{call.callee}" for index in role.size)
    if any(node[0] == "f" and node.split(":", 2)[2] in pointees for node in role.counters):
        message = f"`{name}` records each object's size in it, and a small object would grow"
        target.block("counted-allocation", call.site, message)
    elif target.sizes.derived_from(target.type, barriers).intersection(role.counters):
        message = f"`{name}` counts bytes, and other code takes them off the count by size"
        target.block("counted-allocation", call.site, message)
