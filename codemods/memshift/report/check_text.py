"""The report of `check`, for people."""

from collections.abc import Iterator
from dataclasses import replace

from memshift.report.result import CheckResult
from memshift.report.terminal import Style, printable
from memshift.report.text import finding_lines, runtime_advice
from memshift.report.wording import count, some


def render_check(result: CheckResult, style: Style) -> str:
    lines: list[str] = []
    for violation in result.violations:
        finding = violation.finding  # the summary says once how to fix them
        lines += finding_lines(replace(finding, remedy="") if violation.fixable else finding, style)
    lines += (line for failure in result.failures for line in finding_lines(failure.finding, style))
    lines += [""] if lines else []
    return "".join(line + "\n" for line in (*lines, *_summary(result)))


def render_notes(result: CheckResult, style: Style) -> str:
    return "".join(
        f"{line}\n" for note in result.notes for line in finding_lines(note, style, True)
    )


def _summary(result: CheckResult) -> Iterator[str]:
    if result.fixes and result.fixed:
        yield f"Fixed {count(result.fixed, 'violation')}, with edits to {some(result.fixes.files)}."
        if not any(b"memshift.h" in text for text in result.fixes.originals.values()):
            yield from runtime_advice(result.fixes)
    if result.violations:
        fixable = 0 if result.failures else sum(each.fixable for each in result.violations)
        advice = f" `memshift check --fix` can settle {fixable:,}." if fixable else ""
        yield f"Found {count(len(result.violations), 'violation')}.{advice}"
    elif not result.fixed:
        yield "No violation found."
    name = printable(result.baseline.name) if result.baseline else ""
    if result.accepted:
        yield f"{name} accepts {count(result.accepted, 'older violation')}."
    if result.unneeded:
        yield (
            f"{name} lists {count(result.unneeded, 'violation')} that the project no longer has: "
            "`memshift check --write-baseline` drops them."
        )
    if result.blocked:
        yield f"Blocked and left alone: {count(result.blocked, 'site')}. `memshift scan` says why."
