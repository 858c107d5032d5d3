"""Why blocks have to stay with libc, turned around so that each allocation can look up its own."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from memshift.core.sites import Site
from memshift.csource.tree import SourceTree
from memshift.flow.tokens import positions
from memshift.transforms.diagnostics import Diagnostic, trust_marker
from memshift.transforms.malloc.family import Family
from memshift.transforms.malloc.scopes import Scopes

_OWNERSHIP_DOUBTS = ("library-may-free", "caller-frees", "unread-code")
_TRUSTABLE = (*_OWNERSHIP_DOUBTS, "library-frees")
MOST_OF_A_CODE = 4
"""For one allocation. To list them all would take time in the square of the sites."""


class Blocker(NamedTuple):
    diagnostic: Diagnostic
    blocks: int
    is_guess: bool = False
    """No way from the blocks to it is known, but none can be ruled out."""


class Waiver(NamedTuple):
    marker: Site
    diagnostic: Diagnostic
    blocks: int


class Blockers:
    def __init__(self, tree: SourceTree, family: Family, scopes: Scopes) -> None:
        self._tree, self._family = tree, family
        self._scopes = scopes
        self.blocked = 0
        self.waivers: list[Waiver] = []
        self._by_position: dict[int, list[Diagnostic]] = defaultdict(list)
        self._counts: dict[str, list[int]] = defaultdict(lambda: [0] * MOST_OF_A_CODE)
        """For each code, the blocks that have more than 0, 1, 2... of it."""

    def add(self, blockers: Iterable[Blocker]) -> None:
        merged: dict[Diagnostic, int] = defaultdict(int)
        for diagnostic, blocks, is_guess in blockers:
            if blocks and (is_guess or diagnostic.code in _OWNERSHIP_DOUBTS):
                blocks &= ~self._scopes.among(blocks)
            if blocks and (is_guess or diagnostic.code in _TRUSTABLE):
                blocks = self.untrusted(diagnostic, blocks)
            if blocks:
                merged[diagnostic] |= blocks
        for diagnostic in sorted(merged, key=lambda each: (each.site, each.message)):
            self.blocked |= (blocks := merged[diagnostic])
            counts = self._counts[diagnostic.code]
            for position in positions(blocks & ~counts[-1]):
                self._by_position[position].append(diagnostic)
            for index, count in enumerate(counts):
                counts[index], blocks = count | blocks, count & blocks

    def untrusted(self, diagnostic: Diagnostic, blocks: int) -> int:
        if marker := trust_marker(self._tree, diagnostic.site):
            self.waivers.append(Waiver(marker, diagnostic, blocks))
            return 0
        for marker, trusted in self._trusted.items():
            if blocks & trusted:
                self.waivers.append(Waiver(marker, diagnostic, blocks & trusted))
                blocks &= ~trusted
        return blocks

    @cached_property
    def _trusted(self) -> dict[Site, int]:
        found: dict[Site, int] = defaultdict(int)
        if any(b"memshift:" in text.data for text in self._tree.texts.values()):
            for chain in (chain for use in self._family.uses for chain in use.chains):
                for site in {chain.use.site, *(step.call.site for step in chain.steps)}:
                    if marker := trust_marker(self._tree, site):
                        found[marker] |= chain.blocks
        return found

    def of(self, blocks: int) -> list[Diagnostic]:
        some = islice(positions(blocks & self.blocked), 4 * MOST_OF_A_CODE)
        return list(dict.fromkeys(each for at in some for each in self._by_position[at]))
