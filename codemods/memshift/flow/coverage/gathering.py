"""Read the text that needs point at, and say why any of it could not be read."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from memshift.core import limits
from memshift.core.sites import Site
from memshift.csource.mentions import Mention, Mentions
from memshift.csource.spans import holds, union
from memshift.csource.tree import SourceTree
from memshift.flow.coverage.expansions import Expansions
from memshift.flow.coverage.ledger import Ledger
from memshift.flow.coverage.needs import Need
from memshift.flow.coverage.parsing import Parsing
from memshift.flow.coverage.variants import BuildVariant, Variants, is_other_language
from memshift.frontend.pool import Readers
from memshift.project.model import Project

_Wanted = dict[BuildVariant, set[Mention]]
_Goal = tuple[Mention, Need | None]


@dataclass(frozen=True)
class Unread:
    """A mention that no parse has explained."""

    need: Need
    path: str
    offset: int
    reason: str
    dead: bool = False
    """No configuration compiles it."""


class Gatherer:
    def __init__(self, project: Project, tree: SourceTree, readers: Readers) -> None:
        self.ledger = Ledger(tree)
        self._project, self._tree = project, tree
        units = [unit for unit in project.units if unit.path in tree]
        self._variants = Variants(tree, units, self.ledger.readings)
        self._expansions = Expansions(tree, self.ledger, self._variants)
        self._parsing = Parsing(tree, self.ledger, readers)
        self._parsing.read_units(units)
        readings = self.ledger.readings.items()
        self._standalone = {variant.path for variant, reading in readings if not reading.problems}
        self._asked: set[tuple[BuildVariant, Mention]] = set()
        self._covered: set[Need | Site] = set()
        self._unread: dict[Need, list[Unread]] = {}

    @cached_property
    def _in_doubt(self) -> Mentions:
        """Of the text that the build's own configuration does not settle."""
        varying = self._expansions.varying
        spans = {
            path: union((*self.ledger.gaps(path), *(use[1:] for use in varying.uses_in(path))))
            for path in self._tree.texts
        }
        return Mentions(self._tree, spans)

    def _mentions_of(self, need: Need) -> list[Mention]:
        """An amalgamation shows every name to every unit, but one that stands alone means none."""
        places = self._in_doubt.of(need)
        if need.span or need.weight == "layout" or need.path not in self._tree:
            return places
        return [
            (path, offset)
            for path, offset in places
            if path not in self._standalone or need.path in self._tree.included_by(path)
        ]

    def cover(self, needs: Iterable[Need], sites: Iterable[Site]) -> None:
        fresh = sorted({need for need in needs if need not in self._covered}, key=_order)
        new_sites = sorted({site for site in sites if site not in self._covered})
        self._covered.update(fresh, new_sites)
        goals: list[_Goal] = [(place, need) for need in fresh for place in self._mentions_of(need)]
        goals += [((s.path, s.offset), None) for s in new_sites if s.path in self._tree]
        self._reach(goals)

    def read_places(self, places: Iterable[Mention]) -> None:
        self._reach([(place, Need(b"", "hint")) for place in places])

    def _reach(self, goals: list[_Goal]) -> None:
        while goals:
            wanted: _Wanted = defaultdict(set)
            goals = [goal for goal in goals if self._plan(*goal, wanted)]
            if wanted:
                self._parsing.read(wanted)
                self._unread.clear()
                self._note_asked(wanted)

    def _note_asked(self, wanted: _Wanted) -> None:
        for variant, places in wanted.items():
            if not self._parsing.is_untried(variant):
                self._asked.update((variant, place) for place in places)

    def _plan(self, place: Mention, need: Need | None, wanted: _Wanted) -> bool:
        """Returns whether there is something left to try."""
        if not self.ledger.is_read(*place) and self._want(self._ways_to(*place), place, wanted):
            return True
        if need and need.weight == "hint":
            return False
        unexpanded = self._expansions.unexpanded(*place, need)
        return sum(self._want(variants, place, wanted) for _, variants in unexpanded) > 0

    def _want(self, variants: Iterable[BuildVariant], place: Mention, wanted: _Wanted) -> bool:
        for variant in variants:
            reading = self.ledger.readings.get(variant)
            is_deferred = reading and holds(reading.deferred.get(place[0], ()), place[1])
            variant = variant._replace(places=frozenset())
            if self._parsing.is_untried(variant) or (
                is_deferred and (variant, place) not in self._asked
            ):
                wanted[variant].add(place)
                return True
        return False

    def _ways_to(self, path: str, offset: int) -> Iterable[BuildVariant]:
        if compiling := self.ledger.compiling(path, offset):
            if self.ledger.lowering(path, offset):
                return ()
            return [min(compiling, key=lambda each: bool(each[1].problems))[0]]
        including = sorted(self.ledger.including(path), key=lambda variant: variant.path != path)
        return self._variants.to_compile(path, offset, including)

    def unread(self, needs: Iterable[Need]) -> list[Unread]:
        found = {}
        for need in needs:
            if need.weight != "hint":
                if need not in self._unread:
                    places = (p for p in self._mentions_of(need) if not self.ledger.is_read(*p))
                    self._unread[need] = [self._explain(need, *place) for place in places]
                if self._unread[need]:
                    found[need] = self._unread[need]
        return [each for need in sorted(found, key=_order) for each in found[need]]

    def _explain(self, need: Need, path: str, offset: int) -> Unread:
        tree, ledger = self._tree, self.ledger
        if any(branch.dead for branch in tree.branches_at(path, offset)):
            return Unread(need, path, offset, "it is disabled by `#if 0`", dead=True)
        if path.endswith(".def") and tree.viewers(path) == {path}:
            return Unread(need, path, offset, "nothing includes it", dead=True)
        if self._project.settings.excludes(path):
            return Unread(need, path, offset, "it is excluded, and does not parse", dead=True)
        failed = [reading for _, reading in ledger.lowering(path, offset)] or [
            reading for variant, reading in ledger.readings.items() if variant.path == path
        ]
        if problems := [problem for reading in failed for problem in reading.problems]:
            near = [p for p in problems if p.path == path and p.offset <= offset]
            missing = [p for p in problems if "file not found" in p.message]
            cause = next(iter(missing), None) or (near or problems[:1])[-1]
            return Unread(need, path, offset, f"the file does not parse: {cause.message}")
        if self._parsing.configurations[path] >= limits.CONFIGURATIONS:
            reason = f"the file needs more than {limits.CONFIGURATIONS} `#if` configurations"
            return Unread(need, path, offset, reason)
        if ledger.including(path) and not is_other_language(path):
            return Unread(need, path, offset, "no configuration was found that compiles it")
        return Unread(need, path, offset, "it is not compiled as C or C++")


def _order(need: Need) -> tuple[object, ...]:
    return need.word, need.path, need.weight, need.span or (), need.form
