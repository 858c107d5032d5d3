"""The pointers through which a store reaches a caller outside the project."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from memshift.analysis.allocators.outside import Outside
from memshift.analysis.graph import function_of, is_shared
from memshift.analysis.needs import Needs
from memshift.analysis.program import Program
from memshift.analysis.walk import Walk


class Outputs:
    def __init__(self, program: Program, outside: Outside, needs: Needs) -> None:
        self._program, self._outside, self._needs = program, outside, needs

    def sharing(self, pointer: str) -> list[str]:
        """The exported functions that have this as an out-parameter, or return it as an array."""
        return self._functions.get(pointer, [])

    @cached_property
    def _functions(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = defaultdict(list)
        for node, type_ in list(self._program.types.items()):
            may_hold_pointers = type_[:2] == "**" or type_ == "*void"
            if (
                node[0] in "pr"
                and may_hold_pointers
                and self._outside.is_exported(function_of(node))
            ):
                sources = [node] if node[0] == "p" else self._copies([node], forward=False)
                for pointer in set(self._copies(sources, forward=True)):
                    found[pointer].append(function_of(node))
        return found

    def _copies(self, starts: list[str], forward: bool) -> list[str]:
        walk: Walk[None] = Walk(self._program, self._needs, forward, "hint")
        for node in starts:
            walk.start(node, None, None, sealed=True)
        return list(self._steps(walk, forward))

    def _steps(self, walk: Walk[None], forward: bool) -> Iterator[str]:
        """What is stored and loaded again is the project's to manage."""
        values = self._program.used_in if forward else self._program.made_by
        for step in walk:
            if is_shared(step.node):
                continue
            yield step.node
            walk.spread(step, None)
            for value in values.get(step.node, ()):
                if value.operation in ("cast", "shift"):
                    for node in (value.node,) if forward else value.operands:
                        walk.go(step, node, None, None)
