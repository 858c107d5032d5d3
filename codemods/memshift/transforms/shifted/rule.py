"""The rule for shifted objects. It takes its structs from the array rule, and follows their frees
as the malloc rule does."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from memshift.core.model import AlignmentCost, ArrayReport, ArraySite, Change, Finding, SiteKind
from memshift.core.overlaps import conflicts
from memshift.core.sites import Site
from memshift.csource.names import Names
from memshift.csource.shifts import markers_in
from memshift.flow.analysis import Analysis
from memshift.ir.declarations import Record
from memshift.ir.layout_uses import FieldUse
from memshift.project.array_requests import ArrayRequest
from memshift.project.placement import least_bytes
from memshift.transforms.arrays.rule import Outcome
from memshift.transforms.arrays.survey import OWNER_WORDS
from memshift.transforms.diagnostics import findings, trust_notes
from memshift.transforms.malloc.fields.index import FieldSlot
from memshift.transforms.malloc.fields.shifted import Tails
from memshift.transforms.malloc.heap_flow import HeapFlow
from memshift.transforms.malloc.units import can_include_runtime
from memshift.transforms.rule import Claim
from memshift.transforms.shifted.advice import with_advice
from memshift.transforms.shifted.carving.outlines import outlines_given
from memshift.transforms.shifted.selection import Selection
from memshift.transforms.shifted.study import Study, needs_of, study_all
from memshift.transforms.shifted.subject import Subject


class ShiftRule:
    def __init__(self, analysis: Analysis, names: Names, survey: bool) -> None:
        self._analysis, self._tree = analysis, analysis.tree
        self._names, self._survey = names, survey
        self._markers = list(markers_in(self._tree))
        self.has_markers = bool(self._markers)
        self._selection: Selection | None = None

    @property
    def selection(self) -> Selection:
        if self._selection is None or self._selection.program is not self._analysis.program:
            self._selection = Selection(self._analysis, self._markers, self._survey)
        return self._selection

    def takes(self, asked: Record | ArrayRequest) -> bool:
        """Whether the array rule has to leave it alone."""
        if isinstance(asked, ArrayRequest):
            return self.selection.takes_request(asked)
        is_possible = self.has_markers or self._analysis.project.settings.shifts
        return is_possible and self.selection.takes(asked)

    def tails(self) -> Tails:
        settings = self._analysis.project.settings
        if not (self.has_markers or self._survey or settings.arrays or settings.all_arrays):
            return Tails((), ())
        aligned = {
            FieldSlot(subject.type, field)
            for subject in self.selection.earlier()
            for field in subject.fields
            if subject.is_done(field)
        }
        carves = {
            (FieldSlot(struct, carve.name), carve.store.site)
            for struct, carving in self.selection.carvings.items()
            for carve in carving.carves
            if not carve.is_in_larger_block
        }
        return Tails(aligned, carves)

    def read_for(self, subjects: Sequence[Subject]) -> HeapFlow:
        """The subjects have to be chosen anew afterwards."""
        self._read_names(subjects)
        return HeapFlow(self._analysis)

    def _read_names(self, subjects: Sequence[Subject]) -> None:
        self._analysis.cover(need for subject in subjects for need in needs_of(subject))
        self._analysis.read_ahead()
        carved = {each.type for each in subjects if each.carving and each.carving.later}
        self._analysis.fill_in(outlines_given(self._analysis.program, carved))

    def _flow_for(self, subjects: Sequence[Subject], claims: Sequence[Claim]) -> HeapFlow:
        """To read all that bears on the heap takes long, so a survey reads for its hopefuls."""
        if not self._survey or any(any(each.requests.values()) for each in subjects):
            return self.read_for(subjects)
        self._read_names(subjects)
        flow = HeapFlow(self._analysis, reads_on=False)
        studies = study_all(flow, self._pending(), claims, self._names.copy())
        hopeful = (s for s in studies if s.is_open_ended and not s.subject.verdicts.blocked)
        own = {each.call for study in hopeful for each in study.objects.allocations}
        if not own:
            return flow
        others = flow.graph.allocations.keys() - own
        del flow, studies  # or their graph would outlive the next solve
        return HeapFlow(self._analysis, blocked=others)

    def plan(self, earlier: Outcome) -> Outcome:
        """The array rule's outcome, with this rule's added."""
        outcome = replace(earlier, reports=list(earlier.reports), claims=list(earlier.claims))
        flow = self._flow_for(wanted, earlier.claims) if (wanted := self._pending()) else None
        for subject in self.selection.subjects():
            done = filter(subject.is_done, subject.requests)
            outcome.reports += (
                replace(_report(subject, field), status="converted", already_converted=True)
                for field in done
            )
        for study in study_all(flow, self._pending(), earlier.claims, self._names) if flow else ():
            if any(study.subject.requests.values()) or study.is_open_ended:
                self._settle(study, outcome)
        advised = with_advice(self._analysis, self.selection, earlier.reports, flow)
        outcome.reports[: len(advised)] = advised
        outcome.reports.sort(key=lambda report: (report.path, report.line))
        return outcome

    def _pending(self) -> list[Subject]:
        subjects = self.selection.subjects()
        return [each for each in subjects if not all(map(each.is_done, each.requests))]

    def _settle(self, study: Study, outcome: Outcome) -> None:
        subject, verdicts, tree = study.subject, study.subject.verdicts, self._tree
        change = self.change_of(study)
        _check_against(study, change, outcome.claims)
        for path in filter(
            self._analysis.project.settings.excludes, {e.path for e in change.edits}
        ):
            message = f"{path} needs an edit, and the configuration excludes it"
            verdicts.block("kept", subject.record.site, message)
        notes: list[Finding] = []
        for field in (each for each in subject.requests if not subject.is_done(each)):
            own = [verdicts, *[study.later] * subject.is_later(field)]
            blockers = findings(tree, (each for part in own for each in part.blockers))
            blockers += tuple(verdicts.unreadable)
            report = replace(
                _surveyed(study, field, self._accesses(subject, field)), blockers=blockers
            )
            outcome.reports.append(replace(report, status="blocked") if blockers else report)
            if not blockers:
                named = replace(change, name=report.name, path=report.path, line=report.line)
                outcome.claims.append(_claim(study, field, named))
                notes += findings(tree, verdicts.notes)
                notes += trust_notes(tree, (note for part in own for note in part.trusted))
        outcome.notes = [*outcome.notes, *dict.fromkeys(notes)]

    def _accesses(self, subject: Subject, field: str) -> set[Site]:
        index = self.selection.index
        if subject.array:
            uses = index.program.layout_uses(FieldUse, subject.type)
            return {use.site for use in uses if use.field == field}
        return {
            op.site for ops in index.slots.get((subject.type, field), {}).values() for op in ops
        }

    def change_of(self, study: Study) -> Change:
        whole, home = study.rewrite.whole, study.subject.record.site
        units = self._analysis.units_seeing(edit.path for edit in whole.edits)
        return Change(
            name=study.subject.name,
            path=home.path,
            line=self._tree[home.path].position(home.offset)[0],
            edits=tuple(whole.edits),
            includes=tuple(whole.includes),
            units=tuple(filter(can_include_runtime, units)),
        )


def _check_against(study: Study, change: Change, claims: Sequence[Claim]) -> None:
    verdicts, home = study.subject.verdicts, study.subject.record.site
    if conflicts(change, change):
        verdicts.block("macro-conflict", home, "two expansions of one macro need different edits")
    own = {route.allocation.call.site for route in study.routes}
    for other in () if verdicts.blocked else claims:
        is_shared = not own.isdisjoint(other.own_sites)
        if (
            is_shared
            or conflicts(change, other.change)
            or study.rewrite.macros.clashes_with(other.macros)
        ):
            message = f"it needs to edit the same text as {other.change.name}"
            verdicts.block("conflicting-change", home, message)


def _claim(study: Study, field: str, change: Change) -> Claim:
    own = {route.allocation.call.site for route in study.routes}
    return Claim(
        change=change,
        macros=study.rewrite.macros,
        own_sites=own,
        following_sites=own | study.frees.sites,
        direct_allocations=(),
        header_on_heap=False,
        layout="shifted",
        placement=study.subject.placement,
        struct=study.subject.type,
        field=field,
        left_alone=study.objects.others.keys(),
        is_pooled=bool(study.frees.functions or study.frees.calls),
    )


def _report(subject: Subject, field: str) -> ArrayReport:
    site, request = subject.site_of(field), subject.requests.get(field)
    line, _ = subject.verdicts.tree[site.path].position(site.offset)
    name = f"{request.struct if request else subject.name}.{field}"
    return ArrayReport(name, site.path, line, "convertible", named=request is not None)


def _surveyed(study: Study, field: str, accesses: set[Site]) -> ArrayReport:
    subject, tree = study.subject, study.subject.verdicts.tree

    def listed(kind: SiteKind, sites: set[Site]) -> Iterator[ArraySite]:
        own = sorted(site for site in sites if site.path in tree)
        return (ArraySite(s.path, *tree[s.path].position(s.offset), kind) for s in own)

    calls = (*(each.call for each in study.objects.allocations), *study.objects.custom)
    allocations = list(listed("allocation", {call.site for call in calls}))
    used = list(listed("access", accesses))
    frees = list(listed("free", study.frees.sites))
    alignment = subject.placement.alignment
    cost = least_bytes(alignment)
    if not subject.is_later(field):
        cost = -subject.offset_in(subject.record) % cost + cost + OWNER_WORDS * 8
    return replace(
        _report(subject, field),
        accesses=len(used),
        allocations=len(allocations),
        frees=len(frees),
        sites=tuple(sorted((*used, *allocations, *frees))),
        cost=AlignmentCost(alignment, "shifted", cost),
    )
