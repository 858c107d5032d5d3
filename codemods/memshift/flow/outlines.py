"""The outlined functions that turn out to need their bodies."""

from collections.abc import Iterator

from memshift.flow.graph import Frame, Graph
from memshift.flow.tokens import Carved, Fixed, Lost, Mark, Payload, Variable
from memshift.ir.functions import Function
from memshift.ir.types import target_of


def reached_outlines(graph: Graph) -> Iterator[Function]:
    """Those that are given a part of a split struct, or a number that may be an address."""
    parts = graph.tokens.mask(Fixed, Payload, Lost, Variable, Carved) if graph.splits else 0
    for body, frames in graph.frames_of.items():
        if body.function.is_outline and any(_is_given(graph, each, parts) for each in frames):
            yield body.function


def _is_given(graph: Graph, frame: Frame, parts: int) -> bool:
    addresses = ~graph.tokens.mask(Mark)
    for value in frame.body.function.parameters:
        node, target = frame.base + value, target_of(frame.body.types[value])
        number = graph.memory.existing_cell(node, target) if target else node
        if graph.solver[node] & parts or (number and graph.solver[number] & addresses):
            return True
    return False
