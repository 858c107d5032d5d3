"""Keep what was lined up in line: continued arguments, and the backslashes of a macro."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence

from memshift.core.model import Edit
from memshift.csource.text import SourceText, Token

_BLANK = re.compile(rb"[ \t]*")
_CONTINUED = re.compile(rb"(?<=\S)( +)\\\r?$")
_TAB = 8


def realigned(text: SourceText, edits: Sequence[Edit]) -> list[Edit]:
    """`edits`, which are in order, and more that change only white space."""
    edits = _joined(edits, _indentation(text, edits))
    return _joined(edits, _backslashes(text, edits))


def value_kept_in_line(text: SourceText, head_end: int, growth: int) -> list[Edit]:
    """For a macro whose name grows, if its value was set off to a column."""
    start = text.line_start(head_end)
    head = text.data[start:head_end].rstrip()
    gap = _blank_at(text, start + len(head))
    end = start + len(head) + len(gap)
    if gap in (b"", b" ") or text.data[end : end + 1] in (b"\\", b"\r", b"\n", b""):
        return []
    column, grown = _width(head + gap), _width(head) + growth
    new = b" " * max(column - grown, 1)
    if gap.endswith(b"\t"):
        new = b"\t" * max(column // _TAB - grown // _TAB, 1)
    return [Edit(text.path, start + len(head), end, new)]


def _joined(edits: Sequence[Edit], more: Iterator[Edit]) -> list[Edit]:
    def is_free(edit: Edit) -> bool:
        before = bisect_left(edits, edit.end, key=lambda each: each.start)
        return not before or edits[before - 1].end <= edit.start

    return sorted([*edits, *filter(is_free, more)], key=lambda edit: (edit.start, edit.end))


def _width(line: bytes) -> int:
    return len(line.rpartition(b"\n")[2].decode(errors="replace").expandtabs(_TAB))


def _line(text: SourceText, start: int) -> bytes:
    end = text.lines.find(b"\n", start)
    return text.lines[start : end if end >= 0 else None]


def _edited_lines(text: SourceText, edits: Sequence[Edit]) -> dict[int, Edit]:
    return {text.line_start(edit.start): edit for edit in edits}


def _growth(text: SourceText, edits: Sequence[Edit], start: int, end: int) -> int:
    """How far the edits move `end`, on the line that begins at `start`."""
    first = bisect_left(edits, start, key=lambda edit: edit.start)
    new, position = b"", start
    for edit in edits[first : bisect_right(edits, end, key=lambda edit: edit.end)]:
        new += text.data[position : edit.start] + edit.text
        position = edit.end
    return _width(new + text.data[position:end]) - _width(text.data[start:end])


def _indentation(text: SourceText, edits: Sequence[Edit]) -> Iterator[Edit]:
    shifts: dict[int, int] = defaultdict(int)
    causes: dict[int, tuple[int, Edit]] = {}
    for start, edit in _edited_lines(text, edits).items():
        own: dict[int, int] = {}
        for opener in _left_open(text, start):
            if lines := _aligned_with(text, start, opener):
                own |= dict.fromkeys(lines, _growth(text, edits, start, opener.start))
        for line, shift in own.items():
            shifts[line] += shift
            causes[line] = start, edit
    for line, shift in shifts.items():
        blank, (first, edit) = _blank_at(text, line), causes[line]
        if shift:
            width, tabs = max(_width(blank) + shift, 0), blank.count(b"\t")
            if tabs > _blank_at(text, first).count(b"\t") or tabs * _TAB > width:
                tabs = width // _TAB  # the file aligns with tabs too
            new = b"\t" * tabs + b" " * (width - tabs * _TAB)
            yield Edit(text.path, line, line + len(blank), new, edit.reason)


def _blank_at(text: SourceText, start: int) -> bytes:
    match = _BLANK.match(text.data, start)
    return match[0] if match else b""


def _left_open(text: SourceText, start: int) -> list[Token]:
    """The parentheses that a line opens and does not close, outermost first."""
    stack: list[Token] = []
    for token in text.tokens(start, start + len(_line(text, start))):
        if token.text == b"(":
            stack.append(token)
        elif token.text == b")":
            del stack[-1:]
    return stack


def _aligned_with(text: SourceText, start: int, opener: Token) -> list[int]:
    """The lines that go on inside a parenthesis, if they are lined up with what follows it."""
    closer = text.closing(opener)
    inside = text.data[opener.end : closer.start] if closer else b""
    starts = (opener.end + match.end() for match in re.finditer(b"\n", inside))
    lines = [each for each in starts if _line(text, each).strip()[:1] not in (b"", b"#")]
    column = _width(text.data[start : opener.end] + _blank_at(text, opener.end))
    widths = [_width(_blank_at(text, each)) for each in lines]
    in_literal = b'R"' in inside or any(text.code.count(b'"', opener.end, at) % 2 for at in lines)
    return lines if widths and min(widths) == column and not in_literal else []


def _backslashes(text: SourceText, edits: Sequence[Edit]) -> Iterator[Edit]:
    for start, edit in _edited_lines(text, edits).items():
        line = _line(text, start)
        gap = _CONTINUED.search(line)
        if not gap or text.code.count(b'"', start, start + gap.start()) % 2:
            continue
        around = (text.line_start(max(start - 1, 0)), start + len(line) + 1)
        others = (_line(text, each).rstrip() for each in around if each != start)
        columns = {_width(other) for other in others if other.endswith(b"\\")}
        growth = _growth(text, edits, start, start + gap.start())
        if growth and _width(line.rstrip()) in columns:
            new = b" " * max(len(gap[1]) - growth, 1)
            yield Edit(text.path, start + gap.start(), start + gap.end(1), new, edit.reason)
