"""From a project to a plan: run each rule that was asked for, over facts that they share."""

from contextlib import closing

from memshift.analysis.gather import Gatherer
from memshift.core.model import Change, Plan
from memshift.csource.names import Names
from memshift.csource.tree import SourceTree
from memshift.facts import Site
from memshift.project.model import Project
from memshift.project.sources import without_companions
from memshift.transforms.arrays.context import Context
from memshift.transforms.arrays.rule import ArrayRule, Outcome
from memshift.transforms.malloc.buffers import Padded, plan_buffers
from memshift.transforms.malloc.headers import ArrayChange, was_in_usm
from memshift.transforms.malloc.rule import MallocOutcome, MallocRule


def plan_project(whole: Project, survey: bool = False) -> Plan:
    """A survey reports on every trailing array, whether it was asked for or not."""
    project = without_companions(whole)
    tree = SourceTree(project.root, project.sources)
    fields = frozenset(request.field for request in project.settings.arrays)
    names = Names(tree)
    contexts: list[Context] = []
    with closing(Gatherer(project, tree, fields)) as gatherer:
        malloc = MallocRule(project, gatherer, names) if project.settings.malloc else None

        def prepare(context: Context) -> None:
            contexts.append(context)
            moves = was_in_usm(context) or bool(malloc and malloc.moves_header(context))
            context.header_on_heap = moves and context.placement.memory == "usm"

        outcome = Outcome()
        if survey or project.settings.arrays or project.settings.all_arrays:
            outcome = ArrayRule(project, gatherer, names, survey, prepare).plan()
        arrays = [ArrayChange.among(contexts, *pair) for pair in outcome.changes]
        moved = malloc.plan(arrays) if malloc else MallocOutcome([a.change for a in arrays])
        rounded, buffer_notes = plan_buffers(
            project, gatherer, _padded(arrays, moved), moved.left_behind
        )
    changes = (*moved.array_changes, *moved.changes.values(), *rounded)
    edited = {edit.path for change in changes for edit in change.edits}
    edited |= {request.path for change in changes for request in change.includes}
    plan = Plan(
        arrays=tuple(outcome.reports),
        changes=changes,
        notes=(*gatherer.notes(), *outcome.notes, *moved.notes, *buffer_notes),
        originals={path: whole.sources[path] for path in sorted(edited)},
        allocations=tuple(moved.reports),
    )
    if not (whole.settings.kernel_rules or survey):
        return plan
    from memshift.app.kernel_planner import with_kernel_rules

    return with_kernel_rules(whole, tree, plan, survey)


def _padded(arrays: list[ArrayChange], moved: MallocOutcome) -> Padded:
    padded: dict[Site | str, Change] = {
        allocation.site: change
        for allocation, change in moved.changes.items()
        if allocation.placement.size_multiple > 1 and allocation.use.heap == "libc"
    }
    for array, change in zip(arrays, moved.array_changes, strict=True):
        if array.context.placement.size_multiple > 1:
            padded[array.context.target.array_node] = change
    return padded
