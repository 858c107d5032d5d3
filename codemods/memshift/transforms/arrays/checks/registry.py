"""The checks that look at a struct as a whole, once its uses are classified."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, TypeVar, cast

from memshift.flow.graph import Graph, Invocation, View
from memshift.flow.roles import Allocator, Deallocator
from memshift.flow.tokens import Mark
from memshift.flow.uses import Release, border_uses
from memshift.ir.ops import Call
from memshift.ir.types import Type, target_of
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.verdicts import Verdict

_Shared = TypeVar("_Shared")


class Solved:
    """Look-ups over the solved program that every struct's checks share."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._shared: dict[object, Any] = {}

    def shared(self, make: Callable[[Graph], _Shared]) -> _Shared:
        """A check's own look-up, made once."""
        if make not in self._shared:
            self._shared[make] = make(self.graph)
        return cast(_Shared, self._shared[make])

    @cached_property
    def views(self) -> dict[Type, list[View]]:
        found = defaultdict(list)
        for view in self.graph.views:
            found[view.target].append(view)
        return dict(found)

    @cached_property
    def invocations(self) -> dict[Call, list[Invocation]]:
        found = defaultdict(list)
        for invocation in self.graph.invocations:
            found[invocation.call].append(invocation)
        return dict(found)

    @cached_property
    def results(self) -> dict[Type | None, list[Invocation]]:
        """By what the result points at."""
        found = defaultdict(list)
        for invocation in self.graph.invocations:
            found[target_of(invocation.result.type)].append(invocation)
        return dict(found)

    @cached_property
    def releases(self) -> list[Release]:
        uses = border_uses(self.graph, self.graph.tokens.starts)
        return [use for use in uses if isinstance(use, Release)]

    @cached_property
    def unproved(self) -> list[tuple[Invocation, int, Deallocator | Allocator, bool]]:
        """The frees and resizes whose argument may come by a way that no token shows.

        Each with that argument, its role, and whether nothing at all is seen to reach it.
        """
        graph, found = self.graph, []
        untracked, summaries = graph.tokens[Mark.UNTRACKED], graph.summaries
        for each in graph.invocations:
            roles: list[tuple[int, Deallocator | Allocator]] = []
            if each.callee:
                roles += [(role.argument, role) for role in summaries.deallocators(each.callee)]
                if (resize := summaries.allocator(each.callee)) and resize.resizes is not None:
                    roles.append((resize.resizes, resize))
            else:  # a pointer that the configuration names
                named = (summaries.deallocator_at(each.call, i) for i in range(len(each.arguments)))
                roles += [(role.argument, role) for role in named if role]
            for index, role in (pair for pair in roles if pair[0] < len(each.arguments)):
                bits = graph.solver[each.arguments[index].node]
                is_inner = any(
                    c.callee and summaries.deallocators(c.callee) for c in each.frame.ancestry()
                )
                if (bits & untracked or not bits) and not is_inner:
                    found.append((each, index, role, not bits))
        return found


Check = Callable[[Target, Solved], Iterable[Verdict]]
CHECKS: list[Check] = []


def check(function: Check) -> Check:
    CHECKS.append(function)
    return function
