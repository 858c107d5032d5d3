"""Run the rules for device code, and add what they find to a plan."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

from memshift.core.kernel_model import KernelOptions
from memshift.core.model import Change, Finding, Plan
from memshift.csource.tree import SourceTree
from memshift.flow.analysis import Analysis
from memshift.project.model import Project
from memshift.project.tree import is_python
from memshift.transforms.device.c_strings import language_of_text
from memshift.transforms.device.changes import KernelEdit
from memshift.transforms.device.corpus import Corpus
from memshift.transforms.device.piece import Piece
from memshift.transforms.device.plan import KernelPlan
from memshift.transforms.fences.rule import FenceRule
from memshift.transforms.local_memory.rule import LocalMemoryRule

_FENCE = re.compile(rb"fence|barrier|memshift:")


def with_kernel_rules(
    project: Project, tree: SourceTree, analysis: Analysis, plan: Plan, survey: bool
) -> KernelPlan:
    settings = project.settings

    @cache
    def options(path: str) -> KernelOptions:
        given = settings.for_kernels(path)
        if not project.in_scope(path) or given.keep:
            return replace(given, fences=False, pack_local=False)
        return replace(given, fences=True, pack_local=True) if survey else given

    pieces, unread = _python_kernels(project, options)
    corpus = Corpus(tree, pieces)
    uses_usm = any(
        b"memshift_usm_" in text or b"MEMSHIFT_USM" in text for text in _texts(project, plan)
    )
    fence_rule = FenceRule(corpus, options, settings.config.kernels, settings.config.fence_calls)
    fences = fence_rule.plan(uses_usm)
    packing = LocalMemoryRule(corpus, analysis, options).plan()
    checks = {**fences.changes, **packing.changes}
    changes = [_with_units(project, tree, change, check) for change, check in checks.items()]
    edited = {edit.path: project.sources[edit.path] for c in changes for edit in c.edits}
    return KernelPlan(
        arrays=plan.arrays,
        allocations=plan.allocations,
        changes=(*plan.changes, *changes),
        notes=(*plan.notes, *fences.notes, *unread),
        originals={**plan.originals, **edited},
        fences=tuple(fences.reports),
        local_memory=tuple(packing.reports),
        checks={change.name: (check,) for change, check in checks.items()},
        corpus=corpus,
    )


def _python_kernels(
    project: Project, options: Callable[[str], KernelOptions]
) -> tuple[list[Piece], list[Finding]]:
    pieces: list[Piece] = []
    notes: list[Finding] = []
    for path, data in project.sources.items():
        if (
            is_python(path)
            and language_of_text(data)
            and _FENCE.search(data)
            and options(path).fences
        ):
            from memshift.transforms.python.kernels import pieces_of  # loads libcst
            from memshift.transforms.python.syntax import parse

            if isinstance(file := parse(path, data), tuple):
                message = f"its kernels were not read, since {file[1]}"
                notes.append(Finding(path, file[0], "unread-python", message, "Fix its syntax."))
            else:
                pieces += pieces_of(file)
    return pieces, notes


def _texts(project: Project, plan: Plan) -> Sequence[bytes]:
    return [*project.sources.values(), *(e.text for change in plan.changes for e in change.edits)]


def _with_units(project: Project, tree: SourceTree, change: Change, check: KernelEdit) -> Change:
    """Host code that changes, a string included, is compiled by the project's own compiler too."""
    edited = {edit.path for edit in change.edits}
    if not check.piece.parts and check.machine != "host":
        edited.discard(check.piece.path)
    units = (u for u in project.units if u.path in tree and edited & tree.included_by(u.path))
    return replace(change, units=tuple(units) if edited else ())
