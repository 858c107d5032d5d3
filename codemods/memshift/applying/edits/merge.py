"""Merge the byte edits of many changes into new file contents."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate

from memshift.core.line_ends import with_line_ends_at
from memshift.core.model import Change, Edit
from memshift.core.overlaps import first_overlap, ordered_edits
from memshift.csource.runtime_include import add_runtime_include


def apply_changes(originals: Mapping[str, bytes], changes: Sequence[Change]) -> dict[str, bytes]:
    """The new contents of each file that `changes` alter.

    Identical edits count once. Insertions at one offset keep their order, and come before a
    replacement that starts there. Edits that overlap are the planner's fault: a `ValueError`.
    """
    edits_by_path = ordered_edits(changes)
    requests: dict[str, set[int]] = defaultdict(set)
    for change in changes:
        for request in change.includes:
            requests[request.path].add(request.offset)

    rewritten = {}
    for path in sorted(edits_by_path.keys() | requests.keys()):
        source, edits = originals[path], edits_by_path.get(path, [])
        _check(source, edits, changes)
        texts = [with_line_ends_at(source, edit.start, edit.text) for edit in edits]
        result = _splice(source, edits, texts)
        if path in requests:
            result = add_runtime_include(result, _moved(requests[path], edits, texts))
        if result != source:
            rewritten[path] = result
    return rewritten


def _check(source: bytes, edits: Sequence[Edit], changes: Sequence[Change]) -> None:
    def describe(edit: Edit) -> str:
        owner = next(change.name for change in changes if edit in change.edits)
        return f"{owner} puts {edit.text!r} at bytes {edit.start}:{edit.end}"

    for edit in edits:
        if not 0 <= edit.start <= edit.end <= len(source):
            raise ValueError(f"an edit lies outside {edit.path}: {describe(edit)}")
    if overlap := first_overlap(edits):
        first, second = overlap
        line = len(source[: second.start + 1].splitlines())
        raise ValueError(
            f"edits overlap at {first.path}:{line}: {describe(first)}, and {describe(second)}"
        )


def _splice(source: bytes, edits: Sequence[Edit], texts: Sequence[bytes]) -> bytes:
    pieces = []
    position = 0
    for edit, text in zip(edits, texts, strict=True):
        pieces += [source[position : edit.start], text]
        position = edit.end
    return b"".join([*pieces, source[position:]])


def _moved(offsets: Iterable[int], edits: Sequence[Edit], texts: Sequence[bytes]) -> list[int]:
    """Where `offsets` are after the edits: ahead of any text put at or over them."""
    growths = (len(text) - (e.end - e.start) for e, text in zip(edits, texts, strict=True))
    growth_before = [0, *accumulate(growths)]
    moved = []
    passed = 0
    for offset in sorted(offsets):
        while passed < len(edits) and edits[passed].start < offset and edits[passed].end <= offset:
            passed += 1
        start = min(offset, edits[passed].start) if passed < len(edits) else offset
        moved.append(start + growth_before[passed])
    return moved
