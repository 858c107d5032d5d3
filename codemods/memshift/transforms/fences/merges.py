"""Dropping a fence: into the barrier after it, or where asserted, into the atomic."""

from collections.abc import Mapping

from memshift.project.fence_rules import SCOPES, Scope
from memshift.transforms.device.changes import Blocked, where
from memshift.transforms.device.piece import Splice
from memshift.transforms.device.syntax import opens_statement, statement_start
from memshift.transforms.device.tokens import NOTHING, Token, texts
from memshift.transforms.fences.accesses import Accesses
from memshift.transforms.fences.assertions import Asserted
from memshift.transforms.fences.dependants import dependant_of, order_for
from memshift.transforms.fences.flags import UNKNOWN, possible_flags
from memshift.transforms.fences.ordering import takes_no_order
from memshift.transforms.fences.ptx import holds_only_fences
from memshift.transforms.fences.sites import Site, SiteFinder
from memshift.transforms.fences.spaces import may_point_to_local
from memshift.transforms.fences.spelling import is_narrower

_KEEP_IT = "Keep the fence. `scope(device)` alone gives most of the gain."
_HEADS = (b"if", b"while", b"return")
_CONDITIONAL = frozenset({b"?", b"&&", b"||", b"for", b"switch", b"else", b"do", b":"})


def removal(fence: Site) -> Splice:
    return Splice(fence.first.start, fence.last.next.end)


def next_statement(fence: Site) -> Token:
    """False unless the fence is a statement of a block, and one follows under the same `#if`."""
    semicolon = fence.last.next
    if semicolon.text != b";" or not opens_statement(fence.first) or fence.piece.is_assembled:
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


def merge_target(accesses: Accesses, fence: Site, asserted: Mapping[Site, Asserted]) -> Site:
    """The atomic that can take the fence's place. Adjacency proves nothing: this only finds
    what is seen to be wrong."""
    finder = accesses.finder
    if fence.ptx and not (fence.order and holds_only_fences(fence.opener)):
        raise _unmergeable(fence, "its `asm` does more than a plain fence")
    sites = finder.in_routine(fence.routine) if fence.routine else [fence]
    atomic = next(iter(sites[sites.index(fence) + 1 :]), None)
    if not atomic or not atomic.is_atomic:
        raise _unmergeable(fence, "no atomic follows it")
    _require_same_threads(finder, fence, atomic)
    name = f"`{atomic.entry.name}`"
    if atomic.rule.kind != "update":
        raise _unmergeable(
            fence, f"{name} does not always both read and write, so it is no acq_rel"
        )
    if atomic.order not in (order_for(fence), "seq_cst") and not takes_no_order(atomic):
        known = f"is {atomic.order}" if atomic.order else "has an order that cannot be read"
        raise _unmergeable(fence, f"{name} {known}, and must be at least {order_for(fence)}")
    orders = (t for site in (fence, atomic) for t in site.argument(site.rule.order_argument))
    if macro := next((each for each in orders if finder.corpus.macros(each)), None):
        raise _unmergeable(fence, f"the macro `{macro.label}` gives an order")
    if _is_for_one_space(atomic) and not _is_for_one_space(fence):
        raise _unmergeable(fence, f"{name} orders only its own address space")
    may_be_local = atomic.on_local_memory or may_point_to_local(finder.corpus, atomic.target)
    if may_be_local and fence.rule.flags_argument is None and fence.scope != "group":
        raise _unmergeable(fence, f"{name} may work on shared memory, which no other block sees")
    if fence.piece.language in atomic.entry.dialect.no_merge_in:
        raise _unmergeable(fence, f"{atomic.entry.dialect.merge_caveat}")
    if finder.own_definition(atomic.entry.name, atomic.piece):
        raise _unmergeable(fence, f"the project defines {name} itself")
    if fence.rule.flags_argument is not None:
        space = frozenset({"local" if atomic.on_local_memory else "global"})
        flags = possible_flags(finder.corpus, fence.argument(fence.rule.flags_argument))
        if flags != {space} or may_be_local != atomic.on_local_memory:
            raise _unmergeable(fence, f"it orders other memory than the address space of {name}")
    if dependant := dependant_of(accesses, fence, atomic, asserted):
        access, when = dependant.access, "later" if dependant.is_later else "earlier"
        raise _unmergeable(
            fence, f"{access.label}, {when} at {where(access.place)}, may rely on it"
        )
    return atomic


def merged_scope(fence: Site, atomic: Site) -> Scope:
    """What the atomic needs where no scope is asserted. One that names its own has to have it."""
    is_hidden = bool(fence.scope_tokens) and not fence.scope
    needed = "device" if fence.scope == "narrower" else fence.scope or "system"
    if not atomic.scope or is_hidden or atomic.scope == "narrower":
        raise _unmergeable(fence, f"`{atomic.entry.name}` is not seen to reach as far")
    if is_narrower(atomic.scope, needed) and not takes_no_order(atomic):
        message = f"this fence cannot be merged: `{atomic.entry.name}` has a narrower scope"
        remedy = "Assert the scope that both may have too, as in `scope(device), merge`."
        raise Blocked(fence.name, "merge-refused", message, remedy)
    return next(scope for scope in reversed(SCOPES) if scope in (needed, atomic.scope))


def _is_for_one_space(site: Site) -> bool:
    """As AMDGPU's `one-as` scopes are."""
    return any(b"one-as" in token.spelling for token in site.scope_tokens)


def _require_same_threads(finder: SiteFinder, fence: Site, atomic: Site) -> None:
    first = next_statement(fence)
    lead = list(first.through(atomic.first))[:-1] if first else []
    in_body = first.text in (b"if", b"while") and first.next not in atomic.name.ancestors()
    macros = finder.corpus.reached_from(each for t in lead for each in finder.corpus.macros(t))
    hidden = {token.text for macro in macros for token in macro.body}
    before = atomic.first.previous
    guarded = (
        in_body
        or not _CONDITIONAL.isdisjoint(texts(lead))
        or not hidden.isdisjoint({*_CONDITIONAL, b"if", b"while", b";"})
        or (before.is_name and before.text != b"return")
    )
    leads_there = statement_start(atomic.name) is first or first.text in (b"if", b"while")
    if not first or (guarded and leads_there):
        raise _unmergeable(fence, f"it is not run by the same threads as `{atomic.entry.name}`")
    writes = (t for t in atomic.opener.inside() if t.text in (b"=", b"++", b"--"))
    calls = (t for t in lead if t.next.text == b"(" and t.is_name and t.text not in _HEADS)
    if (
        statement_start(atomic.name) is not first
        or fence.piece.text.directives_in(first.start, atomic.last.end)
        or any((*writes, *calls))
    ):
        raise _unmergeable(fence, f"other code stands between it and `{atomic.entry.name}`")


def _unmergeable(fence: Site, reason: str) -> Blocked:
    return Blocked(fence.name, "merge-refused", f"this fence cannot be merged: {reason}", _KEEP_IT)
