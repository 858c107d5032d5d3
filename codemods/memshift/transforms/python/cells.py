"""Sets of values that only grow, and the nodes to look at again when one does."""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator

from memshift.transforms.python.syntax import Node
from memshift.transforms.python.values import Value, Values


class Cells:
    """A cell is an expression's node, or a tuple whose first item says what kind of place it is."""

    def __init__(self) -> None:
        self.contents: dict[Hashable, Values] = defaultdict(set)
        self._readers: dict[Hashable, set[Node]] = defaultdict(set)
        self._queue: deque[Node] = deque()
        self._queued: set[Node] = set()
        self._reader: Node | None = None

    def read(self, cell: Hashable) -> Values:
        if self._reader:
            self._readers[cell].add(self._reader)
        return set(self.contents.get(cell, ()))

    def add(self, cell: Hashable, values: Iterable[Value]) -> None:
        if fresh := set(values).difference(self.contents.get(cell, ())):
            self.contents[cell] |= fresh
            self.schedule(self._readers.get(cell, ()))

    def schedule(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            if node not in self._queued:
                self._queued.add(node)
                self._queue.append(node)

    def pending(self) -> Iterator[Node]:
        """What is read before the next node is asked for counts as read by this one."""
        while self._queue:
            self._reader = self._queue.popleft()
            self._queued.remove(self._reader)
            yield self._reader
        self._reader = None
