"""A plan's reports, brought up to date with what became of its changes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from memshift.core.line_index import LineIndex
from memshift.core.model import AllocationReport, ArrayReport, Change, Finding, Plan
from memshift.project.options import Alignment
from memshift.project.placement import least_bytes
from memshift.project.settings import Settings

Failed = Sequence[tuple[Change, Finding]]
_Report = TypeVar("_Report", ArrayReport, AllocationReport)


def settle_arrays(
    plan: Plan, passed: Sequence[Change], failed: Failed, written: bool
) -> tuple[ArrayReport, ...]:
    done = set(map(_identity, passed))
    causes = {_identity(change): finding for change, finding in failed}
    return tuple(
        _settled(array, causes.get(_identity(array)), written and _identity(array) in done)
        for array in plan.arrays
    )


def settle_allocations(
    plan: Plan, passed: Sequence[Change], failed: Failed, written: bool
) -> tuple[AllocationReport, ...]:
    if not plan.allocations:
        return ()
    lines = LineIndex(plan.originals)
    moved = [change for change in passed if change.rule == "malloc"]
    causes = {
        place: finding
        for change, finding in failed
        if change.rule == "malloc"
        for place in _edited_lines(change, lines)
    }
    # With no change left, every site has failed, also one whose edit lies in a macro elsewhere.
    common = next(iter(causes.values()), None) if not moved else None
    made = {edit for change in passed for edit in change.edits}
    lost = {id(change) for change, _ in failed}
    skipped = {
        (change.path, change.line)
        for change in plan.changes
        if change.rule == "malloc" and id(change) not in lost and not made.issuperset(change.edits)
    }
    return tuple(
        site
        if (site.path, site.line) in skipped
        else _settled(site, causes.get((site.path, site.line), common), written and bool(moved))
        for site in plan.allocations
    )


def largest_alignment(plan: Plan, passed: Sequence[Change], settings: Settings) -> Alignment | None:
    costs = {_identity(array): array.cost for array in plan.arrays}
    alignments: list[Alignment] = []
    for change in passed:
        if change.rule == "malloc":
            paths = {site.path for site in plan.allocations if site.status == "convertible"}
            paths &= {edit.path for edit in change.edits}
            alignments += (settings.for_path(path).alignment for path in paths)
        elif change.rule in ("arrays", "round-buffers"):
            cost = costs.get(_identity(change))
            alignments.append((cost or settings.for_path(change.path)).alignment)
    return max(alignments, key=least_bytes, default=None)


def _settled(report: _Report, cause: Finding | None, written: bool) -> _Report:
    if report.status != "convertible":
        return report
    if cause:
        return replace(report, status="blocked", blockers=(*report.blockers, cause))
    return replace(report, status="converted") if written else report


def _identity(item: Change | ArrayReport) -> tuple[str, str, int]:
    return item.name, item.path, item.line


def _edited_lines(change: Change, lines: LineIndex) -> set[tuple[str, int]]:
    edited = {(change.path, change.line)}
    for edit in change.edits:
        first, last = (lines.position(edit.path, at)[0] for at in (edit.start, edit.end))
        edited.update((edit.path, line) for line in range(first, last + 1))
    return edited
