"""From a plan to the verdict on some files, and their fixes."""

import os
from collections import Counter
from dataclasses import replace
from pathlib import Path

from memshift.app.check.asking import has_converted_structs
from memshift.app.check.baseline import BASELINE_NAME, new_violations, read_baseline, write_baseline
from memshift.app.check.violations import find_violations
from memshift.app.rewriting import carry_out
from memshift.core.errors import MemshiftError
from memshift.core.model import Change, Finding, Plan, Progress
from memshift.project.model import Project
from memshift.project.options import StrPath
from memshift.project.tree import is_code
from memshift.report.result import CheckResult, Violation


def accept_all(project: Project, plan: Plan, baseline: StrPath | bool) -> CheckResult:
    found, path = _violations(project, plan), _baseline_path(project, baseline)
    _check_destination(project.root, path)
    write_baseline(path, found)
    return CheckResult(root=project.root, baseline=path, accepted=len(found))


def check_project(
    project: Project, plan: Plan, fix: bool, baseline: StrPath | bool, progress: Progress
) -> CheckResult:
    found, path = _violations(project, plan), _baseline_path(project, baseline)
    is_used = path.exists() if baseline is True else baseline is not False
    accepted = read_baseline(path) if is_used else Counter()
    violations, unneeded = new_violations(list(found), accepted, project)
    notes = dict.fromkeys((*project.notes, *plan.notes))
    blocked = [array.path for array in plan.arrays if array.status == "blocked" and not array.named]
    blocked += (site.path for site in plan.allocations if site.status == "blocked")
    result = CheckResult(
        root=project.root,
        violations=tuple(violations),
        baseline=path if is_used else None,
        accepted=len(found) - len(violations),
        unneeded=unneeded,
        blocked=sum(map(project.in_scope, blocked)),
        notes=tuple(note for note in notes if not note.path or project.in_scope(note.path)),
    )
    wanted = {id(change) for violation in violations for change in found[violation]}
    if not (fix and wanted):
        return result
    chosen = [change for change in plan.changes if id(change) in wanted]
    fixes = carry_out(project, plan, chosen, verify=True, write=True, progress=progress)
    done = set(map(id, fixes.edits))
    left = [v for v in violations if not (v.fixable and done.issuperset(map(id, found[v])))]
    return replace(
        result,
        violations=tuple(left),
        fixed=len(violations) - len(left),
        fixes=fixes,
        notes=(*result.notes, *(note for note in fixes.notes if note not in notes)),
    )


def _baseline_path(project: Project, baseline: StrPath | bool) -> Path:
    return project.root / BASELINE_NAME if isinstance(baseline, bool) else Path(baseline)


def _check_destination(root: Path, path: Path) -> None:
    """A link in a checkout is not the user's word that its target may be replaced."""
    target = Path(os.path.realpath(path))
    folders = (Path(os.path.realpath(folder)) for folder in Path(os.path.abspath(path)).parents)
    if not target.is_relative_to(root) and any(each.is_relative_to(root) for each in folders):
        raise MemshiftError(f"{path} leads out of the project, to {target}, so it is not written")
    if is_code(target.name) or (
        path.is_symlink() and target.is_file() and target.suffix != ".json"
    ):
        raise MemshiftError(f"{target} is no baseline, so it is not replaced")


def _violations(project: Project, plan: Plan) -> dict[Violation, list[Change]]:
    relapses: list[tuple[Finding, str]] = []
    if has_converted_structs(project):
        from memshift.app.check.relapses import relapses_in  # loads libclang

        relapses += relapses_in(project)
    return find_violations(project, plan, relapses)
