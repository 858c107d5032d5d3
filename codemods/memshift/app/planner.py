"""From a project to a plan: run each rule that was asked for, over one analysis."""

from collections.abc import Sequence
from dataclasses import replace

from memshift.core.model import Plan
from memshift.csource.names import Names
from memshift.csource.style import margins_of
from memshift.csource.tree import SourceTree
from memshift.flow.analysis import Analysis
from memshift.ir.ops import Call
from memshift.project.model import Project
from memshift.project.programs import Programs
from memshift.project.sources import without_companions
from memshift.transforms.arrays.rule import ArrayRule, Outcome
from memshift.transforms.malloc.fields.survey import Surveys
from memshift.transforms.malloc.fields.verdicts import Verdicts
from memshift.transforms.rule import Proposal, were_in_usm
from memshift.transforms.shifted.rule import ShiftRule


def plan_project(whole: Project, survey: bool = False) -> Plan:
    """A survey reports on every trailing array, whether it was asked for or not."""
    project = without_companions(whole)
    settings, everything = project.settings, SourceTree(project.root, project.sources)
    project = Programs(project, everything).needed_for_scope()
    tree, names = everything.only(project.sources), Names(everything)
    with Analysis(project, tree) as analysis:
        arrays = malloc = None
        shifts = ShiftRule(analysis, names, survey)
        surveys = Surveys(analysis, shifts.tails)
        if survey or settings.arrays or settings.all_arrays:
            arrays = ArrayRule(analysis, names, survey, shifts.takes)
            arrays.select()
        if settings.malloc:
            from memshift.transforms.malloc.rule import MallocRule

            malloc = MallocRule(analysis, names, surveys)

        def header_on_heap(calls: Sequence[Call]) -> bool:
            return were_in_usm(calls) or bool(malloc and malloc.can_move_to_usm(calls))

        outcome = shifts.plan(arrays.plan(header_on_heap)) if arrays else Outcome()
        moved = malloc.plan(outcome.claims) if malloc else Proposal(claims=list(outcome.claims))
        rounded = Proposal()
        if any(map(tree.has_word, (b"clCreateBuffer", b"clCreateBufferWithProperties"))):
            from memshift.transforms.malloc.buffers import BufferRule

            rounded = BufferRule(analysis, malloc.padded if malloc else {}).plan(moved.claims)
        made, goals = (malloc.moved, malloc.moves.goals) if malloc else ({}, {})
        asks = bool(settings.arrays or settings.all_arrays)
        fields = Verdicts(analysis, surveys, moved.claims if asks else (), made, goals).plans(
            survey
        )
        notes = (*analysis.notes(), *outcome.notes, *moved.notes, *rounded.notes)
        changes = (*(claim.change for claim in moved.claims), *moved.changes, *rounded.changes)
        # Changes may share one tuple of edits.
        parts = {id(part): part for change in changes for part in (change.edits, change.includes)}
        edited = {each.path for part in parts.values() for each in part}
        margins = margins_of(project.root, edited)
        plan = Plan(
            arrays=tuple(outcome.reports),
            changes=tuple(replace(change, margins=margins) for change in changes),
            notes=notes,
            originals={path: whole.sources[path] for path in sorted(edited)},
            allocations=tuple(moved.allocations),
        )
        if whole.settings.kernel_rules or survey:
            from memshift.app.kernel_planner import with_kernel_rules

            plan = with_kernel_rules(whole, everything, analysis, plan, survey)
    return replace(plan, fields=tuple(fields))
