"""From the sites of a project to changes, reports and notes."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from memshift.core.kernel_model import FenceReport, KernelOptions
from memshift.core.model import Change, Edit, Finding
from memshift.project.fence_rules import Assertion, CallRule, Dialect, Scope
from memshift.transforms.device.changes import Blocked, KernelEdit, file_edits
from memshift.transforms.device.corpus import Corpus
from memshift.transforms.device.lengths import length_edits
from memshift.transforms.device.outline import outline_of, routine_of
from memshift.transforms.device.piece import Piece, Splice, spliced
from memshift.transforms.device.tokens import Token
from memshift.transforms.fences.accesses import Accesses
from memshift.transforms.fences.assertions import find_assertions
from memshift.transforms.fences.conditions import Conditions
from memshift.transforms.fences.decisions import Decider, Decision
from memshift.transforms.fences.guards import with_scope_guard
from memshift.transforms.fences.layout import include_edit, preamble_edit, tidied
from memshift.transforms.fences.notes import folded, notes_on
from memshift.transforms.fences.sites import Site, SiteFinder, scope_named
from memshift.transforms.fences.spelling import scope_constant

_REASON = "updates the fence"
_IN_SDK = ("cuda::", "__nv_", ".")
_PASTED = re.compile(rb"mem_fence|threadfence")


@dataclass
class FenceOutcome:
    reports: list[FenceReport] = field(default_factory=list)
    changes: dict[Change, KernelEdit] = field(default_factory=dict)
    notes: list[Finding] = field(default_factory=list)


class FenceRule:
    def __init__(
        self,
        corpus: Corpus,
        options: Callable[[str], KernelOptions],
        functions: Mapping[str, Assertion],
        extra_calls: Sequence[CallRule] = (),
    ) -> None:
        self._finder = SiteFinder(corpus, extra_calls)
        self._options = options
        self._functions = functions
        self._conditions = Conditions(self._finder, options)
        self._outcome = FenceOutcome()

    def plan(self, uses_usm: bool = False) -> FenceOutcome:
        finder, outcome = self._finder, self._outcome
        assertions = find_assertions(finder, self._functions, self._is_wanted)
        accesses = Accesses(finder)
        decider = Decider(accesses, self._conditions, assertions, self._options)
        for piece in dict.fromkeys((*finder.pieces(), *(site.piece for site in assertions.sites))):
            if self._is_wanted(piece.path):
                decisions = decider.decide(finder.in_piece(piece))
                for decision in decisions:
                    self._record(decision, decisions)
                outcome.reports += self._pasted_names(piece)
                outcome.notes += notes_on(accesses, decisions, uses_usm)
        for token, (dialect, scope) in assertions.constants.items():
            self._record_constant(token, dialect, scope)
        outcome.reports = _with_shared_causes(outcome.reports)
        outcome.notes = folded(outcome.notes)
        return outcome

    def _is_wanted(self, path: str) -> bool:
        return self._options(path).fences

    def _record(self, decision: Decision, siblings: Sequence[Decision]) -> None:
        blocker, name = decision.blocker, ""
        try:
            name = self._add_change(decision, siblings)
        except Blocked as blocked:
            blocker = blocked.finding
        for site in decision.sites:
            report = replace(_report(site.first, site.spelling), asserted=decision.asserted)
            if blocker:
                report = replace(report, status="blocked", blockers=(blocker,))
            elif splices := decision.splices(site):
                dropped = decision.dropped and site is decision.site
                becomes = "nothing" if dropped else _after(site, splices)
                report = replace(report, status="convertible", becomes=becomes, change=name)
            elif decision.asserted:
                report = replace(report, status="converted")
            self._outcome.reports.append(report)

    def _add_change(self, decision: Decision, siblings: Sequence[Decision]) -> str:
        site, piece = decision.site, decision.site.piece
        splices = [splice for each in decision.sites for splice in decision.splices(each)]
        if not splices:
            return ""
        inner = [marker.removal() for marker in decision.markers if marker.piece is piece]
        splices = tidied(piece.text, [*splices, *inner])
        edits = list(file_edits(site.name, splices, _REASON))
        for marker in decision.markers:
            if marker.piece is not piece:
                removals = tidied(marker.piece.text, [marker.removal()])
                edits += (Edit(piece.path, *each, _REASON) for each in removals)
        headers = _headers(decision)
        for header in sorted(headers):
            users = [d.site.first.start for d in siblings if header in _headers(d)]
            includes = include_edit(self._finder.corpus, piece, header, users)
            splices += includes
            edits += file_edits(site.name, includes, "the new fence needs this header")
        for preamble in sorted(_preambles(decision)):
            users = [d.site.first.start for d in siblings if preamble in _preambles(d)]
            added = preamble_edit(self._finder.corpus, site.name, preamble, users)
            splices += added
            edits += self._preamble_edits(site.name, added)
        others = (s for other in siblings for each in other.sites for s in other.splices(each))
        edits += length_edits(self._finder.corpus, site.name, [*splices, *others])
        names = (site.entry.name, *(spelling.name for spelling in decision.spellings.values()))
        machines = {each.entry.dialect.machine for each in decision.sites}
        check = KernelEdit(
            piece,
            tuple(splices),
            probe=(site.first.start, (site.last if site.ptx else site.name).end),
            machine="amdgpu" if "amdgpu" in machines else site.entry.dialect.machine,
            cl_versions=self._cl_versions(piece),
            needs_sdk=bool(headers) or any(name.startswith(_IN_SDK) for name in names),
        )
        if site.atomic_type:  # a member's name is no place for an expression
            check = replace(check, probe=(site.opener.end, site.last.start))
        return self._add(site.first, edits, check)

    def _preamble_edits(self, place: Token, splices: Sequence[Splice]) -> tuple[Edit, ...]:
        piece, corpus = place.piece, self._finder.corpus
        if splices and piece.parts and piece.path in corpus.tree:
            host = corpus.file(piece.path)
            top, here = (set(host.branches_at(piece.file_offset(at))) for at in (0, place.start))
            if not top <= here:
                message = "this string starts under an `#if`, so a macro has no sure place in it"
                raise Blocked(place, "kernel-fragment", message, "Start it with a plain literal.")
        return file_edits(place, splices, "the new call needs this")

    def _record_constant(self, token: Token, dialect: Dialect, scope: Scope) -> None:
        report = replace(_report(token, token.label), asserted=True, status="converted")
        if scope_named(dialect, token) != scope:
            try:
                name, becomes = self._set_constant(token, dialect, scope)
                report = replace(report, status="convertible", becomes=becomes, change=name)
            except Blocked as blocked:
                report = replace(report, status="blocked", blockers=(blocked.finding,))
        self._outcome.reports.append(report)

    def _set_constant(self, token: Token, dialect: Dialect, scope: Scope) -> tuple[str, str]:
        """Returns the change's name, and the new constant."""
        piece, versions = token.piece, self._cl_versions(token.piece)
        plain, old = [scope_constant(dialect, token, scope)], scope_named(dialect, token)
        splices, guards = with_scope_guard(plain, token, old, scope, versions)
        corpus = self._finder.corpus
        added = [s for guard in guards for s in preamble_edit(corpus, token, guard, [token.start])]
        edits = [*file_edits(token, splices, "sets the asserted scope")]
        edits += self._preamble_edits(token, added)
        edits += length_edits(corpus, token, [*splices, *added])
        start = token.start - len(dialect.scope_prefix) * (token.previous.text == b"::")
        check = KernelEdit(piece, (*splices, *added), (start, token.end), dialect.machine, versions)
        return self._add(token, edits, check), splices[0].text.decode()

    def _add(self, place: Token, edits: Sequence[Edit], check: KernelEdit) -> str:
        path, (line, column) = place.piece.path, place.piece.position(place.start)
        name = f"fence {path}:{line}:{column}"
        self._outcome.changes[Change(name, path, line, tuple(edits), rule="fences")] = check
        return name

    def _cl_versions(self, piece: Piece) -> tuple[str, ...]:
        return self._conditions.cl_versions(piece) if piece.language == "opencl" else ()

    def _pasted_names(self, piece: Piece) -> Iterator[FenceReport]:
        if b"##" not in piece.text.code or not _PASTED.search(piece.text.code):
            return
        known = {site.name for site in self._finder.in_piece(piece)}
        for paste in outline_of(piece).named.get(b"##", ()):
            for token in {paste.previous, paste.next} - known:
                if _PASTED.search(token.text) and b"flags" not in token.text:
                    message = "a macro pastes the name of a fence together here"
                    remedy = "Write out each call."
                    cause = piece.finding(token.start, "fence-not-called", message, remedy)
                    yield replace(_report(token, token.label), status="blocked", blockers=(cause,))


