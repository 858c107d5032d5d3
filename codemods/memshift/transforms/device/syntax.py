"""Calls, statements and declarations, as far as tokens show them."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import cache

from memshift.transforms.device.outline import outline_of, routine_of
from memshift.transforms.device.piece import Piece
from memshift.transforms.device.tokens import NOTHING, Token, texts

_BEFORE_EXPRESSION = frozenset(
    {b"return", b"else", b"do", b"case", b"goto", b"sizeof", b"throw", b"delete", b"new"}
)
_HEADS = frozenset({b"if", b"for", b"while", b"switch"})
_BOUNDS = (b";", b"{", b"}")
_ASSIGNMENTS = frozenset(
    {b"=", b"+=", b"-=", b"*=", b"/=", b"%=", b"&=", b"|=", b"^=", b"<<=", b">>=", b"++", b"--"}
)
_NAMED_CASTS = frozenset({b"reinterpret_cast", b"static_cast", b"const_cast"})
LOCAL = frozenset({b"local", b"__local", b"__shared__"})
GLOBAL = frozenset({b"global", b"__global"})


def opener_after(name: Token) -> Token:
    """The parenthesis of a call, past any template arguments and launch configuration."""
    token = name.next
    if token.text == b"<":
        depth = 0
        while token.text not in (b"", *_BOUNDS):
            depth += {b"<": 1, b">": -1, b">>": -2}.get(token.text, 0)
            token = token.next
            if depth <= 0:
                break
    if token.text == b"<<<":
        while token and token.previous.text != b">>>":
            token = token.next
    return token if token.text == b"(" and token.partner else NOTHING


def call_around(token: Token) -> tuple[Token, int]:
    """The name before the parentheses that directly hold a token, and which argument it is in."""
    opener = token.parent
    if opener.text != b"(":
        return NOTHING, 0
    commas = (t for t in opener.through(token) if t.text == b"," and t.parent is opener)
    return opener.previous, sum(1 for _ in commas)


def without_casts(tokens: Sequence[Token]) -> list[Token]:
    """An expression less its outer parentheses and leading casts."""
    rest = list(tokens)
    while rest:
        if rest[0].text in _NAMED_CASTS and opener_after(rest[0]).partner is rest[-1]:
            rest = rest[-1].partner.inside()
        elif rest[0].text == b"(" and rest[0].partner is rest[-1]:
            rest = rest[1:-1]
        elif is_cast(rest[0]):
            rest = rest[len(rest[0].inside()) + 2 :]
        else:
            break
    return rest


def is_cast(opener: Token) -> bool:
    if opener.text != b"(" or not opener.partner:
        return False
    if opener.previous.is_name and opener.previous.text not in _BEFORE_EXPRESSION - {b"sizeof"}:
        return False
    inside, following = opener.inside(), opener.partner.next
    if not inside or not all(token.is_name or token.text == b"*" for token in inside):
        return False
    operand_follows = following.text[:1].isalnum() or following.text[:1] in (b"_", b"(", b'"')
    return inside[-1].text == b"*" or (operand_follows and b"*" not in texts(inside))


def base_name(tokens: Sequence[Token]) -> Token:
    """`flags` in `(volatile int *)&flags[i]`."""
    rest = without_casts(tokens)
    while rest and rest[0].text in (b"&", b"*"):
        rest = without_casts(rest[1:])
    if rest and rest[0].text == b"(":
        return base_name(rest[0].inside())
    return rest[0] if rest and rest[0].is_name else NOTHING


def postfix_end(name: Token) -> Token:
    """The last token of `name[i].member`."""
    while True:
        if name.next.text == b"[" and name.next.partner:
            name = name.next.partner
        elif name.next.text in (b".", b"->"):
            name = name.next.next
        else:
            return name


def is_written(name: Token) -> bool:
    """Whether the name, or what it leads to, is assigned here."""
    last = postfix_end(name)
    while last.next.text == b")" and last.next.partner.previous.text not in _HEADS:
        last = postfix_end(last.next)
    return last.next.text in _ASSIGNMENTS or name.previous.text in (b"++", b"--")


def statement_start(token: Token) -> Token:
    """The first token of the statement of a block that holds a token, with any `if` or label."""
    while token.parent.text in (b"(", b"[") or _is_initializer(token.parent):
        token = token.parent
    token = token.partner if token.text in (b")", b"]") and token.partner else token
    while token.previous.text not in (b"", *_BOUNDS) or _is_initializer(token.previous.partner):
        token = token.previous.partner or token.previous
    return token


def _is_initializer(brace: Token) -> bool:
    return brace.text == b"{" and (brace.previous.text == b"=" or _is_initializer(brace.parent))


def statement_end(token: Token) -> Token:
    """The semicolon, or closing brace, of the statement that starts at a token."""
    while token and token.text not in (b";", b"}"):
        is_block = token.text == b"{" and not _is_initializer(token)
        token = token.partner if token.text in (b"(", b"[", b"{") else token
        if is_block:
            break
        token = token.next
    return token


def expression_from(first: Token) -> list[Token]:
    """Up to the comma, semicolon or bracket that ends it."""
    found, token = [], first
    while token and (token.parent is not first.parent or token.text not in (b",", b";")):
        if token is first.parent.partner:
            break
        found.append(token)
        token = token.next
    return found


def opens_statement(token: Token) -> bool:
    """Whether it starts a statement of a block under any `#if`, rather than the body of an `if`."""
    if token.parent.text != b"{":
        return False
    return all(_ends_statement(before) for before in _predecessors(token))


def _ends_statement(token: Token) -> bool:
    if token.text == b":":
        first = statement_start(token)
        return first.text in (b"case", b"default") or first.next is token
    return token.text in _BOUNDS


def _predecessors(token: Token) -> Iterator[Token]:
    """The tokens that could come just before it. Errs towards too many."""
    piece, before = token.piece, token.previous
    yield before
    crossed = piece.text.directives_in(before.end, token.start)
    if not before or not any(d.keyword.startswith((b"el", b"endif")) for d in crossed):
        return
    shared = piece.branches_at(token.start)
    while (
        before and piece.branches_at(before.start) != shared[: len(piece.branches_at(before.start))]
    ):
        if piece.text.directives_in(before.previous.end, before.start):
            yield before.previous
        before = before.previous


def type_before(name: Token) -> list[Token]:
    """The type, if the name is being declared here. Otherwise nothing."""
    if name.next.text not in (b"=", b";", b",", b")", b"[", b"(", b"{", b"__attribute__"):
        return []
    found: list[Token] = []
    token, depth = name.previous, 0
    while token.is_name or token.text in (b"*", b"&", b"::", b">") or depth:
        if token.text in (b"", *_BOUNDS):
            return []
        depth += (token.text == b">") - (token.text == b"<")
        found.insert(0, token)
        token = token.previous
    routine = routine_of(name)
    if name.parent.text == b"(" and name.parent.previous.text not in (b"for", b"^"):
        is_parameter = routine and not routine.is_macro and name.parent is routine.opener
        return found if is_parameter or not routine else []
    if token.text == b"," and not any(each.is_name for each in found):
        return _shared_type(token, found)
    if token.text not in (b"", b"(", b",", b":", *_BOUNDS) or not found or not found[0].is_name:
        return []
    return [] if found[0].text in _BEFORE_EXPRESSION or found[-1].text == b"::" else found


def _shared_type(comma: Token, stars: list[Token]) -> list[Token]:
    """For `b` in `int a, *b;`."""
    token = statement_start(comma)
    if token.parent is not comma.parent:
        return []
    while token.next.is_name or token.next.text == b"*":
        token = token.next
    specifiers = (
        [each for each in type_before(token) if each.is_name] if token.end <= comma.start else []
    )
    return specifiers and specifiers + stars


def declaration_of(use: Token) -> Token:
    """The declaration in the same piece that a name refers to."""
    routine = routine_of(use)
    scopes = {NOTHING, *use.ancestors(), *([routine.opener] if routine else [])}
    declared = use.piece.derived(_declarations)(use.text)
    for index in range(bisect_right(declared, use.start, key=lambda token: token.start), 0, -1):
        token = declared[index - 1]
        # The parameters of a `for` or of a block literal reach into the body that follows.
        if token.parent in scopes or token.parent.partner.next in scopes - {NOTHING}:
            return token
    return NOTHING


def _declarations(piece: Piece) -> Callable[[bytes], list[Token]]:
    named = outline_of(piece).named
    return cache(
        lambda name: sorted(filter(type_before, named.get(name, ())), key=lambda t: t.start)
    )


def type_words(use: Token) -> set[bytes]:
    declaration = declaration_of(use) if use else NOTHING
    return set(texts(type_before(declaration))) if declaration else set()
