"""The blocks that can be in one process with a file's code."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache, cached_property

from memshift.flow.graph import Graph
from memshift.project.programs import Programs
from memshift.transforms.malloc.family import union


class Linkage:
    def __init__(self, graph: Graph, programs: Programs) -> None:
        self._graph, self._programs = graph, programs
        self.possible_in = cache(lambda path: self._without(path, programs.are_apart))
        self._near = cache(lambda path: self._without(path, programs.is_stranger))

    def likely_in(self, path: str) -> int:
        """For where no way from a block is known."""
        return self.possible_in(path) & self._near(path)

    def _without(self, path: str, differ: Callable[[str, str], bool]) -> int:
        homes = self._by_home.items() if self._programs.are_several else ()
        return ~union(blocks for home, blocks in homes if differ(home, path))

    @cached_property
    def _by_home(self) -> dict[str, int]:
        found: dict[str, int] = defaultdict(int)
        for call, allocation in self._graph.allocations.items():
            found[call.site.path] |= allocation.start
        return found
