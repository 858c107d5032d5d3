"""The extra arguments of the project's variadic functions, which a format may read as bytes."""

from collections.abc import Iterator
from itertools import pairwise

from memshift.flow.graph import Frame, Graph
from memshift.flow.tokens import Fixed
from memshift.ir.ops import Call, Value, VarArg
from memshift.ir.types import VOID_POINTER, Integer, Type, is_byte, target_of
from memshift.transforms.arrays.checks.registry import Solved, check
from memshift.transforms.arrays.frames import with_helpers
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.uses.strings import ends_in_member
from memshift.transforms.arrays.verdicts import Unproved, Verdict
from memshift.transforms.diagnostics import Diagnostic


@check
def formatted_bytes(target: Target, solved: Solved) -> Iterator[Verdict]:
    """No token gets into `vprintf`, nor to a `va_arg` of another type."""
    graph, split = target.graph, target.split
    own = graph.tokens.of_split(split) & graph.tokens.mask(Fixed)
    for frame, call, index in solved.shared(_extra_arguments):
        value = call.arguments[index]
        is_text = is_byte(target_of(frame.body.types[value]))
        for place in graph.tokens.among(graph.solver[frame.base + value] & own, Fixed):
            assert isinstance(place, Fixed)
            if is_text and split.runs_on(place.offset, 1) and not ends_in_member(target, place):
                message = "a string that starts in the header may run on into the array"
                yield Unproved(Diagnostic("member-overrun", call.site, message), place.offset)
            elif (
                not is_text
                and any(_is_length(target, frame, v) for v in call.arguments[index + 1 :][:1])
                and _reads_bytes(frame, call, frame.body.types[value])
            ):
                message = "a format may read header and array as one run of bytes"
                yield Unproved(Diagnostic("written-whole", call.site, message), place.offset)


def _extra_arguments(graph: Graph) -> list[tuple[Frame, Call, int]]:
    return [
        (frame, call, index)
        for frame in graph.frames
        for call, callees in frame.callees.items()
        for index in range(len(callees[0].body.function.parameters), len(call.arguments))
    ]


def _is_length(target: Target, frame: Frame, value: Value) -> bool:
    body = frame.body
    is_size = body.types[value] is Integer(target.pointer_size, False)
    return (is_size and body.constant(value) is None) or target.is_sized_by(body, [value])


def _reads_bytes(frame: Frame, call: Call, given: Type) -> bool:
    """Whether the callee takes a `char *` and then a number, as for a `%b`."""
    bodies = {each.body for each in with_helpers(frame.callees[call])}
    lists = {b: [op for op in b.function.ops if isinstance(op, VarArg)] for b in bodies}
    types = (body.types[op.value] for body, taken in lists.items() for op in taken)
    if given is not VOID_POINTER and given in types:
        return False  # it has a format of its own
    for body, taken in lists.items():
        for first, second in pairwise(taken):
            is_pair = first.block == second.block and isinstance(body.types[second.value], Integer)
            if is_pair and is_byte(target_of(body.types[first.value])):
                return True
    return False
