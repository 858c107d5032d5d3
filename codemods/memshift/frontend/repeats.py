"""Function bodies that another reading covers: in the usual configuration, or as their own unit."""

from collections.abc import Iterable, Mapping

from memshift.csource.text import words_of
from memshift.csource.tree import SourceTree
from memshift.facts import Span
from memshift.frontend import kinds
from memshift.frontend.reader import Request, TopLevel


class Repeats:
    def __init__(self, request: Request, tree: SourceTree, skipped: Mapping[str, list[Span]]):
        self._request, self._tree, self._skipped = request, tree, skipped
        self._changed: set[bytes] = set()
        self.are_possible = request.usual is not None

    def words(self, top: TopLevel) -> set[bytes]:
        return words_of(self._tree[top.path].data[slice(*top.span)])

    def learn(self, declarations: Iterable[tuple[TopLevel, bytes]]) -> None:
        """A body means something else if a type or variable that it names does."""
        for top, name in declarations:
            if self._differs(top):
                self._changed |= self._tree.macros.leading_to([name])

    def is_asked_for(self, top: TopLevel) -> bool:
        start, end = top.span
        return any(path == top.path and start <= at < end for path, at in self._request.places)

    def is_one(self, top: TopLevel) -> bool:
        if top.cursor.kind != kinds.FUNCTION or self.is_asked_for(top):
            return False
        return top.path in self._request.elsewhere or (self.are_possible and not self._differs(top))

    def _differs(self, top: TopLevel) -> bool:
        usual, (start, end) = (self._request.usual or {}).get(top.path), top.span
        if usual is None:
            return True
        before = [span for span in usual if span[0] < end and start < span[1]]
        now = [span for span in self._skipped[top.path] if span[0] < end and start < span[1]]
        return before != now or bool(self._changed and self._changed & self.words(top))
