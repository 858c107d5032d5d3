"""What a run found and did."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from memshift.core.kernel_model import FenceReport, LocalMemoryReport
from memshift.core.model import (
    AllocationReport,
    ArrayReport,
    Change,
    FieldReport,
    Finding,
    Vendored,
)
from memshift.project.options import Alignment
from memshift.report.causes import Cause, rank_causes


@dataclass(frozen=True, kw_only=True)
class Verification:
    """What the changes went through, in a copy of the project."""

    compiled: int
    """The number of units."""
    build: str | None = None
    test: str | None = None
    leaks: bool = False
    kernels: int = 0
    """The number of files and strings of device code that were compiled."""

    @property
    def is_empty(self) -> bool:
        """Nothing was compiled, built or tested."""
        return not (self.compiled or self.kernels or self.build or self.test)


@dataclass(frozen=True, kw_only=True)
class Failure:
    """A change that was left out because it failed verification."""

    change: str
    finding: Finding


@dataclass(frozen=True, kw_only=True)
class Result:
    """Paths are relative to `root`. After `apply`, what it wrote has the status `converted`."""

    root: Path
    arrays: tuple[ArrayReport, ...] = ()
    allocations: tuple[AllocationReport, ...] = ()
    fields: tuple[FieldReport, ...] = ()
    """The verdicts: on the code as it is for `scan`, and else with the patch."""
    fences: tuple[FenceReport, ...] = ()
    local_memory: tuple[LocalMemoryReport, ...] = ()
    notes: tuple[Finding, ...] = ()
    failures: tuple[Failure, ...] = ()
    changes: tuple[str, ...] = ()
    """The names of the changes in the patch."""
    files: tuple[str, ...] = ()
    """The files that the patch touches."""
    patch: bytes = b""
    alignment: Alignment | None = None
    """The largest that the changes ask for."""
    verification: Verification | None = None
    vendored: Vendored | None = None
    edits: tuple[Change, ...] = field(default=(), repr=False)
    """The changes in the patch, each with its byte edits."""
    originals: Mapping[str, bytes] = field(default_factory=dict, repr=False, compare=False)
    """The bytes that those edits apply to."""

    @property
    def causes(self) -> tuple[Cause, ...]:
        """The root causes of all that is blocked. The one that blocks the most comes first."""
        return rank_causes((*self.arrays, *self.allocations))

    @property
    def kernel_blockers(self) -> tuple[Finding, ...]:
        """Why sites in device code stay as they are, each cause once."""
        reports: list[FenceReport | LocalMemoryReport] = [*self.fences, *self.local_memory]
        return tuple(dict.fromkeys(blocker for report in reports for blocker in report.blockers))

    @property
    def blockers(self) -> tuple[Finding, ...]:
        """Of every rule, each once."""
        reports: list[ArrayReport | AllocationReport | FieldReport]
        reports = [*self.arrays, *self.fields, *self.allocations]
        own = (blocker for report in reports for blocker in report.blockers)
        return tuple(dict.fromkeys((*own, *self.kernel_blockers)))

    @property
    def ok(self) -> bool:
        """Nothing that was asked for by name is blocked, and nothing failed verification."""
        refused = any(array.named and array.status == "blocked" for array in self.arrays)
        refused |= any(each.named and each.status == "blocked" for each in self.fields)
        refused |= any(fence.asserted and fence.status == "blocked" for fence in self.fences)
        return not refused and not self.failures


@dataclass(frozen=True, kw_only=True)
class Violation:
    """A place that `check` objects to."""

    finding: Finding
    subject: str
    """The array, or the function that holds the allocation."""
    source: str
    """The text of its line."""
    fixable: bool
    is_blocked: bool = False
    """It blocks something that was asked for by name."""


@dataclass(frozen=True, kw_only=True)
class CheckResult:
    root: Path
    violations: tuple[Violation, ...] = ()
    """Without those that the baseline accepts, and those that were fixed."""
    baseline: Path | None = None
    accepted: int = 0
    unneeded: int = 0
    """The baseline's entries that excuse nothing any more."""
    blocked: int = 0
    """The arrays and allocations that the rules cover, but have to leave as they are."""
    fixed: int = 0
    fixes: Result | None = None
    notes: tuple[Finding, ...] = ()

    @property
    def failures(self) -> tuple[Failure, ...]:
        return self.fixes.failures if self.fixes else ()

    @property
    def ok(self) -> bool:
        """Nothing that was asked for by name is blocked, and no fix failed verification."""
        return not self.failures and not any(each.is_blocked for each in self.violations)
