"""What became of each repository of a batch."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

RepositoryStatus = Literal["changed", "unchanged", "blocked", "failed", "timed-out", "crashed"]


@dataclass(frozen=True, kw_only=True)
class RepositoryResult:
    """`patch`, `report`, `review` and `clone` are paths within the batch's folder."""

    name: str
    status: RepositoryStatus
    message: str = ""
    source: str = ""
    commit: str | None = None
    changes: int = 0
    files: int = 0
    blockers: int = 0
    patch: str | None = None
    report: str | None = None
    review: str | None = None
    clone: str | None = None
    seconds: float = field(default=0, compare=False)
    reused: bool = field(default=False, compare=False)
    """From an earlier run."""

    @property
    def is_finished(self) -> bool:
        """memshift got to a verdict, so another run would only repeat it."""
        return self.status in ("changed", "unchanged", "blocked")


@dataclass(frozen=True, kw_only=True)
class BatchResult:
    output: Path
    repositories: tuple[RepositoryResult, ...]

    @property
    def ok(self) -> bool:
        return all(each.status in ("changed", "unchanged") for each in self.repositories)
