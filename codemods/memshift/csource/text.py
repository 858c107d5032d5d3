"""One file's bytes, and a view of them in which only code is left."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from memshift.core.line_ends import with_lf_ends

# Each alternative starts with a literal, so that `re` can skip to it.
_NOT_CODE = re.compile(
    rb"""/\*.*?(?:\*/|\Z)|//(?:\\\r?\n|[^\r\n])*|\\\r?\n|\xef(?<!..)\xbb\xbf"""
    rb"""|"(?:\\\r\n|\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""",
    re.DOTALL,
)
_COMMENT_OR_LITERAL = re.compile(
    rb"""\b(?:u8|[uUL])?R"([^\s()\\"]{0,16})\(.*?\)\1"|\b\d[\w']*|""" + _NOT_CODE.pattern,
    re.DOTALL,
)
_TOKEN = re.compile(rb"[\w$\x80-\xff]+|->|##|\+\+|--|&&|\|\||<<=?|>>=?|[-+*/%&|^<>=!]=|\S")
_DIRECTIVE = re.compile(rb"[ \t\f]*#[ \t]*(\w*)([^\r\n]*)")
_WORDS_ONLY = bytes(c if chr(c).isalnum() or c in b"_$" or c > 127 else 32 for c in range(256))
_STD = re.compile(rb"\bstd\s*::\s*\Z")
_CLOSERS = {b"(": b")", b"[": b"]", b"{": b"}"}
_PAIRS = {one: re.compile(b"[%b]" % re.escape(one + other)) for one, other in _CLOSERS.items()}
_LONGEST_CALL = 4000


class Token(NamedTuple):
    text: bytes
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def is_word(self) -> bool:
        return bool(self.text[:1].translate(_WORDS_ONLY).strip())


class Directive(NamedTuple):
    keyword: bytes
    start: int
    rest: int
    """Where the text after the keyword starts."""
    end: int


def words_of(text: bytes) -> set[bytes]:
    return set(text.translate(_WORDS_ONLY).split())


def _blank(match: re.Match[bytes]) -> bytes:
    text = match[0]
    if text[:1] in b"\"'":
        return text[:1] + b" " * (len(text) - 2) + text[:1]
    return b" " * len(text)


