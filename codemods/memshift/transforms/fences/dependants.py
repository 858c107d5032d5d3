"""The accesses that a fence orders and the atomic after it would not."""

import re
from collections.abc import Iterator
from itertools import pairwise, product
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
from memshift.transforms.fences.sites import Site
from memshift.transforms.fences.spelling import is_narrower

_LOOPS = frozenset({b"for", b"while", b"do"})
_IMPLICIT = re.compile(rb"\boperator\b|~\w+\s*\(")
_BOTH_WAYS = ("acq_rel", "seq_cst")


class Neighbour(NamedTuple):
    access: Access
    is_later: bool


def order_for(fence: Site) -> str:
    """The weakest that can do its work."""
    return "seq_cst" if fence.order in ("seq_cst", None) else "acq_rel"


def dependant_of(accesses: Accesses, fence: Site, atomic: Site) -> Neighbour | None:
    """In the fence's function, in all that calls it, and in all that those call."""
    around = _around(accesses, fence, fence.first, fence.last, (False, True), set())
    # What the atomic's statement loads comes before the atomic, which so cannot order it.
    values = {token.text for argument in atomic.arguments[1:] for token in argument}
    loads = not values.isdisjoint({b"[", b"*", b"->"})
    neighbours = [
        each
        for each in around
        if not _is_same_object(each.access, atomic)
        or (loads and not each.is_later and each.access.atomic is not atomic)
    ]
    if relying := next(filter(_relies, neighbours), None):
        return relying
    # Only a fence keeps a store from passing a later load.
    weak = [each for each in neighbours if _order(each.access) != "seq_cst"]
    if order_for(fence) == "seq_cst" and any(a.writes and not later for a, later in weak):
        reads = (each for each in weak if each.is_later and each.access.reads)
        return next(
            (each for each in reads if each.access.atomic or _is_awaited(each.access)), None
        )
    return None


def _around(
    accesses: Accesses,
    fence: Site,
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
    bounds = [site.first for site in sites if site is not fence and _stands_in(site, fence)]
    loop = _outermost_loop(first, routine)
    for is_later in (side for side in sides if (first, side) not in seen):
        seen.add((first, is_later))
        ahead = [bound for bound in bounds if (bound.start > last.start) == is_later]
        for place, access in _placed(accesses, routine, but=first):
            if (place.start > last.start) == is_later:
                if not any(_separates(bound, first, place) for bound in ahead):
                    yield Neighbour(access, is_later)
            elif loop in place.ancestors():
                yield Neighbour(access, is_later)
        if not any(bound.parent is routine.first for bound in ahead):
            for use in accesses.finder.corpus.linked_uses(routine):
                end = opener_after(use).partner or use
                yield from _around(accesses, fence, use, end, (is_later,), seen)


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


def _stands_in(other: Site, fence: Site) -> bool:
    flags = (texts(site.argument(site.rule.flags_argument)) for site in (other, fence))
    return (
        other.rule.kind == "fence"
        and other.order in ("seq_cst", order_for(fence))
        and other.scope is not None
        and not is_narrower(other.scope, fence.scope or "system")
        and next(flags) == next(flags)
        and opens_statement(other.first)
        and not other.piece.branches_at(other.first.start)
    )


def _separates(bound: Token, one: Token, other: Token) -> bool:
    """Whether every way from the earlier of two places to the later passes it."""
    early, late = sorted((one, other), key=lambda token: token.start)
    return early.start < bound.start < late.start and bound.parent in late.ancestors()


def _outermost_loop(token: Token, routine: Routine) -> Token:
    """The block around a loop that holds the token. A `goto` may make one of the whole body."""
    if b"goto" in texts(routine.body):
        return routine.first
    heads = (statement_start(each) for each in (token, *token.ancestors()) if each.parent)
    loops = [head for head in heads if head.text in _LOOPS]
    if not loops:
        return NOTHING
    body = loops[-1].next if loops[-1].text == b"do" else loops[-1].next.partner.next
    is_plain = body.text == b"{" and loops[-1].text == b"for"
    return body if is_plain else loops[-1].parent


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
