"""The array rule: choose the structs, study each until nothing is left to read, and rewrite it."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from memshift.analysis.arrays.relapses import find_relapses
from memshift.analysis.arrays.study import ask_for_mentions, is_open_ended, study
from memshift.analysis.arrays.target import Hazard, Target
from memshift.analysis.arrays.unread import judge_unread
from memshift.analysis.cxx_hazards import check_cxx
from memshift.analysis.gather import Gatherer
from memshift.analysis.needs import Need
from memshift.analysis.program import Program
from memshift.core.catalog import explain
from memshift.core.errors import MemshiftError
from memshift.core.model import ArrayReport, Change, Finding
from memshift.core.overlaps import conflicts
from memshift.csource.names import Names
from memshift.csource.tree import SourceTree
from memshift.facts import Holder, Record
from memshift.project.array_requests import ArrayRequest
from memshift.project.model import Project
from memshift.project.settings import StructOptions
from memshift.project.unreadable_mentions import StructNames, unreadable_mentions
from memshift.transforms.arrays import selection
from memshift.transforms.arrays.change import rewrite_array
from memshift.transforms.arrays.context import Context, display_name
from memshift.transforms.arrays.mirrors.report import MirrorReport
from memshift.transforms.arrays.mirrors.search import find_mirrors
from memshift.transforms.arrays.survey import cost_of, sites_of
from memshift.transforms.python.c_side import CStruct
from memshift.transforms.respell import Respelled

_C89 = re.compile(r"-ansi\b|-std=(c89|c90|iso9899:199[04])")


@dataclass
class Outcome:
    reports: list[ArrayReport] = field(default_factory=list)
    changes: list[tuple[Change, Respelled]] = field(default_factory=list)
    notes: list[Finding] = field(default_factory=list)


def findings(tree: SourceTree, hazards: Iterable[Hazard]) -> tuple[Finding, ...]:
    """Each cause once, at its first place."""
    ordered = sorted(hazards, key=lambda hazard: (hazard.site, hazard.code))
    places = {(h.code, h.message, h.site.path, h.site.offset): h.remedy for h in ordered}
    counts = Counter((code, message) for code, message, _, _ in places)
    found: dict[tuple[str, str], Finding] = {}
    for (code, message, path, offset), own_remedy in places.items():
        if (code, message) not in found:
            line, column = tree[path].position(offset)
            remedy = own_remedy or " ".join(explain(code).remedy.split())
            sites = counts[code, message]
            found[code, message] = Finding(path, line, code, message, remedy, column, sites)
    return tuple(found.values())


class ArrayRule:
    def __init__(
        self,
        project: Project,
        gatherer: Gatherer,
        names: Names,
        survey: bool,
        prepare: Callable[[Context], None] = lambda context: None,
    ) -> None:
        self._prepare = prepare
        self._project, self._gatherer, self._names = project, gatherer, names
        self._tree = gatherer.tree
        self._survey = survey
        self._everything = survey or project.settings.all_arrays
        self._converted = gatherer.converted
        self._requests = project.settings.arrays

    def plan(self) -> Outcome:
        outcome = Outcome()
        for target, request in self._studied():
            self._settle(target, request, outcome)
        for converted in self._converted:
            named = any(selection.is_done(request, converted) for request in self._requests)
            relapses = find_relapses(converted, self._gatherer, self._project.in_scope)
            if relapses or ((named or self._everything) and self._project.in_scope(converted.path)):
                line, _ = self._tree[converted.path].position(converted.offset)
                name = f"{converted.name}.{converted.old_field}"
                report = ArrayReport(name, converted.path, line, "converted", named)
                blockers = findings(self._tree, relapses)
                outcome.reports.append(replace(report, already_converted=True, blockers=blockers))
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
        settled: dict[str, Target] = {}
        while True:
            chosen = self._choose(gatherer.program())
            if chosen is None:
                continue
            pending = [(target, asked) for target, asked in chosen if target.type not in settled]
            for target, _ in pending:
                self._check_permission(target)
                ask_for_mentions(target)
            if gatherer.satisfy(set().union(*(target.needs.all() for target, _ in pending))):
                continue
            unsettled = []
            for target, request in pending:
                study(target, named=request is not None)
                settled[target.type] = target
                needs = target.needs.all()
                if gatherer.jobs_for(needs, target.needs.sites):
                    unsettled.append((target, needs))
            sites = set().union(*(target.needs.sites for target, _ in unsettled))
            if not gatherer.satisfy(set().union(*(needs for _, needs in unsettled)), sites):
                return [(settled[target.type], request) for target, request in chosen]
            for target, _ in unsettled:
                del settled[target.type]

    def _options(self, target: Target) -> StructOptions:
        names = {target.record.tag, *target.typedefs}
        return self._project.settings.for_struct(target.record.site.path, names)

    def _check_permission(self, target: Target) -> None:
        options, home = self._options(target), target.record.site
        field_site = target.record.last_field or home
        if options.keep or any(self._tree[s.path].kept(s.offset) for s in (home, field_site)):
            target.block("kept", field_site, "it is marked to be left alone")
        elif home.path in self._project.public_headers and not options.break_abi:
            message = "it is defined in a public header, so outside code relies on its layout"
            target.block("public-layout", field_site, message)
        elif home.in_macro or field_site.in_macro:
            target.block("unsupported-declaration", field_site, "it is declared by a macro")
        target.is_ruled_out = bool(target.usage.hazards)
        target.inline = options.inline
        target.may_be_inline = options.placement.sits_on_libc
        if options.inline and not target.may_be_inline:
            raise MemshiftError(
                "the inline layout keeps an array in its header's own block, so it cannot be "
                "combined with `--memory usm` or the `metal` profile"
            )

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
        tree, usage = self._tree, target.usage
        field_site = target.record.last_field or target.record.site
        name = f"{request.struct if request else display_name(target)}.{target.array}"
        line, _ = tree[field_site.path].position(field_site.offset)
        mirrors = MirrorReport({})
        if not target.is_ruled_out:
            if companions := self._project.companions:
                new_name = (request and request.new_name) or target.array
                mirrors = find_mirrors(
                    CStruct(target, new_name, self._project.settings), companions
                )
            homes = {record.site.path for record in target.variants}
            tag, holders = target.record.tag, target.program.all(Holder)
            alike = {h.name for h in holders if h.kind == "typedef" and h.name == tag}
            struct = StructNames(tag, {*target.typedefs, *alike}, target.array, homes)
            mirrors.blockers += unreadable_mentions(self._project, tree, struct)
            self._rewrite(
                target, request, Change(name, field_site.path, line, ()), mirrors, outcome
            )
        sites = sites_of(target)
        report = ArrayReport(
            name=name,
            path=field_site.path,
            line=line,
            status="blocked" if usage.hazards or mirrors.blockers else "convertible",
            named=request is not None,
            accesses=len(sites["access"]),
            allocations=len(sites["allocation"]),
            frees=len(sites["free"]),
            blockers=(*findings(tree, usage.hazards), *mirrors.blockers),
            sites=tuple(sorted(site for each in sites.values() for site in each)),
            cost=cost_of(target, self._options(target).placement),
        )
        outcome.reports.append(report)

    def _rewrite(
        self,
        target: Target,
        request: ArrayRequest | None,
        empty: Change,
        mirrors: MirrorReport,
        outcome: Outcome,
    ) -> None:
        gatherer, new_name = self._gatherer, request.new_name if request else None
        unread = judge_unread(target, gatherer.unread(target.needs.all()), bool(new_name))
        placement = self._options(target).placement
        context = Context(target, new_name or target.array, placement, self._names)
        context.is_c89 = any(_C89.search(" ".join(unit.arguments)) for unit in self._project.units)
        self._prepare(context)
        if target.usage.backed and not placement.sits_on_libc:
            message = "this object's array is aligned, but it is not in the heap that was asked for"
            context.notes += [
                Hazard("not-on-heap", each.site, message) for each in target.usage.backed
            ]
        rewrite = rewrite_array(context, gatherer.mentions, unread.frees)
        check_cxx(target, bool(new_name))
        outcome.notes += mirrors.notes
        if not (target.usage.hazards or mirrors.blockers):
            units = gatherer.units_seeing(edit.path for edit in rewrite.edits)
            edits = tuple(dict.fromkeys((*rewrite.edits, *mirrors.edits)))
            change = replace(empty, edits=edits, includes=rewrite.includes, units=units)
            self._add(target, change, rewrite.macros, outcome)
            outcome.notes += findings(self._tree, (*unread.notes, *context.notes))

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
