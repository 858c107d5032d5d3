"""What packing saves."""

from collections.abc import Iterable, Sequence

from memshift.flow.bodies import Body
from memshift.ir.ops import Math, Value
from memshift.transforms.local_memory.alignments import WIDEST
from memshift.transforms.local_memory.calls import Group
from memshift.transforms.local_memory.kernels import Buffer


def totals(buffers: Sequence[tuple[int, int]]) -> tuple[int, int]:
    """The bytes that these sizes and alignments take: padded, and packed."""
    padded = _total((size, WIDEST) for size, _ in buffers)
    return padded, _total(sorted(buffers, key=lambda pair: -pair[1]))


def _total(buffers: Iterable[tuple[int, int]]) -> int:
    end = 0
    for size, alignment in buffers:
        end += -end % alignment + size
    return end


def saves_nothing(by_index: Group, order: Sequence[Buffer]) -> bool:
    if all(buffer.needs >= WIDEST for buffer in order):
        return True
    body, needs = by_index[0].setter.body, {buffer.index: buffer.needs for buffer in order}
    sizes = [(body.constant(call.setter.size) or 0, needs[call.index]) for call in by_index]
    if all(size for size, _ in sizes):
        padded, packed = totals(sizes)
        return padded <= packed
    return all(_factor(body, call.setter.size) % WIDEST == 0 for call in by_index[:-1])


def _factor(body: Body, value: Value) -> int:
    """A number that the value is a multiple of."""
    op = body.definitions.get(body.plain(value))
    if body.constant(value) is None and isinstance(op, Math) and op.operator == "*":
        return _factor(body, op.left) * _factor(body, op.right)
    return body.constant(value) or 1
