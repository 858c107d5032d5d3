"""What becomes of each site."""

from collections.abc import Callable, Iterable
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace

from memshift.core.kernel_model import KernelOptions
from memshift.core.model import Finding
from memshift.project.fence_rules import Scope
from memshift.transforms.device.changes import Blocked, where
from memshift.transforms.device.piece import Splice
from memshift.transforms.fences import merges
from memshift.transforms.fences.accesses import Accesses
from memshift.transforms.fences.assertions import Asserted, Assertions, is_kept
from memshift.transforms.fences.conditions import Conditions
from memshift.transforms.fences.dependants import order_for
from memshift.transforms.fences.guards import with_scope_guard
from memshift.transforms.fences.hand_offs import flag_after, hand_off_near
from memshift.transforms.fences.markers import Marker
from memshift.transforms.fences.ordering import as_ordered, takes_no_order
from memshift.transforms.fences.polling import polled_at
from memshift.transforms.fences.sites import Site
from memshift.transforms.fences.spelling import Spelling, as_successor, is_narrower, with_scope

HOST_NEEDS_SYSTEM = "Mark the fence `// memshift: scope(system)`."


@dataclass
class Decision:
    """One change: a site, and any atomic that must go with it."""

    site: Site
    asserted: bool = False
    spellings: dict[Site, Spelling] = field(default_factory=dict)
    scopes: dict[Site, Scope] = field(default_factory=dict)
    dropped: bool = False
    markers: tuple[Marker, ...] = ()
    """Those that go with the dropped fence."""
    blocker: Finding | None = None

    def splices(self, site: Site) -> tuple[Splice, ...]:
        if self.dropped and site is self.site:
            return (merges.removal(site),)
        return self.spellings.get(site, Spelling()).splices

    @property
    def sites(self) -> list[Site]:
        return list(dict.fromkeys((self.site, *self.spellings)))


