"""The ways to get some text compiled: in which unit, in which language, under which `#if`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from memshift.core.model import Unit
from memshift.csource.branches import Branch
from memshift.csource.configurations import Configuration, solve
from memshift.csource.mentions import Mention
from memshift.csource.spans import holds
from memshift.csource.tree import SourceTree
from memshift.ir.functions import Reading

_OTHER_LANGUAGES = (".y", ".l", ".yy", ".ll", ".cu", ".cuh", ".m", ".mm", ".cl")
_CXX_HEADERS = (".hpp", ".hh", ".hxx", ".h++", ".H", ".ipp", ".tcc")
_CXX_WORDS = frozenset({b"namespace", b"typename", b"static_cast", b"virtual", b"constexpr"})
_MOST_INCLUDERS = 3


class BuildVariant(NamedTuple):
    unit: Unit
    path: str
    """The unit's own file, or a header that no unit includes."""
    configuration: Configuration = Configuration()
    places: frozenset[Mention] = frozenset()
    """Bodies that hold one of these are read even if the unit does not use them."""

    @property
    def usual(self) -> "BuildVariant":
        return BuildVariant(self.unit, self.path)

    @property
    def is_reconfigured(self) -> bool:
        return bool(self.configuration.macros or self.configuration.forced)


def is_other_language(path: str) -> bool:
    return path.endswith(_OTHER_LANGUAGES)


def _language_for(branches: Sequence[Branch]) -> str:
    """The one in which alone these are compiled, or nothing."""
    tests = [b for b in branches if any(b"__cplusplus" in e.condition for e in (*b.earlier, b))]
    solved = solve(Configuration(), tests) if tests else None
    if solved is None:
        return ""
    return "c++" if dict(solved.macros).get(b"__cplusplus") else "c"


class Variants:
    def __init__(
        self, tree: SourceTree, units: Sequence[Unit], readings: Mapping[BuildVariant, Reading]
    ):
        self._tree, self._readings = tree, readings
        self._units = sorted(units, key=lambda unit: unit.language != "c")

    def to_compile(
        self, path: str, offset: int, tried: Sequence[BuildVariant]
    ) -> Iterator[BuildVariant]:
        """Ever more drastic. `tried` are the variants that have included the file."""
        tree, branches = self._tree, self._tree.branches_at(path, offset)
        if is_other_language(path) or any(branch.dead for branch in branches):
            return
        language = _language_for(branches)
        tried = [variant for variant in tried if language in ("", variant.unit.language)]
        base = next(iter(tried), None)
        includers = []
        if base is None:
            units = (unit for unit in self._units if language in ("", unit.language))
            includers = [BuildVariant(u, u.path) for u in units if path in tree.included_by(u.path)]
            yield from includers[:_MOST_INCLUDERS]
            base = next(iter(includers), None)
        if base is not None:
            yield from self.reconfigured(base, path, offset)
        if self._units and not tried and not any(unit.path == path for unit in self._units):
            is_cxx = path.endswith(_CXX_HEADERS) or not _CXX_WORDS.isdisjoint(tree[path].words)
            is_cxx |= bool(includers) and includers[0].unit.language == "c++"
            yield self._alone(path, language or ("c++" if is_cxx else "c"))

    def _alone(self, path: str, language: str) -> BuildVariant:
        nearest = max(
            self._units, key=lambda u: (u.language == language, _shared_length(u.path, path))
        )
        return BuildVariant(replace(nearest, language="c++" if language == "c++" else "c"), path)

    def reconfigured(self, base: BuildVariant, path: str, offset: int) -> Iterator[BuildVariant]:
        tree, reading = self._tree, self._readings[base]
        branches = [
            branch
            for file, place in (*tree.include_chain(base.path, path), (path, offset))
            for branch in tree.branches_at(file, place)
            if file not in reading.skipped or holds(reading.skipped[file], branch.start)
            if not tree.is_guard(branch)
        ]
        is_foreign = _language_for(branches) not in ("", base.unit.language)
        if not branches or is_foreign or any(branch.dead for branch in branches):
            return
        if solved := solve(base.configuration, branches):
            yield BuildVariant(base.unit, base.path, solved)
        around = [b for b in tree.branches_at(path, offset) if not tree.is_guard(b)]
        forced = tuple(dict.fromkeys((*base.configuration.forced, *branches, *around)))
        yield BuildVariant(
            base.unit, base.path, replace(solved or base.configuration, forced=forced)
        )


def _shared_length(one: str, other: str) -> int:
    return next((i for i, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), len(one))
