"""Which frames can be running at the same time."""

from collections.abc import Iterable, Iterator
from itertools import islice

from memshift.flow.bodies import Body
from memshift.flow.graph import Frame
from memshift.transforms.arrays.target import Target

_MOST_HELPERS = 12


def transitive_callers(target: Target, body: Body) -> set[Frame]:
    pending = list(target.graph.frames_of[body])
    found = set(pending)
    for frame in pending:
        pending += (fresh := {each[0] for each in frame.callers if each} - found)
        found |= fresh
    return found


def with_callees(frames: Iterable[Frame]) -> set[Frame]:
    return set(nearest_first(frames))


def with_helpers(frames: Iterable[Frame]) -> list[Frame]:
    """These and their nearest callees."""
    return list(islice(nearest_first(frames), _MOST_HELPERS))


def nearest_first(frames: Iterable[Frame]) -> Iterator[Frame]:
    """These and their callees, for a search that may end early. A `die` leads to all the rest."""
    pending = list(frames)
    found = set(pending)
    for frame in pending:
        yield frame
        pending += (fresh := {each for own in frame.callees.values() for each in own} - found)
        found |= fresh


def is_in_declared_allocator(target: Target, start: Frame) -> bool:
    """Whether only such functions run it. What they do with a block is not our concern."""
    pending, summaries = [start], target.graph.summaries
    for frame in pending:
        symbol = frame.body.function.symbol
        roles = (summaries.allocator(symbol), *summaries.deallocators(symbol)) if symbol else ()
        if any(role and role.declared for role in roles):
            continue
        if not 0 < len(frame.callers) < _MOST_HELPERS - len(pending) or None in frame.callers:
            return False
        pending += {each[0] for each in frame.callers if each}.difference(pending)
    return True
