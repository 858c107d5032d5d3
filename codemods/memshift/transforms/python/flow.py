"""Where C values go in Python, worked out from the text alone and regardless of order.

Each expression and each variable has the set of all that it may hold. Modules are parsed only once
they are seen to matter.
"""

from collections.abc import Iterator

from memshift.transforms.python.c_side import Interface
from memshift.transforms.python.classes import Classes
from memshift.transforms.python.foreign import Foreign
from memshift.transforms.python.index import PythonIndex
from memshift.transforms.python.store import Store
from memshift.transforms.python.syntax import Node, PythonFile, parse
from memshift.transforms.python.values import (
    UNKNOWN,
)


class Flow(Store):
    def __init__(self, index: PythonIndex, interface: Interface) -> None:
        super().__init__(index)
        self.classes = Classes(self)
        self.foreign = Foreign(self, self.classes, interface)
        self.broken: dict[str, tuple[int, str]] = {}
        """The line at which each does not parse, and why."""
        self.called: set[Node] = set()

    def load(self, path: str) -> bool:
        """Returns whether that added anything."""
        if path in self.files or path in self.broken or path not in self.index.texts:
            return False
        file = parse(path, self.index.texts[path])
        if isinstance(file, tuple):
            self.broken[path] = file
            return False
        self.files[path] = file
        self.places |= file.places
        self.foreign.learn_typedefs(file.data)
        self.cells.schedule(_children_first(file))
        self.cells.add(("loaded", path), [UNKNOWN])
        return True


def _children_first(file: PythonFile) -> Iterator[Node]:
    """In the order of execution, so that most nodes are looked at once."""
    open_nodes: list[Node] = []
    for node, place in file.places.items():
        while open_nodes and open_nodes[-1] is not place.parent:
            yield open_nodes.pop()
        open_nodes.append(node)
    yield from reversed(open_nodes)
