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
