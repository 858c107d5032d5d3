"""Fences and local memory in the report for people."""

from collections.abc import Callable, Iterable, Iterator
from itertools import zip_longest

from memshift.core.kernel_model import FenceReport, Instructions, LocalMemoryReport
from memshift.core.model import Finding
from memshift.report.result import Result
from memshift.report.terminal import Colour, Style, printable

_INDENT = "    "
_COLOURS: dict[str, Colour] = {"convertible": "green", "converted": "cyan", "blocked": "red"}


def entries(
    result: Result,
    command: str,
    style: Style,
    place: Callable[[Style, str, int], str],
    finding: Callable[[Finding, Style], Iterable[str]],
) -> Iterator[str]:
    """Each cause is printed once, after the first site that it blocks."""
    shown: set[Finding] = set()
    reports: list[FenceReport | LocalMemoryReport] = [*result.fences, *result.local_memory]
    for report in reports:
        if report.status == "unchanged" and command != "scan":
            continue
        status = style.paint(f"{report.status}:", _COLOURS.get(report.status, "bold"))
        first, *rest = _fence(report) if isinstance(report, FenceReport) else _kernel(report)
        yield f"{place(style, report.path, report.line)} {status} {printable(first)}"
        yield from (_INDENT + printable(line) for line in rest)
        for blocker in report.blockers:
            yield from () if blocker in shown else finding(blocker, style)
            shown.add(blocker)


def _fence(report: FenceReport) -> Iterator[str]:
    yield report.call + (f" in {report.function}" if report.function else "")
    if report.becomes and report.status != "blocked":
        yield f"becomes {report.becomes}"
    if report.instructions:
        yield from _side_by_side(report.instructions)


def _side_by_side(listing: Instructions) -> Iterator[str]:
    if listing.before or listing.after:
        rows = [(f"{listing.target} before", "after")]
        rows += zip_longest(listing.before, listing.after, fillvalue="")
        width = max(len(before) for before, _ in rows)
        yield from (f"{before:{width}} | {after}".rstrip() for before, after in rows)
    if listing.remark:
        yield f"{listing.target}: {listing.remark}"


def _kernel(report: LocalMemoryReport) -> Iterator[str]:
    name = f"kernel {report.name}" if report.kind == "kernel" else f"a block in {report.name}"
    yield f"{name} ({len(report.buffers)} local buffers)"
    if report.status == "unchanged":
        yield "packing would save nothing"
    elif report.padded_bytes is not None and report.packed_bytes is not None:
        lost = report.padded_bytes - report.packed_bytes
        yield (
            f"{report.padded_bytes:,} bytes padded, {report.packed_bytes:,} packed: "
            f"padding takes {lost:,}"
        )


def summary(result: Result, command: str, count: Callable[[int, str], str]) -> Iterator[str]:
    groups: list[tuple[str, str, Iterable[FenceReport | LocalMemoryReport]]] = [
        ("fence site", "changed", result.fences),
        ("kernel", "packed", result.local_memory),
    ]
    for noun, verb, group in groups:
        if not (reports := list(group)):
            continue
        blocked = sum(report.status == "blocked" for report in reports)
        changed = sum(bool(report.change) and report.status != "blocked" for report in reports)
        done = verb if command == "apply" else f"can be {verb}"
        rest = f", {blocked:,} blocked" if blocked else ""
        yield f"{changed:,} of {count(len(reports), noun)} {done}{rest}."
