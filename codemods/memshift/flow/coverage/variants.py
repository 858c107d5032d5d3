"""The ways to get some text compiled: in which unit, in which language, under which `#if`."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import islice
from typing import NamedTuple

from memshift.core.model import Unit
from memshift.csource.branches import Branch
from memshift.csource.configurations import Configuration, solve
from memshift.csource.never_built import NeverBuilt
from memshift.csource.spans import holds
from memshift.csource.tree import SourceTree
from memshift.ir.functions import Reading
from memshift.project.cuda import dialect_of

_OTHER_LANGUAGES = (".y", ".l", ".yy", ".ll", ".m", ".mm", ".cl")
_CXX_HEADERS = (".hpp", ".hh", ".hxx", ".h++", ".H", ".ipp", ".tcc", ".cuh")
_CXX_WORDS = frozenset({b"namespace", b"typename", b"static_cast", b"virtual", b"constexpr"})
_OBJECTIVE = re.compile(rb"@(?:interface|protocol)\b")
_MOST_INCLUDERS = 3


class BuildVariant(NamedTuple):
    unit: Unit
    path: str
    """The unit's own file, or a header that no unit includes."""
    configuration: Configuration = Configuration()
    as_cxx: bool = False
    """A C unit is compiled as C++."""

    @property
    def language(self) -> str:
        return "c++" if self.as_cxx else self.unit.language

    @property
    def usual(self) -> "BuildVariant":
        return BuildVariant(self.unit, self.path)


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
        self,
        tree: SourceTree,
        units: Sequence[Unit],
        readings: Mapping[BuildVariant, Reading],
        never_built: NeverBuilt,
    ):
        self._tree, self._readings, self._never_built = tree, readings, never_built
        self._units = sorted(units, key=lambda unit: unit.language != "c")
        self._paths = {unit.path for unit in units}
        self._alone = cache(self._as_unit)
        self._reconfigured = cache(self._taking)
        self._chain = cache(tree.include_chain)

    def to_compile(
        self, path: str, offset: int, tried: Sequence[BuildVariant]
    ) -> Iterator[BuildVariant]:
        """Ever more drastic. `tried` are the variants that have included the file."""
        tree, branches = self._tree, self._tree.branches_at(path, offset)
        is_unread = is_other_language(path) and path not in self._paths
        if is_unread or any(branch.dead for branch in branches):
            return
        if self._never_built.around(path, offset):
            return
        language, foreign = _language_for(branches), tried[:1]
        tried = [variant for variant in tried if language in ("", variant.language)]
        base = next(iter(tried), None)
        includers = []
        if base is None:
            paths = tree.includers(path)
            units = (u for u in self._units if u.path in paths and language in ("", u.language))
            includers = [BuildVariant(unit, unit.path) for unit in islice(units, _MOST_INCLUDERS)]
            yield from includers
            base = next(iter(includers), None)
        if base is not None:
            yield from self.reconfigured(base, path, offset)
        if base is None and foreign and foreign[0].path == path:
            yield from self.reconfigured(foreign[0], path, offset)
        if self._units and not tried and path not in self._paths:
            is_cxx = path.endswith(_CXX_HEADERS) or not _CXX_WORDS.isdisjoint(tree[path].words)
            is_cxx |= bool(includers) and includers[0].unit.language == "c++"
            yield self._alone(path, language or ("c++" if is_cxx else "c"))

    def _as_unit(self, path: str, language: str) -> BuildVariant:
        is_gpu = path.endswith(".cuh")
        units = [unit for unit in self._units if bool(dialect_of(unit)) == is_gpu] or self._units
        nearest = max(units, key=lambda u: (u.language == language, _shared_length(u.path, path)))
        unit = replace(nearest, language="c++" if language == "c++" else "c", is_objective=False)
        if _OBJECTIVE.search(self._tree[path].code):
            unit = replace(unit, is_objective=True, platform="macos")
        return BuildVariant(unit, path)

    def reconfigured(self, base: BuildVariant, path: str, offset: int) -> list[BuildVariant]:
        """Empty if no `#if` that could come out otherwise keeps the text out of the base."""
        return self._reconfigured(base, path, tuple(self._tree.branches_at(path, offset)))

    def avoiding(self, base: BuildVariant, branch: Branch) -> list[BuildVariant]:
        """Empty if no setting of macros is found under which the branch is not taken."""
        otherwise = replace(branch, condition=b"1", earlier=(*branch.earlier, branch))
        otherwise = branch.earlier[-1] if branch.condition == b"1" and branch.earlier else otherwise
        solved = solve(base.configuration, [otherwise], self._tree, self._never_built.names)
        return [base._replace(configuration=solved)] if solved else []

    def _taking(
        self, base: BuildVariant, path: str, around: tuple[Branch, ...]
    ) -> list[BuildVariant]:
        tree, skipped = self._tree, self._readings[base].skipped if base in self._readings else {}
        on_the_way = (b for place in self._chain(base.path, path) for b in tree.branches_at(*place))
        branches = [
            branch
            for branch in (*on_the_way, *around)
            if branch.path not in skipped or holds(skipped[branch.path], branch.start)
            if not tree.is_guard(branch)
        ]
        if not branches or any(b.dead or self._never_built.holds(b) for b in branches):
            return []
        language = _language_for(branches)
        if language == "c++" != base.language:
            base = base._replace(as_cxx=True)
        # To undefine `__cplusplus` would show C++ the wrong half of every other test of it.
        solved = (
            solve(base.configuration, branches, tree, self._never_built.names)
            if language != "c" or base.language == "c"
            else None
        )
        own = (branch for branch in around if not tree.is_guard(branch))
        forced = tuple(dict.fromkeys((*base.configuration.forced, *branches, *own)))
        bases = (base.configuration, solved or base.configuration)
        configurations = dict.fromkeys((solved, *(replace(b, forced=forced) for b in bases)))
        return [base._replace(configuration=each) for each in configurations if each]


def _shared_length(one: str, other: str) -> int:
    return next((i for i, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), len(one))
