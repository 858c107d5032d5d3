"""What is worth knowing about the fences as they will be."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from memshift.core.model import Finding
from memshift.project.fence_rules import Scope
from memshift.transforms.device.changes import where
from memshift.transforms.device.syntax import declaration_of
from memshift.transforms.fences.accesses import Accesses
from memshift.transforms.fences.assertions import is_kept
from memshift.transforms.fences.decisions import HOST_NEEDS_SYSTEM, Decision
from memshift.transforms.fences.hand_offs import flag_after
from memshift.transforms.fences.polling import polled_at
from memshift.transforms.fences.sites import Site, SiteFinder


def notes_on(
    accesses: Accesses, decisions: Sequence[Decision], uses_usm: bool
) -> Iterator[Finding]:
    finder = accesses.finder
    scopes = {site: scope for decision in decisions for site, scope in decision.scopes.items()}
    for decision in decisions:
        site = decision.site
        if decision.blocker or is_kept(finder, site):
            continue
        if decision.dropped and decision.asserted:
            yield from _merge_caveat(finder, decision.sites[-1])
        elif site.rule.kind == "fence" and site.opener and not decision.dropped:
            yield from _reach(accesses, decision, scopes)
        for each, scope in decision.scopes.items():
            yield from _mismatch(finder, each, scopes)
            if uses_usm and scope == "device" and each.scope in ("system", "device"):
                message = (
                    "device scope is asserted here, and the project moves data to USM, where the "
                    "host can touch it during a kernel"
                )
                remedy = "Check that the host waits for the kernel before it uses that data."
                yield _note(each, "narrowed-with-usm", message, remedy)


def folded(notes: Iterable[Finding]) -> list[Finding]:
    """Notes that say the same are one, at the first of their places."""
    ordered = sorted(set(notes))
    counts = Counter(note.message for note in ordered)
    first = {note.message: note for note in reversed(ordered)}
    return sorted(replace(note, sites=counts[message]) for message, note in first.items())


def _note(site: Site, code: str, message: str, remedy: str) -> Finding:
    return site.piece.finding(site.name.start, code, message, remedy)


def _merge_caveat(finder: SiteFinder, atomic: Site) -> Iterator[Finding]:
    by_language = finder.dialects.get(atomic.piece.language, atomic.entry.dialect)
    if caveat := atomic.entry.dialect.merge_caveat or by_language.merge_caveat:
        message = f"this atomic now does a fence's work, but {caveat}"
        yield _note(atomic, "merge-compiler", message, "Check it with --show-instructions.")


def _reach(
    accesses: Accesses, decision: Decision, scopes: Mapping[Site, Scope]
) -> Iterator[Finding]:
    finder, fence = accesses.finder, decision.site
    scope = scopes.get(fence, fence.scope)
    if scope not in ("device", "system") or finder.own_definition(fence.entry.name, fence.piece):
        return
    flag = flag_after(accesses, fence)
    poll = polled_at(finder.corpus, flag.target, surely=True) if flag else None
    if scope == "device" and flag and poll:
        message = (
            f"this fence has device scope, but the host polls `{flag.target.label}` at "
            f"{where(poll)} and may see it before the data"
        )
        yield _note(fence, "host-polls-flag", message, HOST_NEEDS_SYSTEM)
    elif scope == "system" and not poll and not decision.asserted:
        message = (
            "this system fence might be narrowed. That asserts that no host thread, peer GPU or "
            "NIC relies on it during the kernel"
        )
        remedy = (
            "If so, mark it `// memshift: scope(device)`; if not, `// memshift: scope(system)`."
        )
        yield _note(fence, "system-fence", message, remedy)
    elif decision.asserted and flag and (atomic := flag.atomic):
        other = scopes.get(atomic, atomic.scope)
        if other not in (scope, None):
            message = (
                f"the fence before it has {scope} scope, and `{atomic.entry.name}` has "
                f"{'work-group' if other == 'group' else other} scope"
            )
            yield _note(atomic, "scope-mismatch", message, "Give the atomic the same marker.")


def _mismatch(finder: SiteFinder, site: Site, scopes: Mapping[Site, Scope]) -> Iterator[Finding]:
    if not (site.is_atomic and site.entry.dialect.scopes_must_match and site.target):
        return
    for other in finder.in_piece(site.piece):
        if not other.is_atomic or other.target.text != site.target.text or other.on_local_memory:
            continue
        same = other.routine is not site.routine or (
            declaration_of(other.target) is declaration_of(site.target)
        )
        if same and scopes.get(other, other.scope) not in (scopes[site], None):
            message = (
                f"another atomic on `{site.target.label}` has {scopes[site]} scope, and OpenCL "
                "before 3.1 needs the same scope on both sides"
            )
            yield _note(other, "scope-mismatch", message, "Give this one the same marker.")
