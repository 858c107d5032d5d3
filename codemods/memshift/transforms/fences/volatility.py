"""Which names lead to volatile memory: through macros, typedefs and members."""

from collections.abc import Iterator
from dataclasses import dataclass

from memshift.transforms.device.builds.definitions import names_given
from memshift.transforms.device.corpus import Corpus
from memshift.transforms.device.outline import routine_of
from memshift.transforms.device.piece import Piece
from memshift.transforms.device.syntax import (
    GLOBAL,
    LOCAL,
    declaration_of,
    statement_end,
    statement_start,
    type_before,
)
from memshift.transforms.device.tokens import Token, texts

_INDIRECT = frozenset({b"*", b"&", b"__device__", b"__managed__", *GLOBAL})


@dataclass(frozen=True)
class Volatility:
    """As one piece sees it."""

    words: frozenset[bytes]
    """`volatile`, and the macros and types that have it."""
    outer: dict[bytes, set[bytes]]
    """The members and globals that are declared with one, each with the words of its type."""

    def type_of(self, name: Token) -> set[bytes]:
        """Empty unless it is volatile, in memory that other work-groups can see."""
        is_member = name.previous.text in (b".", b"->")
        declaration = None if is_member else declaration_of(name)
        if declaration and routine_of(declaration):
            words, written = _words_of(declaration), set(texts(type_before(declaration)))
            if words.isdisjoint(self.words) or written.isdisjoint({*_INDIRECT, *self.aliases}):
                return set()
        else:
            words = self.outer.get(name.text, set())
        return words if LOCAL.isdisjoint(words) else set()

    @property
    def aliases(self) -> frozenset[bytes]:
        """They may hide a pointer too."""
        return self.words - {b"volatile"}


def volatility_in(corpus: Corpus, piece: Piece) -> Volatility:
    words = [b"volatile", *names_given(corpus, b"volatile")]
    outer: dict[bytes, set[bytes]] = {}
    for word in words:
        for token in corpus.mentions(word, corpus.visible(piece)):
            words += {alias.text for alias in _aliases(token)} - set(words)
            if token.parent.text != b"(" and not routine_of(token):
                for name in filter(type_before, _statement(token)):
                    outer.setdefault(name.text, set()).update(_words_of(name))
    return Volatility(frozenset(words), outer)


def subscripts(name: Token) -> int:
    return 1 + subscripts(name.next.partner) if name.next.text == b"[" else 0


def _words_of(declaration: Token) -> set[bytes]:
    """With one more, which has a star for each pointer or array on the way to an element."""
    words = texts(type_before(declaration))
    return {*words, b"*" * (words.count(b"*") + subscripts(declaration))}


def _statement(token: Token) -> list[Token]:
    """Less what stands in its brackets."""
    first = statement_start(token)
    return [each for each in first.through(statement_end(first)) if each.parent is token.parent]


def _aliases(word: Token) -> Iterator[Token]:
    """The macro or the type that a word of a type helps to define."""
    routine = routine_of(word)
    if routine and routine.is_macro:
        if all(token.is_name or token.text == b"*" for token in routine.body):
            yield routine.name
        return
    statement = _statement(word)
    if b"typedef" in texts(statement):
        yield from (t for t in statement if t.is_name and t.next.text in (b";", b",", b"["))
    elif b"using" in texts(statement):
        yield from (token for token in statement if token.next.text == b"=")
