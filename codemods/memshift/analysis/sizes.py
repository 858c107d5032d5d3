"""Which types' sizes go into an integer."""

from collections.abc import Container, Iterator

from memshift.analysis.graph import is_local
from memshift.analysis.needs import Needs
from memshift.analysis.program import Program
from memshift.analysis.walk import Walk
from memshift.facts import Argument, Measure, Nodes, Value

_UNBOUNDED = -(1 << 62)


def _carries_size(value: Value) -> bool:
    return value.operation == "math" and value.detail != "%"


class Sizes:
    def __init__(self, program: Program, needs: Needs) -> None:
        self._program, self._needs = program, needs
        self._near: dict[Nodes, frozenset[str]] = {}

    def near(self, nodes: Nodes) -> frozenset[str]:
        """The types that are measured for these values, through locals and calls alone."""
        if nodes not in self._near:
            self._near[nodes] = frozenset(self._measured(nodes))
        return self._near[nodes]

    def _measured(self, nodes: Nodes) -> Iterator[str]:
        return (value.detail for value in self._terms(nodes) if value.operation == "size")

    def grown_sizes(self, nodes: Nodes) -> Iterator[tuple[str, int]]:
        """Each `sizeof` that these values add to or multiply: the operator, and that size."""
        made_by = self._program.made_by
        for value in self._terms(nodes):
            for operand in value.operands if value.detail in ("+", "*") else ():
                sizes = (each for each in made_by.get(operand, ()) if each.operation == "size")
                yield from ((value.detail, size.constant or 0) for size in sizes)

    def _terms(self, nodes: Nodes) -> Iterator[Value]:
        program = self._program
        walk: Walk[None] = Walk(program, self._needs, forward=False, weight="hint")
        for node in nodes:
            walk.start(node, None, None)
        for step in walk:
            if step.slot or program.type_of(step.node)[0] != "i":
                continue
            walk.spread(step, None)
            for value in program.made_by.get(step.node, ()):
                yield value
                if _carries_size(value):
                    for operand in value.operands:
                        walk.go(step, operand, None, value.site)

    def derived_from(self, type_: str, barriers: Container[str] = ()) -> set[str]:
        """Every integer that a type's size, or an offset in it, goes into."""
        program = self._program
        walk: Walk[None] = Walk(program, self._needs, forward=True, weight="hint")
        for measure in program.all(Measure):
            if measure.node and measure.type == type_:
                walk.start(measure.node, None, None)
        found = set()
        for step in walk:
            if step.node not in barriers and program.type_of(step.node)[0] == "i":
                found.add(step.node)
                walk.spread(step, None)
                for value in filter(_carries_size, program.used_in.get(step.node, ())):
                    walk.go(step, value.node, None, value.site)
        return found

    def least(self, argument: Argument) -> int:
        """A lower bound for a sum of sizes. Anything that subtracts may come to nothing."""
        if argument.constant is not None:
            return argument.constant
        return max(0, min((self._least(node, ()) for node in argument.nodes), default=0))

    def _least(self, node: str, within: Nodes) -> int:
        program = self._program
        if node in within or not is_local(node):
            return 0
        inner = (*within, node)
        bounds = [self._least(edge.source, inner) for edge in program.edges_to.get(node, ())]
        for value in program.made_by.get(node, ()):
            parts = [self._least(operand, inner) for operand in value.operands]
            if value.operation == "size":
                bounds.append(value.constant or 0)
            elif value.detail == "-" or min(parts, default=0) < 0:
                bounds.append(_UNBOUNDED)
            else:
                bounds.append(sum(parts) if value.detail == "+" else 0)
        return min(bounds, default=0)
