"""The array rule: choose the structs, study each until nothing is left to read, and rewrite it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from memshift.analysis.arrays.study import ask_for_mentions, is_open_ended, study
from memshift.analysis.arrays.target import Hazard, Target
from memshift.analysis.arrays.unread import judge_unread
from memshift.analysis.gather import Gatherer
from memshift.analysis.needs import Need
from memshift.analysis.program import Program
from memshift.edits import conflicts
from memshift.facts import Record
from memshift.model import ArrayReport, Change, Finding
from memshift.project.array_requests import ArrayRequest
from memshift.project.model import Project
from memshift.report.catalog import explain
from memshift.rewrites.arrays import selection
from memshift.rewrites.arrays.change import rewrite_array
from memshift.rewrites.arrays.context import Context, display_name
from memshift.rewrites.names import Names
from memshift.rewrites.respell import Respelled
from memshift.source.structs import converted_arrays
from memshift.source.tree import SourceTree


@dataclass
class Outcome:
    reports: list[ArrayReport] = field(default_factory=list)
    changes: list[tuple[Change, Respelled]] = field(default_factory=list)
    notes: list[Finding] = field(default_factory=list)


def findings(tree: SourceTree, hazards: Iterable[Hazard]) -> tuple[Finding, ...]:
    """Each cause once, at its first place."""
    ordered = sorted(hazards, key=lambda hazard: (hazard.site, hazard.code))
    places = {(h.code, h.message, h.site.path, h.site.offset): None for h in ordered}
    counts = Counter((code, message) for code, message, _, _ in places)
    found: dict[tuple[str, str], Finding] = {}
    for code, message, path, offset in places:
        if (code, message) not in found:
            line, column = tree[path].position(offset)
            remedy = " ".join(explain(code).remedy.split())
            sites = counts[code, message]
            found[code, message] = Finding(path, line, code, message, remedy, column, sites)
    return tuple(found.values())


class ArrayRule:
    def __init__(self, project: Project, gatherer: Gatherer, names: Names, survey: bool) -> None:
        self._project, self._gatherer, self._names = project, gatherer, names
        self._tree = gatherer.tree
        self._survey = survey
        self._everything = survey or project.settings.all_arrays
        self._converted = list(converted_arrays(self._tree))
        self._requests = project.settings.arrays

    def plan(self) -> Outcome:
        outcome = Outcome()
        for converted in self._converted:
            named = any(selection.is_done(request, converted) for request in self._requests)
            if (named or self._everything) and self._project.in_scope(converted.path):
                line, _ = self._tree[converted.path].position(converted.offset)
                name = f"{converted.name}.{converted.old_field}"
                outcome.reports.append(ArrayReport(name, converted.path, line, "converted", named))
        for target, request in self._studied():
            self._settle(target, request, outcome)
        outcome.reports.sort(key=lambda report: (report.path, report.line))
        return outcome

    def _first_needs(self) -> set[Need]:
        """A struct's definition has its field's name, followed by a bracket."""
        needs = {Need(request.field.encode(), "layout") for request in self._requests}
        return needs | {Need(request.struct.encode(), "hint") for request in self._requests}

    def _studied(self) -> list[tuple[Target, ArrayRequest | None]]:
        gatherer = self._gatherer
        if self._everything:
            gatherer.read_everything()
            while gatherer.read_places(selection.trailing_arrays_in_text(self._tree)):
                pass
        gatherer.satisfy(self._first_needs())
        while True:
            program = gatherer.program()
            chosen = self._choose(program)
            if chosen is None:
                continue
            for target, _ in chosen:
                ask_for_mentions(target)
            if gatherer.satisfy(set().union(*(target.needs.all() for target, _ in chosen))):
                continue
            for target, _ in chosen:
                study(target)
            needs = set().union(*(target.needs.all() for target, _ in chosen))
            sites = set().union(*(target.needs.sites for target, _ in chosen))
            if not gatherer.satisfy(needs, sites):
                return chosen

    def _choose(self, program: Program) -> list[tuple[Target, ArrayRequest | None]] | None:
        """None if more had to be read first."""
        project, tree, gatherer = self._project, self._tree, self._gatherer
        names = selection.names_of_records(program, tree)
        chosen: dict[str, tuple[Record, ArrayRequest | None]] = {}
        for request in self._requests:
            found = selection.matches(request, program, names)
            found = [record for record in found if project.in_scope(record.site.path)]
            for record in found:
                selection.check_new_name(request, record, program, tree)
                chosen[record.type] = (record, request)
            if not found and not any(selection.is_done(request, c) for c in self._converted):
                if gatherer.satisfy(self._first_needs()) or gatherer.read_everything():
                    return None
                problems = [
                    f"{problem.path} does not parse: {problem.message}"
                    for reading in gatherer.readings.values()
                    for problem in reading.problems
                ]
                raise selection.explain_miss(request, project, program, names, problems)
        for record in selection.candidates(program, tree) if self._everything else ():
            options = project.settings.for_struct(record.site.path, names[record.type])
            if project.in_scope(record.site.path) and (self._survey or options.wanted_by_all):
                chosen.setdefault(record.type, (record, None))
        size = max((reading.pointer_size for reading in gatherer.readings.values()), default=8)
        return [
            (Target(record.type, program, tree, project.public_headers, size), request)
            for record, request in sorted(chosen.values(), key=lambda pair: pair[0].site)
        ]

    def _settle(self, target: Target, request: ArrayRequest | None, outcome: Outcome) -> None:
        if not request and not is_open_ended(target):
            return
        project, tree, gatherer = self._project, self._tree, self._gatherer
        home, usage = target.record.site, target.usage
        options = project.settings.for_struct(home.path, {target.record.tag, *target.typedefs})
        field_site = target.record.last_field or home
        if options.keep or any(tree[s.path].kept(s.offset) for s in (home, field_site)):
            target.block("kept", field_site, "it is marked to be left alone")
        if home.path in project.public_headers and not options.break_abi:
            message = "it is defined in a public header, so outside code relies on its layout"
            target.block("public-layout", field_site, message)
        new_name = request.new_name if request else None
        unread = judge_unread(target, gatherer.unread(target.needs.all()), bool(new_name))
        context = Context(target, new_name or target.array, options.placement, self._names)
        rewrite = rewrite_array(context, gatherer.mentions, unread.frees)
        name = f"{request.struct if request else display_name(target)}.{target.array}"
        line, _ = tree[field_site.path].position(field_site.offset)
        if not usage.hazards:
            units = gatherer.units_seeing(edit.path for edit in rewrite.edits)
            change = Change(name, field_site.path, line, rewrite.edits, rewrite.includes, units)
            self._add(target, change, rewrite.macros, outcome)
        outcome.notes += findings(tree, unread.notes) if not usage.hazards else ()
        report = ArrayReport(
            name=name,
            path=field_site.path,
            line=line,
            status="blocked" if usage.hazards else "convertible",
            named=request is not None,
            accesses=rewrite.accesses,
            allocations=len({call.site for call in usage.allocations}),
            frees=len({fact.site for fact in (*usage.typed_frees, *usage.untyped_frees)}),
            blockers=findings(tree, usage.hazards),
        )
        outcome.reports.append(report)

    def _add(self, target: Target, change: Change, macros: Respelled, outcome: Outcome) -> None:
        excluded = [e.path for e in change.edits if self._project.settings.excludes(e.path)]
        for path in excluded[:1]:
            target.block("kept", None, f"{path} needs an edit, and the configuration excludes it")
        if conflicts(change, change):
            target.block("macro-conflict", None, "two expansions of one macro need different edits")
        for other, other_macros in outcome.changes if not target.usage.hazards else ():
            if conflicts(change, other) or macros.clashes_with(other_macros):
                message = f"it needs to edit the same text as {other.name}"
                target.block("conflicting-change", None, message)
        if not target.usage.hazards:
            outcome.changes.append((change, macros))