def _headers(decision: Decision) -> set[str]:
    successors = (spelling.successor for spelling in decision.spellings.values())
    return {successor.header for successor in successors if successor and successor.header}


def _preambles(decision: Decision) -> set[bytes]:
    return {text for spelling in decision.spellings.values() for text in spelling.preambles}


def _report(place: Token, call: str) -> FenceReport:
    routine = routine_of(place)
    line, column = place.piece.position(place.start)
    function = routine.name.label if routine else ""
    return FenceReport(place.piece.path, line, column, function, call, "unchanged")


def _after(site: Site, splices: Sequence[Splice]) -> str:
    start = min(site.first.start, *(token.start for token in site.atomic_type or [site.first]))
    moved = [Splice(s.start - start, s.end - start, s.text) for s in splices]
    text = spliced(site.piece.text.data[start : site.last.end], moved)
    return b" ".join(text.replace(b"\\\n", b" ").split()).decode(errors="surrogateescape")


def _with_shared_causes(reports: Sequence[FenceReport]) -> list[FenceReport]:
    """A cause that is the same for many sites is named once, at the first."""
    ordered = sorted(set(reports), key=lambda report: (report.path, report.line, report.column))

    def cause(finding: Finding) -> object:
        return finding.message if finding.code in ("cl-version", "gpu-build") else finding

    blockers = [blocker for report in ordered for blocker in report.blockers]
    counts = Counter(map(cause, blockers))
    first = {cause(b): replace(b, sites=counts[cause(b)]) for b in reversed(blockers)}
    return [replace(r, blockers=tuple(first[cause(b)] for b in r.blockers)) for r in ordered]
