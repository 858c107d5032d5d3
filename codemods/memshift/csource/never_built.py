"""The branches that need a macro which is never defined, and the `#error` that closes one."""

from collections.abc import Collection
from functools import cache

from memshift.core.model import Edit
from memshift.csource.branches import Branch
from memshift.csource.configurations import needs_one_of
from memshift.csource.tree import SourceTree

_ERROR = b'#error "memshift has not migrated this branch: see never_defined in memshift.toml"'
_REASON = "a branch that is never built would now be wrong"


class NeverBuilt:
    def __init__(self, tree: SourceTree, names: Collection[str], units: Collection[str]) -> None:
        self._tree, self._units = tree, units
        self.names = frozenset(name.encode() for name in names)
        self.holds = cache(self._holds)
        self._ways_in = cache(self._find_ways_in)

    def _holds(self, branch: Branch) -> bool:
        return needs_one_of(branch, self.names)

    def around(self, path: str, offset: int) -> tuple[Branch, ...]:
        """One of these has to be taken for a place to be compiled. Empty if it is built."""
        if not self.names or path not in self._tree:
            return ()
        return self._own(path, offset) or self._ways_in(path)

    def _own(self, path: str, offset: int) -> tuple[Branch, ...]:
        return tuple(filter(self.holds, self._tree.branches_at(path, offset)))[:1]

    def _find_ways_in(self, path: str) -> tuple[Branch, ...]:
        tree, found, pending = self._tree, list[Branch](), [path]
        for inner in pending:
            includers = sorted(tree.includers(inner))
            places = [(p, at) for p in includers for at, each in tree.includes[p] if each == inner]
            if inner in self._units or not places:
                return ()
            for place in places:
                found += (own := self._own(*place))
                pending += [place[0]] * (not own and place[0] not in pending)
        return tuple(found)

    def guards(self, branches: Collection[Branch]) -> list[Edit]:
        """For those that have none yet."""
        return [
            Edit(each.path, at, at, b"\n" + _ERROR, _REASON)
            for each in dict.fromkeys(branches)
            if not self._tree[each.path].data[each.start : each.end].lstrip().startswith(_ERROR)
            for at in [self._line_end(each)]
        ]

    def _line_end(self, branch: Branch) -> int:
        return branch.start - self._tree[branch.path].data.endswith(b"\r", 0, branch.start)
