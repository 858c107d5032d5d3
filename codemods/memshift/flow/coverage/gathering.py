"""Read the text that needs point at, and say why any of it could not be read."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from memshift.core import limits
from memshift.core.sites import Site
from memshift.csource.branches import Branch
from memshift.csource.macros import Macro
from memshift.csource.members import Members
from memshift.csource.mentions import Mention, Mentions
from memshift.csource.never_built import NeverBuilt
from memshift.csource.spans import union
from memshift.csource.tree import SourceTree
from memshift.csource.varying_macros import ABSENT
from memshift.flow.coverage.expansions import Expansions
from memshift.flow.coverage.ledger import Ledger
from memshift.flow.coverage.needs import Need
from memshift.flow.coverage.parsing import Parsing, distinct_units
from memshift.flow.coverage.variants import BuildVariant, Variants, is_other_language
from memshift.frontend.pool import Readers
from memshift.ir.functions import Function, Reading
from memshift.project.model import Project
from memshift.project.programs import Programs

_NEVER_BUILT = "it needs a macro of `never_defined`"
_Wanted = dict[BuildVariant, set[Mention]]
_Goals = dict[Mention, set[Macro | None]]
"""The places to read, each with the definitions to expand there."""


@dataclass(frozen=True)
class Unread:
    """A mention that no parse has explained."""

    need: Need
    path: str
    offset: int
    reason: str
    dead: bool = False
    """No configuration compiles it."""
    in_expansion: bool = False
    """It has been read, but not with a definition of a macro that would act on it."""
    never_built: tuple[Branch, ...] = ()
    """It is dead on the user's word. If it would be wrong, these have to be closed."""


