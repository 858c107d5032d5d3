"""The malloc rule: each allocation that is asked for becomes one change, with all its frees."""

from dataclasses import dataclass, field, replace

from memshift.analysis.allocators.study import Allocation, study_allocations
from memshift.analysis.gather import Gatherer
from memshift.core.model import AllocationReport, Change, Finding
from memshift.core.overlaps import conflicts
from memshift.csource.names import Names
from memshift.facts import Site
from memshift.project.model import Project
from memshift.transforms.arrays.context import Context
from memshift.transforms.malloc import reports
from memshift.transforms.malloc.decisions import Decisions
from memshift.transforms.malloc.headers import (
    ArrayChange,
    direct_allocations,
    header_moves,
    was_in_usm,
)
from memshift.transforms.malloc.pieces import Piece, Pieces
from memshift.transforms.malloc.units import can_include_runtime
from memshift.transforms.malloc.writer import Writer


@dataclass
class MallocOutcome:
    array_changes: list[Change] = field(default_factory=list)
    """The array rule's, with what a header in the USM heap adds to them."""
    changes: dict[Allocation, Change] = field(default_factory=dict)
    reports: list[AllocationReport] = field(default_factory=list)
    notes: list[Finding] = field(default_factory=list)
    left_behind: set[Site] = field(default_factory=set)
    """The calls of a wrapper that stay with libc although the wrapper moves."""


