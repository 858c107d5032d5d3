"""From a plan to the verdict on some files, and their fixes."""

import os
from collections import Counter
from dataclasses import replace
from pathlib import Path

from memshift.app.check.asking import has_converted_structs
from memshift.app.check.baseline import BASELINE_NAME, new_violations, read_baseline, write_baseline
from memshift.app.check.violations import find_violations
from memshift.app.rewriting import carry_out, unverified
from memshift.applying.amalgamation import SOURCE
from memshift.applying.edits import apply_changes
from memshift.applying.vendor.copies import VendorRequest, vendored_folders
from memshift.core.errors import MemshiftError
from memshift.core.model import Change, Plan, Progress
from memshift.core.overlaps import conflicts
from memshift.project.model import Project
from memshift.project.options import StrPath
from memshift.project.tree import is_code, walk_project
from memshift.report.result import CheckResult, Violation


def accept_all(project: Project, plan: Plan, baseline: StrPath | bool) -> CheckResult:
    (_, found), path = _violations(project, plan), _baseline_path(project, baseline)
    _check_destination(project.root, path)
    write_baseline(path, found)
    return CheckResult(root=project.root, baseline=path, accepted=len(found))


def check_project(
    project: Project, plan: Plan, fix: bool, baseline: StrPath | bool, progress: Progress
) -> CheckResult:
    (plan, found), path = _violations(project, plan), _baseline_path(project, baseline)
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
    if not wanted:
        return result
    chosen = [change for change in plan.changes if id(change) in wanted]
    try:
        vendor = _outgrown_copy(project, plan, chosen)
        fixes = carry_out(
            project, plan, chosen, verify=True, write=fix, progress=progress, vendor=vendor
        )
    except MemshiftError as error:
        if fix:
            raise
        unfixable = tuple(replace(each, fixable=False) for each in violations)
        return replace(result, violations=unfixable, notes=(*result.notes, unverified(error)))
    passed = set(map(id, fixes.edits))
    settled = {v for v in violations if v.fixable and passed.issuperset(map(id, found[v]))}
    if not fix:  # only what has passed verification is offered
        return replace(
            result,
            violations=tuple(v if v in settled else _unfixable(v) for v in violations),
            notes=(*result.notes, *(failure.finding for failure in fixes.failures)),
        )
    return replace(
        result,
        violations=tuple(_unfixable(v) for v in violations if v not in settled),
        fixed=len(settled),
        fixes=fixes,
        notes=(*result.notes, *(note for note in fixes.notes if note not in notes)),
    )


def _outgrown_copy(project: Project, plan: Plan, chosen: list[Change]) -> VendorRequest | None:
    """The project's runtime, if that is only the header and the fixes need the source too."""
    from memshift.applying.vendor.needs import find_needs

    tree = walk_project(project.root, project.scope)
    folders = vendored_folders(tree.files)
    if len(folders) != 1 or folders[0] + SOURCE in tree.files:
        return None
    sources = {**project.sources, **apply_changes(plan.originals, chosen)}
    needs = find_needs(sources, project.public_headers, tree)
    return VendorRequest(folders[0].rstrip("/"), False) if needs and needs.source else None


def _unfixable(violation: Violation) -> Violation:
    remedy = "Its fix fails verification, so change it by hand."
    finding = replace(violation.finding, remedy=remedy) if violation.fixable else violation.finding
    return replace(violation, finding=finding, fixable=False)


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


def _violations(project: Project, plan: Plan) -> tuple[Plan, dict[Violation, list[Change]]]:
    """The plan gains the fixes of relapses."""
    if not has_converted_structs(project):
        return plan, find_violations(project, plan, ())
    from memshift.app.relapses import relapses_in  # loads libclang

    relapses = list(relapses_in(project))
    fixes: list[Change] = []
    for fix in {id(each.fix): each.fix for each in relapses if each.fix}.values():
        if not any(conflicts(fix, other) for other in fixes):
            fixes.append(fix)
    relapses = [each if each.fix in fixes else each._replace(fix=None) for each in relapses]
    # Such as `--malloc`'s change to the same call, which would leave the object without an array.
    others = [c for c in plan.changes if not any(conflicts(c, fix) for fix in fixes)]
    found = find_violations(project, replace(plan, changes=tuple(others)), relapses)
    originals = {edit.path: project.sources[edit.path] for fix in fixes for edit in fix.edits}
    return replace(
        plan, changes=(*others, *fixes), originals={**originals, **plan.originals}
    ), found
