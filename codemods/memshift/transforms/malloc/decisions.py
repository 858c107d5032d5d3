"""Which allocations move."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache

from memshift.core.model import Finding, Placement
from memshift.core.sites import Site
from memshift.flow.array_news import NEW
from memshift.ir.ops import Call
from memshift.project.placement import least_bytes
from memshift.transforms.diagnostics import Diagnostic
from memshift.transforms.malloc.blockers import Blocker
from memshift.transforms.malloc.family import FamilyUse, blocks_in, union
from memshift.transforms.malloc.heap_flow import HeapFlow
from memshift.transforms.malloc.requests import Requests, Wishes, WrapperCall
from memshift.transforms.malloc.runtime_names import is_built_in
from memshift.transforms.malloc.twins import Twins
from memshift.transforms.registration import registrations


@dataclass(eq=False)
class Candidate:
    """An allocator's token that is asked for, or one call of a wrapper around it."""

    use: FamilyUse
    placement: Placement
    call: WrapperCall | None = None
    blockers: list[Diagnostic] = field(default_factory=list)
    unreadable: list[Finding] = field(default_factory=list)
    """Blockers in files that are not among the sources."""

    @property
    def site(self) -> Site:
        return (self.call or self.use).site

    @property
    def blocks(self) -> int:
        return (self.call or self.use).blocks

    @property
    def is_strict(self) -> bool:
        return self.use.is_new or not self.placement.sits_on_libc

    @property
    def blocked(self) -> bool:
        return bool(self.blockers or self.unreadable)

    def block(self, code: str, site: Site, message: str) -> None:
        self.blockers.append(Diagnostic(code, site, message))


