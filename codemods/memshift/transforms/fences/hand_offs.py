"""The atomics and volatile accesses around a fence, which show what it is for."""

from memshift.transforms.device.outline import routine_of
from memshift.transforms.fences.accesses import Access, Accesses
from memshift.transforms.fences.flags import possible_flags
from memshift.transforms.fences.sites import Site


def flag_after(accesses: Accesses, fence: Site) -> Access | None:
    """The first atomic or volatile write after a fence, unless another fence comes first."""
    if not fence.routine:
        return None
    sites = accesses.finder.in_routine(fence.routine)
    later = (site for site in sites if site.name.start > fence.name.start)
    limit = next((s.name for s in later if s.rule.kind == "fence"), fence.routine.last)
    own = accesses.seen_in(fence.routine)
    between = (a for a in own if fence.last.start < a.place.start < limit.start)
    return next((access for access in between if access.writes), None)


def hand_off_near(accesses: Accesses, fence: Site) -> Access | None:
    """For a legacy fence on global memory: a sign that other work-groups depend on it."""
    corpus = accesses.finder.corpus
    values = possible_flags(corpus, fence.argument(fence.rule.flags_argument))
    if not fence.routine or (values and not any(value - {"local", "image"} for value in values)):
        return None
    callers = [fence.routine]
    for routine in callers:
        users = (routine_of(use) for use in corpus.linked_uses(routine))
        callers += dict.fromkeys(user for user in users if user and user not in callers)

    def distance(access: Access) -> tuple[bool, int]:
        return not access.target, abs(access.place.start - fence.name.start)

    found = filter(None, map(accesses.of, corpus.reached_from(callers)))
    return min(next(found, ()), key=distance, default=None)
