"""Every allocation that is asked for, with the frees that must follow it or why it has to stay."""

from dataclasses import dataclass, field
from functools import cached_property

from memshift.analysis.allocators.doubts import Doubts
from memshift.analysis.allocators.expansions import Expansions
from memshift.analysis.allocators.family import FAMILY, FamilyUse
from memshift.analysis.allocators.requests import (
    Request,
    element_types,
    later_types,
    named_types,
    placement_at,
    placement_of,
    requests_through,
)
from memshift.analysis.allocators.scene import Scene
from memshift.analysis.allocators.scoped import is_scoped
from memshift.analysis.allocators.trail import Trail, follow
from memshift.analysis.allocators.unread import UnreadCode
from memshift.analysis.arrays.target import Hazard
from memshift.analysis.gather import Gatherer
from memshift.analysis.needs import Need
from memshift.core.model import Placement
from memshift.facts import Site
from memshift.project.model import Project

_MAY_BE_FREED_OUTSIDE = ("library-may-free", "caller-frees", "unread-code")


@dataclass(eq=False)
class Allocation:
    use: FamilyUse
    placement: Placement
    trail: Trail
    request: Request | None = None
    """If only this call of a wrapper around the use is asked for."""
    unread: list[Site] = field(default_factory=list)
    """Where code that could not be read may get at its blocks."""
    waived: set[Hazard] = field(default_factory=set)
    """Ways out that do not count, since the function that allocates the block always frees it."""

    @property
    def site(self) -> Site:
        return self.request.call.site if self.request else self.use.site

    @cached_property
    def needs(self) -> set[Need]:
        return self.trail.needs.all()

    @property
    def blocked(self) -> bool:
        return bool(self.trail.hazards)

    def block(self, code: str, site: Site, message: str) -> None:
        self.trail.hazards[Hazard(code, site, message)] = None


class Study:
    def __init__(self, project: Project, gatherer: Gatherer) -> None:
        self.scene = Scene(project, gatherer.program(), gatherer.tree)
        self.unread = UnreadCode(self.scene, gatherer)
        self.allocations: list[Allocation] = []
        self.narrowed = False
        """Some allocations were not asked for, so their frees should not change needlessly."""
        for use in self.scene.family.uses:
            if use.allocates:
                self._consider(use)

    @cached_property
    def doubts(self) -> Doubts:
        return Doubts(self.scene)

    def _consider(self, use: FamilyUse) -> None:
        scene = self.scene
        if use.heap == "object":
            self._consider_header(use)
            return
        placement = placement_of(scene, use)
        requests = [] if placement else self.requests_for(use)
        asked = {request.placement for request in requests}
        placement = placement or (asked.pop() if len(asked) == 1 else None)
        self.narrowed |= placement is None
        if placement:
            trail = follow(scene, scene.family.blocks_of(use))
            self.allocations.append(Allocation(use, placement, trail))
        elif use.heap == "libc":
            self.allocations += [self._part(use, r, r.placement) for r in requests if r.placement]
            if not requests:
                self._consider_untyped(use)

    def _consider_untyped(self, use: FamilyUse) -> None:
        """A block that starts as `void *` may take on a type that is asked for far from here."""
        scene, types = self.scene, named_types(self.scene)
        placement = placement_at(scene, use.site, use.function, types) if types else None
        if not placement or any(element_types(scene, call, use.name) for call in use.calls):
            return
        allocation = Allocation(use, placement, follow(scene, scene.family.blocks_of(use)))
        later = later_types(scene, allocation.trail.types)
        asked = [bool(placement_at(scene, use.site, use.function, names)) for names in later]
        if any(asked):
            self.allocations.append(allocation)
        if not all(asked):
            message = "it allocates for a type that is asked for, and for others, and is no wrapper"
            allocation.block(
                "shared-wrapper", use.site, message + " that a copy could stand in for"
            )

    def _consider_header(self, use: FamilyUse) -> None:
        """It stands in a twin that the array rule wrote, and the twin's callers are what counts."""
        placements = {request.placement for request in self.requests_for(use)}
        if len(placements) == 1 and (placement := placements.pop()):
            trail = follow(self.scene, self.scene.family.blocks_of(use))
            self.allocations.append(Allocation(use, placement, trail))

    def requests_for(self, use: FamilyUse) -> list[Request]:
        return [request for call in use.calls for request in requests_through(self.scene, call)]

    def _part(self, use: FamilyUse, request: Request, placement: Placement) -> Allocation:
        scene = self.scene
        inside = [(scene.program.block_of(call), call) for call in request.inner]
        trail = follow(scene, [(request.call.node, request.call)], inside)
        return Allocation(use, placement, trail, request)

    def split(self, whole: Allocation) -> list[Allocation]:
        """One allocation for each call of the wrapper that it stands in."""
        parts = [self._part(whole.use, r, whole.placement) for r in self.requests_for(whole.use)]
        for part in parts:
            self._judge(part)
        return parts

    def needs(self) -> set[Need]:
        return self.scene.needs.all().union(*(each.needs for each in self.allocations))

    def judge(self) -> None:
        """Once there is no more to read."""
        for allocation in self.allocations:
            self._judge(allocation)

    def _judge(self, allocation: Allocation) -> None:
        for need in sorted(allocation.needs, key=lambda need: (need.word, need.path)):
            places, hazards = self.unread.judge(need)
            allocation.unread += places
            allocation.trail.hazards |= dict.fromkeys(hazards)
        self._waive(allocation)
        if taker := self.scene.outside.taker_of(v.node for v in allocation.use.addresses):
            message = f"`{allocation.use.written}` itself is handed to {taker}"
            allocation.block("library-may-free", allocation.site, message)

    def _waive(self, allocation: Allocation) -> None:
        use, hazards = allocation.use, allocation.trail.hazards
        doubts = {hazard for hazard in hazards if hazard.code in _MAY_BE_FREED_OUTSIDE}
        calls = [allocation.request.call] if allocation.request else use.calls
        if doubts and calls and not use.addresses and all(is_scoped(self.scene, c) for c in calls):
            allocation.waived = doubts
            allocation.trail.hazards = {each: None for each in hazards if each not in doubts}


def study_allocations(project: Project, gatherer: Gatherer) -> Study:
    """A free anywhere may be the one, so all is read, in each configuration that has a bearing."""
    gatherer.read_everything()
    words = {Need(name.encode(), "header") for name in FAMILY}
    expansions = Expansions(gatherer)

    def read_for(needs: set[Need]) -> bool:
        hints = words | {need._replace(weight="hint") for need in needs}
        sites, rounds = expansions.sites(needs), 0
        while gatherer.satisfy(hints, sites):
            rounds += 1
        return rounds > 0

    read_for(words)
    while read_for((study := Study(project, gatherer)).needs()):
        pass
    study.judge()
    return study
