"""Dropping a fence: into the barrier after it, or where asserted, into the atomic."""

from collections.abc import Iterator

from memshift.transforms.device.changes import Blocked
from memshift.transforms.device.piece import Splice
from memshift.transforms.device.syntax import (
    expression_from,
    opens_statement,
    postfix_end,
    statement_start,
)
from memshift.transforms.device.tokens import NOTHING, Token, texts
from memshift.transforms.fences.flags import UNKNOWN, possible_flags
from memshift.transforms.fences.hand_offs import Access, accesses_in
from memshift.transforms.fences.sites import Site, SiteFinder
from memshift.transforms.fences.spelling import is_narrower

_KEEP_IT = "Keep the fence. `scope(device)` alone gives most of the gain."
_CONDITIONAL = frozenset({b"?", b"&&", b"||", b"for", b"switch", b"else", b"do", b":"})


def removal(fence: Site) -> Splice:
    return Splice(fence.first.start, fence.last.next.end)


def next_statement(fence: Site) -> Token:
    """False unless the fence is a statement of a block, and one follows under the same `#if`."""
    semicolon = fence.last.next
    if semicolon.text != b";" or not opens_statement(fence.first):
        return NOTHING
    text = fence.piece.text
    return (
        NOTHING if text.directives_in(fence.first.start, semicolon.next.start) else semicolon.next
    )


def is_covered_by(finder: SiteFinder, fence: Site, barrier: Site) -> bool:
    """A barrier releases and acquires, for its flags, at work-group scope or wider."""
    if barrier.rule.kind != "barrier" or barrier.scope in (None, "narrower"):
        return False
    if barrier.last.next.text != b";" or finder.own_definition(barrier.entry.name, fence.piece):
        return False
    if fence.piece.text.directives_in(barrier.first.start, barrier.last.end):
        return False
    given = [site.argument(site.rule.flags_argument) for site in (fence, barrier)]
    inner, outer = (possible_flags(finder.corpus, flags) for flags in given)
    is_plain = all(token.is_name or token.text in (b"|", b"+", b"(", b")") for token in given[0])
    return (
        is_plain
        and bool(inner and outer)
        and all(UNKNOWN not in g and f <= g for f in inner for g in outer)
    )


def merge_target(finder: SiteFinder, fence: Site) -> Site:
    """The atomic that can take the fence's place. Adjacency proves nothing: this only finds
    what is seen to be wrong."""
    sites = finder.in_routine(fence.routine) if fence.routine else [fence]
    atomic = next(iter(sites[sites.index(fence) + 1 :]), None)
    if not atomic or not atomic.is_atomic:
        raise _unmergeable(fence, "no atomic follows it")
    _require_same_threads(fence, atomic)
    name = f"`{atomic.entry.name}`"
    if atomic.rule.kind != "update":
        raise _unmergeable(
            fence, f"{name} does not always both read and write, so it is no acq_rel"
        )
    if atomic.order not in ("acq_rel", "seq_cst"):
        known = f"is {atomic.order}" if atomic.order else "has an order that cannot be read"
        raise _unmergeable(fence, f"{name} {known}, and must be at least acq_rel")
    if (
        atomic.scope is None
        or is_narrower(atomic.scope, "device") != is_narrower(fence.scope, "device")
    ) and not is_narrower(fence.scope, atomic.scope):
        raise _unmergeable(fence, f"{name} is not seen to reach as far as the fence")
    if fence.piece.language in atomic.entry.dialect.no_merge_in:
        raise _unmergeable(fence, f"{atomic.entry.dialect.merge_caveat}")
    if finder.own_definition(atomic.entry.name, atomic.piece):
        raise _unmergeable(fence, f"the project defines {name} itself")
    if fence.rule.flags_argument is not None:
        space = frozenset({"local" if atomic.on_local_memory else "global"})
        if possible_flags(finder.corpus, fence.argument(fence.rule.flags_argument)) != {space}:
            raise _unmergeable(fence, f"it orders other memory than the address space of {name}")
    for access in _dependants(finder, fence, atomic, sites):
        line, _ = access.place.piece.position(access.place.start)
        which = "later store" if access.place.start > fence.name.start else "earlier load"
        raise _unmergeable(fence, f"the {which} on line {line} is unordered, and may rely on it")
    return atomic


def _require_same_threads(fence: Site, atomic: Site) -> None:
    first = next_statement(fence)
    lead = list(first.through(atomic.first))[:-1] if first else []
    in_body = first.text in (b"if", b"while") and first.next not in atomic.name.ancestors()
    guarded = in_body or not _CONDITIONAL.isdisjoint(texts(lead))
    leads_there = statement_start(atomic.name) is first or first.text in (b"if", b"while")
    if not first or (guarded and leads_there):
        raise _unmergeable(fence, f"it is not run by the same threads as `{atomic.entry.name}`")
    writes = (t for t in atomic.opener.inside() if t.text in (b"=", b"++", b"--"))
    calls = (t for t in lead if t.next.text == b"(" and t.is_name and t is not first)
    if (
        statement_start(atomic.name) is not first
        or fence.piece.text.directives_in(first.start, atomic.last.end)
        or any((*writes, *calls))
    ):
        raise _unmergeable(fence, f"other code stands between it and `{atomic.entry.name}`")


def _dependants(
    finder: SiteFinder, fence: Site, atomic: Site, sites: list[Site]
) -> Iterator[Access]:
    """Relaxed loads before the fence, and relaxed stores after it, that no other fence orders."""
    assert fence.routine
    others = [s.name.start for s in sites if s.rule.kind == "fence" and s is not fence]
    start = max((at for at in others if at < fence.name.start), default=0)
    end = min((at for at in others if at > fence.name.start), default=fence.routine.last.end)
    for access in accesses_in(finder, fence.routine):
        if not start < access.place.start < end or _same_object(access, atomic):
            continue
        later = access.place.start > fence.name.start
        if site := access.atomic:
            ordered = ("acq_rel", "seq_cst", "release" if later else "acquire")
            result_is_used = site.first.previous.text not in (b";", b"{", b"}", b")")
            matters = access.writes if later else site.rule.kind != "store" and result_is_used
            if matters and site.order not in ordered:
                yield access
        elif _is_flag_store(access) if later else _is_awaited(access):
            yield access


def _same_object(access: Access, atomic: Site) -> bool:
    mine, theirs = (texts(t.through(postfix_end(t))) for t in (access.target, atomic.target))
    if access.atomic and not (atomic.atomic_type or access.atomic.atomic_type):
        mine, theirs = (texts(site.argument(0)) for site in (access.atomic, atomic))
    return bool(mine) and mine == theirs


def _is_flag_store(access: Access) -> bool:
    """Volatile data is common in reductions. A flag is given a constant."""
    value = texts(expression_from(postfix_end(access.target).next.next))
    return access.writes and len(value) == 1 and (value[0].isdigit() or value[0] == b"true")


def _is_awaited(access: Access) -> bool:
    tests = (opener.previous.text for opener in access.place.ancestors())
    return not access.writes and any(word in (b"while", b"if") for word in tests)


def _unmergeable(fence: Site, reason: str) -> Blocked:
    return Blocked(fence.name, "merge-refused", f"this fence cannot be merged: {reason}", _KEEP_IT)
