"""Which allocations move, and which frees each of them takes along."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from memshift.analysis.allocators.family import FamilyUse
from memshift.analysis.allocators.study import Allocation, Study
from memshift.analysis.allocators.trail import follow
from memshift.analysis.arrays.target import Hazard
from memshift.facts import plain_name
from memshift.transforms.malloc.families import is_built_in
from memshift.transforms.malloc.tokens import obstacle, obstacle_to
from memshift.transforms.malloc.wrappers import obstacle_to_twin


class Decisions:
    def __init__(self, study: Study) -> None:
        self.study, self.scene = study, study.scene
        self.allocations: list[Allocation] = []
        self.left_behind: dict[FamilyUse, list[Allocation]] = {}
        """For an allocation in a wrapper: the calls that must get a twin which stays with libc."""
        self._obstacles: dict[FamilyUse, Hazard | None] = {}
        for allocation in study.allocations:
            if allocation.placement.sits_on_libc and self._aligns_itself(allocation.use):
                continue
            self._check(allocation)
            self.allocations += self._divided(allocation)
        self._agree_on_comparisons()
        self._agree_on_requests()

    def _aligns_itself(self, use: FamilyUse) -> bool:
        """It is the array rule's own, in the twin for a struct with the inline layout."""
        sizes = (node for call in use.calls for each in call.arguments for node in each.nodes)
        makers = (call for node in sizes for call in self.scene.program.result_of.get(node, ()))
        return any(call.callee == "memshift_inline_size" for call in makers)

    def obstacle(self, use: FamilyUse) -> Hazard | None:
        if use not in self._obstacles:
            compared = self.compared.get(use.name, ()) if use.addresses else ()
            found = [obstacle_to(self.scene, each) for each in (use, *compared)]
            found += map(self._foreign_comparison, compared)
            self._obstacles[use] = next(filter(None, found), None)
        return self._obstacles[use]

    def _check(self, allocation: Allocation) -> None:
        use, hazards = allocation.use, allocation.trail.hazards
        if use.heap == "libc" and (found := self.obstacle(use)):
            hazards[found] = None
        if request := allocation.request:
            calls = (request.call, *request.inner)
            found = obstacle(self.scene, request.call.site, plain_name(request.inner[0].function))
            if not request.call.callee:
                message = "the wrapper is called through a pointer, and serves other calls too"
                found = Hazard("shared-wrapper", request.call.site, message)
            if found := found or obstacle_to_twin(self.scene, calls):
                hazards[found] = None
        for release in allocation.trail.releases:
            if not release.on_runtime and (found := self.obstacle_to_following(release)):
                hazards[found] = None

    def obstacle_to_following(self, use: FamilyUse) -> Hazard | None:
        if use.name == "reallocarray" and (use.addresses or use.site.in_macro):
            moves = (a for a in self.study.allocations if a.use is use and not a.request)
            if not any(not allocation.blocked for allocation in moves):
                message = "`reallocarray` can follow a block only where it is called outright"
                return Hazard("macro-conflict", use.site, message)
        return self.obstacle(use)

    def _divided(self, whole: Allocation) -> list[Allocation]:
        """A wrapper is not held back by one of its callers: the two kinds get a copy each."""
        scene, use = self.scene, whole.use
        if whole.request or use.heap != "libc" or self.obstacle(use):
            return [whole]
        requests = self.study.requests_for(use)
        sites = (request.call.site for request in requests)
        excludes = scene.project.settings.excludes
        kept = [s for s in sites if scene.is_kept(s.path, s.offset) and not excludes(s.path)]
        can_split = any(
            r.call.callee and not obstacle_to_twin(scene, (r.call, *r.inner)) for r in requests
        )
        wants_split = whole.trail.excused or (can_split and (whole.blocked or kept))
        parts = self.study.split(whole) if wants_split else []
        own_hazards = {hazard for part in parts for hazard in part.trail.hazards}
        whole.trail.hazards |= dict.fromkeys(
            h for h in sorted(own_hazards) if h.code == "caller-frees"
        )
        if not whole.blocked and not kept:
            return [whole]
        staying = [part for part in parts if part.blocked]
        explained = own_hazards.union(*(part.waived for part in parts))
        can_leave = not kept and explained >= set(whole.trail.hazards)
        can_leave &= all(map(self._can_be_renamed, staying)) and self._is_alone(use)
        moving = [part for part in parts if not part.blocked]
        if can_leave and len(moving) > len(staying) and not any(map(self._meets_obstacle, moving)):
            whole.trail.hazards.clear()
            self.left_behind[use] = staying
            return [whole, *staying]
        for part in parts:
            self._check(part)
        for site in kept:
            whole.block("kept", site, "this call of the wrapper around it is to be left alone")
        return [whole, *(part for part in parts if not part.blocked)]

    def _meets_obstacle(self, part: Allocation) -> bool:
        releases = (use for use in part.trail.releases if not use.on_runtime)
        return any(map(self.obstacle_to_following, releases))

    def _is_alone(self, use: FamilyUse) -> bool:
        others = (each for each in self.scene.family.uses if each.allocates and each is not use)
        return all(other.function != use.function for other in others)

    def _can_be_renamed(self, part: Allocation) -> bool:
        assert part.request
        call, inner = part.request.call, part.request.inner
        is_direct = bool(call.callee) and not call.site.in_macro
        is_direct = is_direct and not obstacle(self.scene, call.site, plain_name(call.callee))
        return is_direct and not obstacle_to_twin(self.scene, (call, *inner))

    @cached_property
    def compared(self) -> dict[str, list[FamilyUse]]:
        """`hook == free` stays true only if every address of `free` changes, or none."""
        taken: dict[str, list[FamilyUse]] = defaultdict(list)
        for use in self.scene.family.uses:
            if use.addresses and not use.on_runtime:
                taken[use.name].append(use)
        return {
            name: uses for name, uses in taken.items() if any(any(self._others(u)) for u in uses)
        }

    def _others(self, use: FamilyUse) -> Iterator[str]:
        """What its address is compared with."""
        program = self.scene.program
        copies = program.local_closure(value.node for value in use.addresses)
        for node in sorted(copies):
            for test in program.used_in.get(node, ()):
                if test.operation == "test" and len(test.operands) > 1:
                    yield from (operand for operand in test.operands if operand != node)

    def _foreign_comparison(self, use: FamilyUse) -> Hazard | None:
        if setter := self.scene.outside.setter_of(tuple(self._others(use))):
            message = f"`{use.name}` is compared with a function chosen by {setter}"
            return Hazard("compared-allocator", use.site, message)
        return None

    def _agree_on_comparisons(self) -> None:
        for name, uses in self.compared.items():
            own = {a.use: a for a in self.allocations if a.use in uses and not a.request}
            self.allocations = [a for a in self.allocations if a.use.calls or a.use not in own]
            stored = [own.get(use) for use in uses if use.calls]
            placements = {a.placement if a and not a.blocked else None for a in stored}
            files = {use.site.spelled_path for use in uses}
            if len(placements) > 1 or (
                len(files) > 1 and not all(is_built_in(p) for p in placements if p)
            ):
                site = next(use.site for use in uses if any(self._others(use)))
                message = f"`{name}` is compared here, and its addresses cannot all change alike"
                for allocation in filter(None, stored):
                    allocation.block("compared-allocator", site, message)

    def _agree_on_requests(self) -> None:
        """A wrapper's twin moves all that the wrapper allocates."""
        by_site: dict[object, list[Allocation]] = defaultdict(list)
        for allocation in self.allocations:
            if allocation.request:
                by_site[allocation.site].append(allocation)
        for group in by_site.values():
            hazards = {hazard: None for each in group for hazard in each.trail.hazards}
            for allocation in group:
                allocation.trail.hazards |= hazards

    def doubtful(self, allocation: Allocation) -> list[FamilyUse]:
        """The frees that it is not known to reach, and that are better changed all the same."""
        study, trail = self.study, allocation.trail
        if allocation.use.heap not in ("libc", "object"):
            return []
        thorough = bool(allocation.unread) or (trail.roams and not study.narrowed)
        uses = study.doubts.releases_for(trail, thorough)
        if allocation.unread:
            uses += [use for use in self.scene.family.uses if use.releases and use.site.in_macro]
        return [
            use
            for use in uses
            if not use.on_runtime and not self.obstacle_to_following(use)
            if not (use.allocates and allocation.placement.sits_on_libc)
        ]

    def pulled_along(self, movers: list[Allocation]) -> list[Allocation]:
        """The reallocs that were not asked for, but would cost a moved block its alignment."""
        moved = {allocation.use for allocation in movers if not allocation.request}
        pulled: list[Allocation] = []
        pending = [mover for mover in movers if mover.placement.sits_on_libc]
        for mover in pending:
            for use in mover.trail.releases:
                is_free_to_move = use.heap == "libc" and use not in moved and not self.obstacle(use)
                is_free_to_move = is_free_to_move and not self._aligns_itself(use)
                if use.allocates and is_free_to_move and use not in self.compared.get(use.name, ()):
                    moved.add(use)
                    trail = follow(self.scene, self.scene.family.blocks_of(use))
                    trail.hazards.clear()  # libc can free a block of this heap
                    pulled.append(Allocation(use, mover.placement, trail))
                    pending.append(pulled[-1])
        return pulled