class Decisions:
    def __init__(self, flow: HeapFlow, wishes: Wishes) -> None:
        self.flow, analysis = flow, flow.analysis
        self.requests = Requests(analysis.project, flow.tree, flow.graph, flow.family, wishes)
        self._wanted, self._held = wishes.wanted, wishes.held
        self.twins = Twins(analysis, flow.family, flow.editing)
        self.is_narrowed = False
        """Some allocations were not asked for, so macros that nothing expands need not change."""
        self.left_behind: dict[FamilyUse, list[Candidate]] = {}
        """For an allocation in a wrapper: the calls that must get a twin which stays with libc."""
        self._part = cache(self._new_part)
        self._registrations = registrations(flow.graph)
        _reopen_for_usm(flow.family.uses, wishes)
        asked = [each for use in flow.family.uses if use.allocates for each in self._asked(use)]
        asked = [each for each in asked if each.is_strict or not _aligns_itself(each.use)]
        self._block_at_reallocs(asked)
        self.candidates = list(dict.fromkeys(c for each in asked for c in self._divided(each)))
        self._agree_on_comparisons()
        self._keep_alignments()

    def _asked(self, use: FamilyUse) -> Iterator[Candidate]:
        if use.is_new:
            yield from (Candidate(use, each) for each in filter(None, [self._wanted.get(use.site)]))
            return
        # An object's allocator stands in a twin that the array rule wrote, whose callers count.
        placement = self.requests.placement_of(use) if use.heap != "object" else None
        calls = {} if placement else self.requests.wrapper_calls(use)
        is_called_only = all(chain.steps[1:] for chain in use.chains) or use.heap == "object"
        if len(wanted := set(calls.values())) == 1 and is_called_only:
            placement = wanted.pop()
        elif use.heap == "object" and not calls:
            placement = self.requests.placement_of(use)
        self.is_narrowed |= placement is None and use.heap != "object"
        if placement:
            yield Candidate(use, placement)
        elif use.heap == "libc" and calls:
            yield from (Candidate(use, each, call) for call, each in calls.items() if each)
        elif use.heap == "libc":
            later = self.requests.later_placements(use)
            for each in list(filter(None, later))[:1]:
                yield (candidate := Candidate(use, each))
                if None in later:
                    message = (
                        "it allocates for a type that is asked for, and for others, and is no "
                        "wrapper that a copy could stand in for"
                    )
                    candidate.block("shared-wrapper", use.site, message)

    def _block_at_reallocs(self, asked: list[Candidate]) -> None:
        """A `reallocarray` that stays takes other arguments than the runtime's realloc."""
        flow = self.flow
        for strict in {each.is_strict for each in asked}:
            blockers = flow.blockers(strict)
            moving = {c.use for c in asked if not c.call and not c.blocks & blockers.blocked}
            message = "`reallocarray` can follow a block only where it is called outright"
            blockers.add(
                Blocker(Diagnostic("macro-conflict", use.site, message), blocks)
                for use, blocks in flow.reaching.items()
                if not can_follow(use) and use not in moving
            )

    def _judge(self, candidate: Candidate) -> Candidate:
        flow, blocks, strict = self.flow, candidate.blocks, candidate.is_strict
        candidate.blockers += flow.blockers(strict).of(blocks)
        candidate.blockers += filter(None, [self._held.get(candidate.site)])
        if candidate.placement.memory == "usm":
            candidate.blockers += (
                each for each, bits in self._registrations if blocks_in(flow.graph, bits) & blocks
            )
        candidate.unreadable = self._unreadable(blocks, strict)
        return candidate

    def _unreadable(self, blocks: int, strict: bool) -> list[Finding]:
        found = self.flow.unreadable if self.flow.free_would_crash(strict) else ()
        return [each for each, held in found if held & blocks]

    def _new_part(self, call: WrapperCall, placement: Placement) -> Candidate:
        """A wrapper's twin moves all that the wrapper allocates."""
        return self._judge(Candidate(next(iter(call.routes.values())), placement, call))

    def _with_twin(self, call: WrapperCall, placement: Placement) -> Candidate:
        part = self._part(call, placement)
        if (obstacle := self.twins.obstacle(call)) and obstacle not in part.blockers:
            part.blockers.append(obstacle)
        return part

    def _own_obstacles(self, use: FamilyUse, strict: bool) -> Iterator[Diagnostic]:
        flow = self.flow
        if use.heap == "libc" and (obstacle := flow.obstacle(use)):
            yield obstacle
        if use.is_address and (exit_ := flow.allocators_handed_out.get(use.site)):
            message = f"`{use.written}` itself is handed to outside code, through `{exit_.name}`"
            diagnostic = Diagnostic("library-may-free", use.site, message)
            if flow.free_would_crash(strict):
                yield from [diagnostic] * bool(flow.blockers(strict).untrusted(diagnostic, -1))

    def _divided(self, whole: Candidate) -> list[Candidate]:
        """A wrapper is not held back by one of its callers: the two kinds get a copy each."""
        use, placement, editing = whole.use, whole.placement, self.flow.editing
        if whole.call:
            return [self._with_twin(whole.call, placement)]
        whole.blockers += self._own_obstacles(use, whole.is_strict)
        is_stuck = whole.blocked or use.site in self._held
        self._judge(whole)
        calls = [] if is_stuck or use.heap != "libc" else self.requests.outermost_calls(use)
        whole.blockers += (self._held[call.site] for call in calls if call.site in self._held)
        sites = (call.site for call in calls)
        kept = [
            s for s in sites if editing.is_kept(s.path, s.offset) and not editing.excludes(s.path)
        ]
        if not whole.blocked and not kept:
            return [whole]
        staying = [c for c in calls if self._judge(Candidate(use, placement, c)).blocked]
        if not kept and len(calls) > 2 * len(staying) > 0 and self._can_leave(whole, staying):
            whole.blockers, whole.unreadable = [], []
            self.left_behind[use] = [self._part(call, placement) for call in staying]
            return [whole, *self.left_behind[use]]
        for site in kept:
            whole.block("kept", site, "this call of the wrapper around it is to be left alone")
        parts = (self._with_twin(call, placement) for call in calls)
        return [whole, *(part for part in parts if not part.blocked)]

    def _can_leave(self, whole: Candidate, staying: list[WrapperCall]) -> bool:
        """Whether these calls can get a twin, and are all that holds the wrapper back."""
        use, left = whole.use, {call.site for call in staying}
        if self._is_blocked(use.unseen, whole.is_strict):
            return False
        for chain in use.chains:
            is_left = chain.steps[0].call.site in left
            if not is_left and not left.isdisjoint(step.call.site for step in chain.steps):
                return False
            if not chain.steps[1:] and self._is_blocked(chain.blocks, whole.is_strict):
                return False
        others = self.twins.uses_in(use.chains[0].steps[-1].body.function)
        if any(other.allocates and other is not use for other in others):
            return False
        is_alone = all(each is use for call in staying for each in call.routes.values())
        return is_alone and not any(c.site.in_macro or self.twins.obstacle(c) for c in staying)

    def _is_blocked(self, blocks: int, strict: bool) -> bool:
        return bool(self._unreadable(blocks, strict) or self.flow.blockers(strict).blocked & blocks)

    def _agree_on_comparisons(self) -> None:
        for name, (uses, site, _) in self.flow.compared.items():
            own = {each.use: each for each in self.candidates if each.use in uses and not each.call}
            self.candidates = [c for c in self.candidates if c.use.chains or c.use not in own]
            stored = [own.get(use) for use in uses if use.chains]
            placements = {c.placement if c and not c.blocked else None for c in stored}
            is_spread = len({use.site.spelled_path for use in uses}) > 1
            needs_family = not all(is_built_in(each) for each in placements if each)
            if len(placements) > 1 or (is_spread and needs_family):
                message = f"`{name}` is compared here, and its addresses cannot all change alike"
                for candidate in filter(None, stored):
                    candidate.block("compared-allocator", site, message)

    def _keep_alignments(self) -> None:
        """A block of the aligned heap is libc's, and has the alignment of its last realloc."""
        movers = [each for each in self.candidates if not each.blocked and each.use.heap == "libc"]
        moved = {each.use: each.placement for each in movers if not each.call}
        reallocs = [(c.site, c.placement, c.call.resized) for c in movers if c.call]
        for use, blocks in self.flow.reaching.items():
            is_tied = use.is_address and use.name in self.flow.compared
            if use.allocates and ((placement := moved.get(use, use.placement)) or is_tied):
                reallocs.append((use.site, placement or Placement("usm"), blocks))
        by_placement: dict[Placement, list[Candidate]] = defaultdict(list)
        for mover in movers:
            by_placement[mover.placement] += [mover] * (not mover.is_strict)
        message = "this realloc serves another placement too, and would lose the block's alignment"
        for placement, group in by_placement.items():
            rest = union(mover.blocks for mover in group)
            for site, other, blocks in reallocs:
                if blocks & rest and not _keeps(other, placement):
                    for mover in (each for each in group if each.blocks & blocks & rest):
                        mover.block("shared-realloc", site, message)
                    rest &= ~blocks

    def pulled_along(self, movers: list[Candidate]) -> list[Candidate]:
        """The reallocs that were not asked for, but would cost a moved block its alignment."""
        flow, moved = self.flow, {each.use for each in movers if not each.call}
        aligned: dict[Placement, int] = defaultdict(int)
        for mover in movers:
            if not mover.is_strict and mover.use.heap == "libc":
                aligned[mover.placement] |= mover.blocks
        pulled = []
        for use in (each for each in flow.family.uses if each.releases and each.allocates):
            unseen = (flow.strays.may_reach, flow.strays.in_other_instances) if aligned else ()
            blocks = flow.reaching.get(use, 0) | union(way(use) for way in unseen)
            wanted = [placement for placement, own in aligned.items() if own & blocks]
            if not wanted or use.heap != "libc" or use in moved:
                continue
            is_tied = use.is_address and use.name in flow.compared
            if not (is_tied or flow.obstacle(use) or _aligns_itself(use)):
                alignment = max((each.alignment for each in wanted), key=least_bytes)
                size_multiple = max(each.size_multiple for each in wanted)
                pulled.append(Candidate(use, Placement("aligned", alignment, size_multiple)))
        # Given null, one makes a block of its own, which on Windows no stray free may get.
        is_free = not flow.free_would_crash(False)
        return [each for each in pulled if is_free or not self._judge(each).blocked]


