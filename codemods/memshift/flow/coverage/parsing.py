"""Have build variants parsed: every unit to begin with, and later ones as few at a time as can be."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import replace

from memshift.core import limits
from memshift.core.model import Unit
from memshift.csource.configurations import Configuration
from memshift.csource.mentions import Mention
from memshift.csource.tree import SourceTree
from memshift.flow.coverage.ledger import Ledger
from memshift.flow.coverage.variants import BuildVariant
from memshift.frontend.pool import Readers
from memshift.frontend.reader import Request
from memshift.ir.functions import Reading
from memshift.project.flags import parse_flags


class Parsing:
    def __init__(self, tree: SourceTree, ledger: Ledger, readers: Readers) -> None:
        self._tree, self._ledger, self._readers = tree, ledger, readers
        self.configurations: Counter[str] = Counter()
        """How many each file has been parsed in."""
        self._tried: set[tuple[Unit, str, Configuration]] = set()
        self._largest_group: dict[BuildVariant, int] = {}
        self._breaking: set[Configuration] = set()

    def read_units(self, units: Sequence[Unit]) -> None:
        """A file that a listed unit includes is no unit, unless the database says so too."""
        tree, ledger = self._tree, self._ledger
        distinct = {(unit.path, parse_flags(unit)): unit for unit in reversed(units)}
        variants = [BuildVariant(unit, unit.path) for unit in reversed(distinct.values())]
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
        elsewhere = {each.path: frozenset(inner[each.path] & whole) for each in outer}
        for variant, reading in self._parse(outer, elsewhere):
            ledger.add(variant, reading)
        for variant, reading in self._parse([v for v in last if not ledger.including(v.path)]):
            ledger.add(variant, reading)

    def is_untried(self, variant: BuildVariant) -> bool:
        is_allowed = self.configurations[variant.path] < limits.CONFIGURATIONS
        return is_allowed and variant[:3] not in self._tried

    def read(self, wanted: Mapping[BuildVariant, Set[Mention]]) -> None:
        """The places that each variant is wanted for. Some may have to be wanted again."""
        by_unit: dict[BuildVariant, list[BuildVariant]] = defaultdict(list)
        for variant in wanted:
            by_unit[variant.usual].append(variant)
        groups: dict[BuildVariant, list[BuildVariant]] = {}
        for usual, variants in by_unit.items():
            for configuration, members in self._grouped(variants):
                places = (p for each in members for p in wanted[each] if p[0] != usual.path)
                groups[BuildVariant(usual.unit, usual.path, configuration, frozenset(places))] = (
                    members
                )
        for variant, reading in self._parse(list(groups)):
            members = groups[variant]
            self._largest_group |= dict.fromkeys(members, len(members) // 2)
            is_broken = self._has_new_problems(variant, reading)
            if len(members) == 1 or not is_broken:
                self._ledger.add(variant, reading)
            else:
                self._tried.discard(variant[:3])
            if len(members) == 1 and is_broken:
                self._breaking.add(variant.configuration)

    def _grouped(
        self, variants: Iterable[BuildVariant]
    ) -> list[tuple[Configuration, list[BuildVariant]]]:
        alone: list[tuple[Configuration, list[BuildVariant]]] = []
        groups: list[tuple[Configuration, list[BuildVariant]]] = []
        for variant in variants:
            own, most = variant.configuration, self._largest_group.get(variant, 1 << 30)
            if most < 2 or own in self._breaking or variant[:3] in self._tried or own.forced:
                alone.append((own, [variant]))
                continue
            for index, (shared, members) in enumerate(groups):
                if len(members) < most and (merged := _merged(shared, own)):
                    groups[index] = (merged, [*members, variant])
                    break
            else:
                groups.append((own, [variant]))
        taken = {configuration for configuration, _ in alone}
        return [*alone, *(group for group in groups if group[0] not in taken)]

    def _has_new_problems(self, variant: BuildVariant, reading: Reading) -> bool:
        usual = self._ledger.readings.get(variant.usual)
        return not set(reading.problems) <= set(usual.problems if usual else ())

    def _parse(
        self, variants: Sequence[BuildVariant], elsewhere: Mapping[str, frozenset[str]] = {}
    ) -> Iterable[tuple[BuildVariant, Reading]]:
        requests = [self._request(each, elsewhere.get(each.path, frozenset())) for each in variants]
        self.configurations.update(v.path for v in variants if v[:3] not in self._tried)
        self._tried.update(each[:3] for each in variants)
        return zip(variants, self._readers.read(requests), strict=True)

    def _request(self, variant: BuildVariant, elsewhere: frozenset[str]) -> Request:
        included = self._tree.included_by(variant.path)
        flags, overlays = variant.configuration.for_parser(self._tree, sorted(included))
        usual = self._ledger.readings.get(variant.usual)
        known = frozenset(function.digest for function in usual.functions) if usual else frozenset()
        flags = (*parse_flags(variant.unit), *flags)
        return Request(variant.path, flags, overlays, known, elsewhere, variant.places)


def _merged(one: Configuration, other: Configuration) -> Configuration | None:
    macros = dict(one.macros)
    if any(macros.setdefault(name, value) != value for name, value in other.macros):
        return None
    return replace(one, macros=tuple(sorted(macros.items())))
