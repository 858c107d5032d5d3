"""The bodies of CUDA's and HIP's functions that run on the device, where the runtime is not."""

from functools import cache

from memshift.core.sites import Site, Span
from memshift.csource.spans import holds, union
from memshift.csource.tree import SourceTree

_MARKS = (b"__global__", b"__device__")


class DeviceCode:
    def __init__(self, tree: SourceTree) -> None:
        self._tree = tree
        self._marks = tree.macros.leading_to(_MARKS) if any(map(tree.has_word, _MARKS)) else set()
        self._bodies = cache(self._find_bodies)

    def holds(self, site: Site) -> bool:
        is_possible = bool(self._marks) and site.path in self._tree
        return is_possible and holds(self._bodies(site.path), site.offset)

    def _find_bodies(self, path: str) -> list[Span]:
        text, found = self._tree[path], []
        marks = (at for word in self._marks & text.words for at in text.occurrences(word))
        for mark in (at for at in marks if not text.directive_at(at)):
            token = text.token_at(mark)
            found.append((mark, text.end_of_calls(mark)))  # a macro may bring a whole kernel
            while token.text not in (b"{", b";", b""):
                token = text.token_at(((token.text == b"(" and text.closing(token)) or token).end)
            if token.text == b"{":
                found.append((mark, (text.closing(token) or token).end))
        return union(found)
