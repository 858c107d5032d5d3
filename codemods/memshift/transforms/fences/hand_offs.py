"""The atomics and volatile accesses around a fence, which show what it is for."""

from collections.abc import Iterator
from dataclasses import dataclass

from memshift.transforms.device.outline import Routine, outline_of, routine_of
from memshift.transforms.device.syntax import (
    LOCAL,
    base_name,
    expression_from,
    is_cast,
    is_written,
    type_before,
    type_words,
)
from memshift.transforms.device.tokens import Token, texts
from memshift.transforms.fences.flags import possible_flags
from memshift.transforms.fences.sites import Site, SiteFinder


@dataclass(frozen=True)
class Access:
    """To memory that other work-groups can see."""

    place: Token
    target: Token
    writes: bool
    atomic: Site | None = None
    """None for a volatile access."""


def accesses_in(finder: SiteFinder, routine: Routine) -> list[Access]:
    atomics = [site for site in finder.in_routine(routine) if site.is_atomic]
    found = [
        Access(site.name, site.target, site.rule.kind != "load", site)
        for site in atomics
        if not site.on_local_memory
    ]
    operands = {site.target for site in atomics}
    found += (access for access in _volatile_accesses(routine) if access.target not in operands)
    return sorted(found, key=lambda access: access.place.start)


def _volatile_accesses(routine: Routine) -> Iterator[Access]:
    named = outline_of(routine.name.piece).named
    suspects: set[bytes] = set()
    for word in named.get(b"volatile", ()):
        if not is_cast(word.parent):
            suspects.update(texts(expression_from(word)))
        elif routine_of(word) is routine and LOCAL.isdisjoint(texts(word.parent.inside())):
            name = base_name(expression_from(word.parent.partner.next))
            yield from [Access(name, name, is_written(name))] if name else []
    for name in routine.body:
        if name.text in suspects and name.is_name and not type_before(name):
            words = type_words(name)
            shared = b"*" in words or not words.isdisjoint({b"global", b"__global", b"__device__"})
            if b"volatile" in words and (shared or b"__managed__" in words) and not LOCAL & words:
                yield Access(name, name, is_written(name))


def flag_after(finder: SiteFinder, fence: Site) -> Access | None:
    """The first atomic or volatile write after a fence, unless another fence comes first."""
    if not fence.routine:
        return None
    later = (s for s in finder.in_routine(fence.routine) if s.name.start > fence.name.start)
    limit = next((s.name for s in later if s.rule.kind == "fence"), fence.routine.last)
    accesses = accesses_in(finder, fence.routine)
    between = (a for a in accesses if fence.last.start < a.place.start < limit.start)
    return next((access for access in between if access.writes), None)


def hand_off_near(finder: SiteFinder, fence: Site) -> Access | None:
    """For a legacy fence on global memory: a sign that other work-groups depend on it."""
    corpus = finder.corpus
    values = possible_flags(corpus, fence.argument(fence.rule.flags_argument))
    if not fence.routine or (values and not any(value - {"local", "image"} for value in values)):
        return None
    callers = [fence.routine]
    for routine in callers:
        users = (routine_of(use) for use in corpus.uses(routine))
        callers += dict.fromkeys(user for user in users if user and user not in callers)
    for routine in corpus.reached_from(callers):
        accesses = accesses_in(finder, routine)
        if routine is fence.routine:
            accesses.sort(key=lambda access: abs(access.place.start - fence.name.start))
        if accesses:
            return accesses[0]
    return None
