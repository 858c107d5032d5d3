"""The blockers of a whole run, grouped by what has to be settled and ranked by what it holds up."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from memshift.core.model import AllocationReport, ArrayReport, Finding

_Report = ArrayReport | AllocationReport


@dataclass(frozen=True, kw_only=True)
class Cause:
    """The blockers that have one code and one message, whatever they block."""

    finding: Finding
    """The first of them."""
    arrays: tuple[str, ...]
    only_blocker_of: tuple[str, ...]
    """The arrays for which no other blocker was found."""
    allocations: int
    """The sites of the malloc family that it blocks."""
    blocked_sites: int
    """Those, and every access, allocation and free of its arrays."""


def rank_causes(reports: Sequence[_Report]) -> tuple[Cause, ...]:
    groups: dict[tuple[str, str], list[tuple[Finding, _Report]]] = defaultdict(list)
    for report in reports:
        firsts = {_identity(each): each for each in sorted(report.blockers, reverse=True)}
        for identity, finding in firsts.items():
            groups[identity].append((finding, report))
    causes = map(_cause, groups.values())
    return tuple(
        sorted(
            causes, key=lambda c: (-c.blocked_sites, -len(c.arrays), -c.finding.sites, c.finding)
        )
    )


def _identity(finding: Finding) -> tuple[str, str]:
    return finding.code, finding.message


def _cause(group: Sequence[tuple[Finding, _Report]]) -> Cause:
    arrays = [report for _, report in group if isinstance(report, ArrayReport)]
    allocations = len(group) - len(arrays)
    return Cause(
        finding=min(finding for finding, _ in group),
        arrays=tuple(array.name for array in arrays),
        only_blocker_of=tuple(a.name for a in arrays if len(set(map(_identity, a.blockers))) == 1),
        allocations=allocations,
        blocked_sites=allocations + sum(a.accesses + a.allocations + a.frees for a in arrays),
    )
