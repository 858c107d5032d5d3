"""The strongly connected components of a graph, after Tarjan."""

import sys
from collections.abc import Callable, Iterable

_DONE = sys.maxsize


def strong_components(
    roots: Iterable[int], successors: Callable[[int], list[int]]
) -> list[list[int]]:
    """Each comes after all that it leads to, and lists its nodes in reverse postorder."""
    low: dict[int, int] = {}
    components: list[list[int]] = []
    finished: list[int] = []
    for root in roots:
        if root in low:
            continue
        low[root] = len(low)
        stack = [(root, low[root], len(finished), iter(successors(root)))]
        while stack:
            node, index, mark, targets = stack[-1]
            for target in targets:
                reached = low.get(target)
                if reached is None:
                    low[target] = reached = len(low)
                    stack.append((target, reached, len(finished), iter(successors(target))))
                    break
                if reached < low[node]:
                    low[node] = reached
            else:
                stack.pop()
                if (reached := low[node]) == index and len(finished) == mark:
                    low[node] = _DONE
                    components.append([node])
                    continue
                finished.append(node)
                if reached < index:
                    low[stack[-1][0]] = min(low[stack[-1][0]], reached)
                    continue
                components.append(finished[mark:][::-1])
                del finished[mark:]
                low.update(dict.fromkeys(components[-1], _DONE))
    return components


class ReachableBits:
    """The union of the bits of all that a node leads to. Each node is visited once in all."""

    def __init__(self, expand: Callable[[int], tuple[int, list[int]]]) -> None:
        """`expand` gives a node's own bits, and its successors."""
        self._expand = expand
        self._known: dict[int, int] = {}

    def __call__(self, root: int) -> int:
        known, expanded = self._known, dict[int, tuple[int, list[int]]]()

        def unknown_successors(node: int) -> list[int]:
            expanded[node] = self._expand(node)
            return [each for each in expanded[node][1] if each not in known]

        for cycle in strong_components([] if root in known else [root], unknown_successors):
            bits = 0
            for own, successors in map(expanded.__getitem__, cycle):
                for more in (own, *map(known.get, successors)):
                    if more and more is not bits:  # equal sets mostly stay one object
                        bits = bits | more if bits else more
            known.update(dict.fromkeys(cycle, bits))
        return known[root]
