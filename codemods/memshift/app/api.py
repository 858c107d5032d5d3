"""The public Python API. The command line is a thin layer over it."""

import os
from collections.abc import Callable, Iterable
from dataclasses import replace

from memshift.app.check.asking import has_converted_structs, is_settled_by_tokens, question_for
from memshift.app.check.checking import accept_all, check_project
from memshift.app.rewriting import carry_out, rehearsed
from memshift.app.session import Paths, held, loaded, opened, quiet
from memshift.app.starter import Started, write_database, write_starter_config
from memshift.applying.edits.write import undo_last_write
from memshift.applying.vendor.copies import vendor_request
from memshift.core.catalog import Explanation, explain
from memshift.core.errors import MemshiftError
from memshift.core.kernel_model import FenceReport, LocalMemoryReport
from memshift.core.model import (
    AlignmentCost,
    AllocationReport,
    ArrayReport,
    ArraySite,
    Change,
    Edit,
    FieldReport,
    Finding,
    Origin,
    Plan,
    Progress,
    Vendored,
)
from memshift.project.config import CONFIG_NAME
from memshift.project.database import DATABASE_NAME
from memshift.project.generated import generated_notes
from memshift.project.model import Project
from memshift.project.options import Options, StrPath
from memshift.project.trust import as_guest
from memshift.report.causes import Cause
from memshift.report.result import CheckResult, Failure, Result, Verification, Violation

__all__ = [
    "AlignmentCost",
    "AllocationReport",
    "ArrayReport",
    "ArraySite",
    "Cause",
    "Change",
    "CheckResult",
    "Edit",
    "Explanation",
    "Failure",
    "FenceReport",
    "FieldReport",
    "Finding",
    "LocalMemoryReport",
    "MemshiftError",
    "Options",
    "Origin",
    "Result",
    "Started",
    "Vendored",
    "Verification",
    "Violation",
    "apply",
    "check",
    "diff",
    "explain",
    "init",
    "scan",
    "undo",
]


def scan(
    paths: Paths = ".", options: Options | None = None, *, progress: Progress | None = None
) -> Result:
    """Report every trailing array and field of bulk data, and with `malloc` every allocation."""
    options, progress = options or Options(), progress or quiet
    with opened(paths, options, False, progress) as project:
        return _survey(as_guest(project, options), progress)


def diff(
    paths: Paths = ".",
    options: Options | None = None,
    *,
    verify: bool = False,
    progress: Progress | None = None,
) -> Result:
    """Work out the patch that the rules ask for. Nothing is written."""
    return _rewrite(paths, options or Options(), verify, False, None, progress or quiet)


def apply(
    paths: Paths = ".",
    options: Options | None = None,
    *,
    choose: Callable[[Result], Iterable[Change]] | None = None,
    progress: Progress | None = None,
) -> Result:
    """Verify the changes in a copy of the project, then write those that passed.

    `choose` is given what `diff` would return, and picks from its `edits`.
    """
    return _rewrite(paths, options or Options(), True, True, choose, progress or quiet)


def check(
    paths: Paths = ".",
    options: Options | None = None,
    *,
    fix: bool = False,
    baseline: StrPath | bool = True,
    write_baseline: bool = False,
    progress: Progress | None = None,
) -> CheckResult:
    """Report what the rules would change in `paths`. With `fix`, verify and write those changes."""
    options, progress = options or Options(), progress or quiet
    with opened(paths, options, fix, progress) as given:
        project = as_guest(given, options)
        if not has_converted_structs(project):
            _require_rules(project)
        if write_baseline:
            whole = replace(project, scope=(".",))
            return accept_all(whole, _plan(whole, survey=False), baseline)
        plan = Plan((), (), (), {})
        if not is_settled_by_tokens(project):
            plan = _plan(question_for(project), survey=False)
        return check_project(project, plan, fix, baseline, progress)


def init(
    path: StrPath = ".",
    options: Options | None = None,
    *,
    force: bool = False,
    progress: Progress | None = None,
) -> Started:
    """Write a commented `memshift.toml` from a scan.

    With `options.build`, first record `compile_commands.json` from that command.
    """
    options, progress = options or Options(), progress or quiet
    with opened(path, options, True, progress) as project:
        for name in (CONFIG_NAME, DATABASE_NAME) if options.build else (CONFIG_NAME,):
            if os.path.lexists(project.root / name) and not force:
                raise MemshiftError(f"{project.root / name} exists: --force replaces it")
        if options.build:
            database = write_database(project, options, progress)
            project = loaded(path, replace(options, database=database))
        else:
            project = as_guest(project, options)
        return write_starter_config(project, _survey(project, progress), options)


def undo(path: StrPath = ".", *, progress: Progress | None = None) -> tuple[str, ...]:
    """Restore the files that the last `apply` changed, and name them."""
    with held(path, True, progress or quiet) as (root, recovered):
        # Whoever undoes a write that was cut short means that one, and not the one before it.
        return () if recovered and not recovered.is_undo else undo_last_write(root)


def _plan(project: Project, survey: bool) -> Plan:
    from memshift.app.planner import (
        plan_project,  # loads libclang, which bad input should not wait for
    )

    return plan_project(project, survey=survey)


def _with_relapses(project: Project, plan: Plan) -> Plan:
    if not has_converted_structs(project):
        return plan
    from memshift.app.relapses import with_relapses

    return with_relapses(project, plan)


def _survey(project: Project, progress: Progress) -> Result:
    plan = _with_relapses(project, _plan(project, survey=True))
    result = rehearsed(project, plan, progress)
    return replace(result, notes=(*result.notes, *generated_notes(project, plan.changes)))


def _require_rules(project: Project) -> None:
    settings = project.settings
    if not (settings.host_rules or settings.kernel_rules):
        raise MemshiftError(
            "no rule was given: pass --array STRUCT.FIELD, --all-arrays, --field STRUCT.FIELD, "
            "--reaching GLOB, --malloc, --fences or --pack-local, or set one in memshift.toml. "
            "`memshift scan` shows what there is to convert"
        )


def _rewrite(
    paths: Paths,
    options: Options,
    verify: bool,
    write: bool,
    choose: Callable[[Result], Iterable[Change]] | None,
    progress: Progress,
) -> Result:
    with opened(paths, options, write, progress) as project:
        vendor = vendor_request(project.root, options)
        if options.vendor is None:  # a project that was migrated before may want only the runtime
            _require_rules(project)
        if verify and project.settings.leaks and not project.settings.test:
            raise MemshiftError("--leaks needs --test CMD, to run the program that might leak")
        plan = _plan(project, survey=False)
        if project.settings.arrays or project.settings.all_arrays:
            plan = _with_relapses(project, plan)
        chosen = plan.changes
        if choose and chosen:
            preview = carry_out(project, plan, chosen, verify=False, write=False, progress=progress)
            picked = set(choose(preview))
            chosen = tuple(change for change in chosen if change in picked)
            vendor = vendor if chosen else None
        return carry_out(
            project, plan, chosen, verify=verify, write=write, progress=progress, vendor=vendor
        )
