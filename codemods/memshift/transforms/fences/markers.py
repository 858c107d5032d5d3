"""Comments such as `// memshift: scope(device)`, and the lines that they speak of."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches

from memshift.core.errors import MemshiftError
from memshift.core.model import Span
from memshift.project.fence_rules import Assertion
from memshift.transforms.device.piece import Piece, Splice
from memshift.transforms.device.tokens import Token

MAYBE_MARKED = re.compile(rb"scope\(|merge|[Mm]em[Ss]h|MEMSH")
_HEAD = re.compile(rb"(?i)\b(m\w{5,8})[ \t]*(:?)[ \t]*")
_CLAUSE = re.compile(rb"(?:scope\([ \t]*(device|system)[ \t]*\)|merge)(?![\w(])[ \t]*(?:,[ \t]*)?")
_WORD = re.compile(rb"\w*")
_OTHER_MARKERS = (b"keep", b"was", b"packed")
_GRAMMAR = "The markers are `memshift: scope(device)`, `scope(system)`, `merge` and `keep`."


@dataclass(frozen=True)
class Marker:
    piece: Piece
    comment: Span
    words: Span
    assertion: Assertion | None
    """None for words that are no marker, which matters only on a site."""

    @property
    def lines(self) -> Span:
        """Its own line, or the next one with code if it stands alone."""
        text, (start, end) = self.piece.text, self.comment
        line = (text.line_start(start), text.line_end(start))
        if text.code[line[0] : line[1]].strip():
            return line
        following = text.token_at(end).start
        return following, text.line_end(following)

    def covers(self, first: Token, last: Token) -> bool:
        start, end = first.start, last.end
        if first.piece is not self.piece:
            if self.piece.parts:
                return False
            start, end = first.piece.file_offset(start), first.piece.file_offset(end)
        return start < self.lines[1] and self.lines[0] < end

    def error(self, problem: str) -> MemshiftError:
        words = self.piece.text.data[slice(*self.words)].decode(errors="surrogateescape")
        line, _ = self.piece.position(self.words[0])
        return MemshiftError(f"{self.piece.path}:{line}: the marker `{words.strip()}` {problem}")

    def misspelt(self) -> MemshiftError:
        return self.error(f"is misspelt. {_GRAMMAR}")

    def removal(self) -> Splice:
        """Of the whole comment, unless it says more."""
        data, (start, end) = self.piece.text.data, self.comment
        if re.search(rb"\w", data[start : self.words[0]] + data[self.words[1] : end]):
            return Splice(*self.words)
        return Splice(start, end)


def markers_in(piece: Piece) -> Iterator[Marker]:
    data = piece.text.data
    for start, end in piece.text.comments:
        for head in _HEAD.finditer(data, start, end):
            if _near(head[1], (b"memshift",), 0.8):
                yield from _marker(piece, (start, end), head)


def _marker(piece: Piece, comment: Span, head: re.Match[bytes]) -> Iterator[Marker]:
    data, position = piece.text.lines, head.end()
    scopes, merge = set(), False
    while clause := _CLAUSE.match(data, position, comment[1]):
        scopes |= {clause[1]} - {None}
        merge |= clause[1] is None
        position = clause.end()
    following = _WORD.match(data, position, comment[1])
    assert following
    parsed = position > head.end()
    exact = head[1] == b"memshift" and head[2] == b":"
    looks_meant = _near(following[0], (b"scope", b"merge"), 0.75) or bool(
        re.match(rb"\w*\((?:device|system)", data[position : comment[1]])
    )
    line_end = min(comment[1], data.find(b"\n", position) % (len(data) + 1))
    whole = Marker(piece, comment, (head.start(), line_end), None)
    if (parsed and not exact) or (
        looks_meant and (head[2] or parsed or b"(" in data[position:line_end])
    ):
        raise whole.misspelt()
    if len(scopes) > 1:
        raise whole.error("asks for two scopes")
    if parsed:
        assertion = Assertion(
            "system" if b"system" in scopes else "device" if scopes else None, merge
        )
        yield Marker(piece, comment, (head.start(), position), assertion)
    elif head[2] and not (exact and following[0] in _OTHER_MARKERS):
        yield whole


def _near(word: bytes, known: tuple[bytes, ...], cutoff: float) -> bool:
    return bool(get_close_matches(word.lower(), known, cutoff=cutoff))
