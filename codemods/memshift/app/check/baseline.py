"""The violations that a project has accepted for now. No line number is stored."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec

from memshift.applying.edits.disk import replace_file
from memshift.core.errors import MemshiftError
from memshift.project.model import Project
from memshift.report.result import Violation

BASELINE_NAME = "memshift-baseline.json"
_FORMAT_VERSION = 1


class Key(NamedTuple):
    path: str
    code: str
    subject: str
    source: str


class _Entry(msgspec.Struct):
    path: str
    code: str
    subject: str
    source: str
    count: Annotated[int, msgspec.Meta(ge=1, le=1_000_000)] = 1


class _Document(msgspec.Struct):
    version: int
    accepted: list[_Entry]


# Tried in turn: the same code in the same place, in a renamed file, in a renamed function, and
# an edited line. Each accepted entry excuses one violation, so a copy of old code is still new.
_LIKENESSES: tuple[Callable[[Key], object], ...] = (
    lambda key: key,
    lambda key: key._replace(path=""),
    lambda key: key._replace(subject=""),
    lambda key: key._replace(source=""),
)


def key_of(violation: Violation) -> Key:
    finding = violation.finding
    return Key(finding.path, finding.code, violation.subject, " ".join(violation.source.split()))


def write_baseline(path: Path, violations: Iterable[Violation]) -> None:
    counts = Counter(map(key_of, violations))
    # One entry a line, so that two branches that each fix one merge cleanly.
    entries = (json.dumps(key._asdict() | {"count": counts[key]}) for key in sorted(counts))
    listed = ",".join(f"\n  {entry}" for entry in entries)
    replace_file(path, f'{{"version": {_FORMAT_VERSION}, "accepted": [{listed}\n]}}\n'.encode())


def read_baseline(path: Path) -> Counter[Key]:
    try:
        document = json.loads(path.read_text("utf-8-sig"))
        version = document.get("version") if isinstance(document, dict) else None
        if isinstance(version, int) and version != _FORMAT_VERSION:
            raise MemshiftError(
                f"{path}: this memshift reads baselines of version {_FORMAT_VERSION}, not {version}"
            )
        entries = msgspec.convert(document, _Document).accepted
    except OSError as error:
        raise MemshiftError(f"cannot read the baseline {path}: {error.strerror}") from error
    except (ValueError, msgspec.ValidationError) as error:
        raise MemshiftError(
            f"{path}: not a baseline: {error}. `memshift check --write-baseline` writes a new one"
        ) from error
    counts: Counter[Key] = Counter()
    for entry in entries:
        counts[Key(entry.path, entry.code, entry.subject, entry.source)] += entry.count
    return counts


def new_violations(
    violations: Sequence[Violation], accepted: Counter[Key], project: Project
) -> tuple[list[Violation], int]:
    """Those that the baseline does not excuse, and how many of its entries are left over."""
    keys = [key_of(violation) for violation in violations]
    excused = [False] * len(keys)
    spare = Counter(_available(accepted, project))
    for likeness in _LIKENESSES:
        alike: dict[object, list[Key]] = defaultdict(list)
        for key in spare.elements():
            alike[likeness(key)].append(key)
        for index, key in enumerate(keys):
            if not excused[index] and (entries := alike[likeness(key)]):
                spare[entries.pop()] -= 1
                excused[index] = True
    fresh = [each for each, is_excused in zip(violations, excused, strict=True) if not is_excused]
    return fresh, sum(project.in_scope(key.path) for key in spare.elements())


def _available(accepted: Counter[Key], project: Project) -> dict[Key, int]:
    """The entries for the files asked about, and those whose line has left another file."""

    @cache
    def words_in(path: str) -> str:
        return " ".join(project.sources.get(path, b"").decode(errors="replace").split())

    return {
        key: count
        for key, count in accepted.items()
        if project.in_scope(key.path) or key.source not in words_in(key.path)
    }
