"""From a project to a plan: run each rule that was asked for, over facts that they share."""

from contextlib import closing

from memshift.analysis.gather import Gatherer
from memshift.model import Plan
from memshift.project.model import Project
from memshift.rewrites.arrays.rule import ArrayRule
from memshift.rewrites.names import Names
from memshift.source.tree import SourceTree


def plan_project(project: Project, survey: bool = False) -> Plan:
    """A survey reports on every trailing array, whether it was asked for or not."""
    tree = SourceTree(project.root, project.sources)
    fields = frozenset(request.field for request in project.settings.arrays)
    with closing(Gatherer(project, tree, fields)) as gatherer:
        outcome = ArrayRule(project, gatherer, Names(tree), survey).plan()
    changes = tuple(change for change, _ in outcome.changes)
    edited = {edit.path for change in changes for edit in change.edits}
    edited |= {request.path for change in changes for request in change.includes}
    return Plan(
        arrays=tuple(outcome.reports),
        changes=changes,
        notes=tuple(outcome.notes),
        originals={path: project.sources[path] for path in sorted(edited)},
    )
