"""What a run found and did."""

from dataclasses import dataclass
from pathlib import Path

from memshift.kernel_model import FenceReport, LocalMemoryReport
from memshift.model import AllocationReport, ArrayReport, Finding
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
    def ok(self) -> bool:
        """Nothing that was asked for by name is blocked, and nothing failed verification."""
        refused = any(array.named and array.status == "blocked" for array in self.arrays)
        refused |= any(fence.asserted and fence.status == "blocked" for fence in self.fences)
        return not refused and not self.failures
