"""The accesses that a fence orders and the atomic after it would not."""

import re
from collections.abc import Callable, Iterator, Mapping
from itertools import chain, pairwise, product
from typing import NamedTuple

from memshift.transforms.device.corpus import Corpus
from memshift.transforms.device.outline import Routine, outline_of, routine_of
from memshift.transforms.device.syntax import (
    expression_from,
    is_written,
    opener_after,
    opens_statement,
    postfix_end,
    statement_start,
    type_before,
    type_words,
)
from memshift.transforms.device.tokens import NOTHING, Token, texts
from memshift.transforms.fences.accesses import Access, Accesses
from memshift.transforms.fences.assertions import Asserted
from memshift.transforms.fences.sites import Site
from memshift.transforms.fences.spelling import is_narrower

_LOOPS = frozenset({b"for", b"while", b"do"})
_BRANCHES = frozenset({b"if", b"else", b"switch", b"constexpr"})
_IMPLICIT = re.compile(rb"\boperator\b|~\w+\s*\(")
_BOTH_WAYS = ("acq_rel", "seq_cst")


class Neighbour(NamedTuple):
    access: Access
    is_later: bool


def order_for(fence: Site) -> str:
    """The weakest that can do its work."""
    return "seq_cst" if fence.order in ("seq_cst", None) else "acq_rel"


def dependant_of(
    accesses: Accesses, fence: Site, atomic: Site, asserted: Mapping[Site, Asserted]
) -> Neighbour | None:
    """In the fence's function, in all that calls it, and in all that those call."""
    # What the atomic's statement loads comes before the atomic, which so cannot order it.
    lead = statement_start(atomic.name).through(atomic.first)
    values = set(texts(chain(lead, *atomic.arguments[1:], expression_from(atomic.last.next))))
    loads = not values.isdisjoint({b"[", b"*", b"->"})

    def neighbours(is_bound: Callable[[Site], bool]) -> Iterator[Neighbour]:
        for each in _around(accesses, is_bound, fence.first, fence.last, (False, True), set()):
            is_loaded = loads and not each.is_later and each.access.atomic is not atomic
            if is_loaded or not _is_same_object(each.access, atomic):
                yield each

    def stands_in(other: Site) -> bool:
        return other is not fence and _stands_in(other, fence, asserted)

    if relying := next(filter(_relies, neighbours(stands_in)), None):
        return relying
    # Only a fence keeps a store from passing a later load, so one that is merged too will not.
    around = neighbours(lambda s: stands_in(s) and not asserted.get(s, Asserted()).merge)
    weak = [each for each in around if _order(each.access) != "seq_cst"]
    if order_for(fence) == "seq_cst" and any(a.writes and not later for a, later in weak):
        reads = (each for each in weak if each.is_later and each.access.reads)
        return next(
            (each for each in reads if each.access.atomic or _is_awaited(each.access)), None
        )
    return None


def _around(
    accesses: Accesses,
    is_bound: Callable[[Site], bool],
    first: Token,
    last: Token,
    sides: tuple[bool, ...],
    seen: set[tuple[Token, bool]],
) -> Iterator[Neighbour]:
    """Of the fence, or of a call that leads to it. A fence as strong ends the search."""
    routine = routine_of(first)
    if not routine:
        return
    sites = accesses.finder.in_routine(routine)
    bounds = [site.first for site in sites if is_bound(site)]
    loop = _outermost_loop(accesses.finder.corpus, first, routine)
    for is_later in (side for side in sides if (first, side) not in seen):
        seen.add((first, is_later))
        ahead = [bound for bound in bounds if (bound.start > last.start) == is_later]
        for place, access in _placed(accesses, routine, but=first):
            if _lambda_around(place) is not _lambda_around(first):
                yield Neighbour(access, is_later)  # it runs wherever the lambda is called
            elif (place.start > last.start) == is_later:
                if not any(_separates(bound, first, place) for bound in ahead):
                    yield Neighbour(access, is_later)
            elif loop in place.ancestors() or (is_later and _takes_result(place, first)):
                yield Neighbour(access, is_later)
        sure = (bound for bound in ahead if bound.parent is routine.first)
        if all(_may_leave(accesses.finder.corpus, last, bound) for bound in sure):
            for use in accesses.finder.corpus.linked_uses(routine):
                end = opener_after(use).partner or use
                yield from _around(accesses, is_bound, use, end, (is_later,), seen)


def _placed(accesses: Accesses, routine: Routine, but: Token) -> Iterator[tuple[Token, Access]]:
    """A helper's accesses stand where it is called."""
    corpus = accesses.finder.corpus
    yield from (
        (access.place, access) for access in accesses.of(routine) if access.place is not but
    )
    for name in (token for token in routine.body if token.is_name and token is not but):
        for helper in corpus.reached_from(corpus.routines(name.text, name.piece)):
            yield from ((name, access) for access in accesses.of(helper))
    # These run where no name shows it.
    for helper in corpus.reached_from(_implicit_members(corpus, routine)):
        yield from product((routine.first, routine.last), accesses.of(helper))


def _implicit_members(corpus: Corpus, routine: Routine) -> Iterator[Routine]:
    """The destructors and operators of the types that it names."""
    names = set(texts((routine.opener or routine.first).through(routine.last)))
    for piece in corpus.visible(routine.name.piece):
        for member in outline_of(piece).functions if _IMPLICIT.search(piece.text.code) else ():
            head = texts(statement_start(member.name).through(member.name))
            scope = member.name.parent
            owner = texts(statement_start(scope).through(scope)) if scope else head
            types = {word for word, after in pairwise(owner) if after in (b"{", b":", b"::")}
            if {b"~", b"operator"} & set(head) and types & names and member is not routine:
                yield member


