"""Reports for people, in a compiler's style so that editors can jump to each place."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from memshift.core.model import (
    AlignmentCost,
    AllocationReport,
    ArrayReport,
    Finding,
    Status,
    Vendored,
)
from memshift.project.generated import GENERATED_FILE
from memshift.project.placement import SMALLEST_PAGE, least_bytes
from memshift.report import field_text, kernel_text
from memshift.report.causes import Cause
from memshift.report.result import Result, Verification
from memshift.report.terminal import Colour, Style, printable, printable_lines
from memshift.report.wording import count, some

Command = Literal["scan", "diff", "apply"]
_INDENT = "    "
_MOST_CAUSES = 10
_STATUS_COLOURS: dict[Status, Colour] = {
    "convertible": "green",
    "converted": "cyan",
    "blocked": "red",
}


def render_text(result: Result, command: Command, style: Style) -> str:
    lines = [line for note in result.notes for line in finding_lines(note, style, is_note=True)]
    for array in result.arrays:
        lines += _array(array, command, style)
    held = {blocker for each in result.fields if each.named for blocker in each.blockers}
    lines += _allocations([s for s in result.allocations if not _is_said(s, held)], command, style)
    lines += field_text.entries(result.fields, style, _place, finding_lines)
    lines += kernel_text.entries(result, command, style, _place, finding_lines)
    reports: list[ArrayReport | AllocationReport] = [*result.arrays, *result.allocations]
    shown = {blocker for report in reports for blocker in report.blockers}
    shown.update(result.kernel_blockers, held)
    for failure in result.failures:
        if failure.finding not in shown:
            lines += finding_lines(failure.finding, style)
    if command == "scan":
        lines += _causes(result.causes, style)
    if lines:
        lines.append("")
    lines += summary_lines(result, command)
    causes = [*sorted(held), *(c.finding for c in result.causes)]
    causes += [f.finding for f in result.failures]
    if causes := causes or list(result.kernel_blockers):
        lines.append(f"To learn more about a finding, run `memshift explain {causes[0].code}`.")
    return "".join(line + "\n" for line in lines)


def _is_said(site: AllocationReport, held: set[Finding]) -> bool:
    """Whether it stays only for what the verdict on a named field says."""
    is_covered = all(each in held or each.code == "half-moved" for each in site.blockers)
    return bool(held and site.blockers) and is_covered


def _place(style: Style, path: str, *numbers: int) -> str:
    parts = [printable(path) or "memshift", *map(str, numbers if numbers[0] else ())]
    return style.paint(":".join(parts) + ":", "bold")


def finding_lines(finding: Finding, style: Style, is_note: bool = False) -> Iterator[str]:
    place = _place(style, finding.path, finding.line, finding.column)
    code = style.paint(f"{'note: ' * is_note}{finding.code}:", "yellow" if is_note else "red")
    first, *rest = printable_lines(finding.message, _INDENT).split("\n")
    sites = f" ({count(finding.sites, 'site')})" if finding.sites > 1 else ""
    yield f"{place} {code} {first}{sites}"
    yield from rest
    if finding.remedy:
        yield f"{_INDENT}remedy: {printable_lines(finding.remedy, _INDENT)}"


def _ranked(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: (-finding.sites, finding))


def _array(array: ArrayReport, command: Command, style: Style) -> Iterator[str]:
    counts = {"access": array.accesses, "allocation": array.allocations, "free": array.frees}
    uses = ", ".join(count(number, noun) for noun, number in counts.items())
    word = "already converted" if array.already_converted else array.status
    status = style.paint(f"{word}:", _STATUS_COLOURS[array.status])
    line = f"{_place(style, array.path, array.line)} {status} {printable(array.name)}"
    yield f"{line} ({uses})" if any(counts.values()) else line
    if command == "scan":
        for kind, verb in (("allocation", "allocated"), ("free", "freed")):
            places = (f"{site.path}:{site.line}" for site in array.sites if site.kind == kind)
            if listed := some(list(dict.fromkeys(places))):
                yield f"{_INDENT}{verb} at {listed}"
        if array.cost:
            yield f"{_INDENT}cost: {_cost(array.cost)}"
    for blocker in _ranked(array.blockers):
        yield from finding_lines(blocker, style)


def _cost(cost: AlignmentCost) -> str:
    about = "" if cost.layout == "inline" else "about "
    aligned = "a page" if cost.alignment == "page" else f"{cost.alignment:,}"
    line = f"{about}{cost.bytes_per_object:,} more bytes an object, aligned to {aligned}"
    if cost.doubles_array:
        return f"{line}, and the array's size again, since its allocator counts bytes"
    return line if cost.layout == "separate" else f"{line}, in the {cost.layout} layout"


def _causes(causes: Sequence[Cause], style: Style) -> Iterator[str]:
    if sum(len(cause.arrays) + cause.allocations for cause in causes) < 2:
        return  # one blocker of one thing needs no ranking
    yield from ("", style.paint("Root causes, by the sites that each blocks:", "bold"))
    for cause in causes[:_MOST_CAUSES]:
        finding = cause.finding
        place = _place(style, finding.path, finding.line, finding.column)
        message = printable(finding.message.partition("\n")[0])
        code = style.paint(f"{finding.code}:", "red")
        yield f"{cause.blocked_sites:7,}  {place} {code} {message}"
        blocked = [some(cause.arrays)] if cause.arrays else []
        blocked += [count(cause.allocations, "allocation site")] if cause.allocations else []
        line = f"{'':9}blocks {'; '.join(blocked)}"
        if alone := cause.only_blocker_of:
            which = "" if alone == cause.arrays else f" for {some(alone)}"
            line += f" (the only blocker found{which})"
        yield line
    if len(causes) > _MOST_CAUSES:
        yield f"{'':9}and {len(causes) - _MOST_CAUSES:,} more, which `--format json` lists"


def _allocations(
    sites: Sequence[AllocationReport], command: Command, style: Style
) -> Iterator[str]:
    """Sites that stay are listed above the causes that they share."""
    groups: dict[tuple[Finding, ...], list[AllocationReport]] = defaultdict(list)
    for site in sites:
        if site.status == "blocked":
            groups[site.blockers].append(site)
        elif command == "scan":
            yield _allocation(site, style)
    for blockers, group in sorted(groups.items(), key=lambda item: -len(item[1])):
        yield from (_allocation(site, style) for site in group)
        for blocker in _ranked(blockers):
            yield from finding_lines(blocker, style)


def _allocation(site: AllocationReport, style: Style) -> str:
    status = style.paint(f"{site.status}:", _STATUS_COLOURS[site.status])
    where = f" in {site.function}" if site.function else ""
    return f"{_place(style, site.path, site.line)} {status} {printable(site.allocator + where)}"


def _tally(statuses: Sequence[Status], earlier: int, noun: str, command: Command) -> str:
    """`earlier` of them were converted before this run."""
    if earlier == len(statuses):
        return f"{count(earlier, noun)} {'is' if earlier == 1 else 'are'} already converted."
    wanted: Status = "converted" if command == "apply" else "convertible"
    verb = "converted" if command == "apply" else "can be converted"
    now = statuses.count(wanted) - (earlier if command == "apply" else 0)
    parts = [f"{now:,} of {count(len(statuses), noun)} {verb}"]
    if earlier:
        parts.append(f"{earlier:,} already converted")
    if "blocked" in statuses:
        parts.append(f"{statuses.count('blocked'):,} blocked")
    return ", ".join(parts) + "."


def summary_lines(result: Result, command: Command) -> Iterator[str]:
    if result.arrays:
        earlier = sum(array.already_converted for array in result.arrays)
        yield _tally([array.status for array in result.arrays], earlier, "trailing array", command)
    elif command == "scan":
        yield "No trailing array found."
    if result.allocations:
        statuses = [site.status for site in result.allocations]
        earlier = 0 if command == "apply" and result.files else statuses.count("converted")
        yield _tally(statuses, earlier, "allocation site", command)
    yield from field_text.summary(result.fields, command)
    yield from kernel_text.summary(result, command, count)
    if command == "scan":
        return
    if result.failures:
        names = [failure.change for failure in result.failures]
        yield f"Left out after failing verification: {some(names)}."
    if not result.files:
        yield "Nothing to change." if result.ok else "Nothing was changed."
        return
    files = count(len(result.files), "file")
    root = printable(str(result.root))
    yield (
        f"Changed {files} in {root}." if command == "apply" else f"Would change {files} in {root}."
    )
    if generated := [note.path for note in result.notes if note.code == GENERATED_FILE]:
        yield f"Edits to generated files will be lost: {some(generated)}. Edit their sources too."
    if result.verification and not result.verification.is_empty:
        yield _verified(result.verification)
    elif result.verification and not (result.vendored and result.vendored.built):
        yield "Not verified: none of the changed code compiles here, as the notes explain."
    elif command == "diff" and not result.verification:
        yield "Not compiled: add --verify for that."
    if result.alignment is not None and least_bytes(result.alignment) >= SMALLEST_PAGE:
        cost = "one page" if result.alignment == "page" else f"{result.alignment:,} bytes"
        yield f"At this alignment each payload takes at least {cost}, however small it is."
    if result.vendored:
        yield from _vendored(result.vendored, command)
    elif command == "apply":
        yield from runtime_advice(result)


def runtime_advice(result: Result) -> Iterator[str]:
    if result.alignment is not None:
        yield "The build now needs the flags that `memshift runtime --cflags --libs` prints."


def _vendored(vendored: Vendored, command: Command) -> Iterator[str]:
    where = f"The runtime {'is' if command == 'apply' else 'goes'} in {printable(vendored.folder)}"
    yield f"{where}, wired into {' and '.join(vendored.wired)}." if vendored.wired else f"{where}."
    for build in vendored.built:
        yield f"A copy of the result builds with `{printable(build)}`."
    yield from map(printable, vendored.instructions.splitlines())


def _verified(verification: Verification) -> str:
    steps = [f"compiled {count(verification.compiled, 'unit')}"]
    if verification.kernels:
        kernels = count(verification.kernels, "piece") + " of device code"
        steps = [f"{steps[0]} and {kernels}" if verification.compiled else f"compiled {kernels}"]
    if verification.build:
        steps.append(f"built with `{printable(verification.build)}`")
    if verification.test:
        steps.append(f"tested with `{printable(verification.test)}`")
    if verification.leaks:
        steps.append("found no new leak")
    untested = "" if verification.test else " No test was run: add --test CMD for that."
    return f"Verified in a copy: {', '.join(steps)}.{untested}"
