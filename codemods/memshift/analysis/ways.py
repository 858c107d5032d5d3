"""The ways to get some text compiled: in which unit, in which language, under which `#if`."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from memshift.core.model import Unit
from memshift.csource.branches import Branch
from memshift.csource.configurations import Configuration, solve
from memshift.csource.tree import SourceTree
from memshift.facts import Reading, Span

_OTHER_LANGUAGES = (".y", ".l", ".yy", ".ll", ".cu", ".cuh", ".m", ".mm", ".cl")
_CXX_HEADERS = (".hpp", ".hh", ".hxx", ".h++", ".H", ".ipp", ".tcc")
_CXX_WORDS = frozenset({b"namespace", b"typename", b"static_cast", b"virtual", b"constexpr"})
_MOST_INCLUDERS = 3


class Job(NamedTuple):
    unit: Unit
    path: str
    """The unit's own file, or a header that no unit includes."""
    configuration: Configuration = Configuration()

    @property
    def is_variant(self) -> bool:
        return bool(self.configuration.macros or self.configuration.forced)


def holds(spans: list[Span], offset: int) -> bool:
    index = bisect_right(spans, (offset, 1 << 62)) - 1
    return index >= 0 and offset < spans[index][1]


def is_other_language(path: str) -> bool:
    return path.endswith(_OTHER_LANGUAGES)


def _language_for(branches: Sequence[Branch]) -> str:
    """The one in which alone these are compiled, or nothing."""
    tests = [b for b in branches if any(b"__cplusplus" in e.condition for e in (*b.earlier, b))]
    solved = solve(Configuration(), tests) if tests else None
    if solved is None:
        return ""
    return "c++" if dict(solved.macros).get(b"__cplusplus") else "c"


class Ways:
    def __init__(self, tree: SourceTree, units: Sequence[Unit], readings: Mapping[Job, Reading]):
        self._tree, self._readings = tree, readings
        self._units = sorted(units, key=lambda unit: unit.language != "c")

    def to_compile(self, path: str, offset: int, tried: Sequence[Job]) -> Iterator[Job]:
        """Ever more drastic. `tried` are the jobs that have included the file."""
        tree, branches = self._tree, self._tree.branches_at(path, offset)
        if is_other_language(path) or any(branch.dead for branch in branches):
            return
        language = _language_for(branches)
        tried = [job for job in tried if language in ("", job.unit.language)]
        base = next(iter(tried), None)
        includers = []
        if base is None:
            units = (unit for unit in self._units if language in ("", unit.language))
            includers = [Job(u, u.path) for u in units if path in tree.included_by(u.path)]
            yield from includers[:_MOST_INCLUDERS]
            base = next(iter(includers), None)
        if base is not None:
            yield from self.reconfigured(base, path, offset)
        if self._units and not tried and not any(unit.path == path for unit in self._units):
            is_cxx = path.endswith(_CXX_HEADERS) or not _CXX_WORDS.isdisjoint(tree[path].words)
            is_cxx |= bool(includers) and includers[0].unit.language == "c++"
            yield self._alone(path, language or ("c++" if is_cxx else "c"))

    def _alone(self, path: str, language: str) -> Job:
        nearest = max(
            self._units, key=lambda u: (u.language == language, _shared_length(u.path, path))
        )
        return Job(replace(nearest, language="c++" if language == "c++" else "c"), path)

    def reconfigured(self, base: Job, path: str, offset: int) -> Iterator[Job]:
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
            yield base._replace(configuration=solved)
        around = [b for b in tree.branches_at(path, offset) if not tree.is_guard(b)]
        forced = tuple(dict.fromkeys((*base.configuration.forced, *branches, *around)))
        yield base._replace(configuration=replace(solved or base.configuration, forced=forced))


def _shared_length(one: str, other: str) -> int:
    return next((i for i, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), len(one))
