"""What the IR leaves to the text: the token at a site, and the characters of a string."""

from collections.abc import Sequence

from memshift.core.sites import Site
from memshift.ir import ops
from memshift.transforms.device.builds.definitions import may_be_given
from memshift.transforms.device.c_strings import string_value
from memshift.transforms.device.constants import meaning_of
from memshift.transforms.device.corpus import Corpus
from memshift.transforms.device.outline import outline_of, routine_of
from memshift.transforms.device.piece import Piece
from memshift.transforms.device.syntax import (
    declaration_of,
    postfix_end,
    statement_start,
    type_before,
    type_words,
)
from memshift.transforms.device.tokens import NOTHING, Token, texts


class Spelling:
    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus

    def token_at(self, site: Site) -> Token:
        """For a macro's body, the macro's use."""
        if site.path not in self._corpus.tree:
            return NOTHING
        return self._corpus.file(site.path).derived(_by_offset).get(site.offset, NOTHING)

    def is_assignment(self, site: Site) -> bool:
        token = self.token_at(site)
        return b"=" in (token.text, postfix_end(token).next.text)

    def constant_behind(self, c_str: ops.Call) -> str:
        """The `name` of `name.c_str()`, if it is declared const."""
        token = self.token_at(c_str.site)
        is_plain = token.next.next.text == b"c_str" and b"const" in type_words(token)
        return token.label if is_plain else ""

    def text_of(self, op: ops.Text | ops.Local | ops.Global) -> bytes | None:
        """Of a literal, or of a constant or a temporary that one initializes."""
        token = self.token_at(Site.at(op.site.spelled_path, op.site.spelled_offset))
        if may_vary(self._corpus, self.token_at(op.site)):
            return None
        if not isinstance(op, ops.Text) and token.is_name:
            # A temporary has the site of its expression's first token.
            name = op.name if isinstance(op, ops.Local) else op.symbol.name
            is_alone = name.rpartition("::")[2] == token.label or token.next.text in (b",", b")")
            is_constant = is_alone and _is_constant(declaration_of(token))
            token = next(iter(meaning_of(self._corpus, token) if is_constant else ()), NOTHING)
        parts = []
        while token.text[:1] == b'"':
            parts.append(string_value(token.spelling))
            token = token.next
        text = b"".join(parts)
        is_whole = (
            len(text) + 1 == op.size
            if isinstance(op, ops.Text)
            else token.text in (b",", b")", b";")
        )
        return text if parts and is_whole else None


def _is_constant(declaration: Token) -> bool:
    """Another file may assign to a global pointer, and a constructor give a member any value."""
    words = texts(type_before(declaration)) if declaration else []
    if b"const" not in words or routine_of(declaration):
        return b"const" in words
    scope = declaration.parent
    head = texts(statement_start(scope).through(scope)) if scope else []
    is_member = not {b"struct", b"class"}.isdisjoint(head) and b"static" not in words
    return not is_member and (b"*" not in words or words[-1] == b"const" or b"static" in words)


def expanded(corpus: Corpus, tokens: Sequence[Token]) -> list[Token]:
    """These, and the bodies of the macros that they use."""
    found, seen = list(tokens), set()
    for token in found:
        if token.is_name and token.text not in seen:
            seen.add(token.text)
            for macro in corpus.macros(token):
                found += macro.body
    return found


def may_vary(corpus: Corpus, name: Token) -> bool:
    """The engine reads a macro's other definitions only where they handle pointers."""
    macros = corpus.macros(name) if name.is_name else []
    return len(macros) > 1 or may_be_given(corpus, macros)


def _by_offset(piece: Piece) -> dict[int, Token]:
    return {token.start: token for tokens in outline_of(piece).named.values() for token in tokens}
