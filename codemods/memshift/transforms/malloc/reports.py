"""What becomes of each allocation site, and what is worth knowing besides."""

from collections.abc import Iterable, Iterator, Mapping

from memshift.core.model import RENAME, AllocationReport, Change, Edit, Finding, Status
from memshift.core.sites import Site
from memshift.csource.tree import SourceTree
from memshift.transforms.diagnostics import Diagnostic, findings, trust_notes, trusted
from memshift.transforms.malloc.arguments import quoting_macros
from memshift.transforms.malloc.decisions import Candidate, Decisions
from memshift.transforms.malloc.family import union
from memshift.transforms.malloc.heap_flow import HeapFlow
from memshift.transforms.malloc.meanings import RELEASES
from memshift.transforms.malloc.spellings import Spelling


def allocation_reports(
    decisions: Decisions,
    candidates: list[Candidate],
    movers: list[Candidate],
    layouts: Mapping[Edit, list[Candidate]],
) -> list[AllocationReport]:
    tree, moving = decisions.flow.tree, {mover.site for mover in movers}
    groups = {each: group for group in layouts.values() for each in group}
    reports: dict[tuple[Site, str], AllocationReport] = {}
    for candidate in candidates:
        use, call, site = candidate.use, candidate.call, candidate.site
        if use.heap == "object" and candidate not in groups:
            continue
        status: Status = "convertible" if site in moving else "blocked"
        if use.heap not in ("libc", "object"):
            status = "converted"
        group = groups.get(candidate, [candidate]) if status == "blocked" else []
        why = findings(tree, (blocker for each in group for blocker in each.blockers))
        why += tuple(finding for each in group for finding in each.unreadable)
        name = call.wrapper if call else "new[]" if use.is_new else use.name
        function = call.step.body.function.name if call else use.function
        reports[site, name] = _report(tree, site, function, name, status, why)
    return sorted((*reports.values(), *_unread_sites(decisions)), key=lambda r: (r.path, r.line))


def _report(
    tree: SourceTree, site: Site, function: str, name: str, status: Status, why: tuple[Finding, ...]
) -> AllocationReport:
    line, _ = tree[site.path].position(site.offset)
    return AllocationReport(site.path, line, function, name, status, why)


def _unread_sites(decisions: Decisions) -> Iterator[AllocationReport]:
    tree = decisions.flow.tree
    for name, site, message in decisions.flow.spellings.allocations():
        if decisions.requests.may_be_asked_for(site.path):
            why = findings(tree, [Diagnostic("unread-code", site, message)])
            yield _report(tree, site, "", name, "blocked", why)


def notes(
    flow: HeapFlow, movers: list[Candidate], respelled: list[Spelling], changes: Iterable[Change]
) -> list[Finding]:
    if not movers:
        return []
    moved = union(mover.blocks for mover in movers)
    message = (
        "a moved block may reach code that could not be read, and is followed by its name alone"
    )
    places = (site for site, blocks in flow.unread.places.items() if blocks & moved)
    found = [Diagnostic("followed-by-name", site, message) for site in places]
    message = "this frees in code that could not be read, and is rewritten by its name alone"
    found += [Diagnostic("followed-by-name", s.site, message) for s in respelled if not s.in_macro]
    found += (*_disabled_frees(flow), *_stringified(flow.tree, changes))
    return [*findings(flow.tree, found), *_trust(flow, movers)]


def _stringified(tree: SourceTree, changes: Iterable[Change]) -> Iterator[Diagnostic]:
    for edit in sorted({edit for change in changes for edit in change.edits}):
        for macro in quoting_macros(tree, edit) if edit.reason == RENAME else ():
            name = macro.decode(errors="replace")
            message = f"`{name}` makes a string of an argument that changes"
            yield Diagnostic("stringified", Site.at(edit.path, edit.start), message)


def _disabled_frees(flow: HeapFlow) -> Iterator[Diagnostic]:
    message = "a free is left as it is here: it is disabled by `#if 0`"
    for path, text in flow.tree.texts.items():
        for word in (name.encode() for name in sorted(RELEASES) if name.encode() in text.data):
            for offset in text.occurrences(word):
                is_call = text.token_at(offset + len(word)).text == b"("
                if is_call and flow.spellings.is_dead(path, offset):
                    yield Diagnostic("disabled-code", Site.at(path, offset), message)


def _trust(flow: HeapFlow, movers: list[Candidate]) -> list[Finding]:
    listed = []
    for strict in {mover.is_strict for mover in movers}:
        moved = union(mover.blocks for mover in movers if mover.is_strict == strict)
        listed += [
            trusted(marker, "moving an allocation", diagnostic)
            for marker, diagnostic, blocks in flow.blockers(strict).waivers
            if blocks & moved
        ]
    return trust_notes(flow.tree, listed)