def _reopen_for_usm(uses: list[FamilyUse], wishes: Wishes) -> None:
    """A block of the aligned heap is libc's, so a field can take it on to USM like any other."""
    for use in uses:
        is_plain = use.written not in (NEW, "memshift_aligned_alloc")
        if use.placement and use.placement.sits_on_libc and is_plain:
            sites = (use.site, *(step.call.site for chain in use.chains for step in chain.steps))
            if any(each and each.memory == "usm" for each in map(wishes.wanted.get, sites)):
                use.heap = "libc"


def can_follow(use: FamilyUse) -> bool:
    return use.name != "reallocarray" or use.on_runtime or not (use.is_address or use.site.in_macro)


def _keeps(realloc: Placement, block: Placement) -> bool:
    is_as_aligned = least_bytes(realloc.alignment) >= least_bytes(block.alignment)
    return realloc.sits_on_libc and is_as_aligned and realloc.size_multiple >= block.size_multiple


def _aligns_itself(use: FamilyUse) -> bool:
    """It is the array rule's own, in the twin for a struct with the inline layout."""
    steps = {chain.steps[-1] for chain in use.chains}
    makers = (body.definitions.get(body.plain(v)) for body, call in steps for v in call.arguments)
    names = (op.callee.name for op in makers if isinstance(op, Call) and op.callee)
    return "memshift_inline_size" in names
