"""Where a host's variable gets its text or its number from."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from memshift.transforms.device.corpus import Corpus
from memshift.transforms.device.outline import routine_of
from memshift.transforms.device.syntax import (
    declaration_of,
    expression_from,
)
from memshift.transforms.device.tokens import Token

_REPLACING = (b"assign", b"clear", b"erase", b"replace", b"resize", b"swap")
_FILLS = re.compile(rb"printf|cat|cpy")


class Write(NamedTuple):
    name: Token
    value: list[Token]
    replaces: bool
    """Rather than appends."""


def is_parameter(name: Token) -> bool:
    routine = routine_of(name)
    return bool(name.is_name and routine and name.text in routine.parameter_names)


def mentions_of(corpus: Corpus, name: Token) -> list[Token]:
    """Of the same variable. A member or a global goes by its name, in all that its file sees."""
    declaration = declaration_of(name)
    if declaration and (routine := routine_of(declaration)):
        tokens = corpus.mentions(name.text, [name.piece])
        tokens = [token for token in tokens if declaration.start <= token.start < routine.last.end]
        return [token for token in tokens if declaration_of(token) is declaration]
    pieces = map(corpus.file, sorted(corpus.tree.included_by(name.piece.path)))
    tokens = corpus.mentions(name.text, pieces)
    return [t for t in tokens if not ((other := declaration_of(t)) and routine_of(other))]


def writes_of(corpus: Corpus, name: Token) -> Iterator[Write]:
    for token in mentions_of(corpus, name):
        following = token.next
        while following.text == b"[" and following.partner:
            following = following.partner.next
        callee = token.parent.previous.text
        if token.previous.text == b"(" and _FILLS.search(callee):
            yield Write(token, token.parent.inside()[1:], b"cat" not in callee)
        elif following.text in (b"(", b"{"):
            yield Write(token, following.inside(), True)
        elif following.text == b"=":
            yield Write(token, expression_from(following.next), True)
        elif following.text in (b"+=", b"<<"):
            yield Write(token, expression_from(following.next), False)
        elif following.text == b"." and following.next.text in (b"append", *_REPLACING):
            yield Write(
                token, expression_from(following.next.next), following.next.text in _REPLACING
            )


def feeding(corpus: Corpus, expression: Sequence[Token]) -> list[Token]:
    """Its tokens, and those of the statements and macros that give its names their values."""
    found = dict.fromkeys(expression)
    pending = [token for token in expression if token.is_name]
    seen: set[bytes] = set()
    while pending:
        name = pending.pop()
        if name.text in seen or name.next.text == b"(" or name.previous.text in (b".", b"->"):
            continue
        seen.add(name.text)
        fresh = [token for macro in corpus.macros(name) for token in macro.body]
        for write in writes_of(corpus, name):
            is_local = write.name.piece is name.piece and routine_of(write.name) is routine_of(name)
            fresh += [] if is_local and write.name.start > name.start else write.value
        found |= dict.fromkeys(fresh)
        pending += (token for token in fresh if token.is_name)
    return list(found)
