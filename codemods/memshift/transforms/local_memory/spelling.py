"""What the IR leaves to the text: the token at a site, and the characters of a string."""

from memshift.core.sites import Site
from memshift.ir import ops
from memshift.transforms.device.builds.definitions import is_default
from memshift.transforms.device.c_strings import string_value
from memshift.transforms.device.constants import meaning_of
from memshift.transforms.device.corpus import Corpus
from memshift.transforms.device.outline import outline_of
from memshift.transforms.device.piece import Piece
from memshift.transforms.device.syntax import postfix_end, type_words
from memshift.transforms.device.tokens import NOTHING, Token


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

    def text_of(self, op: ops.Text | ops.Local | ops.Global) -> bytes | None:
        """Of a literal, or of a constant array that one initializes."""
        token = self.token_at(Site.at(op.site.spelled_path, op.site.spelled_offset))
        if may_vary(self._corpus, self.token_at(op.site)):
            return None
        if not isinstance(op, ops.Text):
            is_constant = token and b"const" in type_words(token)
            token = next(iter(meaning_of(self._corpus, token) if is_constant else ()), NOTHING)
        parts = []
        while token.text[:1] == b'"':
            parts.append(string_value(token.spelling))
            token = token.next
        text = b"".join(parts)
        is_whole = len(text) + 1 == op.size if isinstance(op, ops.Text) else not token.is_name
        return text if parts and is_whole else None


def may_vary(corpus: Corpus, name: Token) -> bool:
    """The engine reads a macro's other definitions only where they handle pointers."""
    macros = corpus.macros(name) if name.is_name else []
    return len(macros) > 1 or any(map(is_default, macros))


def _by_offset(piece: Piece) -> dict[int, Token]:
    return {token.start: token for tokens in outline_of(piece).named.values() for token in tokens}
