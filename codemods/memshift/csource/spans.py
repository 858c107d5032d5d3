"""Sorted lists of spans that do not overlap."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence

from memshift.core.sites import Span

_FAR = 1 << 62


def holds(spans: Sequence[Span], offset: int) -> bool:
    index = bisect_right(spans, (offset, _FAR)) - 1
    return index >= 0 and offset < spans[index][1]


def within(spans: Sequence[Span], outer: Span) -> tuple[Span, ...]:
    """Those that start in another."""
    return tuple(spans[bisect_left(spans, (outer[0], 0)) : bisect_left(spans, (outer[1], 0))])


def clipped(spans: Sequence[Span], outer: Span) -> list[Span]:
    """The parts of them that lie in another."""
    first = max(0, bisect_left(spans, (outer[0], 0)) - 1)
    return intersection(spans[first : bisect_left(spans, (outer[1], 0))], [outer])


def union(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged


def intersection(ones: Sequence[Span], others: Sequence[Span]) -> list[Span]:
    found, i, j = [], 0, 0
    while i < len(ones) and j < len(others):
        start, end = max(ones[i][0], others[j][0]), min(ones[i][1], others[j][1])
        if start < end:
            found.append((start, end))
        i, j = (i + 1, j) if ones[i][1] < others[j][1] else (i, j + 1)
    return found
