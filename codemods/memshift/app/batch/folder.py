"""The batch's folder: each repository's results, and the records that let a later run resume."""

import hashlib
import re
import tempfile
from dataclasses import replace
from importlib.metadata import version
from itertools import count
from pathlib import Path

import msgspec

from memshift.app.batch.clones import clone_bundle, source_state
from memshift.app.batch.jobs import Outcome
from memshift.app.batch.manifest import Repository
from memshift.applying.edits.disk import replace_file
from memshift.report.batch_result import RepositoryResult

_FORMAT_VERSION = 1


class _Record(msgspec.Struct):
    version: int
    request: str
    """A digest of all that the result depends on."""
    result: RepositoryResult


class BatchFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._version = version("memshift")

    def request_of(self, repository: Repository) -> str:
        asked = (replace(repository, timeout=0), source_state(repository, str(self.path)))
        return hashlib.sha256(ascii((self._version, asked)).encode()).hexdigest()

    def finished(self, name: str, request: str) -> RepositoryResult | None:
        """A record that is damaged, or of another version, only costs doing the work again."""
        try:
            record = msgspec.json.decode(self._record_path(name).read_bytes(), type=_Record)
        except (OSError, msgspec.DecodeError):
            return None
        result = record.result
        paths = filter(None, (result.patch, result.report, result.review, result.clone))
        is_current = (record.version, record.request) == (_FORMAT_VERSION, request)
        if is_current and result.is_finished and all((self.path / p).exists() for p in paths):
            return replace(result, reused=True)
        return None

    def store(self, repository: Repository, request: str, outcome: Outcome) -> RepositoryResult:
        """The record goes last, so that an interrupted run leaves none for half a result."""
        name = repository.name
        self._record_path(name).unlink(missing_ok=True)
        result = replace(
            outcome.result,
            source=_shown(repository.source),
            message=_shown(outcome.result.message),
            patch=self._keep(f"patches/{name}.patch", outcome.patch),
            report=self._keep(f"reports/{name}.json", outcome.report),
            review=self._keep(f"reviews/{name}.html", outcome.review),
            clone=self._keep_branch(repository, outcome.bundle) if outcome.bundle else None,
        )
        record = msgspec.json.encode(_Record(_FORMAT_VERSION, request, result))
        self._keep(f"state/{name}.json", record)
        return result

    def _record_path(self, name: str) -> Path:
        return self.path / f"state/{name}.json"

    def _keep(self, path: str, contents: bytes) -> str | None:
        if not contents:
            (self.path / path).unlink(missing_ok=True)
            return None
        (self.path / path).parent.mkdir(exist_ok=True)
        replace_file(self.path / path, contents)
        return path

    def _keep_branch(self, repository: Repository, bundle: bytes) -> str:
        target = self.path / "clones" / repository.name
        target.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".memshift-", dir=self.path) as scratch:
            Path(scratch, "bundle").write_bytes(bundle)
            clone_bundle(Path(scratch, "bundle"), repository, Path(scratch, "clone"))
            if target.exists():  # the user may have worked in it
                earlier = (target.with_name(f"{target.name}~{number}") for number in count(1))
                target.rename(next(path for path in earlier if not path.exists()))
            Path(scratch, "clone").rename(target)
        return f"clones/{repository.name}"


def _shown(text: str) -> str:
    """Without the credentials of a URL, and fit to store as UTF-8."""
    hidden = re.sub(r"(?<=://)[^/\s]+@", "", text)
    return hidden.encode(errors="backslashreplace").decode()
