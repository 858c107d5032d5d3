"""The order in which edits apply, and whether two of them collide."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

from memshift.core.model import Change, Edit


def conflicts(a: Change, b: Change) -> bool:
    """Whether an edit of one overlaps a different edit of the other."""
    shared = {edit.path for edit in a.edits} & {edit.path for edit in b.edits}
    return bool(shared) and any(
        first_overlap(edits) for path, edits in ordered_edits((a, b)).items() if path in shared
    )


def ordered_edits(changes: Iterable[Change]) -> dict[str, list[Edit]]:
    by_path: dict[str, list[Edit]] = defaultdict(list)
    for edit in dict.fromkeys(edit for change in changes for edit in change.edits):
        by_path[edit.path].append(edit)
    for edits in by_path.values():
        edits.sort(key=lambda edit: (edit.start, edit.end))
    return by_path


def first_overlap(edits: Sequence[Edit]) -> tuple[Edit, Edit] | None:
    return next(((a, b) for a, b in pairwise(edits) if b.start < a.end), None)
