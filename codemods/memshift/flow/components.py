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
                if target not in low:
                    low[target] = len(low)
                    stack.append((target, low[target], len(finished), iter(successors(target))))
                    break
                low[node] = min(low[node], low[target])
            else:
                stack.pop()
                finished.append(node)
                if low[node] < index:
                    low[stack[-1][0]] = min(low[stack[-1][0]], low[node])
                    continue
                components.append(finished[mark:][::-1])
                del finished[mark:]
                low.update(dict.fromkeys(components[-1], _DONE))
    return components
