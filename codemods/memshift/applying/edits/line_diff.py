"""Which lines differ between two versions of a file. difflib is quadratic on repetitive C."""

from collections.abc import Iterator, Sequence
from itertools import compress, count
from operator import ne
from typing import NamedTuple


class Block(NamedTuple):
    """Old lines `old_start:old_end` became new lines `new_start:new_end`, counting from 0."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int


def changed_blocks(old: Sequence[bytes], new: Sequence[bytes]) -> list[Block]:
    blocks: list[Block] = []
    for block in _changed_in_place(old, new) or _between_matches(old, new):
        if blocks and _can_join(blocks[-1], block, old, new):
            gap = block.old_start - blocks[-1].old_end
            old_start, _, new_start, _ = blocks.pop()
            block = Block(old_start, block.old_end - gap, new_start, block.new_end - gap)
        blocks.append(block)
    return blocks


def _can_join(first: Block, second: Block, old: Sequence[bytes], new: Sequence[bytes]) -> bool:
    """They touch, or the second is an insertion that can slide up to the first."""
    between = old[first.old_end : second.old_start]
    inserts = second.old_start == second.old_end
    return not between or (
        inserts and between == new[second.new_end - len(between) : second.new_end]
    )


def _changed_in_place(old: Sequence[bytes], new: Sequence[bytes]) -> list[Block]:
    """The usual case, at C speed. Empty if lines have moved."""
    if len(old) != len(new):
        return []
    changed = list(compress(count(), map(ne, old, new)))
    if not {old[line] for line in changed}.isdisjoint(new[line] for line in changed):
        return []
    return [Block(line, line + 1, line, line + 1) for line in changed]


def _between_matches(old: Sequence[bytes], new: Sequence[bytes]) -> Iterator[Block]:
    # A line that only one side has cannot match. Without those, few differences are left to search.
    shared = set(old).intersection(new)
    old_lines = list(compress(count(), map(shared.__contains__, old)))
    new_lines = list(compress(count(), map(shared.__contains__, new)))
    runs = _common_runs([old[line] for line in old_lines], [new[line] for line in new_lines])
    old_next = new_next = 0
    for x, y, length in runs:
        for i, j in zip(old_lines[x : x + length], new_lines[y : y + length], strict=True):
            if i != old_next or j != new_next:
                yield Block(old_next, i, new_next, j)
            old_next, new_next = i + 1, j + 1
    if old_next != len(old) or new_next != len(new):
        yield Block(old_next, len(old), new_next, len(new))


class _Path(NamedTuple):
    """A way through both sequences, whose last run of equal lines covers `start:end` of `a`."""

    end: int
    start: int
    diagonal: int
    before: "_Path | None"


def _common_runs(a: Sequence[bytes], b: Sequence[bytes]) -> list[tuple[int, int, int]]:
    """A longest common subsequence as (start in a, start in b, length), by Myers' algorithm."""
    if a == b:
        return [(0, 0, len(a))]
    furthest = {1: _Path(0, 0, 1, None)}
    for distance in count():
        for diagonal in range(-distance, distance + 1, 2):
            inserts = diagonal == -distance or (
                diagonal != distance and furthest[diagonal - 1].end < furthest[diagonal + 1].end
            )
            before = furthest[diagonal + 1 if inserts else diagonal - 1]
            start = x = before.end + (not inserts)
            stop = min(len(a), len(b) + diagonal)
            while x < stop and a[x] == b[x - diagonal]:
                x += 1
            # Only runs are remembered, which keeps memory linear in practice.
            earlier = before if before.end > before.start else before.before
            furthest[diagonal] = _Path(x, start, diagonal, earlier)
            if x >= len(a) and x - diagonal >= len(b):
                return _runs_of(furthest[diagonal])
    raise AssertionError("the search ends within len(a) + len(b) steps")


def _runs_of(path: _Path | None) -> list[tuple[int, int, int]]:
    runs = []
    while path:
        runs.append((path.start, path.start - path.diagonal, path.end - path.start))
        path = path.before
    return runs[::-1]
