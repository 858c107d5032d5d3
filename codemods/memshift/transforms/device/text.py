"""Source text that also knows its comments and string literals, raw ones included."""

import re
from collections.abc import Sequence
from functools import cached_property

from memshift.core.model import Span
from memshift.csource.text import SourceText

_LEXEME = re.compile(
    rb"""(?=[/R"'\\\xef])(?:
      (?P<comment> /\*.*?(?:\*/|\Z) | //(?:\\\r?\n|[^\r\n])* )
    | (?P<string> (?<![A-KM-TV-Z_])R"(?P<delimiter>[^\s()\\"]{0,16})\(.*?\)(?P=delimiter)"
                | "(?:\\\r\n|\\.|[^"\\\n])*" )
    | (?P<character> '(?:\\.[^'\n]{0,8}|[^'\\\n]{1,4})' )
    | (?P<splice> \\[ \t]*\r?\n | \A\xef\xbb\xbf ))""",
    re.DOTALL | re.VERBOSE,
)


class KernelText(SourceText):
    """`holes` are the places that a macro turns into strings, which are therefore no code."""

    def __init__(self, path: str, data: bytes, holes: Sequence[Span] = ()) -> None:
        super().__init__(path, data)
        self.holes = holes

    @cached_property
    def _lexemes(self) -> list[tuple[int, int, str | None]]:
        found = [(*match.span(), match.lastgroup) for match in _LEXEME.finditer(self.lines)]
        if not self.holes:
            return found
        outside = (x for x in found if not any(start <= x[0] < end for start, end in self.holes))
        return sorted([*outside, *((start, end, "hole") for start, end in self.holes)])

    @cached_property
    def code(self) -> bytes:
        code = bytearray(self.lines)
        for start, end, kind in self._lexemes:
            quote = {"string": b'"', "character": b"'"}.get(kind or "", b"")
            code[start:end] = quote + b" " * (end - start - 2 * len(quote)) + quote
        return bytes(code)

    @cached_property
    def comments(self) -> list[Span]:
        return [(start, end) for start, end, kind in self._lexemes if kind == "comment"]

    @cached_property
    def strings(self) -> list[Span]:
        """Quotes included."""
        return [(start, end) for start, end, kind in self._lexemes if kind == "string"]

    def indentation(self, offset: int) -> bytes:
        line = self.data[self.line_start(offset) : offset]
        return line[: len(line) - len(line.lstrip(b" \t"))]

    def removal(self, start: int, end: int) -> Span:
        """What to delete with `start:end` so that no blank line or stray space is left."""
        first = self.line_start(start)
        rest = re.compile(rb"[ \t]*((?:\\[ \t]*)?\r?\n|\Z)?").match(self.data, end)
        assert rest
        before = self.data[first:start]
        if rest[1] is None:
            return start, rest.end()
        continues_above = self.data[max(0, first - 3) : first].rstrip(b"\r\n").endswith(b"\\")
        if not before.strip() and continues_above == rest[1].startswith(b"\\"):
            return first, rest.end()
        return first + len(before.rstrip()), end
