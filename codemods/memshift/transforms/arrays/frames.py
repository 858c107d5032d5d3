"""Which frames can be running at the same time."""

from collections.abc import Iterable

from memshift.flow.bodies import Body
from memshift.flow.graph import Frame
from memshift.transforms.arrays.target import Target


def transitive_callers(target: Target, body: Body) -> set[Frame]:
    pending = list(target.graph.frames_of[body])
    found = set(pending)
    for frame in pending:
        pending += (fresh := {each[0] for each in frame.callers if each} - found)
        found |= fresh
    return found


def with_callees(frames: Iterable[Frame]) -> set[Frame]:
    pending = list(frames)
    found = set(pending)
    for frame in pending:
        pending += (fresh := {each for own in frame.callees.values() for each in own} - found)
        found |= fresh
    return found
