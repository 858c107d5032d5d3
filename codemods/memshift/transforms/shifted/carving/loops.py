"""The loops of a function, and the variables that they step."""

from typing import NamedTuple

from memshift.flow.bodies import Body
from memshift.ir.ops import Math, Phi, Shift, Value, operands_of
from memshift.transforms.shifted.carving.slots import blocks_between


class Course(NamedTuple):
    start: Value
    amounts: list[tuple[Value, int]]
    """What each round adds, each with its factor."""


def loop_at(body: Body, head: int) -> frozenset[int]:
    """Its blocks. None if the block heads no loop."""
    ends = [b for b in body.function.blocks[head].predecessors if head in body.dominators(b)]
    inner = (each for end in ends if end != head for each in blocks_between(body, head, end))
    return frozenset((*ends, *inner, *[head] * bool(ends)))


def step_of(body: Body, variable: Phi, evenly: bool) -> Course | None:
    """For a variable that a loop only adds to: `evenly` if it does the same on every way round."""
    loop = loop_at(body, variable.block)
    ways = list(zip(variable.operands, variable.sources, strict=True))
    starts, backs = (
        {v for v, source in ways if (source in loop) == each} for each in (False, True)
    )
    if len(starts) != 1 or not backs or (evenly and len(backs) > 1):
        return None
    course, pending = Course(starts.pop(), []), list(backs)
    for value in pending:
        match op := body.definitions.get(body.plain(value)):
            case _ if op is variable:
                continue
            case Shift():
                course.amounts.append((op.amount, op.stride))
            case Math(operator="+" | "-"):
                course.amounts.append((op.right, 1 if op.operator == "+" else -1))
            case Phi() if not evenly and op.block in loop:
                pending += set(op.operands).difference(pending)
                continue
            case _:
                return None
        pending += set(operands_of(op)[:1]).difference(pending)
    return course if all(value for value, _ in course.amounts) or not evenly else None
