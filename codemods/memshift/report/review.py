"""A change as a reviewer reads it: the edits that need thought first, and plain renames apart."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

from memshift.applying.edits.line_diff import line_diff
from memshift.core.line_ends import with_lf_ends
from memshift.core.line_index import LineIndex
from memshift.core.model import RENAME, Change, Edit
from memshift.report.terminal import printable

_CONTEXT = 2


class Span(NamedTuple):
    text: str
    """Printable."""
    is_edited: bool


Line = tuple[Span, ...]


class Stretch(NamedTuple):
    """Old lines and what they become. Context has equal sides."""

    line: int
    old: Sequence[Line]
    new: Sequence[Line]
    is_context: bool


@dataclass(frozen=True)
class Hunk:
    path: str
    line: int
    reasons: tuple[str, ...]
    stretches: tuple[Stretch, ...]
    edits: int


@dataclass(frozen=True)
class Review:
    change: Change
    hunks: tuple[Hunk, ...]
    renames: tuple[Hunk, ...]
    """The lines on which nothing else happens."""
    new_includes: tuple[str, ...]
    """The files that get the runtime's header."""

    @property
    def files(self) -> int:
        return len({hunk.path for hunk in (*self.hunks, *self.renames)})


class Reviewer:
    def __init__(self, originals: Mapping[str, bytes]) -> None:
        self._originals = {path: with_lf_ends(source) for path, source in originals.items()}
        self._lines = LineIndex(originals)

    def review(self, change: Change) -> Review:
        # The file that the change is named for comes first, since the others follow from it.
        edits = sorted(
            dict.fromkeys(change.edits),
            key=lambda e: (e.path != change.path, e.path, e.start, e.end),
        )
        hunks = [
            hunk
            for _, in_file in groupby(edits, key=lambda edit: edit.path)
            for hunk in self._hunks(list(in_file))
        ]
        needing = sorted({request.path for request in change.includes})
        return Review(
            change,
            tuple(hunk for hunk in hunks if hunk.reasons != (RENAME,)),
            tuple(hunk for hunk in hunks if hunk.reasons == (RENAME,)),
            tuple(path for path in needing if b"memshift.h" not in self._originals[path]),
        )

    def _hunks(self, edits: Sequence[Edit]) -> Iterator[Hunk]:
        path = edits[0].path
        reaches = []
        for edit in edits:
            margin = 0 if edit.reason == RENAME else _CONTEXT
            first, last = (self._lines.position(path, at)[0] for at in (edit.start, edit.end))
            reaches.append((max(1, first - margin), last + margin, edit))
        groups: list[tuple[int, int, list[Edit]]] = []
        for first, last, edit in sorted(reaches, key=lambda reach: reach[0]):
            if groups and first <= groups[-1][1]:
                first, reached, members = groups.pop()
                groups.append((first, max(last, reached), [*members, edit]))
            else:
                groups.append((first, last, [edit]))
        order = {edit: index for index, edit in enumerate(edits)}
        for first, last, members in groups:
            members.sort(key=order.__getitem__)
            own = [edit for edit in members if edit.reason != RENAME] or members
            yield Hunk(
                path,
                self._lines.position(path, own[0].start)[0],
                tuple(dict.fromkeys(edit.reason for edit in own if edit.reason)),
                tuple(self._stretches(path, first, last, members)),
                len(members),
            )

    def _stretches(
        self, path: str, first: int, last: int, edits: Sequence[Edit]
    ) -> Iterator[Stretch]:
        start, end = self._lines.start(path, first), self._lines.start(path, last + 1)
        source, position = self._originals[path][start:end], 0
        edits = [replace(e, start=e.start - start, end=e.end - start) for e in edits]
        old_pieces, new_pieces = [], []
        for edit in edits:
            kept = (source[position : edit.start], False)
            old_pieces += [kept, (source[edit.start : edit.end], True)]
            new_pieces += [kept, (edit.text, True)]
            position = edit.end
        rest = (source[position:], False)
        old, new = _lines([*old_pieces, rest]), _lines([*new_pieces, rest])
        done = 0
        for block in line_diff(source, edits).blocks:
            if same := old[done : block.old_start]:
                yield Stretch(first + done, same, same, True)
            removed = old[block.old_start : block.old_end]
            added = new[block.new_start : block.new_end]
            yield Stretch(first + block.old_start, removed, added, False)
            done = block.old_end
        if same := old[done:]:
            yield Stretch(first + done, same, same, True)


def _lines(pieces: Sequence[tuple[bytes, bool]]) -> list[Line]:
    lines: list[list[Span]] = [[]]
    for text, is_edited in pieces:
        for index, part in enumerate(text.split(b"\n")):
            lines += [[]] if index else []
            if part := part.removesuffix(b"\r").replace(b"\t", b"    "):
                lines[-1].append(Span(printable(part.decode(errors="surrogateescape")), is_edited))
    return [tuple(line) for line in (lines if lines[-1] else lines[:-1])]
