"""Names for generated code that nothing in the project has taken."""

from collections.abc import Hashable
from itertools import count

from memshift.core.model import Edit
from memshift.core.sites import Site
from memshift.csource.tree import SourceTree


class Names:
    def __init__(self, tree: SourceTree) -> None:
        self._tree = tree
        self._given: set[str] = set()
        self._shared: dict[Hashable, str] = {}
        self.functions: dict[tuple[Site, str], tuple[str, Edit]] = {}
        """By a call and the nameless text of what it now calls: the name, and its definition."""

    def fresh(self, *choices: str) -> str:
        """The first free choice, or else the last one with a number."""
        numbered = (f"{choices[-1]}_{number}" for number in count(2))
        name = next((n for n in choices if self._is_free(n)), None) or next(
            filter(self._is_free, numbered)
        )
        self._given.add(name)
        return name

    def shared(self, purpose: Hashable, *choices: str) -> str:
        """One fresh name for all who ask with this purpose."""
        if purpose not in self._shared:
            self._shared[purpose] = self.fresh(*choices)
        return self._shared[purpose]

    def copy(self) -> "Names":
        """For an attempt that may be thrown away."""
        other = Names(self._tree)
        other._given = set(self._given)
        other._shared = dict(self._shared)
        other.functions = dict(self.functions)
        return other

    def _is_free(self, name: str) -> bool:
        return name not in self._given and not self._tree.has_word(name.encode())