def _may_leave(corpus: Corpus, start: Token, end: Token) -> bool:
    """Whether the function may return on the way from one place to a later one."""
    between = list(start.through(end))
    macros = corpus.reached_from(each for t in between if t.is_name for each in corpus.macros(t))
    hidden = (token for macro in macros if macro.is_macro for token in macro.body)
    return not {b"return", b"goto"}.isdisjoint(texts((*between, *hidden)))


def _stands_in(other: Site, fence: Site, asserted: Mapping[Site, Asserted]) -> bool:
    its, needed = (asserted.get(site, Asserted()).scope or site.scope for site in (other, fence))
    flags = (texts(site.argument(site.rule.flags_argument)) for site in (other, fence))
    return (
        other.rule.kind == "fence"
        and other.order in ("seq_cst", order_for(fence))
        and its is not None
        and not is_narrower(its, needed or "system")
        and next(flags) == next(flags)
        and opens_statement(other.first)
        and not other.piece.branches_at(other.first.start)
    )


def _separates(bound: Token, one: Token, other: Token) -> bool:
    """Whether every way from the earlier of two places to the later passes it."""
    early, late = sorted((one, other), key=lambda token: token.start)
    if not (early.start < bound.start < late.start and bound.parent in late.ancestors()):
        return False
    cases = (t for t in bound.through(late) if t.text in (b"case", b"default"))
    return b"goto" not in texts(early.through(bound)) and all(
        each.parent is not bound.parent for each in cases
    )


def _takes_result(place: Token, call: Token) -> bool:
    """As `flag` does in `flag = call()`, which is stored after the call."""
    return place.start < call.start and statement_start(place) is statement_start(call)


def _lambda_around(token: Token) -> Token:
    for brace in (each for each in token.ancestors() if each.text == b"{"):
        before = brace.previous
        while before.text not in (b"", b";", b"{", b"}", b"(", b",", b"=", b"]"):
            before = (before.partner or before).previous
        if before.text == b"]" and before.partner.previous.text in (b"=", b"(", b",", b"return"):
            return brace
    return NOTHING


def _may_repeat(corpus: Corpus, token: Token) -> bool:
    """Whether a loop's head, or a macro that may be one, leads up to it in its statement."""
    if _lambda_around(token.next) is token:
        return True
    head = [t for t in statement_start(token).through(token.previous) if t.parent is token.parent]
    macros = corpus.reached_from(each for t in head if t.is_name for each in corpus.macros(t))
    is_unseen = token.text == b"{" and any(t.is_name and t.text not in _BRANCHES for t in head[-3:])
    is_unseen = is_unseen and token.previous.text != b":"
    return is_unseen or not _LOOPS.isdisjoint(texts(chain(head, *(each.body for each in macros))))


def _outermost_loop(corpus: Corpus, token: Token, routine: Routine) -> Token:
    """The block around a loop that holds the token. A `goto` may make one of the whole body."""
    if b"goto" in texts(routine.body):
        return routine.first
    inside = (each for each in (token, *token.ancestors()) if each.start > routine.first.start)
    loops = [each for each in inside if _may_repeat(corpus, each)]
    if not loops:
        return NOTHING
    is_plain = loops[-1].text == b"{" and statement_start(loops[-1]).text == b"for"
    return loops[-1] if is_plain else statement_start(loops[-1]).parent


def _order(access: Access) -> str | None:
    return access.atomic.order if access.atomic else None


def _relies(neighbour: Neighbour) -> bool:
    access, is_later = neighbour
    if _order(access) in (*_BOTH_WAYS, "release" if is_later else "acquire"):
        return False
    if is_later:
        return access.writes and (not access.is_floating or _stores_constant(access))
    return access.reads and (not access.is_floating or _is_awaited(access))


def _is_same_object(access: Access, atomic: Site) -> bool:
    if access.atomic is atomic or routine_of(access.place) is not atomic.routine:
        return access.atomic is atomic
    mine, theirs = (list(t.through(postfix_end(t))) for t in (access.target, atomic.target))
    if access.atomic and not (atomic.atomic_type or access.atomic.atomic_type):
        mine, theirs = (site.argument(0) for site in (access.atomic, atomic))
    indices = {token.text for token in theirs if token.is_name} - {atomic.target.text}
    body = atomic.routine.body if atomic.routine else []
    bases = (t for t in body if t.text == atomic.target.text and not type_before(t))
    pointers = (t for t in bases if b"*" in type_words(t) and postfix_end(t) is t)
    stepped = (t for t in pointers if t.previous.text != b"*" or t.next.text in (b"++", b"--"))
    moves = any(map(is_written, (*stepped, *(token for token in body if token.text in indices))))
    return bool(mine) and texts(mine) == texts(theirs) and not moves


def _stores_constant(access: Access) -> bool:
    following = postfix_end(access.target).next
    value = expression_from(following.next) if following.text == b"=" else []
    return bool(value) and not any(t.is_name and not t.text.isupper() for t in value)


def _is_awaited(access: Access) -> bool:
    """Whether it is tested, or read anew in each round of a loop that may wait for it."""
    heads = (each.previous for each in access.place.ancestors())
    return any(
        head.text in (b"while", b"if", b"do") or head.partner.previous.text == b"while"
        for head in heads
    )
