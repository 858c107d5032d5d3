"""How the size that a wrapper asks for follows from its parameters."""

from collections.abc import Callable
from itertools import permutations
from math import gcd
from typing import NamedTuple

from memshift.analysis.graph import Graph, parameter_index
from memshift.facts import Argument, Call, Nodes, Value

Leaf = Call | Value | str


class Size(NamedTuple):
    """A product of parameters, plus between `least` and `most`."""

    factors: tuple[int, ...]
    least: int = 0
    most: int = 0
    multiple: int = 1
    """It is known to be a multiple of this."""

    def rounded_down(self, unit: int) -> "Size":
        loss = unit - 1 if self.multiple % unit else 0
        return self._replace(least=self.least - loss, multiple=unit)


def _product(parts: list[Size | None]) -> Size | None:
    known = [part for part in parts if part and part.factors]
    if len(known) < len(parts) or not known or (len(known) > 1 and any(p.most for p in known)):
        return None
    return known[0]._replace(factors=tuple(sorted(f for part in known for f in part.factors)))


class WrapperSizes:
    def __init__(self, graph: Graph, leaves: Callable[[Nodes, set[str]], list[Leaf]]) -> None:
        self._graph, self._leaves = graph, leaves

    def _size(self, nodes: Nodes, within: Nodes = ()) -> Size | None:
        choices = [
            self._size_of_leaf(leaf, within)
            for leaf in self._leaves(nodes, set())
            if not (isinstance(leaf, Value) and leaf.node in within)
        ]
        known = [choice for choice in choices if choice]
        if len(known) < len(choices) or len({size.factors for size in known}) != 1:
            return None
        least, most = min(size.least for size in known), max(size.most for size in known)
        return Size(known[0].factors, least, most, gcd(*(size.multiple for size in known)))

    def _size_of_leaf(self, leaf: Leaf, within: Nodes) -> Size | None:
        if isinstance(leaf, str):
            return Size((parameter_index(leaf),)) if leaf[0] == "p" else None
        if isinstance(leaf, Call) or leaf.operation not in ("math", "size"):
            return None
        if leaf.operation == "size":  # with a struct's size in it, this is a constructor
            return None if "{" in leaf.detail else Size(())
        if leaf.detail == "*" and leaf.constant:
            quotients = (self._in_units((o,), leaf.constant, within) for o in leaf.operands)
            if whole := next(filter(None, quotients), None):
                return whole
        parts = [self._size((operand,), (*within, leaf.node)) for operand in leaf.operands]
        varying = [part for part in parts if not part or part.factors]
        if not varying:
            return Size(())
        if leaf.detail == "*" and leaf.constant is None:
            return _product(varying) if len(varying) == 2 else None
        size, constant = varying[0], leaf.constant
        if len(varying) > 1 or not size or constant is None:
            return None
        match leaf.detail:
            case "+" | "-":
                step = constant if leaf.detail == "+" else -constant
                return Size(size.factors, size.least + step, size.most + step)
            case "&" if constant < 0:
                unit = -constant if (-constant).bit_count() == 1 else 1
                return size._replace(least=size.least + constant + 1, multiple=unit)
            case "|" if constant > 0:
                return size._replace(most=size.most + constant, multiple=1)
        return None

    def _in_units(self, nodes: Nodes, unit: int, within: Nodes = ()) -> Size | None:
        """The bytes in `size / unit` units."""
        match self._leaves(nodes, set()):
            case [Value(operation="math", detail="/") as quotient] if quotient.constant == unit > 0:
                dividend = self._latest(quotient.operands[0], quotient)
                size = self._size((dividend,), (*within, quotient.node))
                return size.rounded_down(unit) if size and size.factors else None
        return None

    def _latest(self, node: str, use: Value) -> str:
        """For a parameter that is certain to have been assigned before a use, that value."""
        graph = self._graph
        match sorted(edge.source for edge in graph.edges_to.get(node, ())):
            case [parameter, result] if parameter[0] + result[0] == "pt":
                names = graph.functions[use.function][0].parameters
                values, tests = graph.made_by.get(result, ()), graph.tests_in.get(use.function, ())
                is_certain = (
                    node.split(":")[1] == names[parameter_index(parameter)]
                    and all(value.site.offset < use.site.offset for value in values)
                    and all(test.site.offset > use.site.offset for test in tests)
                )
                return result if values and is_certain else node
        return node

    def of(self, arguments: list[Argument]) -> Size | None:
        for count, unit in permutations(arguments) if len(arguments) == 2 else ():
            if unit.constant and (whole := self._in_units(count.nodes, unit.constant)):
                return whole
        return _product([self._size(a.nodes) for a in arguments if a.constant != 1])
