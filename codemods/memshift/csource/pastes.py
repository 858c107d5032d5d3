"""The uses of macros that could put a word together with `##`."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Set
from functools import cache, cached_property

from memshift.csource.text import SourceText, words_of
from memshift.csource.tree import SourceTree

_Use = tuple[str, int, bytes]
"""Where it is, and the macro's name."""
_Pieces = frozenset[bytes]
"""The words that an expansion has to work with."""


class Pastes:
    def __init__(self, tree: SourceTree, find: Callable[[bytes], Iterator[tuple[str, int]]]):
        """`find` gives the places at which a name is written."""
        self._tree, self._find = tree, find
        self._brought_by = cache(self._words_in_expansion)

    def of(self, word: bytes) -> Iterator[tuple[str, int]]:
        firsts = (word[:end] for end in range(1, len(word)))
        starting = set().union(*(self._by_piece.get(first, ()) for first in firsts))
        if starting and not word[-1:].isdigit():
            lasts = (word[start:] for start in range(len(word)))
            starting = set().union(*(starting & self._by_piece.get(each, set()) for each in lasts))
        uses = [use for each in starting if _is_made_of(word, each) for use in self._uses[each]]
        macros = self._tree.macros
        pasting = macros.leading_to(macros.pasting([word])) if uses else ()
        return ((path, offset) for path, offset, name in uses if name in pasting)

    @cached_property
    def _uses(self) -> dict[_Pieces, list[_Use]]:
        found, macros = defaultdict(list), self._tree.macros
        for name in macros.leading_to(macros.that_paste):
            for path, offset in self._find(name):
                written = words_of(_use_at(self._tree[path], offset, name))
                pieces = frozenset(written).union(*map(self._brought_by, written))
                found[pieces].append((path, offset, name))
        return found

    @cached_property
    def _by_piece(self) -> dict[bytes, set[_Pieces]]:
        found = defaultdict(set)
        for pieces in self._uses:
            for piece in pieces:
                found[piece].add(pieces)
        return found

    def _words_in_expansion(self, name: bytes) -> frozenset[bytes]:
        return frozenset().union(*(m.words for m in self._tree.macros.reachable_from(name)))


def _use_at(text: SourceText, offset: int, name: bytes) -> bytes:
    """With its arguments. One that is only named gets them from the macro that it is given to."""
    if text.token_at(offset + len(name)).text in (b",", b")"):
        offset = next((outer.start for outer in text.enclosing_calls(offset)), offset)
    return text.code[offset : text.end_of_calls(offset)]


def _is_made_of(word: bytes, pieces: Set[bytes]) -> bool:
    """Any number can be a piece, as `__LINE__` is."""
    ends = [0]
    for end in range(1, len(word) + 1):
        if any(word[start:end] in pieces or word[start:end].isdigit() for start in ends):
            ends.append(end)
    return ends[-1] == len(word)
