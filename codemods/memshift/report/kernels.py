"""The reports on device code, as part of a result."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from memshift.core.kernel_model import FenceReport, LocalMemoryReport
from memshift.core.model import Change, Finding
from memshift.report.result import Result

_Report = TypeVar("_Report", FenceReport, LocalMemoryReport)


def settled(
    result: Result,
    passed: Sequence[Change],
    failed: Sequence[tuple[Change, Finding]],
    written: bool,
) -> Result:
    """Brought up to date with what became of the changes."""
    done = {change.name for change in passed} if written else set()
    causes = {change.name: finding for change, finding in failed}

    def settle(report: _Report) -> _Report:
        if cause := causes.get(report.change):
            return replace(report, status="blocked", blockers=(cause,))
        return replace(report, status="converted") if report.change in done else report

    return replace(
        result,
        fences=tuple(settle(report) for report in result.fences),
        local_memory=tuple(settle(report) for report in result.local_memory),
    )
