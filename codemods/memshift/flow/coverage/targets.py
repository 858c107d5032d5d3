"""Which platform to parse a build variant for, by its macros and by the headers that it lacks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache

from memshift.core.model import Unit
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


class Targets:
    def __init__(self) -> None:
        self.chosen: dict[BuildVariant, Target] = {}
        self._best = cache(best_target)

    def read(self, variants: Sequence[BuildVariant], read: Read) -> list[Reading]:
        """Each for the target under which it has the fewest errors."""
        targets = {variant: self._first(variant) for variant in variants}
        readings = dict(zip(targets, read(targets), strict=True))
        others = {v: t for v in variants if (t := self._other(v, targets[v], readings[v]))}
        for (variant, target), reading in zip(others.items(), read(others), strict=True):
            if len(reading.problems) <= len(readings[variant].problems) and reading.skipped:
                targets[variant], readings[variant] = target, reading
        self.chosen |= targets
        return [readings[variant] for variant in variants]

    def to_verify(self, variant: BuildVariant, tree: SourceTree) -> Iterator[Unit]:
        """How a compiler gets to see what was read of a unit."""
        unit, platform = variant.unit, self.chosen[variant].platform
        if (platform or HOST) != (unit.platform or HOST) and not dialect_of(unit):
            unit = retargeted(unit, platform)
        if flags := variant.configuration.flags(tree):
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
        return usual if platform == usual.platform else self._best(variant.unit, platform)

    def _other(self, variant: BuildVariant, target: Target, reading: Reading) -> Target | None:
        if variant in self.chosen:
            return None
        missing = list(filter(None, (problem.missing_header for problem in reading.problems)))
        for platform in filter(None, map(platform_of_header, missing)):
            if platform != (target.platform or HOST):
                return self._best(variant.unit, platform)
        # A header that was configured on this machine asks for this machine's C library.
        is_cross = target.has_sdk and target.platform not in ("", HOST)
        needs_libc = is_cross and any(map(is_system_header, missing))
        return target._replace(has_sdk=False) if needs_libc else None
