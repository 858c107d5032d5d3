"""The array's address leaves our sight, and a pointer that comes back is moved to the header."""

from collections import defaultdict
from collections.abc import Iterator

from memshift.flow.bodies import Body
from memshift.flow.graph import Graph
from memshift.flow.tokens import Mark, Payload
from memshift.ir.ops import Call, Compare, Difference, Math, Shift
from memshift.ir.types import Pointer
from memshift.transforms.arrays.checks.registry import Solved, check
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.uses.pointers import is_tested_first
from memshift.transforms.arrays.uses.ways_back import step_back
from memshift.transforms.arrays.verdicts import Unproved, Verdict
from memshift.transforms.diagnostics import Diagnostic


@check
def lost_arrays(target: Target, solved: Solved) -> Iterator[Verdict]:
    graph, usage, record = target.graph, target.usage, target.record
    array = graph.tokens.of_split(target.split) & graph.tokens.mask(Payload)
    if not graph.solver[graph.out_of_sight] & array:
        return
    is_freed = any((usage.typed_frees, usage.declared_frees, usage.hooked_frees))
    steps = solved.shared(_untracked_steps)
    for body, op in (e for n in {record.size, record.fields[-1].offset} for e in steps.get(n, ())):
        amount = op.amount if isinstance(op, Shift) else op.right
        results = body.copies([op.value])
        takers = [each for each in body.users_of(results) if each.value not in results]
        if target.is_sized_by(body, [amount]):
            is_meant = not all(isinstance(each, (Compare, Difference)) for each in takers)
        else:
            calls = (each for each in takers if isinstance(each, Call))
            is_meant = not is_freed and any(graph.summaries.deallocator_at(c, 0) for c in calls)
            is_meant = is_meant and not _is_deallocator(graph, body)
        if is_meant:
            message = "a pointer that may be to the array's start is moved back, into the header"
            yield Unproved(Diagnostic("steps-back", op.site, message))


@check
def arrays_handed_back(target: Target, solved: Solved) -> Iterator[Verdict]:
    """A library returns the array, and another of its functions looks in front of its argument."""
    graph, split = target.graph, target.split
    start = graph.tokens.known(Payload(split))
    given = {
        e.value.type
        for e in graph.exits
        if e.way == "result" and graph.solver[e.value.node] & start
    }
    for body, frames in graph.frames_of.items() if given else ():
        if all(each.callers and None not in each.callers for each in frames):
            continue
        arrays = body.copies(each for each in body.function.parameters if body.types[each] in given)
        for op in () if _is_deallocator(graph, body) else body.users_of(arrays):
            base, distance = step_back(body, op) or (0, None)
            is_argument = body.plain(base) in body.function.parameters and base in arrays
            is_member = any(e.offset + (distance or 0) == split.array.offset for e in split.leaves)
            if is_argument and is_member and not is_tested_first(frames[0], op.block):
                message = "a caller may pass the array's start, and this looks in front of it"
                yield Unproved(Diagnostic("steps-back", body.function.site, message))


def _is_deallocator(graph: Graph, body: Body) -> bool:
    return bool(body.function.symbol and graph.summaries.deallocators(body.function.symbol))


def _untracked_steps(graph: Graph) -> dict[int, list[tuple[Body, Shift | Math]]]:
    """By how many bytes each goes back from an address of unknown origin."""
    found: dict[int, list[tuple[Body, Shift | Math]]] = defaultdict(list)
    untracked = graph.tokens[Mark.UNTRACKED]
    for body, frames in graph.frames_of.items():
        for op in (op for op in body.function.ops if isinstance(op, (Shift, Math))):
            base, distance = step_back(body, op) or (0, None)
            if not distance or not (isinstance(op, Shift) or _is_cast_to_pointer(body, op)):
                continue
            if any(graph.solver[each.base + base] & untracked for each in frames):
                found[distance].append((body, op))
    return found


def _is_cast_to_pointer(body: Body, op: Math) -> bool:
    return any(isinstance(body.types[each], Pointer) for each in body.copies([op.value]))
