"""The functions and macros of a piece."""

import re
from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from memshift.transforms.device.piece import Piece
from memshift.transforms.device.tokens import NOTHING, Token, link

_DEFINE = re.compile(rb"\s*\w+(\([^)]*\))?")
_ATTRIBUTES = frozenset(
    {b"__attribute__", b"__attribute", b"__launch_bounds__", b"noexcept", b"throw", b"alignas"}
)
_NO_FUNCTION = frozenset(
    {b"", b";", b"{", b"}", b"=", b",", b"(", b"struct", b"class", b"union", b"enum", b"namespace"}
    | {b"extern"}
)
_CONTROL = frozenset({b"if", b"for", b"while", b"switch"})
_KERNEL_WORDS = frozenset({b"kernel", b"__kernel", b"__global__"})


@dataclass(frozen=True, eq=False)
class Routine:
    """A function or a macro."""

    name: Token
    opener: Token
    """Of its parameters. False for a macro that takes none."""
    first: Token
    last: Token
    """The ends of its body: a function's braces."""
    is_macro: bool = False

    @cached_property
    def body(self) -> list[Token]:
        return list(self.first.through(self.last))

    @cached_property
    def parameters(self) -> list[list[Token]]:
        return self.opener.items() if self.opener else []

    @cached_property
    def parameter_names(self) -> list[bytes]:
        return [declared_name(parameter).text for parameter in self.parameters]

    @cached_property
    def qualifiers(self) -> frozenset[bytes]:
        """The words before a function's name."""
        words, token = set(), self.name.previous
        while not self.is_macro and token.text not in (b"", b";", b"{", b"}"):
            words.add(token.text)
            token = token.previous
        return frozenset(words)

    @property
    def is_kernel(self) -> bool:
        return not self.qualifiers.isdisjoint(_KERNEL_WORDS)


def declared_name(parameter: list[Token]) -> Token:
    name = NOTHING
    for token in parameter:
        if token.text == b"=":
            break
        if token.is_name and token.parent is parameter[0].parent and token.text not in _ATTRIBUTES:
            name = token
    return name


class Outline:
    def __init__(self, piece: Piece) -> None:
        text = piece.text
        self.tokens = link(piece, 0, len(text.data), text.directives)
        """Those outside directives."""
        self.functions = _functions(self.tokens)
        self.macros: list[Routine] = []
        for directive in text.directives:
            head = _DEFINE.match(text.code, directive.rest, directive.end)
            if directive.keyword == b"define" and head:
                name = link(piece, directive.rest, head.end())[0]
                body = link(piece, head.end(), directive.end) or [NOTHING]
                self.macros.append(Routine(name, name.next, body[0], body[-1], is_macro=True))
        self.named: dict[bytes, list[Token]] = defaultdict(list)
        """Every token of code and of macro bodies, by its text."""
        for tokens in (self.tokens, *(macro.body for macro in self.macros)):
            for token in tokens:
                self.named[token.text].append(token)
        self.routines: dict[bytes, list[Routine]] = defaultdict(list)
        for routine in (*self.functions, *self.macros):
            self.routines[routine.name.text].append(routine)

    def routine_at(self, offset: int) -> Routine | None:
        """The macro, or else the function, whose parameters or body hold an offset."""
        for routines in (self.macros, self.functions):
            index = bisect_right(routines, offset, key=lambda routine: routine.name.end) - 1
            if index >= 0 and offset < routines[index].last.end:
                return routines[index]
        return None


def outline_of(piece: Piece) -> Outline:
    return piece.derived(Outline)


def routine_of(token: Token) -> Routine | None:
    return outline_of(token.piece).routine_at(token.start)


def _functions(tokens: list[Token]) -> list[Routine]:
    found: list[Routine] = []
    bodies: set[Token] = set()
    for brace in tokens:
        if brace.text == b"{" and brace.partner and bodies.isdisjoint(brace.ancestors()):
            opener = _parameters_before(brace)
            if opener and opener.previous.text not in _CONTROL:
                found.append(Routine(_name_before(opener), opener, brace, brace.partner))
                bodies.add(brace)
    return [function for function in found if function.name]


def _parameters_before(brace: Token) -> Token:
    token, initializer = brace.previous, NOTHING
    while token.text not in _NO_FUNCTION:
        if token.text == b")":
            opener, word = token.partner, token.partner.previous
            if word.previous.text in (b",", b":") and word.is_name:
                token, initializer = word.previous, opener
            elif word.text in _ATTRIBUTES:
                token = word
            else:
                return opener
        token = token.previous
    return initializer  # it was a constructor after `public:`


def _name_before(opener: Token) -> Token:
    token = opener.previous
    if token.text == b">":
        while token and token.text != b"<":
            token = token.previous
        return token.previous
    return token.partner.previous if token.text == b")" else token
