"""From a plan to a result: verify the chosen changes, make the patch, and write."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import groupby, islice

from memshift.applying import edits
from memshift.applying.vendor.copies import VendorRequest, vendored_folders
from memshift.core.errors import MemshiftError
from memshift.core.model import Change, Edit, Finding, Plan, Progress, Unit
from memshift.core.wide_text import as_wide
from memshift.project.generated import generated_notes
from memshift.project.model import Project
from memshift.project.tree import walk_project
from memshift.report import kernels, outcome
from memshift.report.fields import settle_fields
from memshift.report.result import Failure, Result, Verification
from memshift.transforms.device.plan import KernelPlan

_INCLUDERS = 4
_ABOUT_HOST_FLAGS = ("inferred-flags", "ungenerated-header")


def described(project: Project, plan: Plan) -> Result:
    notes = tuple(dict.fromkeys((*project.notes, *plan.notes)))
    result = Result(
        root=project.root,
        arrays=plan.arrays,
        allocations=plan.allocations,
        fields=settle_fields(plan.fields),
        notes=notes,
    )
    if not isinstance(plan, KernelPlan):
        return result
    fences = plan.fences
    if target := project.settings.show_instructions:
        from memshift.applying.verify.device_instructions import with_instructions

        fences = tuple(with_instructions(project, plan, target))
    return replace(result, fences=fences, local_memory=plan.local_memory)


def rehearsed(project: Project, plan: Plan, progress: Progress) -> Result:
    """As `described`, but a change to host code that the compiler rejects counts as blocked."""
    result = described(project, plan)
    host = [c for c in plan.changes if c.units and c.rule in ("arrays", "malloc")]
    if not host:
        return result
    from memshift.applying.verify import verify_plan

    # Making no code is several times as quick, and leaves only the optimiser's warnings unseen.
    quick = cache(lambda unit: replace(unit, arguments=(*unit.arguments, "-fsyntax-only")))
    changes = tuple(replace(c, units=tuple(map(quick, _edited_units(c)))) for c in host)
    bare = replace(project, settings=replace(project.settings, build=None, test=None))
    # A survey brings arrays that were not asked for, whose edits may overlap those of --malloc.
    by_rule = (tuple(each) for _, each in groupby(changes, lambda change: change.rule))
    try:
        verdicts = [verify_plan(bare, Plan((), c, (), plan.originals), progress) for c in by_rule]
    except MemshiftError as error:
        return replace(result, notes=(*result.notes, unverified(error)))
    passed = [change for verdict in verdicts for change in verdict.passed]
    failed = [failure for verdict in verdicts for failure in verdict.failed]
    return replace(
        result,
        arrays=outcome.settle_arrays(plan, passed, failed, False),
        allocations=outcome.settle_allocations(plan, passed, failed, False),
        fields=settle_fields(plan.fields, (), failed),
    )


def _edited_units(change: Change) -> list[Unit]:
    """Of the hundreds that may only include an edited header, a few stand for the rest."""
    edited = {edit.path for edit in change.edits}
    others = (unit for unit in change.units if unit.path not in edited)
    return [*(unit for unit in change.units if unit.path in edited), *islice(others, _INCLUDERS)]


def unverified(error: MemshiftError) -> Finding:
    message = f"the changes could not be tried, so `apply` would stop: {error}"
    return Finding("", 0, "not-tried", message, "")


def carry_out(
    project: Project,
    plan: Plan,
    chosen: Sequence[Change],
    *,
    verify: bool,
    write: bool,
    progress: Progress,
    vendor: VendorRequest | None = None,
) -> Result:
    result, settings = described(project, plan), project.settings
    if not (settings.host_rules or any(change.units for change in plan.changes)):
        notes = tuple(note for note in result.notes if note.code not in _ABOUT_HOST_FLAGS)
        result = replace(result, notes=notes)
    passed: tuple[Change, ...] = tuple(chosen)
    failed: outcome.Failed = ()
    if write:  # before a verification that may take minutes
        edits.check_writable(project.root, sorted({e.path for c in passed for e in c.edits}))
    if verify and passed:
        from memshift.applying.verify import verify_plan

        verdict = verify_plan(project, replace(plan, changes=passed), progress)
        passed, failed = verdict.passed, verdict.failed
        verification = Verification(
            compiled=verdict.compiled,
            build=settings.build,
            test=settings.test,
            leaks=verdict.leaks,
            kernels=verdict.kernels,
        )
        result = replace(result, notes=(*result.notes, *verdict.notes), verification=verification)
    originals = dict(plan.originals)
    merged = edits.merge_changes(originals, passed)
    edited = edits.apply_edits(originals, merged)
    rewritten: dict[str, bytes | None] = {**edited}
    wiring: tuple[Change, ...] = ()
    if vendor is not None:
        from memshift.applying.vendor.vendoring import vendor_runtime

        added = vendor_runtime(project, vendor, edited, verify, progress)
        result = replace(result, notes=(*result.notes, *added.notes), vendored=added.report)
        if added.failure:  # the rewritten code would not build without it
            failed = [*failed, *((change, added.failure) for change in (*passed, added.change))]
            passed, merged, rewritten = (), {}, {}
        elif added.files:
            originals |= added.originals
            rewritten |= added.files
            for path, text in added.files.items():
                merged[path] = [Edit(path, 0, len(originals.get(path, b"")), text or b"")]
            wiring = (added.change,)
    if write and (cause := _unconfigured(project, result, passed)):
        failed = [*failed, *((change, cause) for change in passed)]
        passed, wiring, merged, rewritten = (), (), {}, {}
        result = replace(result, vendored=None)
    for path in project.encodings.keys() & rewritten.keys():
        text = as_wide(rewritten[path] or b"", project.encodings[path])
        originals[path], rewritten[path] = project.on_disk[path], text
        merged[path] = [Edit(path, 0, len(originals[path]), text)]
    deleted = {path for path, text in rewritten.items() if text is None}
    result = replace(
        result,
        notes=(*result.notes, *generated_notes(project, passed)),
        arrays=outcome.settle_arrays(plan, passed, failed, write),
        allocations=outcome.settle_allocations(plan, passed, failed, write),
        fields=settle_fields(plan.fields, passed, failed, write),
        failures=tuple(Failure(change=change.name, finding=cause) for change, cause in failed),
        changes=tuple(change.name for change in (*passed, *wiring)),
        files=tuple(sorted(rewritten)),
        patch=edits.make_patch(project.root, originals, merged, deleted),
        alignment=outcome.largest_alignment(plan, passed, settings),
        edits=(*passed, *wiring),
        originals=originals | {p: plan.originals[p] for p in project.encodings.keys() & originals},
    )
    result = kernels.settled(result, passed, failed, write)
    if write and rewritten:
        _check_no_new_source(project)
        written = edits.write_files(project.root, {**project.on_disk, **originals}, rewritten)
        result = replace(result, notes=(*result.notes, *map(_detached, written.detached)))
    return result


def _unconfigured(project: Project, result: Result, passed: Sequence[Change]) -> Finding | None:
    """Code for another platform may never compile here. This would, once it is configured."""
    template = next((note for note in project.notes if note.code == "ungenerated-header"), None)
    host = [change for change in passed if change.units]
    if not (template and host and result.verification):
        return None
    is_allowed = all(project.settings.for_kernels(c.path).allow_unverified for c in host)
    is_built = result.vendored and result.vendored.built
    if not result.verification.is_empty or is_built or is_allowed:
        return None
    message = f"no unit compiles, and the build has yet to make a header from {template.path}"
    remedy = (
        "Configure the project first, or pass --build CMD. To write the change unchecked, pass "
        "--allow-unverified."
    )
    return Finding(template.path, 0, "unverified", message, remedy)


def _check_no_new_source(project: Project) -> None:
    """It could hold a free that the plan does not know of."""
    tree = walk_project(project.root, project.scope)
    runtimes = vendored_folders(tree.files)
    known = {*project.sources, *(file.path for file in project.unreadable)}
    for path in sorted(tree.files - tree.ignored - known):
        if not path.startswith(runtimes):
            raise MemshiftError(
                f"{path} appeared while memshift ran, so nothing was written: run it again"
            )


def _detached(path: str) -> Finding:
    message = "its hard link outside the project keeps the old contents, and is no longer linked"
    return Finding(path, 0, "outside-hard-link", message, "Link them again if they should agree.")
