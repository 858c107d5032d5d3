"""What passes between a batch and the process that works on one repository."""

from dataclasses import dataclass

from memshift.app.batch.manifest import Repository
from memshift.report.batch_result import RepositoryResult, RepositoryStatus


@dataclass(frozen=True)
class Job:
    repository: Repository
    output: str
    """The batch's own folder, which is left out of a source that holds it."""
    only_pack: bool = False
    """Make the clone, and return it for a worker that cannot reach the source."""
    packed: bytes | None = None


@dataclass(frozen=True)
class Outcome:
    result: RepositoryResult
    patch: bytes = b""
    report: bytes = b""
    review: bytes = b""
    bundle: bytes = b""
    """The new branch, with its history."""
    packed: bytes = b""


def failure(job: Job, status: RepositoryStatus, message: str) -> Outcome:
    return Outcome(RepositoryResult(name=job.repository.name, status=status, message=message))
