"""Merge the byte edits of many changes into new file contents."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import NamedTuple

from memshift.core.line_ends import with_line_ends_at
from memshift.core.model import Change, Edit, Margin
from memshift.core.overlaps import first_overlap, ordered_edits
from memshift.csource.realign import realigned
from memshift.csource.rewrap import rewrapped
from memshift.csource.runtime_include import brings_runtime, runtime_include
from memshift.csource.text import SourceText

_EDIT_CALLS = ("arrays", "malloc", "round-buffers")
"""The rules whose edits stand in plain code. Others edit build files and the insides of strings."""
_SOURCES = (".c", ".cc", ".cpp", ".cxx", ".m", ".mm")
_PYTHON = (".py", ".pyx", ".pxd", ".pxi")


class _Job(NamedTuple):
    """All that one file's result depends on, but for its text."""

    path: str
    edits: tuple[Edit, ...]
    is_c: bool
    margin: Margin | None
    needing_runtime: frozenset[int]
    carriers: frozenset[str]
    """The headers that bring the runtime's."""


Done = dict[_Job, list[Edit]]
"""For a caller that tries many sets of changes on the same files."""


def apply_changes(
    originals: Mapping[str, bytes], changes: Sequence[Change], done: Done | None = None
) -> dict[str, bytes]:
    """The new contents of each file that `changes` alter."""
    return apply_edits(originals, merge_changes(originals, changes, done))


def apply_edits(
    originals: Mapping[str, bytes], edits: Mapping[str, Sequence[Edit]]
) -> dict[str, bytes]:
    results = {path: _splice(originals[path], own) for path, own in edits.items()}
    return {path: result for path, result in results.items() if result != originals[path]}


def merge_changes(
    originals: Mapping[str, bytes], changes: Sequence[Change], done: Done | None = None
) -> dict[str, list[Edit]]:
    """Each file's edits in order, in its own line ends and with the includes that were asked for.

    Identical edits count once. Insertions at one offset keep their order, and come before a
    replacement that starts there. Edits that overlap are the planner's fault: a `ValueError`.
    """
    edits_by_path = ordered_edits(changes)
    requests: dict[str, set[int]] = defaultdict(set)
    for change in changes:
        for request in change.includes:
            requests[request.path].add(request.offset)

    in_c = {
        edit.path
        for change in changes
        for edit in change.edits
        if change.rule in _EDIT_CALLS and not edit.path.endswith(_PYTHON)
    }
    merged: dict[str, list[Edit]] = {}
    carriers, done = frozenset[str](), {} if done is None else done
    # Headers come first, since a source that includes one needs no include of its own.
    paths = edits_by_path.keys() | requests.keys()
    for path in sorted(paths, key=lambda path: (path.endswith(_SOURCES), path)):
        edits, is_source = edits_by_path.get(path, []), path.endswith(_SOURCES)
        _check(originals[path], edits, changes)
        margin = next((each.margins[path] for each in changes if path in each.margins), None)
        offsets, among = frozenset(requests.get(path, ())), carriers if is_source else frozenset()
        job = _Job(path, tuple(edits), path in in_c, margin, offsets, among)
        if job not in done:
            done[job] = _finished(job, originals[path])
        merged[path] = done[job]
        if offsets and not is_source and brings_runtime(_splice(originals[path], done[job])):
            carriers |= {path}
    return dict(sorted(merged.items()))


def _finished(job: _Job, source: bytes) -> list[Edit]:
    edits = list(job.edits)
    if job.is_c:
        text = SourceText(job.path, source)
        edits = realigned(text, edits)
        edits = rewrapped(text, edits, job.margin) if job.margin else edits
    edits = [replace(e, text=with_line_ends_at(source, e.start, e.text)) for e in edits]
    if job.needing_runtime:
        brings = partial(_is_among, job.carriers, job.path)
        offsets = _moved(job.needing_runtime, edits)
        if include := runtime_include(_splice(source, edits), offsets, brings):
            edits = _with_insertion(job.path, edits, *include)
    return edits


def _is_among(headers: frozenset[str], includer: str, name: bytes) -> bool:
    """A name in quotes is looked for beside its includer first, whatever the flags."""
    beside = posixpath.join(posixpath.dirname(includer), os.fsdecode(name))
    return posixpath.normpath(beside) in headers


def _with_insertion(path: str, edits: Sequence[Edit], place: int, text: bytes) -> list[Edit]:
    """`place` is an offset in the text that `edits` give."""
    for index, edit in enumerate(edits):
        inside = place - edit.start
        if inside < 0:
            return [*edits[:index], Edit(path, place, place, text), *edits[index:]]
        if inside <= len(edit.text):
            grown = replace(edit, text=edit.text[:inside] + text + edit.text[inside:])
            return [*edits[:index], grown, *edits[index + 1 :]]
        place -= _growth(edit)
    return [*edits, Edit(path, place, place, text)]


def _growth(edit: Edit) -> int:
    return len(edit.text) - (edit.end - edit.start)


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


def _splice(source: bytes, edits: Sequence[Edit]) -> bytes:
    pieces = []
    position = 0
    for edit in edits:
        pieces += [source[position : edit.start], edit.text]
        position = edit.end
    return b"".join([*pieces, source[position:]])


def _moved(offsets: Iterable[int], edits: Sequence[Edit]) -> list[int]:
    """Where `offsets` are after the edits: ahead of any text put at or over them."""
    growth_before = [0, *accumulate(map(_growth, edits))]
    moved = []
    passed = 0
    for offset in sorted(offsets):
        while passed < len(edits) and edits[passed].start < offset and edits[passed].end <= offset:
            passed += 1
        start = min(offset, edits[passed].start) if passed < len(edits) else offset
        moved.append(start + growth_before[passed])
    return moved
