"""Run the rules for device code, and add what they find to a plan."""

from dataclasses import replace
from functools import cache

from memshift.analysis.kernels.corpus import Corpus
from memshift.kernel_model import KernelOptions, KernelPlan
from memshift.model import Plan
from memshift.project.model import Project
from memshift.rewrites.fences.rule import FenceRule
from memshift.source.tree import SourceTree


def with_kernel_rules(project: Project, tree: SourceTree, plan: Plan, survey: bool) -> Plan:
    settings = project.settings
    if not settings.kernel_rules:
        return plan

    @cache
    def options(path: str) -> KernelOptions:
        given = settings.for_kernels(path)
        return given if project.in_scope(path) else replace(given, fences=False, pack_local=False)

    corpus = Corpus(tree)
    fences = FenceRule(corpus, options, settings.config.kernels, settings.config.fence_calls).plan()
    checks = {change.name: (check,) for change, check in fences.changes.items()}
    edited = {edit.path: project.sources[edit.path] for c in fences.changes for edit in c.edits}
    return replace(
        plan,
        changes=(*plan.changes, *fences.changes),
        notes=(*plan.notes, *fences.notes),
        originals={**plan.originals, **edited},
        kernels=KernelPlan(tuple(fences.reports), (), checks, corpus),
    )
