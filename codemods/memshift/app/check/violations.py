"""A plan, as a list of places in the code that break the rules."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from memshift.core.line_index import LineIndex
from memshift.core.model import AllocationReport, ArrayReport, Change, Finding, Plan, Rule
from memshift.project.model import Project
from memshift.report.result import Violation
from memshift.transforms.device.plan import KernelPlan

_REMEDY = "Run `memshift check --fix` with the same rules."
# Baselines and JSON know these rules by other names.
_SUBJECTS: dict[Rule, str] = {"fences": "fence", "local-memory": "pack-local"}


def find_violations(
    project: Project, plan: Plan, relapses: Iterable[tuple[Finding, str, Change | None]]
) -> dict[Violation, list[Change]]:
    """Those of the files asked about, in order, each with the changes that would settle it."""
    lines = LineIndex(project.sources)
    arrays = {(array.name, array.path, array.line): array for array in plan.arrays}
    sites: dict[tuple[str, int], list[AllocationReport]] = defaultdict(list)
    for site in plan.allocations:
        sites[site.path, site.line].append(site)

    found: dict[Violation, list[Change]] = defaultdict(list)

    def add(finding: Finding, subject: str, *changes: Change, is_blocked: bool = False) -> None:
        source = lines.text(finding.path, finding.line).decode(errors="replace")
        violation = Violation(
            finding=finding,
            subject=subject,
            source=source,
            fixable=bool(changes),
            is_blocked=is_blocked,
        )
        found[violation] += changes

    for change in plan.changes:
        array = arrays.get((change.name, change.path, change.line))
        for path, line in change.sites or [(change.path, change.line)]:
            here = sites[path, line] if change.rule == "malloc" else []
            at = replace(change, path=path, line=line)
            for finding, subject in _describe(at, array, here, lines):
                if project.in_scope(finding.path):
                    add(finding, subject, change)
    for report, paths in plan.fields:
        is_begun = any(origin.kind in ("usm", "aligned") for origin, _ in paths)
        for blocker in report.blockers if report.named or is_begun else ():
            if project.in_scope(blocker.path) or project.in_scope(report.path):
                add(blocker, report.name, is_blocked=report.named)
    for finding, name, fix in relapses:
        add(finding, name, *filter(None, [fix]))
    for array in plan.arrays:
        if array.named and array.status == "blocked" and project.in_scope(array.path):
            for blocker in array.blockers:
                add(blocker, array.name, is_blocked=True)
    if isinstance(plan, KernelPlan):
        for fence in plan.fences:
            if fence.asserted:
                for blocker in fence.blockers:
                    add(blocker, fence.function, is_blocked=True)
    return dict(sorted(found.items(), key=lambda item: _place(item[0].finding)))


def _place(finding: Finding) -> tuple[str, int, int]:
    return finding.path, finding.line, finding.column


def _describe(
    change: Change, array: ArrayReport | None, sites: list[AllocationReport], lines: LineIndex
) -> Iterator[tuple[Finding, str]]:
    places = sorted({(edit.path, *lines.position(edit.path, edit.start)) for edit in change.edits})
    columns = (column for *line, column in places if line == [change.path, change.line])
    home = Finding(change.path, change.line, "would-change", "", _REMEDY, next(columns, 1))
    moving = next((site for site in sites if site.status != "converted"), None)
    if array:
        is_shifted = array.cost and array.cost.layout == "shifted"
        fate = "be aligned in place" if is_shifted else "become a pointer"
        message = f"{array.name} is a trailing array, and would {fate}"
        yield replace(home, code="trailing-array", message=message), array.name
    elif moving:
        message = f"this {moving.allocator} would move to the runtime, with its frees"
        yield replace(home, code="libc-allocation", message=message), moving.function
    elif sites:
        # The allocation moved before, so the fault lies with the newer code that needs the edits.
        message = "this gives libc a block that comes from the runtime"
        for path, line, column in places:
            yield Finding(path, line, "libc-free", message, _REMEDY, column), ""
    else:
        rule = _SUBJECTS.get(change.rule, change.rule)
        yield replace(home, message=f"the {rule} rule would change this"), rule
