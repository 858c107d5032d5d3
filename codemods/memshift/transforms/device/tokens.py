"""Tokens that know their neighbours and their brackets."""

import re
from collections.abc import Iterable, Iterator, Sequence

from memshift.csource.text import Directive
from memshift.transforms.device.piece import Piece

_TOKEN = re.compile(
    rb"""[\w$\x80-\xff]+|" *"|' *'|::|->|\#\#|\+\+|--|&&|\|\||<<<|>>>"""
    rb"""|<<=?|>>=?|[-+*/%&|^<>=!]=|\S"""
)
_WORD = re.compile(rb"[A-Za-z_$\x80-\xff]")
_CLOSERS = {b")": b"(", b"]": b"[", b"}": b"{"}
_OPENERS = frozenset(_CLOSERS.values())


class Token:
    """Past either end of the code, or of a macro's body, lies a token that is false."""

    __slots__ = ("end", "next", "parent", "partner", "piece", "previous", "start", "text")
    piece: Piece
    previous: "Token"
    next: "Token"
    partner: "Token"
    """The other bracket of a pair."""
    parent: "Token"
    """The bracket that is open here."""

    def __init__(self, text: bytes, start: int, nothing: "Token | None" = None) -> None:
        self.text = text
        self.start = start
        self.end = start + len(text)
        self.previous = self.next = self.partner = self.parent = (
            self if nothing is None else nothing
        )

    def __bool__(self) -> bool:
        return bool(self.text)

    @property
    def is_name(self) -> bool:
        return _WORD.match(self.text) is not None

    @property
    def spelling(self) -> bytes:
        """As written: `text` has the inside of a literal blanked."""
        return self.piece.text.data[self.start : self.end]

    @property
    def label(self) -> str:
        return self.text.decode(errors="surrogateescape")

    def through(self, last: "Token") -> Iterator["Token"]:
        token = self
        while token and token.start <= last.start:
            yield token
            token = token.next

    def ancestors(self) -> Iterator["Token"]:
        token = self.parent
        while token:
            yield token
            token = token.parent

    def inside(self) -> list["Token"]:
        """What stands between this bracket and its partner."""
        return list(self.next.through(self.partner))[:-1]

    def items(self) -> list[list["Token"]]:
        """The same, split at its own commas."""
        items: list[list[Token]] = [[]]
        for token in self.inside():
            if token.text == b"," and token.parent is self:
                items.append([])
            else:
                items[-1].append(token)
        return items if items != [[]] else []


NOTHING = Token(b"", -1)


def texts(tokens: Iterable[Token]) -> list[bytes]:
    return [token.text for token in tokens]


def written(tokens: Sequence[Token]) -> bytes:
    """The source of a run of tokens, on one line and without comments."""
    return b"".join(
        b" " * (index > 0 and token.start > tokens[index - 1].end) + token.spelling
        for index, token in enumerate(tokens)
    )


def link(piece: Piece, start: int, end: int, directives: Sequence[Directive] = ()) -> list[Token]:
    """The tokens between two offsets, less those of `directives`.

    Each branch of an `#if` starts with the brackets that were open at the `#if`.
    """
    tokens: list[Token] = []
    brackets = _Brackets()
    for directive in (*directives, Directive(b"", end, end, end)):
        for match in _TOKEN.finditer(piece.text.code, start, directive.start):
            token = Token(match[0], match.start(), NOTHING)
            token.piece = piece
            if tokens:
                token.previous, tokens[-1].next = tokens[-1], token
            brackets.take(token)
            tokens.append(token)
        brackets.cross(directive.keyword)
        start = directive.end
    return tokens


class _Brackets:
    def __init__(self) -> None:
        self._open: list[Token] = []
        self._groups: list[list[list[Token]]] = []
        """For each open `#if`: what was open before it, then after each finished branch."""
        self._twins: dict[Token, list[Token]] = {}

    def take(self, token: Token) -> None:
        if token.text in _CLOSERS and self._open and self._open[-1].text == _CLOSERS[token.text]:
            token.partner = self._open.pop()
            for opener in (token.partner, *self._twins.get(token.partner, ())):
                opener.partner = token
        token.parent = self._open[-1] if self._open else NOTHING
        if token.text in _OPENERS:
            self._open.append(token)

    def cross(self, keyword: bytes) -> None:
        if keyword.startswith(b"if"):
            self._groups.append([list(self._open)])
        elif self._groups and keyword.startswith(b"el"):
            self._groups[-1].append(self._open)
            self._open = list(self._groups[-1][0])
        elif self._groups and keyword == b"endif":
            for left_open in self._groups.pop()[1:]:
                for kept, twin in zip(self._open, left_open, strict=False):
                    if kept is not twin:
                        self._twins.setdefault(kept, []).extend([twin, *self._twins.get(twin, ())])
