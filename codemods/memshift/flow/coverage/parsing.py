"""Have build variants parsed: every unit to begin with, then others, merged into few."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from dataclasses import replace
from functools import cache
from typing import Any

from memshift.core import limits
from memshift.core.errors import MemshiftError
from memshift.core.model import Unit
from memshift.csource.configurations import Configuration
from memshift.csource.mentions import Mention
from memshift.csource.spans import holds
from memshift.csource.tree import SourceTree
from memshift.flow.coverage.ledger import Ledger, lacks_header
from memshift.flow.coverage.repeats import Repeats, less_macros
from memshift.flow.coverage.targets import Targets
from memshift.flow.coverage.variants import BuildVariant
from memshift.frontend.pool import Readers
from memshift.frontend.reader import Request, body_key
from memshift.ir.functions import Reading
from memshift.project.cuda import dialect_of
from memshift.project.flags import parse_flags
from memshift.project.platforms import Target, parser_flags

_PLATFORM = re.compile(rb"_[_A-Z]|WIN(32|64)")
_LINKAGE = frozenset({b"static", b"extern"})


class Parsing:
    def __init__(self, tree: SourceTree, ledger: Ledger, readers: Readers) -> None:
        self._tree, self._ledger, self._readers = tree, ledger, readers
        self.configurations: Counter[str] = Counter()
        """How many each file has been parsed in."""
        self._tried: set[BuildVariant] = set()
        self._largest_group: dict[BuildVariant, int] = {}
        self._asked: set[tuple[BuildVariant, Mention]] = set()
        self._breaking: set[bytes] = set()
        """The macros that have brought errors when defined."""
        self._flags = cache(parse_flags)
        self._parser_flags = cache(parser_flags)
        self.targets = Targets(tree)

    def read_units(self, units: Sequence[Unit]) -> None:
        """Once for each way that matters."""
        alike: dict[Hashable, list[Unit]] = defaultdict(list)
        for unit in units:
            alike[unit.path, unit.platform, less_macros(self._flags(unit))].append(unit)
        self._read_each([first for first, *_ in alike.values()])
        repeats, others = Repeats(self._tree), []
        for first, *rest in alike.values():
            reading = self._ledger.readings.get(BuildVariant(first, first.path))
            others += [
                BuildVariant(unit, unit.path)
                for unit in rest
                if not (
                    reading and repeats.is_repeat(self._flags(unit), self._flags(first), reading)
                )
            ]
        for variant, reading in self._parse(others):
            self._ledger.add(variant, reading)

    def _read_each(self, units: Sequence[Unit]) -> None:
        """A file that a listed unit includes is no unit, unless the database says so too."""
        tree, ledger = self._tree, self._ledger
        variants = [BuildVariant(unit, unit.path) for unit in units]
        paths = {unit.path for unit in units}
        inner = {path: (tree.included_by(path) & paths) - {path} for path in paths}
        in_listed = set().union(*(inner[unit.path] for unit in units if unit.listed))
        in_any = set().union(*inner.values())
        last = [each for each in variants if each.path in in_listed and not each.unit.listed]
        first = [each for each in variants if each.unit.listed or each.path not in in_listed]
        plain = [each for each in first if not inner[each.path]]
        whole = set()
        for variant, reading in self._parse(plain):
            if reading.problems and variant.path in in_any and not variant.unit.listed:
                last.append(variant)  # probably a fragment
            else:
                ledger.add(variant, reading)
                whole |= set() if reading.problems else {variant.path}
        outer = [each for each in first if inner[each.path]]
        elsewhere = {
            each.path: frozenset(p for p in inner[each.path] & whole if self._is_same(p, each.path))
            for each in outer
        }
        for variant, reading in self._parse(outer, elsewhere):
            ledger.add(variant, reading)
        for variant, reading in self._parse([v for v in last if not ledger.including(v.path)]):
            ledger.add(variant, reading)

    def _is_same(self, path: str, includer: str) -> bool:
        """Whether a unit means the same inside another, which may define macros for it."""
        macros, tree = self._tree.macros, self._tree
        own = (m for m in macros.in_file(includer) if not m.words & _LINKAGE)
        names = {macro.name for macro in own if tree[includer].code[macro.body : macro.end].strip()}
        return macros.leading_to(names).isdisjoint(tree[path].words)

    def can_try(self, variant: BuildVariant, place: Mention) -> bool:
        """Whether parsing it could bring news of the place."""
        if reading := self._ledger.readings.get(variant):
            is_deferred = holds(reading.deferred.get(place[0], ()), place[1])
            return is_deferred and (variant, place) not in self._asked
        is_allowed = self.configurations[variant.path] < limits.CONFIGURATIONS
        return is_allowed and variant not in self._tried

    def read(self, wanted: Mapping[BuildVariant, Set[Mention]]) -> None:
        """The places that each variant is wanted for. Some may have to be wanted again."""
        alike: dict[Hashable, list[BuildVariant]] = defaultdict(list)
        for variant in wanted:
            alike[variant.usual, variant.as_cxx, self._risks(variant)].append(variant)
        groups: dict[BuildVariant, list[BuildVariant]] = defaultdict(list)
        for variants in alike.values():
            for merged, members in self._grouped(variants):
                is_allowed = self.configurations[merged.path] < limits.CONFIGURATIONS
                if is_allowed or merged in self._tried:
                    self.configurations[merged.path] += merged not in self._tried
                    groups[merged] += members
        places = {
            merged: frozenset().union(*map(wanted.__getitem__, members))
            for merged, members in groups.items()
        }
        for variant, reading in self._parse(list(groups), places=places):
            members = groups[variant]
            self._asked.update((variant, place) for place in places[variant])
            self._largest_group |= dict.fromkeys(members, len(members) // 2)
            is_broken = self._has_new_problems(variant, reading)
            if is_broken and len(members) > 1 and not self._risks(variant):
                self._tried.discard(variant)
                continue
            self._ledger.add(variant, reading)
            if is_broken and len(defined := _defined(variant.configuration)) == 1:
                self._breaking |= defined

    def read_again(self, wanted: Mapping[BuildVariant, Set[Mention]]) -> None:
        """For the bodies at these places, in variants that have been read without errors."""
        places = {variant: frozenset(each) for variant, each in wanted.items()}
        for variant, reading in self._parse(list(wanted), places=places):
            if reading.problems:
                raise MemshiftError(
                    f"cannot parse {variant.path} again: {reading.problems[0].message}"
                )
            self._ledger.add(variant, reading)

    def _risks(self, variant: BuildVariant) -> frozenset[bytes]:
        """What is likely to bring errors in any company, and so is kept from the rest."""
        defined = _defined(variant.configuration)
        risks = {name for name in defined if name in self._breaking or _PLATFORM.match(name)}
        usual = self._ledger.readings.get(variant.usual)
        return frozenset(risks | {b""} if usual and lacks_header(usual) else risks)

    def _grouped(
        self, variants: Iterable[BuildVariant]
    ) -> Iterable[tuple[BuildVariant, list[BuildVariant]]]:
        groups: list[tuple[BuildVariant, list[BuildVariant]]] = []
        for variant in variants:
            most = self._largest_group.get(variant, limits.CONFIGURATIONS)
            if most < 2 or variant.configuration.forced:
                yield variant, [variant]
                continue
            for index, (shared, members) in enumerate(groups):
                merged = _merged(shared.configuration, variant.configuration)
                if merged and len(members) < most:
                    groups[index] = (shared._replace(configuration=merged), [*members, variant])
                    break
            else:
                groups.append((variant, [variant]))
        yield from groups

    def _has_new_problems(self, variant: BuildVariant, reading: Reading) -> bool:
        macros, problems = set(variant.configuration.macros), set(reading.problems)
        for other in self._ledger.of_unit[variant.usual] if problems else ():
            if macros.issuperset(other.configuration.macros):
                problems.difference_update(self._ledger.readings[other].problems)
        return bool(problems)

    def _parse(
        self,
        variants: Sequence[BuildVariant],
        elsewhere: Mapping[str, frozenset[str]] = {},
        places: Mapping[BuildVariant, frozenset[Mention]] = {},
    ) -> Iterable[tuple[BuildVariant, Reading]]:
        def read(targets: Mapping[BuildVariant, Target]) -> list[Reading]:
            none = frozenset[Any]()
            return self._readers.read([
                self._request(v, target, elsewhere.get(v.path, none), places.get(v, none))
                for v, target in targets.items()
            ])  # fmt: skip

        self._tried.update(variants)
        return zip(variants, self.targets.read(variants, read), strict=True)

    def _request(
        self,
        variant: BuildVariant,
        target: Target,
        elsewhere: frozenset[str],
        places: frozenset[Mention],
    ) -> Request:
        included = sorted(self._tree.included_by(variant.path))
        flags, overlays = variant.configuration.for_parser(self._tree, included)
        unit = replace(variant.unit, language="c++") if variant.as_cxx else variant.unit
        earlier = [self._ledger.readings[each] for each in self._ledger.of_unit[variant.usual]]
        functions = [(reading, function) for reading in earlier for function in reading.functions]
        settled = {body_key(r, f.site.path, f.span) for r, f in functions if not f.problem}
        for reading in earlier:
            for path, spans in reading.deferred.items():
                waiting = (span for span in spans if self._ledger.is_read_cleanly(path, span[0]))
                settled.update(body_key(reading, path, span) for span in waiting)
        return Request(
            variant.path,
            (*self._parser_flags(unit, target), *flags),
            overlays,
            frozenset(function.digest for _, function in functions),
            elsewhere,
            places,
            frozenset(settled),
            variant.as_cxx,
            may_guess=bool(target.platform or dialect_of(unit)) or unit.is_objective,
        )


def distinct_units(units: Iterable[Unit]) -> list[Unit]:
    """One of those whose flags are the same to the parser."""
    found: dict[Hashable, Unit] = {}
    for unit in units:
        found.setdefault((unit.path, unit.platform, parse_flags(unit)), unit)
    return list(found.values())


def _defined(configuration: Configuration) -> set[bytes]:
    return {name for name, value in configuration.macros if value}


def _merged(one: Configuration, other: Configuration) -> Configuration | None:
    macros = dict(one.macros)
    if any(macros.setdefault(name, value) != value for name, value in other.macros):
        return None
    return replace(one, macros=tuple(sorted(macros.items())))
