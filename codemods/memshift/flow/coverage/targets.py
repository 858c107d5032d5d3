"""Which platform to parse a build variant for, by its macros and by the headers that it lacks."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache

from memshift.core.model import Unit
from memshift.csource.configurations import Configuration
from memshift.csource.tree import SourceTree
from memshift.flow.coverage.variants import BuildVariant
from memshift.ir.functions import Reading
from memshift.project.cuda import dialect_of
from memshift.project.platforms import (
    HOST,
    Target,
    best_target,
    platform_of_header,
    platform_with,
    retargeted,
)
from memshift.project.system_headers import is_system_header

Read = Callable[[dict[BuildVariant, Target]], list[Reading]]
_Setting = tuple[str, Configuration]


class Targets:
    def __init__(self, tree: SourceTree) -> None:
        self.chosen: dict[BuildVariant, Target] = {}
        self._tree, self._best = tree, cache(best_target)
        self._needing_libc: dict[_Setting, set[str]] = defaultdict(set)
        """The files that were found to do without the platform's own headers."""

    def read(self, variants: Sequence[BuildVariant], read: Read) -> list[Reading]:
        """Each for the target under which it has the fewest errors."""
        # A platform's headers are slow to parse, so one variant tries them for those like it.
        trying = (each for each in reversed(variants) if _is_cross(self._first(each)))
        scouts = {_setting(each, self._first(each)): each for each in trying}
        readings = self._read(sorted(scouts.values(), key=variants.index), read)
        readings |= self._read([each for each in variants if each not in readings], read)
        return [readings[variant] for variant in variants]

    def _read(self, variants: Sequence[BuildVariant], read: Read) -> dict[BuildVariant, Reading]:
        targets = {variant: self._first(variant) for variant in variants}
        readings = dict(zip(targets, read(targets), strict=True))
        others = {v: t for v in variants if (t := self._other(v, targets[v], readings[v]))}
        for (variant, target), reading in zip(others.items(), read(others), strict=True):
            if len(reading.problems) <= len(readings[variant].problems) and reading.skipped:
                if target == targets[variant]._replace(has_sdk=False):
                    setting = _setting(variant, target)
                    self._needing_libc[setting].update(_lacking_libc(readings[variant]))
                targets[variant], readings[variant] = target, reading
        self.chosen |= targets
        return readings

    def to_verify(self, variant: BuildVariant) -> Iterator[Unit]:
        """How a compiler gets to see what was read of a unit."""
        unit, platform = variant.unit, self.chosen[variant].platform
        if (platform or HOST) != (unit.platform or HOST) and not dialect_of(unit):
            unit = retargeted(unit, platform)
        if flags := variant.configuration.flags(self._tree):
            # Making no code is several times as quick, and the usual build has had the optimiser.
            flags += ("-fsyntax-only",) * (not (unit.platform or dialect_of(unit)))
            unit = replace(unit, arguments=unit.arguments + flags, listed=False)
        yield unit
        if assumed := variant.configuration.assumed():
            yield replace(unit, assumes=assumed)

    def _first(self, variant: BuildVariant) -> Target:
        if variant in self.chosen:
            return self.chosen[variant]
        usual = self.chosen.get(variant.usual) or self._best(variant.unit, variant.unit.platform)
        macros = dict(variant.configuration.macros)
        platform = platform_with(macros, usual.platform, variant.unit.is_objective)
        target = usual if platform == usual.platform else self._best(variant.unit, platform)
        files = self._needing_libc.get(_setting(variant, target))
        needs_libc = files and not files.isdisjoint(self._tree.included_by(variant.path))
        return target._replace(has_sdk=False) if needs_libc else target

    def _other(self, variant: BuildVariant, target: Target, reading: Reading) -> Target | None:
        if variant in self.chosen:
            return None
        missing = list(filter(None, (problem.missing_header for problem in reading.problems)))
        for platform in filter(None, map(platform_of_header, missing)):
            if platform != (target.platform or HOST):
                return self._best(variant.unit, platform)
        needs_libc = _is_cross(target) and _lacking_libc(reading)
        return target._replace(has_sdk=False) if needs_libc else None


def _is_cross(target: Target) -> bool:
    return target.has_sdk and target.platform not in ("", HOST)


def _setting(variant: BuildVariant, target: Target) -> _Setting:
    return target.platform, variant.configuration


def _lacking_libc(reading: Reading) -> set[str]:
    """A header that was configured on this machine asks for this machine's C library."""
    lacking = (each for each in reading.problems if each.missing_header)
    return {each.path for each in lacking if is_system_header(each.missing_header)}
