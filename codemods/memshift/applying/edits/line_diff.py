"""Which lines a file's edits change."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from memshift.core.line_index import split_lines
from memshift.core.model import Edit


class Block(NamedTuple):
    """Old lines `old_start:old_end` became new lines `new_start:new_end`, counting from 0."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int


class LineDiff(NamedTuple):
    old: list[bytes]
    new: list[bytes]
    blocks: list[Block]


def line_diff(source: bytes, edits: Sequence[Edit]) -> LineDiff:
    """`edits` are in order, and do not overlap."""
    diff = LineDiff([], [], [])
    position = 0
    for start, end, text in _edited_lines(source, edits):
        same = split_lines(source[position:start])
        _extend(diff, same, same)
        _extend(diff, split_lines(source[start:end]), split_lines(text))
        position = end
    same = split_lines(source[position:])
    _extend(diff, same, same)
    return diff


def _edited_lines(source: bytes, edits: Sequence[Edit]) -> Iterator[tuple[int, int, bytes]]:
    """Each run of whole lines that edits share, with what it becomes."""
    index = 0
    while index < len(edits):
        start = position = source.rfind(b"\n", 0, edits[index].start) + 1
        end = edits[index].start + 1
        pieces = []
        while index < len(edits) and (edits[index].start < end or end == len(source)):
            edit = edits[index]
            pieces += [source[position : edit.start], edit.text]
            position, index = edit.end, index + 1
            end = source.find(b"\n", position) + 1 or len(source)
        yield start, end, b"".join([*pieces, source[position:end]])


def _extend(diff: LineDiff, old: list[bytes], new: list[bytes]) -> None:
    x, y = len(diff.old), len(diff.new)
    diff.old.extend(old)
    diff.new.extend(new)
    for i, j, k, m in _differences(old, new):
        block = Block(x + i, x + j, y + k, y + m)
        if diff.blocks and _can_join(diff.blocks[-1], block, diff.old, diff.new):
            gap = block.old_start - diff.blocks[-1].old_end
            old_start, _, new_start, _ = diff.blocks.pop()
            block = Block(old_start, block.old_end - gap, new_start, block.new_end - gap)
        diff.blocks.append(block)


def _differences(old: list[bytes], new: list[bytes]) -> list[tuple[int, int, int, int]]:
    """An edit may repeat lines that it replaces. difflib is quadratic, so it sees only these."""
    if old == new:
        return []
    if len(old) == len(new) == 1:
        return [(0, 1, 0, 1)]
    opcodes = SequenceMatcher(None, old, new).get_opcodes()
    return [opcode[1:] for opcode in opcodes if opcode[0] != "equal"]


def _can_join(first: Block, second: Block, old: Sequence[bytes], new: Sequence[bytes]) -> bool:
    """They touch, or the second is an insertion that can slide up to the first."""
    between = old[first.old_end : second.old_start]
    inserts = second.old_start == second.old_end
    return not between or (
        inserts and between == new[second.new_end - len(between) : second.new_end]
    )
