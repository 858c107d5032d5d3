"""Break a line at an argument, where edits have pushed it past the file's column limit."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from memshift.core.model import Edit, Margin
from memshift.csource.text import SourceText

_CONTINUATION = b"    "


class _Gap(NamedTuple):
    """The white space before an argument."""

    start: int
    end: int
    openers: tuple[int, ...]
    """The end of each parenthesis on the line that it lies in."""


def rewrapped(text: SourceText, edits: Sequence[Edit], margin: Margin) -> list[Edit]:
    """`edits`, which are in order, and the line breaks."""
    by_line: dict[int, list[Edit]] = defaultdict(list)
    for edit in edits:
        by_line[text.line_start(edit.start)].append(edit)
    uneven = {
        text.line_start(offset)
        for edit in edits
        if b"\n" in edit.text + text.data[edit.start : edit.end]
        for offset in (edit.start, edit.end)
    }
    lines = (
        _Line(text, start, own, margin) for start, own in by_line.items() if start not in uneven
    )
    breaks = [each for line in lines if line.is_pushed_over() for each in line.breaks()]
    return sorted([*edits, *breaks], key=lambda edit: (edit.start, edit.end))


class _Line:
    def __init__(self, text: SourceText, start: int, edits: list[Edit], margin: Margin) -> None:
        self._text, self._start, self._edits, self._margin = text, start, edits, margin
        self._end = text.line_end(start)
        self._new, position = b"", start
        self._sources: list[int | None] = []
        """For each byte of the new line, where it was in the file."""
        for edit in edits:
            self._new += text.data[position : edit.start] + edit.text
            self._sources += [*range(position, edit.start), *[None] * len(edit.text)]
            position = edit.end
        self._new += text.data[position : self._end]
        self._sources += range(position, self._end)

    def is_pushed_over(self) -> bool:
        text, old = self._text, self._text.data[self._start : self._end]
        if self._fits(self._new) or not self._fits(old) or text.directive_at(self._edits[0].start):
            return False
        before = text.data[: self._start]
        is_off = before.rfind(b"clang-format off") > before.rfind(b"clang-format on")
        # A marker speaks of its own line, and a raw string may have begun on an earlier one.
        above = text.data[text.line_start(max(self._start - 1, 0)) : self._end]
        is_inside = text.in_comment(self._start) or text.code.count(b'"', 0, self._start) % 2
        return not (is_off or is_inside or b"memshift:" in above)

    def _width(self, line: bytes) -> int:
        return len(line.decode(errors="replace").expandtabs(self._margin.tab_width))

    def _fits(self, line: bytes) -> bool:
        return self._width(line) <= self._margin.columns

    def _gaps(self) -> list[_Gap]:
        """None before a parenthesis that stays open: the next line may be lined up with it."""
        line, gaps, openers = SourceText(self._text.path, self._new), [], list[int]()
        for token in line.tokens(0, len(self._new)):
            if token.text == b"(":
                openers.append(token.end)
            elif token.text == b")":
                del openers[-1:]
            following = line.token_at(token.end)
            is_gap = token.text == b"," or (token.text == b"(" and following.text != b")")
            if is_gap and following.text and not self._new[token.end : following.start].strip():
                gaps.append(_Gap(token.end, following.start, tuple(openers)))
        return [gap for gap in gaps if gap.start >= max(openers, default=0) and self._span(gap)]

    def _span(self, gap: _Gap) -> tuple[int, int] | None:
        """Where it is in the file, if no edit wrote it."""
        sources = self._sources[gap.start - 1 : gap.end]
        first, last = sources[0], sources[-1]
        if first is None or last is None or None in sources or last - first != len(sources) - 1:
            return None
        return first + 1, last + 1

    def _lead(self, gap: _Gap) -> bytes:
        """Lined up with the first argument, where that leaves room."""
        blank = self._new[: len(self._new) - len(self._new.lstrip())]
        if not gap.openers:
            return blank
        aligned = blank + b" " * (self._width(self._new[: gap.openers[-1]]) - self._width(blank))
        return aligned if self._fits(aligned + self._new[gap.end :]) else blank + _CONTINUATION

    def breaks(self) -> Iterator[Edit]:
        """One that makes both halves fit: in the outermost call, after a comma, and late."""
        fitting = (
            gap
            for gap in self._gaps()
            if self._fits(self._new[: gap.start])
            and self._fits(self._lead(gap) + self._new[gap.end :])
        )
        gap = min(
            fitting, key=lambda g: (g.start in g.openers, len(g.openers), -g.start), default=None
        )
        if gap and (span := self._span(gap)):
            yield Edit(self._text.path, *span, b"\n" + self._lead(gap), self._edits[0].reason)
