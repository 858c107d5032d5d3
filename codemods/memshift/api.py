"""The public Python API. The command line is a thin layer over it."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace

from memshift.errors import MemshiftError
from memshift.kernel_model import FenceReport, LocalMemoryReport
from memshift.model import AlignmentCost, AllocationReport, ArrayReport, ArraySite, Finding, Plan
from memshift.project.load import load_project
from memshift.project.model import Project
from memshift.project.options import Options, StrPath
from memshift.report import kernels, outcome
from memshift.report.catalog import Explanation, explain
from memshift.report.causes import Cause
from memshift.report.result import Failure, Result, Verification
from memshift.source.generated import generated_notes

__all__ = [
    "AlignmentCost",
    "AllocationReport",
    "ArrayReport",
    "ArraySite",
    "Cause",
    "Explanation",
    "Failure",
    "FenceReport",
    "Finding",
    "LocalMemoryReport",
    "MemshiftError",
    "Options",
    "Result",
    "Verification",
    "apply",
    "diff",
    "explain",
    "scan",
]

Paths = StrPath | Sequence[StrPath]
Progress = Callable[[str], None]


def scan(paths: Paths = ".", options: Options | None = None) -> Result:
    """Report every trailing array, and with `malloc` every allocation site. Nothing is written."""
    project = _load(paths, options)
    plan = _plan(project, survey=True)
    result = _described(project, plan)
    return replace(result, notes=(*result.notes, *generated_notes(project, plan.changes)))


def diff(
    paths: Paths = ".",
    options: Options | None = None,
    *,
    verify: bool = False,
    progress: Progress | None = None,
) -> Result:
    """Work out the patch that the rules ask for. Nothing is written."""
    return _rewrite(_load(paths, options), verify=verify, write=False, progress=progress)


def apply(
    paths: Paths = ".", options: Options | None = None, *, progress: Progress | None = None
) -> Result:
    """Verify the changes in a copy of the project, then write those that passed."""
    return _rewrite(_load(paths, options), verify=True, write=True, progress=progress)


def _load(paths: Paths, options: Options | None) -> Project:
    return load_project([paths] if isinstance(paths, str | os.PathLike) else paths, options)


def _plan(project: Project, survey: bool) -> Plan:
    from memshift.planner import plan_project  # loads libclang, which bad input should not wait for

    return plan_project(project, survey=survey)


def _described(project: Project, plan: Plan) -> Result:
    notes = tuple(dict.fromkeys((*project.notes, *plan.notes)))
    result = Result(
        root=project.root, arrays=plan.arrays, allocations=plan.allocations, notes=notes
    )
    return kernels.described(result, project, plan)


def _rewrite(project: Project, verify: bool, write: bool, progress: Progress | None) -> Result:
    settings = project.settings
    host_rules = settings.arrays or settings.all_arrays or settings.malloc or settings.round_buffers
    if not (host_rules or settings.kernel_rules):
        raise MemshiftError(
            "no rule was given: pass --array STRUCT.FIELD, --all-arrays, --malloc, --fences or "
            "--pack-local, or set one in memshift.toml. `memshift scan` shows what there is to "
            "convert"
        )
    if verify and settings.leaks and not settings.test:
        raise MemshiftError("--leaks needs --test CMD, to run the program that might leak")
    plan = _plan(project, survey=False)
    result = _described(project, plan)
    if not plan.changes:
        return result

    from memshift import edits

    passed = plan.changes
    failed: outcome.Failed = ()
    if write:  # before a verification that may take minutes
        edits.check_writable(project.root, sorted({e.path for c in passed for e in c.edits}))
    if verify:
        from memshift.verify import verify_plan

        verdict = verify_plan(project, plan, progress or (lambda message: None))
        passed, failed = verdict.passed, verdict.failed
        verification = Verification(
            compiled=verdict.compiled,
            build=settings.build,
            test=settings.test,
            leaks=settings.leaks,
            kernels=verdict.kernels,
        )
        result = replace(result, notes=(*result.notes, *verdict.notes), verification=verification)
    rewritten = edits.apply_changes(plan.originals, passed)
    result = replace(
        result,
        notes=(*result.notes, *generated_notes(project, passed)),
        arrays=outcome.settle_arrays(plan, passed, failed, write),
        allocations=outcome.settle_allocations(plan, passed, failed, write),
        failures=tuple(Failure(change=change.name, finding=cause) for change, cause in failed),
        changes=tuple(change.name for change in passed),
        files=tuple(sorted(rewritten)),
        patch=edits.make_patch(project.root, plan.originals, rewritten),
        alignment=outcome.largest_alignment(plan, passed, settings),
    )
    result = kernels.settled(result, passed, failed, write)
    if write:
        edits.write_files(project.root, plan.originals, rewritten)
    return result