class SourceText:
    def __init__(self, path: str, data: bytes) -> None:
        self.path = path
        self.data = data

    @cached_property
    def lines(self) -> bytes:
        """The same offsets, with an LF at the end of every line."""
        return with_lf_ends(self.data)

    @cached_property
    def code(self) -> bytes:
        """The same offsets, with comments, line splices and the insides of literals blanked."""
        return _NOT_CODE.sub(_blank, self.lines)

    @cached_property
    def words(self) -> set[bytes]:
        return words_of(self.code)

    @cached_property
    def directives(self) -> list[Directive]:
        code, found = self.code, []
        position = code.find(b"#")
        while position >= 0:
            match = _DIRECTIVE.match(code, code.rfind(b"\n", 0, position) + 1)
            if match:
                found.append(Directive(match[1], match.start(), match.start(2), match.end()))
            position = code.find(b"#", match.end() if match else position + 1)
        return found

    def directive_at(self, offset: int) -> Directive | None:
        index = bisect_right(self.directives, offset, key=lambda d: d.start) - 1
        found = self.directives[index] if index >= 0 else None
        return found if found and offset < found.end else None

    def directives_in(self, start: int, end: int) -> list[Directive]:
        first = bisect_left(self.directives, start, key=lambda d: d.start)
        return self.directives[first : bisect_left(self.directives, end, key=lambda d: d.start)]

    def line_start(self, offset: int) -> int:
        return self.lines.rfind(b"\n", 0, offset) + 1

    def line_end(self, offset: int) -> int:
        """Where the line's terminator starts, past any comment that begins on it."""
        end = self.code.find(b"\n", offset)
        end = len(self.code) if end < 0 else end
        return end - 1 if self.code[end - 1 : end] == b"\r" else end

    def position(self, offset: int) -> tuple[int, int]:
        line = bisect_right(self._line_starts, offset)
        return line, offset - self._line_starts[line - 1] + 1

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer(b"\n", self.lines))]

    @cached_property
    def has_markers(self) -> bool:
        return b"memshift:" in self.data

    def tokens(self, start: int, end: int | None = None) -> Iterator[Token]:
        """Tokens from `start`. Those that start in a directive end with it."""
        if end is None:
            directive = self.directive_at(start)
            end = directive.end if directive else len(self.code)
        return (Token(m[0], m.start()) for m in _TOKEN.finditer(self.code, start, end))

    def token_at(self, offset: int) -> Token:
        """The first token at or after `offset`; an empty one if there is none."""
        match = _TOKEN.search(self.code, offset)
        if match and (match.start() == offset or not self._ends_directive(offset, match.start())):
            return Token(match[0], match.start())
        return Token(b"", offset)

    def _ends_directive(self, start: int, end: int) -> bool:
        directive = self.directive_at(start) if self.code[start:end].strip(b" \t") else None
        return directive is not None and directive.end <= end

    def token_before(self, offset: int) -> Token:
        end = offset
        while end and self.code[end - 1 : end].isspace():
            end -= 1
        start = max(0, end - 200)
        start = max(start, self.code.rfind(b" ", start, end), self.code.rfind(b"\n", start, end))
        last = _TOKEN.findall(self.code, start, end)[-1:]
        return Token(last[0], end - len(last[0])) if last else Token(b"", 0)

    def start_with_std(self, offset: int) -> int:
        """Where a name starts if its `std::` is counted in."""
        found = _STD.search(self.code, max(0, offset - 40), offset)
        return found.start() if found else offset

    def closing(self, opener: Token) -> Token | None:
        directive, depth = self.directive_at(opener.start), 0
        end = directive.end if directive else len(self.code)
        for match in _PAIRS[opener.text].finditer(self.code, opener.start, end):
            depth += 1 if match[0] == opener.text else -1
            if depth == 0:
                return Token(match[0], match.start())
        return None

    def end_of_calls(self, start: int) -> int:
        """Where a name ends, with each list of arguments that follows it."""
        end = self.token_at(start).end
        while (after := self.token_at(end)).text == b"(" and (closer := self.closing(after)):
            end = closer.end
        return end

    def arguments(self, opener: Token) -> list[tuple[int, int]]:
        """The span of each argument in the parentheses that `opener` opens."""
        spans, depth, start = [], 0, opener.end
        for token in self.tokens(opener.start):
            depth += (token.text == b"(") - (token.text == b")")
            if depth == 0 or (depth == 1 and token.text == b","):
                spans.append((start, token.start))
                start = token.end
            if depth == 0:
                return spans
        return []

    def enclosing_calls(self, offset: int) -> Iterator[Token]:
        """The word before each parenthesis that is open at `offset`, innermost first."""
        offsets, open_after = self._parentheses
        index = bisect_left(offsets, offset) - 1
        while (index := open_after[index]) and offset - offsets[index] < _LONGEST_CALL:
            if (word := self.token_before(offsets[index])).is_word:
                yield word
            index -= 1

    @cached_property
    def _parentheses(self) -> tuple[list[int], list[int]]:
        """The offset of each, and the index of the one that is open after it. 0 stands for none."""
        offsets, open_after, stack = [-1], [0], [0]
        for match in _PAIRS[b"("].finditer(self.code):
            if match[0] == b"(":
                stack.append(len(offsets))
            elif len(stack) > 1:
                stack.pop()
            offsets.append(match.start())
            open_after.append(stack[-1])
        return offsets, open_after

    def unary_end(self, start: int) -> int | None:
        """Where the unary expression that starts at `start` ends."""
        token = self.token_at(start)
        while token.text in (b"*", b"&", b"-", b"+", b"!", b"~", b"++", b"--"):
            token = self.token_at(token.end)
        last = self.closing(token) if token.text == b"(" else token
        if last is None or not (token.is_word or token.text == b"("):
            return None
        while last is not None:
            following = self.token_at(last.end)
            if following.text in _CLOSERS:
                last = self.closing(following)
            elif following.text in (b"->", b"."):
                last = self.token_at(following.end)
            elif following.text in (b"++", b"--") or (last.text == b")" and following.is_word):
                last = following
            else:
                return last.end
        return None

    def occurrences(self, word: bytes, start: int = 0, end: int | None = None) -> Iterator[int]:
        code = self.code
        position = code.find(word, start, end)
        while position >= 0:
            after = position + len(word)
            around = code[position - 1 : position] if position else b""
            if not (around + code[after : after + 1]).translate(_WORDS_ONLY).strip():
                yield position
            position = code.find(word, after, end)

    @cached_property
    def comments(self) -> list[tuple[int, int]]:
        found = _COMMENT_OR_LITERAL.finditer(self.lines)
        return [match.span() for match in found if match[0].startswith(b"/")]

    def in_comment(self, offset: int) -> bool:
        index = bisect_right(self.comments, offset, key=lambda span: span[0]) - 1
        return index >= 0 and offset < self.comments[index][1]

    def marker_for(self, word: bytes, offset: int) -> int | None:
        """Where a comment says `memshift: WORD`, on this line or alone on the line above."""
        if not self.has_markers:
            return None
        start = self.line_start(offset)
        above = self.line_start(max(0, start - 1))
        if not self.code[above:start].strip():
            start = above
        pattern = re.compile(rb"memshift:\s*%b\b" % word)
        found = pattern.finditer(self.data, start, self.line_end(offset))
        return next((each.start() for each in found if self.in_comment(each.start())), None)

    def kept(self, offset: int) -> bool:
        return self.marker_for(b"keep", offset) is not None