class Gatherer:
    def __init__(
        self,
        project: Project,
        tree: SourceTree,
        readers: Readers,
        programs: Programs,
        never_built: NeverBuilt,
    ) -> None:
        self.ledger = Ledger(tree)
        self._project, self._tree = project, tree
        self._programs, self._never_built = programs, never_built
        units = distinct_units(unit for unit in project.units if unit.path in tree)
        self._variants = Variants(tree, units, self.ledger.readings, never_built)
        self._parsing = Parsing(tree, self.ledger, readers)
        self.targets = self._parsing.targets
        self._parsing.read_units(units)
        readings = self.ledger.readings.items()
        self._standalone = {variant.path for variant, reading in readings if not reading.problems}
        self._covered: set[Need | Site] = set()
        self._unread: dict[Need, list[Unread]] = {}

    @cached_property
    def _members(self) -> Members:
        tree, units = self._tree, self._project.units
        languages = {"c": set[str](), "c++": set[str]()}
        for unit in (unit for unit in units if unit.path in tree):
            languages[unit.language] |= tree.included_by(unit.path)
        return Members(tree, languages["c++"] | (tree.texts.keys() - languages["c"]))

    @cached_property
    def _expansions(self) -> Expansions:
        return Expansions(self._tree, self.ledger, self._variants, self._members)

    @cached_property
    def _in_doubt(self) -> Mentions:
        """Of the text that the build's own configuration does not settle."""
        varying = self._expansions.varying
        spans = {
            path: union((*self.ledger.gaps(path), *varying.uses_in(path)))
            for path in self._tree.texts
        }
        return Mentions(self._tree, spans, self._members)

    def _mentions_of(self, need: Need) -> list[Mention]:
        """An amalgamation shows every name to every unit, but one that stands alone means none."""
        if need.site:
            return [(need.site.path, need.site.offset)] if need.site.path in self._tree else []
        places = self._in_doubt.of(need)
        if need.path and not need.span and self._programs.are_several:
            places = [at for at in places if not self._programs.are_apart(need.path, at[0])]
        if need.span or need.weight == "layout" or need.path not in self._tree:
            return places
        return [
            (path, offset)
            for path, offset in places
            if path not in self._standalone or need.path in self._tree.included_by(path)
        ]

    def cover(self, needs: Iterable[Need], sites: Iterable[Site]) -> None:
        goals: _Goals = defaultdict(set)
        for need in set(needs) - self._covered:
            self._covered.add(need)
            for place in self._mentions_of(need):
                goals[place] |= self._expansions.bearing_on(place, need)
        for site in set(sites) - self._covered:
            self._covered.add(site)
            if definitions := self._expansions.replacing(site):
                goals[site.path, site.offset] |= definitions
        self._reach(goals)

    def cover_text(self, needs: Iterable[Need]) -> None:
        self.read_places(place for need in needs for place in self._unread_places(need))

    def _unread_places(self, need: Need) -> Iterator[Mention]:
        return (place for place in self._mentions_of(need) if not self.ledger.is_read(*place))

    def unread_text(self, needs: Iterable[Need]) -> list[Unread]:
        weighty = sorted((need for need in needs if need.weight != "hint"), key=_order)
        return [self._explain(need, *at) for need in weighty for at in self._unread_places(need)]

    def read_places(self, places: Iterable[Mention]) -> None:
        self._reach({place: set() for place in places})

    def fill_in(self, outlines: Iterable[Function]) -> None:
        wanted: _Wanted = defaultdict(set)
        for function in outlines:
            if variant := self.ledger.outlines.pop(function, None):
                wanted[variant].add((function.site.path, function.span[0]))
        self._parsing.read_again(wanted)

    def _reach(self, goals: _Goals) -> None:
        places = sorted(goals)
        while places:
            wanted: _Wanted = defaultdict(set)
            places = [place for place in places if self._plan(place, goals[place], wanted)]
            if wanted:
                self._parsing.read(wanted)
                self._unread.clear()

    def _plan(self, place: Mention, macros: set[Macro | None], wanted: _Wanted) -> bool:
        """Returns whether there is something left to try."""
        if not self.ledger.is_read(*place) and self._want(self._ways_to(*place), place, wanted):
            return True
        expansions = self._expansions
        macros -= {macro for macro in macros if expansions.is_expanded(place, macro)}
        ways = (expansions.variants_with(place, macro) for macro in sorted(macros, key=_position))
        return sum(self._want(variants, place, wanted) for variants in ways) > 0

    def _want(self, variants: Iterable[BuildVariant], place: Mention, wanted: _Wanted) -> bool:
        for variant in variants:
            if self._parsing.can_try(variant, place):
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
                    self._unread[need] = list(self._unread_of(need))
                if self._unread[need]:
                    found[need] = self._unread[need]
        return [each for need in sorted(found, key=_order) for each in found[need]]

    def _unread_of(self, need: Need) -> Iterator[Unread]:
        expansions = self._expansions
        for place in self._mentions_of(need):
            if not self.ledger.is_read(*place):
                yield self._explain(need, *place)
                continue
            for macro in sorted(expansions.bearing_on(place, need), key=_position):
                if expansions.is_expanded(place, macro):
                    continue
                if branches := self._never_defining(macro):
                    yield Unread(need, *place, _NEVER_BUILT, True, True, branches)
                elif expansions.failures(place, macro) or self._is_cut_short(place, macro):
                    yield self._explain_definition(need, place, macro)
                    break

    def _never_defining(self, macro: Macro | None) -> tuple[Branch, ...]:
        is_written = macro and macro.start != ABSENT
        return self._never_built.around(*_position(macro)) if is_written else ()

    def _is_cut_short(self, place: Mention, macro: Macro | None) -> bool:
        """Otherwise, each configuration that has the definition leaves the place out."""
        variants = self._expansions.variants_with(place, macro)
        readings = (self.ledger.readings.get(variant) for variant in variants)
        return any(reading is None or not reading.skipped for reading in readings)

    def _explain_definition(self, need: Need, place: Mention, macro: Macro | None) -> Unread:
        what = "`assert`"
        if macro and macro.start == ABSENT:
            what = f"`{macro.name.decode(errors='replace')}` as a function"
        elif macro:
            line, _ = self._tree[macro.path].position(macro.start)
            what = f"`{macro.name.decode(errors='replace')}` as {macro.path}:{line} defines it"
        end = (self._expansions.varying.use_at(*place) or place)[1]
        if cause := _cause(self._expansions.failures(place, macro), place[0], end):
            reason = f"it does not parse with {what}: {cause}"
        else:
            reason = f"no configuration was found that compiles it with {what}"
        return Unread(need, *place, reason, self._project.settings.excludes(place[0]), True)

    def _explain(self, need: Need, path: str, offset: int) -> Unread:
        tree, ledger = self._tree, self.ledger
        if any(branch.dead for branch in tree.branches_at(path, offset)):
            return Unread(need, path, offset, "it is disabled by `#if 0`", dead=True)
        if path.endswith(".def") and tree.viewers(path) == {path}:
            return Unread(need, path, offset, "nothing includes it", dead=True)
        if self._project.settings.excludes(path):
            return Unread(need, path, offset, "it is excluded, and does not parse", dead=True)
        if branches := self._never_built.around(path, offset):
            return Unread(need, path, offset, _NEVER_BUILT, dead=True, never_built=branches)
        failed = [reading for _, reading in ledger.lowering(path, offset)]
        failed = failed or ledger.of_path[path]
        if cause := _cause(failed, path, offset):
            return Unread(need, path, offset, f"the file does not parse: {cause}")
        if self._parsing.configurations[path] >= limits.CONFIGURATIONS:
            reason = f"the file needs more than {limits.CONFIGURATIONS} `#if` configurations"
            return Unread(need, path, offset, reason)
        if ledger.including(path) and not is_other_language(path):
            return Unread(need, path, offset, "no configuration was found that compiles it")
        return Unread(need, path, offset, "it is not compiled as C or C++")


def _order(need: Need) -> tuple[object, ...]:
    return (
        need.word,
        need.path,
        need.weight,
        need.span or (),
        need.form,
        [*filter(None, [need.site])],
    )


def _position(macro: Macro | None) -> Mention:
    return (macro.path, macro.start) if macro else ("", 0)


def _cause(readings: Iterable[Reading], path: str, offset: int) -> str:
    """The error that most likely kept a place from being understood."""
    problems = [problem for reading in readings for problem in reading.problems]
    missing = [each for each in problems if each.missing_header]
    near = [each for each in problems if each.path == path and each.offset <= offset]
    return next((each.message for each in (*missing, *reversed(near), *problems)), "")
