"""What a report says of a struct beside its status: where it is used, and what aligning costs."""

from memshift.core.model import AlignmentCost, ArraySite, Placement, SiteKind
from memshift.core.sites import Site
from memshift.flow.layouts import round_up
from memshift.ir.layout_uses import FieldUse
from memshift.project.placement import least_bytes
from memshift.transforms.arrays.target import Target

_HEAP_LINE = 128
OWNER_WORDS = 14
"""A slot of the runtime's owner table has seven, and about every other slot is empty."""


def sites_of(target: Target) -> dict[SiteKind, list[ArraySite]]:
    usage, tree = target.usage, target.tree
    uses = target.program.layout_uses(FieldUse, target.type)
    frees = (*usage.typed_frees, *usage.declared_frees)
    found: dict[SiteKind, set[Site]] = {
        "access": {use.site for use in uses if use.field == target.array},
        "allocation": {call.site for call in usage.allocations} | {v.site for v in usage.placed},
        "free": {call.site for call in frees} | {use.site for use in usage.untyped_frees},
    }
    return {
        kind: [
            ArraySite(site.path, *tree[site.path].position(site.offset), kind)
            for site in sorted(sites)
            if site.path in tree
        ]
        for kind, sites in found.items()
    }


def cost_of(
    target: Target, placement: Placement, is_tracked: bool, header_on_heap: bool
) -> AlignmentCost:
    alignment = max(least_bytes(placement.alignment), target.record.alignment)
    if target.inline:
        padding = placement.size_multiple if placement.size_multiple > 1 else 0
        room = round_up(target.new_size + alignment + padding, 16)  # as memshift_inline_room
        growth = max(0, target.new_size - target.record.fields[-1].offset)
        return AlignmentCost(placement.alignment, "inline", growth + room)
    header = round_up(target.new_size, _HEAP_LINE) if header_on_heap else target.new_size
    growth = max(0, header - target.record.fields[-1].offset)
    growth += OWNER_WORDS * target.pointer_size * is_tracked
    roles = (allocation.role for allocation in target.usage.allocations.values())
    doubled = any(role.observes and role.keeps for role in roles)
    return AlignmentCost(placement.alignment, "separate", growth + alignment, doubled)
