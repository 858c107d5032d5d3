"""How rules meet: none imports another, and each sees only what the earlier ones have claimed."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from typing import Protocol

from memshift.core.model import AllocationReport, Change, Finding, Layout, Placement
from memshift.core.sites import Site
from memshift.csource.expansion_edits import Respelled
from memshift.ir.ops import Call
from memshift.ir.types import Struct


@dataclass(frozen=True, eq=False)
class Claim:
    """A struct's change, with the text that it takes for itself and what it requires."""

    change: Change
    macros: Respelled
    own_sites: Set[Site]
    """Its calls of typed twins. What it merely sends to the runtime, any rule may."""
    following_sites: Set[Site]
    """All the sites that it edits."""
    direct_allocations: tuple[Call, ...]
    """Those whose fixed part the runtime will allocate, and not a wrapper of the project's."""
    header_on_heap: bool
    """It requires that every free of those allocations goes to the runtime."""
    layout: Layout
    placement: Placement
    struct: Struct
    field: str
    left_alone: Set[Site] = frozenset()
    """For shifted objects: where others get their memory."""
    is_pooled: bool = False
    """Some come from a declared allocator, and are shifted in whatever memory that has."""


@dataclass
class Proposal:
    changes: list[Change] = field(default_factory=list)
    """Its own, each with every edit that it requires."""
    claims: list[Claim] = field(default_factory=list)
    """Those that it was given, with what it has added to their changes."""
    allocations: list[AllocationReport] = field(default_factory=list)
    notes: list[Finding] = field(default_factory=list)


class Rule(Protocol):
    def plan(self, claims: Sequence[Claim]) -> Proposal: ...


def were_in_usm(calls: Sequence[Call]) -> bool:
    """Whether an earlier run moved these allocations, and so sent their frees to the runtime."""
    names = [call.callee.name if call.callee else "" for call in calls]
    return bool(names) and all(name.startswith("memshift_usm_") for name in names)