class MallocRule:
    def __init__(self, project: Project, gatherer: Gatherer, names: Names) -> None:
        self._gatherer, self._names, self._tree = gatherer, names, gatherer.tree
        self.study = study_allocations(project, gatherer)
        self._decisions = Decisions(self.study)

    def moves_header(self, context: Context) -> bool:
        """Whether the header of a struct that is being converted can join its payload."""
        return bool(self._headers_of(context))

    def _headers_of(self, context: Context) -> list[Allocation]:
        sites = {call.site for call in direct_allocations(context)}
        found = [a for a in self._decisions.allocations if a.site in sites and not a.request]
        movable = all(not a.blocked and a.placement.memory == "usm" for a in found)
        return found if movable and {a.site for a in found} == sites else []

    def plan(self, arrays: list[ArrayChange]) -> MallocOutcome:
        """A survey brings arrays that were not asked for, and those take no allocation away."""
        settings = self.study.scene.project.settings
        if settings.arrays or settings.all_arrays:
            return self._plan_with(arrays)
        return replace(self._plan_with([]), array_changes=[array.change for array in arrays])

    def _plan_with(self, arrays: list[ArrayChange]) -> MallocOutcome:
        decisions, scene = self._decisions, self.study.scene
        taken = {site for array in arrays for site in array.own_sites}
        layouts = header_moves(scene, decisions.allocations)
        self._give_way_to(arrays, taken)
        while True:
            movers = self._movers(arrays, taken)
            movers += [
                a for group in layouts.values() if not any(a.blocked for a in group) for a in group
            ]
            writer = Writer(decisions, self._gatherer, self._names.copy(), taken)
            refused = writer.write(movers)
            pieces = writer.pieces
            for edit, group in layouts.items():
                for allocation in group:
                    pieces[allocation].edits.append(edit)
                    pieces[allocation].requires += group
            settled = self._join_arrays(arrays, pieces)
            changes = {m: self._change(m, pieces.whole([m])) for m in movers if m.site not in taken}
            if not self._block_clashes(changes, refused, settled):
                break
        changes = {mover: change for mover, change in changes.items() if change.edits}
        shown = [a for a in decisions.allocations if a.site not in taken]
        return MallocOutcome(
            array_changes=settled,
            changes=changes,
            reports=reports.allocation_reports(self.study, shown, movers, layouts),
            notes=reports.notes(self.study, list(changes)),
            left_behind={part.site for parts in decisions.left_behind.values() for part in parts},
        )

    def _movers(self, arrays: list[ArrayChange], taken: set[Site]) -> list[Allocation]:
        """One that has moved before counts too, if code since then frees it with libc."""
        decisions = self._decisions
        movers = [
            allocation
            for allocation in decisions.allocations
            if not allocation.blocked and allocation.site not in taken
            if allocation.use.heap in ("libc", "usm")
        ]
        pulled = decisions.pulled_along([mover for mover in movers if mover.use.heap == "libc"])
        movers += [allocation for allocation in pulled if allocation.site not in taken]
        on_heap = (array.context for array in arrays if array.context.header_on_heap)
        return movers + [header for context in on_heap for header in self._headers_of(context)]

    def _give_way_to(self, arrays: list[ArrayChange], taken: set[Site]) -> None:
        """The array rule's twin of a macro is a copy of it as it was."""
        for array in arrays:
            following = {wish.site for wish in array.context.wishes}
            for allocation in self._decisions.allocations:
                releases = (use.site for use in allocation.trail.releases if not use.on_runtime)
                for site in (allocation.site, *releases):
                    is_copied = (
                        site.in_macro and (site.path, site.offset) in array.macros.redirected
                    )
                    # The twins of an inline layout go on calling libc.
                    is_libc = array.context.target.inline and site in array.own_sites
                    if is_libc and not allocation.placement.sits_on_libc:
                        message = (
                            f"this call is rewritten for {array.change.name}, and stays with libc"
                        )
                        allocation.block("conflicting-change", site, message)
                    elif is_copied and site not in taken and site not in following:
                        message = f"this use of a macro is rewritten for {array.change.name}"
                        allocation.block("conflicting-change", site, message)

    def _join_arrays(self, arrays: list[ArrayChange], pieces: Pieces) -> list[Change]:
        """A block that may reach one of an array's own calls moves only with that array."""
        for index, array in enumerate(arrays):
            context, change = array.context, array.change
            headers = self._headers_of(context) if context.header_on_heap else []
            if context.header_on_heap and not headers and not was_in_usm(context):
                change = array.without_header_on_heap()
            piece = pieces["array", index]
            piece.includes, piece.units, piece.requires = (
                list(change.includes),
                change.units,
                [*headers],
            )
            renamed = {(e.path, e.start, e.end): e for p in pieces.values() for e in p.edits}
            for edit in change.edits:
                # A realloc that has moved takes a tracked header too.
                ours = renamed.get((edit.path, edit.start, edit.end), edit)
                if edit.text == b"memshift_realloc" and ours != edit:
                    piece.requires += [key for key, other in pieces.items() if ours in other.edits]
                else:
                    piece.edits.append(edit)
            for site in array.own_sites:
                pieces[site].requires.append(("array", index))
        return [
            self._filled(array.change, pieces.whole([("array", index)]))
            for index, array in enumerate(arrays)
        ]

    def _change(self, mover: Allocation, whole: Piece) -> Change:
        site = mover.site
        line, _ = self._tree[site.path].position(site.offset)
        change = Change(f"malloc {site.path}:{line}", site.path, line, (), rule="malloc")
        return self._filled(change, whole)

    def _filled(self, change: Change, whole: Piece) -> Change:
        units = self._gatherer.units_seeing({edit.path for edit in whole.edits})
        return replace(
            change,
            edits=tuple(whole.edits),
            includes=tuple(whole.includes),
            units=tuple(filter(can_include_runtime, dict.fromkeys((*whole.units, *units)))),
        )

    def _block_clashes(
        self, changes: dict[Allocation, Change], refused: list[Site], arrays: list[Change]
    ) -> bool:
        """Returns whether any allocation had to be given up, so that the rest need writing anew."""
        before = sum(allocation.blocked for allocation in changes)
        for allocation, change in changes.items():
            left = self._decisions.left_behind.get(allocation.use, ())
            if allocation.site in refused or any(part.site in refused for part in left):
                message = "the macro that needs the edit is chosen indirectly"
                allocation.block("macro-conflict", allocation.site, message)
            for other in arrays:
                if conflicts(change, other):
                    message = f"it needs to edit the same text as {other.name}"
                    allocation.block("conflicting-change", allocation.site, message)
        asked = (each for each in changes if each in self._decisions.allocations)
        return sum(allocation.blocked for allocation in asked) > before
