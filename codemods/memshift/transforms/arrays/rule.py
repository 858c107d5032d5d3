"""The array rule: choose the structs, study them until nothing is left to read, and rewrite."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from memshift.core.errors import MemshiftError
from memshift.core.model import ArrayReport, Change, Finding
from memshift.core.overlaps import conflicts
from memshift.csource.names import Names
from memshift.flow.analysis import Analysis
from memshift.flow.coverage.needs import Need, Needs
from memshift.flow.tokens import Payload
from memshift.ir.declarations import Record
from memshift.ir.ops import Call
from memshift.ir.types import Struct
from memshift.project.array_requests import ArrayRequest
from memshift.project.settings import StructOptions
from memshift.project.unreadable_mentions import StructNames, unreadable_mentions
from memshift.transforms.arrays import selection
from memshift.transforms.arrays.broken import broken_definitions
from memshift.transforms.arrays.cxx import check_cxx
from memshift.transforms.arrays.edits.change import rewrite_array
from memshift.transforms.arrays.edits.context import Context, display_name
from memshift.transforms.arrays.edits.sharing import Sharing
from memshift.transforms.arrays.index import Index
from memshift.transforms.arrays.mirrors.report import MirrorReport
from memshift.transforms.arrays.needs import declared_needs, flow_needs, missing_definitions
from memshift.transforms.arrays.study import is_open_ended, study
from memshift.transforms.arrays.survey import cost_of, sites_of
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.unread import judge_unread
from memshift.transforms.diagnostics import findings, trust_notes
from memshift.transforms.registration import registrations
from memshift.transforms.rule import Claim
from memshift.transforms.struct_names import names_of_records

_C89 = re.compile(r"-ansi\b|-std=(c89|c90|iso9899:199[04])")
_FOLLOWING = (b"memshift_free", b"memshift_realloc")
_Chosen = dict[Target, ArrayRequest | None]


@dataclass
class Outcome:
    reports: list[ArrayReport] = field(default_factory=list)
    claims: list[Claim] = field(default_factory=list)
    notes: list[Finding] = field(default_factory=list)


class ArrayRule:
    def __init__(
        self,
        analysis: Analysis,
        names: Names,
        survey: bool,
        is_shifted: Callable[[Record | ArrayRequest], bool],
    ) -> None:
        """What `is_shifted` keeps its layout, and is another rule's."""
        self._is_shifted = is_shifted
        self._analysis, self._names, self._survey = analysis, names, survey
        self._project, self._tree = analysis.project, analysis.tree
        self._everything = survey or self._project.settings.all_arrays
        self._requests = self._project.settings.arrays
        self._is_c89 = any(_C89.search(" ".join(unit.arguments)) for unit in self._project.units)
        self._index: Index | None = None
        self._sharing = Sharing()
        self._by_place: dict[tuple[str, int], list[Claim]] = {}
        """The claims that edit each stretch of a file, so that few need comparing."""

    @property
    def index(self) -> Index:
        if self._index is None or self._index.program is not self._analysis.program:
            self._index = Index(self._analysis.program)
        return self._index

    def select(self) -> None:
        """Reads what the text alone shows to be needed, so that the program is solved seldom."""
        analysis = self._analysis
        if self._everything:
            while analysis.read_places(selection.trailing_arrays_in_text(self._tree)):
                pass
        first = {Need(request.field.encode(), "layout") for request in self._requests}
        first |= {Need(request.struct.encode(), "hint") for request in self._requests}
        analysis.cover_text(first)
        while chosen := self._choose():
            needs = {need for target in chosen for need in declared_needs(target)}
            if not analysis.cover_text(needs | missing_definitions(analysis.program)):
                break
        if chosen:
            analysis.read_ahead()
        self._split(self._choose())

    def _split(self, chosen: _Chosen) -> list[Target]:
        """One that is ruled out is followed only to learn whether its bound is its length."""
        followed = [
            target
            for target, request in chosen.items()
            if not target.is_ruled_out or not (request or target.record.bound is None)
        ]
        self._analysis.split({target.type: target.vouched_members.keys() for target in followed})
        return followed

    def _study(self) -> tuple[_Chosen, dict[Target, Needs]] | None:
        """None if more had to be read. Nothing then holds on to the graph, which is large."""
        analysis, chosen, needs = self._analysis, self._choose(), {}
        if followed := self._split(chosen):
            study(analysis.graph, followed)
            wanted = [
                t for t in followed if not t.usage.blockers and (chosen[t] or is_open_ended(t))
            ]
            needs = flow_needs(analysis.graph, wanted)
        words = {word for each in needs.values() for word in each.words}
        sites = {site for each in needs.values() for site in each.sites}
        return None if analysis.cover(words, sites) else (chosen, needs)

    def plan(self, header_on_heap: Callable[[Sequence[Call]], bool]) -> Outcome:
        outcome, analysis = Outcome(), self._analysis
        while (studied := self._study()) is None:
            while analysis.cover_text(missing_definitions(analysis.program)):
                pass
        chosen, needs = studied
        self._sharing = Sharing(list(needs))
        for target, request in chosen.items():
            if request or is_open_ended(target):
                self._settle(target, request, needs.get(target), header_on_heap, outcome)
        for converted in analysis.converted:
            named = any(selection.is_done(request, converted) for request in self._requests)
            if (named or self._everything) and self._project.in_scope(converted.path):
                line, _ = self._tree[converted.path].position(converted.offset)
                name = f"{converted.name}.{converted.old_field}"
                report = ArrayReport(name, converted.path, line, "converted", named)
                outcome.reports.append(replace(report, already_converted=True))
        if self._everything:
            outcome.notes += findings(self._tree, broken_definitions(analysis))
        outcome.reports.sort(key=lambda report: (report.path, report.line))
        return outcome

    def _options(self, target: Target) -> StructOptions:
        names = {target.record.tag, *target.typedefs}
        return self._project.settings.for_struct(target.record.site.path, names)

    def _target(self, type_: Struct) -> Target:
        target = Target(type_, self._analysis, self.index)
        options, home = self._options(target), target.record.site
        field_site = target.record.last_field or home
        if options.keep or any(self._tree[s.path].kept(s.offset) for s in (home, field_site)):
            target.block("kept", field_site, "it is marked to be left alone")
        elif home.path in self._project.public_headers and not options.break_abi:
            message = "it is defined in a public header, so outside code relies on its layout"
            target.block("public-layout", field_site, message)
        target.is_ruled_out = bool(target.usage.blockers)
        target.inline = options.inline
        target.may_be_inline = options.placement.sits_on_libc
        if options.inline and not target.may_be_inline:
            raise MemshiftError(
                "the inline layout keeps an array in its header's own block, so it cannot be "
                "combined with `--memory usm` or the `metal` profile"
            )
        return target

    def _choose(self) -> _Chosen:
        project, tree, analysis = self._project, self._tree, self._analysis
        program = analysis.program
        names = names_of_records(program, tree)
        chosen: dict[Struct, tuple[Record, ArrayRequest | None]] = {}
        for request in self._requests:
            found = selection.matches(request, program, names)
            found = [record for record in found if project.in_scope(record.site.path)]
            for record in found:
                selection.check_new_name(request, record, program, tree)
                chosen[record.type] = (record, request)
            is_done = any(selection.is_done(request, each) for each in analysis.converted)
            if not (found or is_done or self._is_shifted(request)):
                problems = [
                    f"{problem.path} does not parse: {problem.message}"
                    for reading in analysis.readings.values()
                    for problem in reading.problems
                ]
                raise selection.explain_miss(request, project, program, names, problems)
        for record in selection.candidates(self.index, tree) if self._everything else ():
            options = project.settings.for_struct(record.site.path, names[record.type])
            if project.in_scope(record.site.path) and (self._survey or options.wanted_by_all):
                chosen.setdefault(record.type, (record, None))
        own = (pair for pair in chosen.values() if not self._is_shifted(pair[0]))
        ordered = sorted(own, key=lambda pair: pair[0].site)
        return {self._target(record.type): request for record, request in ordered}

    def _settle(
        self,
        target: Target,
        request: ArrayRequest | None,
        needs: Needs | None,
        header_on_heap: Callable[[Sequence[Call]], bool],
        outcome: Outcome,
    ) -> None:
        tree, usage = self._tree, target.usage
        field_site = target.record.last_field or target.record.site
        name = f"{request.struct if request else display_name(target)}.{target.array}"
        line, _ = tree[field_site.path].position(field_site.offset)
        mirrors, new_name = MirrorReport({}), (request and request.new_name) or target.array
        placement = self._options(target).placement
        cost = cost_of(target, placement, is_tracked=False, header_on_heap=False)
        if not target.is_ruled_out:
            if request or not usage.blockers:  # Python is slow to follow, and lifts no blocker
                mirrors = self._mirrors(target, new_name)
            context = Context(target, new_name, placement, self._names)
            context.is_c89, context.sharing = self._is_c89, self._sharing
            context.header_on_heap = placement.memory == "usm" and header_on_heap(
                _direct_allocations(target)
            )
            self._rewrite(context, needs, Change(name, field_site.path, line, ()), mirrors, outcome)
            cost = cost_of(target, placement, context.tracked, context.header_on_heap)
        sites = sites_of(target)
        report = ArrayReport(
            name=name,
            path=field_site.path,
            line=line,
            status="blocked" if usage.blockers or mirrors.blockers else "convertible",
            named=request is not None,
            accesses=len(sites["access"]),
            allocations=len(sites["allocation"]),
            frees=len(sites["free"]),
            blockers=(*findings(tree, usage.blockers), *mirrors.blockers),
            sites=tuple(sorted(site for each in sites.values() for site in each)),
            cost=cost,
        )
        outcome.reports.append(report)

    def _mirrors(self, target: Target, new_name: str) -> MirrorReport:
        """What code in other languages, or that cannot be read at all, makes of the struct."""
        project, mirrors = self._project, MirrorReport({})
        if project.companions:
            from memshift.transforms.arrays.mirrors.c_struct import CStruct
            from memshift.transforms.arrays.mirrors.search import find_mirrors

            mirrors = find_mirrors(CStruct(target, new_name, project.settings), project.companions)
        homes = {record.site.path for record in target.variants}
        users = {
            each.name for each, _ in self.index.functions.get(target.type, ()) if not each.path
        }
        struct = StructNames(target.record.tag, target.typedefs, target.array, homes, users - {""})
        mirrors.blockers += unreadable_mentions(project, self._tree, struct)
        return mirrors

    def _rewrite(
        self,
        context: Context,
        needs: Needs | None,
        empty: Change,
        mirrors: MirrorReport,
        outcome: Outcome,
    ) -> None:
        analysis, target, usage = self._analysis, context.target, context.target.usage
        renames = context.field != target.array
        left = (
            analysis.unread(needs.words) if needs else analysis.unread_text(declared_needs(target))
        )
        unread = judge_unread(target, left, renames)
        outside = [(each.site, each.what) for each in usage.backed]
        outside += [(each.site, "a variable") for each in usage.roomy]
        outside += [(op.site, "`alloca`") for op in usage.rooms if isinstance(op, Call)]
        for site, what in () if context.placement.sits_on_libc else outside:
            message = f"{what} would have its array outside the heap that was asked for"
            target.block("not-on-heap", site, message)
        if context.placement.memory == "usm":
            tokens = target.graph.tokens
            arrays = tokens.mask(Payload) & tokens.of_split(target.split)
            for each, bits in registrations(target.graph):
                if bits & arrays:
                    target.block(each.code, each.site, each.message)
        rewrite = rewrite_array(context, unread.frees)
        check_cxx(target, renames)
        outcome.notes += mirrors.notes
        if usage.blockers or mirrors.blockers:
            return
        units = analysis.units_seeing(edit.path for edit in rewrite.edits)
        guards = analysis.never_built.guards(unread.never_built)
        edits = tuple(dict.fromkeys((*rewrite.edits, *mirrors.edits, *guards)))
        claim = Claim(
            change=replace(empty, edits=edits, includes=rewrite.includes, units=units),
            macros=rewrite.macros,
            own_sites={e.site for e in context.expansion_edits if e.edit.text not in _FOLLOWING},
            following_sites={each.site for each in context.expansion_edits},
            direct_allocations=_direct_allocations(target),
            header_on_heap=context.header_on_heap,
            layout="inline" if target.inline else "separate",
            placement=context.placement,
            struct=target.type,
            field=target.array,
        )
        self._check_against_others(target, claim)
        if not usage.blockers:
            outcome.claims.append(claim)
            outcome.notes += findings(self._tree, (*unread.notes, *context.notes))
            outcome.notes += trust_notes(self._tree, usage.trusted)

    def _check_against_others(self, target: Target, claim: Claim) -> None:
        change = claim.change
        excluded = [e.path for e in change.edits if self._project.settings.excludes(e.path)]
        for path in excluded[:1]:
            target.block("kept", None, f"{path} needs an edit, and the configuration excludes it")
        if conflicts(change, change):
            target.block("macro-conflict", None, "two expansions of one macro need different edits")
        spans = [(edit.path, edit.start, edit.end) for edit in change.edits]
        spans += [(path, at, at) for path, at in claim.macros.redirected | claim.macros.in_bodies]
        places = {
            (path, at) for path, start, end in spans for at in range(start >> 6, (end >> 6) + 1)
        }
        others = {
            id(other): other for place in sorted(places) for other in self._by_place.get(place, ())
        }
        for other in () if target.usage.blockers else others.values():
            if conflicts(change, other.change) or claim.macros.clashes_with(other.macros):
                message = f"it needs to edit the same text as {other.change.name}"
                target.block("conflicting-change", None, message)
        for place in () if target.usage.blockers else places:
            self._by_place.setdefault(place, []).append(claim)


def _direct_allocations(target: Target) -> tuple[Call, ...]:
    """Those whose header the runtime will allocate, and not a wrapper of the project's."""
    return tuple(call for call in target.usage.allocations if not target.definitions(call))