class Decider:
    def __init__(
        self,
        accesses: Accesses,
        conditions: Conditions,
        assertions: Assertions,
        options: Callable[[str], KernelOptions],
    ) -> None:
        self._accesses = accesses
        self._finder = accesses.finder
        self._conditions = conditions
        self._asserted = assertions.sites
        self._options = options

    def decide(self, sites: Iterable[Site]) -> list[Decision]:
        decisions: list[Decision] = []
        taken: set[Site] = set()
        for site in sites:
            if site in taken or (site.is_atomic and site not in self._asserted):
                continue
            decision = Decision(site)
            try:
                if not is_kept(self._finder, site):
                    self._fill(decision)
            except Blocked as blocked:
                decision = Decision(site, decision.asserted, blocker=blocked.finding)
            taken.update(decision.sites)
            decisions.append(decision)
        return decisions

    def _fill(self, decision: Decision) -> None:
        site = decision.site
        asserted = self._asserted.get(site, Asserted())
        decision.asserted = site in self._asserted
        if not decision.asserted and not self._is_due(site):
            return
        self._conditions.require_builtin(site)
        if asserted.merge:
            self._merge(decision, asserted)
        elif asserted.scope:
            self._rescope(decision, site, asserted.scope)
            if asserted.scope == "system" and site.rule.kind == "fence":
                self._widen_flag(decision)
        elif self._is_due(site):
            self._update(decision)
        if decision.dropped or any(spelling.splices for spelling in decision.spellings.values()):
            self._conditions.require_whole_kernel(site)

    def _is_due(self, site: Site) -> bool:
        successor = site.rule.successor
        if not successor or successor.when == "asserted":
            return False
        # Only nvcc has the header, and only a file of its own is sure to be compiled by it.
        is_cuda = site.piece.language == "cuda" and site.piece.path.endswith((".cu", ".cuh"))
        if successor.header and (site.piece.parts or not is_cuda):
            return False
        return successor.when == "always" or self._options(site.piece.path).respell

    def _update(self, decision: Decision) -> None:
        site = decision.site
        if site.is_legacy and (access := hand_off_near(self._accesses, site)):
            message = (
                f"with {access.label} at {where(access.place)}, this global fence seems to hand "
                "data to other work-groups. It has work-group scope, though some drivers gave it "
                "more"
            )
            remedy = (
                "Mark it `// memshift: scope(device)`. If only its own work-group depends on it, "
                "mark it `// memshift: keep`."
            )
            raise Blocked(site.name, "fence-hand-off", message, remedy)
        if site.is_legacy and self._precedes_barrier(site):
            decision.dropped = True
        else:
            self._spell(decision, site, as_successor(site))

    def _precedes_barrier(self, fence: Site) -> bool:
        """Directly, or with only fences between that go for the same reason."""
        by_start = {site.first: site for site in self._finder.in_piece(fence.piece)}
        run = [fence]
        while following := by_start.get(merges.next_statement(run[-1])):
            if not following.is_legacy or following.is_atomic:
                return all(merges.is_covered_by(self._finder, each, following) for each in run)
            run.append(following)
        return False

    def _spell(self, decision: Decision, site: Site, spelling: Spelling) -> None:
        decision.spellings[site] = self._conditions.allowed(site, spelling)

    def _rescope(self, decision: Decision, site: Site, scope: Scope) -> None:
        self._conditions.require_builtin(site)
        if scope == "device" and site.scope == "system":
            self._require_no_polling(site)
        spelling = with_scope(site, scope)
        if not site.is_atomic and self._is_due(site):
            # Where the build lacks the new name, the old one can still take the scope.
            with suppress(Blocked) if site.rule.suffixes else nullcontext():
                self._conditions.allowed(site, newer := as_successor(site, scope))
                spelling = newer
        spelling = self._conditions.allowed(site, spelling)
        if site.rule.dialect == "opencl":
            place, versions = [site.name, *site.scope_tokens][-1], self._conditions.cl_versions
            splices, guards = with_scope_guard(
                spelling.splices, place, site.scope, scope, versions(site.piece)
            )
            if guards and site.is_atomic and site.is_legacy:
                message = (
                    f"drivers make `{site.entry.name}` atomic across the device, and its new form "
                    "is not where OpenCL C 3.0 lacks that scope"
                )
                raise Blocked(site.name, "fence-scope", message, "Build it as OpenCL C 2.0.")
            preambles = (*spelling.preambles, *guards * (splices != spelling.splices))
            spelling = replace(spelling, splices=splices, preambles=preambles)
        decision.spellings[site] = spelling
        decision.scopes[site] = scope

    def _require_no_polling(self, site: Site) -> None:
        flag = site if site.is_atomic else flag_after(self._accesses, site)
        if flag and (poll := polled_at(self._finder.corpus, flag.target)):
            message = (
                f"the host polls `{flag.target.label}` at {where(poll)}, so device scope is too "
                "narrow here"
            )
            raise Blocked(site.name, "host-polls-flag", message, "Remove the assertion.")

    def _widen_flag(self, decision: Decision) -> None:
        flag = flag_after(self._accesses, decision.site)
        site = flag.atomic if flag else None
        if not site or not is_narrower(site.scope, "system") or is_kept(self._finder, site):
            return
        if self._asserted.get(site, Asserted()).scope != "device":
            self._rescope(decision, site, "system")

    def _merge(self, decision: Decision, asserted: Asserted) -> None:
        fence = decision.site
        atomic = merges.merge_target(self._accesses, fence, self._asserted)
        scope = self._asserted.get(atomic, Asserted()).scope or asserted.scope
        reach = scope or merges.merged_scope(fence, atomic)
        if reach == "device" and "system" in (fence.scope, atomic.scope):
            self._require_no_polling(atomic)
        if (reach != atomic.scope or takes_no_order(atomic)) and is_kept(self._finder, atomic):
            message = "this fence cannot be merged: its atomic is marked `keep`"
            raise Blocked(fence.name, "merge-refused", message, "Remove one of the markers.")
        if takes_no_order(atomic):
            ordered = as_ordered(atomic, order_for(fence), reach, self._finder.dialects)
            self._spell(decision, atomic, ordered)
        elif reach != atomic.scope:
            self._rescope(decision, atomic, reach)
        decision.spellings.setdefault(atomic, Spelling())
        decision.dropped = True
        decision.markers = asserted.markers
