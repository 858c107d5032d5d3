"""Which types' sizes go into an integer."""

from typing import NamedTuple

from memshift.analysis.graph import is_local
from memshift.analysis.needs import Needs
from memshift.analysis.program import Program
from memshift.analysis.walk import Walk
from memshift.facts import Argument, Nodes

_UNBOUNDED = -(1 << 62)


class Measured(NamedTuple):
    near: frozenset[str]
    """Through locals and calls alone."""
    anywhere: frozenset[str]


class Sizes:
    def __init__(self, program: Program, needs: Needs) -> None:
        self._program, self._needs = program, needs
        self._known: dict[Nodes, Measured] = {}

    def of(self, nodes: Nodes) -> Measured:
        if nodes not in self._known:
            self._known[nodes] = self.without(nodes, frozenset())
        return self._known[nodes]

    def without(self, nodes: Nodes, barriers: frozenset[str]) -> Measured:
        program = self._program
        walk: Walk[None] = Walk(program, self._needs, forward=False, weight="hint")
        near, anywhere = set(), set()
        for node in nodes:
            walk.start(node, None, None)
        for step in walk:
            if step.node in barriers or program.type_of(step.node) != "i":
                continue
            walk.spread(step, None)
            for value in program.made_by.get(step.node, ()):
                if value.operation == "size":
                    anywhere.add(value.detail)
                    near |= set() if step.slot else {value.detail}
                elif value.operation == "math" and value.detail != "%":
                    for operand in value.operands:
                        walk.go(step, operand, None, value.site)
        return Measured(frozenset(near), frozenset(anywhere))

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
