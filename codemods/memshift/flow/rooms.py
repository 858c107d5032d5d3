"""Objects in room that no function of the malloc family gives: `alloca`, and C++'s `new`."""

from memshift.flow.graph import Frame, Graph
from memshift.flow.tokens import Fixed, Variable
from memshift.ir.ops import Call, Local
from memshift.ir.types import target_of


def claim_room(graph: Graph, frame: Frame, op: Local | Call) -> bool:
    """Room is an object if its own function converts it to one struct that is split."""
    name = op.name if isinstance(op, Local) else graph.program.library_name(op.callee)
    if name not in ("operator new", "alloca") or isinstance(op, Local) == (name == "alloca"):
        return False
    types = {target_of(frame.body.types[each]) for each in frame.body.copies([op.value])}
    splits = [graph.splits[each] for each in types if each and each in graph.splits]
    if len(splits) != 1:
        return False
    graph.rooms[op] = splits[0]
    graph.seed(frame.base + op.value, Fixed(splits[0], 0))
    graph.seed(frame.base + op.value, Variable(op.site))
    return True
