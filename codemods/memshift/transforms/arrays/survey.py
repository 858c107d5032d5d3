"""What a report says of a struct beside its status: where it is used, and what aligning costs."""

from memshift.analysis.arrays.target import Target, round_up
from memshift.core.model import AlignmentCost, ArraySite, Placement, SiteKind
from memshift.facts import Access, Site
from memshift.project.placement import least_bytes


def sites_of(target: Target) -> dict[SiteKind, list[ArraySite]]:
    usage, tree = target.usage, target.tree
    frees = (*usage.typed_frees, *usage.declared_frees)
    found: dict[SiteKind, set[Site]] = {
        "access": {each.site for each in target.program.all(Access) if each.record == target.type},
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


def cost_of(target: Target, placement: Placement) -> AlignmentCost:
    alignment = max(least_bytes(placement.alignment), target.record.alignment)
    if target.inline:
        padding = placement.size_multiple if placement.size_multiple > 1 else 0
        room = round_up(target.new_size + alignment + padding, 16)  # as memshift_inline_room
        return AlignmentCost(placement.alignment, "inline", room)
    growth = max(0, target.new_size - target.record.fields[-1].offset)
    roles = map(target.program.roles.allocator_at, target.usage.allocations)
    doubled = any(role and role.observes and role.keeps for role in roles)
    return AlignmentCost(placement.alignment, "separate", growth + alignment, doubled)
