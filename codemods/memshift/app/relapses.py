"""Each place that treats a converted struct the old way. No rule has to ask for this."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from memshift.core.model import ArrayReport, Change, Finding, Plan
from memshift.csource.tree import SourceTree
from memshift.flow.analysis import Analysis
from memshift.project.model import Project
from memshift.project.sources import without_companions
from memshift.transforms.arrays.relapses.rule import Relapsed, find_relapses
from memshift.transforms.diagnostics import findings
from memshift.transforms.shifted.relapses import find_shifted_relapses


class Relapse(NamedTuple):
    finding: Finding
    array: str
    fix: Change | None


def relapses_in(project: Project) -> Iterator[Relapse]:
    for tree, struct in _relapsed(project):
        for diagnostic, is_fixed in struct.diagnostics.items():
            fix = struct.fix if is_fixed else None
            yield Relapse(findings(tree, [diagnostic])[0], struct.name, fix)


def with_relapses(project: Project, plan: Plan) -> Plan:
    """They are listed under their struct, each cause at its first place."""
    arrays = {(array.name, array.path, array.line): array for array in plan.arrays}
    for tree, struct in _relapsed(project):
        key = struct.name, struct.path, struct.line
        report = arrays.get(key) or ArrayReport(*key, "converted", already_converted=True)
        arrays[key] = replace(report, blockers=findings(tree, struct.diagnostics))
    return replace(plan, arrays=tuple(sorted(arrays.values(), key=lambda a: (a.path, a.line))))


def _relapsed(whole: Project) -> list[tuple[SourceTree, Relapsed]]:
    """With what lies in the paths that were given."""
    project = without_companions(whole)
    tree, found = SourceTree(project.root, project.sources), []
    with Analysis(project, tree) as analysis:
        for struct in (*find_relapses(analysis), *find_shifted_relapses(analysis)):
            own = {d: v for d, v in struct.diagnostics.items() if project.in_scope(d.site.path)}
            found += [(tree, replace(struct, diagnostics=own))] if own else []
    return found
