"""`hook == free` stays true only if every address of `free` changes, or none."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from memshift.core.sites import Site
from memshift.flow.graph import Graph
from memshift.flow.tokens import Mark, Target
from memshift.ir.ops import Compare
from memshift.ir.types import Code, target_of
from memshift.transforms.malloc.family import Family, FamilyUse


class Compared(NamedTuple):
    addresses: list[FamilyUse]
    site: Site
    foreign: Site | None
    """Where it is compared with a function that outside code chooses."""


def compared_addresses(graph: Graph, family: Family) -> dict[str, Compared]:
    """By libc's name."""
    taken: dict[str, list[FamilyUse]] = defaultdict(list)
    for use in family.uses:
        if use.is_address and not use.on_runtime:
            taken[use.name].append(use)
    masks: dict[str, int] = defaultdict(int)
    for token in graph.tokens.among(-1, Target) if taken else ():
        if (
            isinstance(token, Target)
            and (name := graph.program.library_name(token.symbol)) in taken
        ):
            masks[name] |= graph.tokens[token]
    found: dict[str, Compared] = {}
    outside = graph.tokens.known(Mark.OUTSIDE)
    for site, one, other in _comparisons(graph) if masks else ():
        for name, mask in masks.items():
            if one & mask and other & (mask | outside):
                first = found.setdefault(name, Compared(taken[name], site, None))
                if other & outside and not first.foreign:
                    found[name] = first._replace(foreign=site)
    return found


def _comparisons(graph: Graph) -> Iterator[tuple[Site, int, int]]:
    for body, frames in graph.frames_of.items():
        for op in body.function.ops:
            if not isinstance(op, Compare):
                continue
            types = (body.types[body.plain(value)] for value in (op.left, op.right))
            if any(isinstance(target_of(type_), Code) for type_ in types):
                for frame in frames:
                    sides = graph.solver[frame.base + op.left], graph.solver[frame.base + op.right]
                    yield op.site, *sides
                    yield op.site, sides[1], sides[0]
