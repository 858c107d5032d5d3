"""The verdicts on fields, for people."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from memshift.core.model import FieldReport, Finding, Paths
from memshift.report.terminal import Colour, Style, printable
from memshift.report.wording import count, some

_INDENT = "    "
_WORDS: dict[Paths, str] = {"all": "every path", "some": "some paths", "none": "no path"}
_COLOURS: dict[Paths, Colour] = {"all": "green", "some": "red", "none": "yellow"}
_MOST_LINES = 6


def verdict(report: FieldReport) -> str:
    if report.aligned == report.shareable:
        return f"shareable and aligned on {_WORDS[report.shareable]}"
    return f"shareable on {_WORDS[report.shareable]}, aligned on {_WORDS[report.aligned]}"


def origin_lines(report: FieldReport) -> list[str]:
    places: dict[str, list[str]] = defaultdict(list)
    for origin in report.origins:
        places[origin.description] += [f"{origin.path}:{origin.line}"] * bool(origin.path)
    lines = [
        printable(f"from {what}") + (f" at {some(list(dict.fromkeys(where)))}" if where else "")
        for what, where in places.items()
    ]
    if len(lines) > _MOST_LINES or report.more_origins:
        lines = [*lines[:_MOST_LINES], "and from other places"]
    return (lines or ["nothing is seen to set it"]) + ["callers can set it too"] * report.public


def entries(
    reports: Sequence[FieldReport],
    style: Style,
    place: Callable[..., str],
    finding_lines: Callable[[Finding, Style], Iterator[str]],
) -> Iterator[str]:
    """Fields are listed above the origins that they share. Each advice is given once."""
    groups: dict[object, list[FieldReport]] = defaultdict(list)
    for report in reports:
        groups[report.origins, report.blockers, report.public].append(report)
    advised: set[str] = set()
    for group in groups.values():
        for each in group:
            words = f"{'blocked: ' * (each.status == 'blocked')}{verdict(each)}:"
            painted = style.paint(words, _COLOURS[each.shareable])
            yield f"{place(style, each.path, each.line)} {painted} {printable(each.name)}"
        first = group[0]
        yield from (_INDENT + line for line in origin_lines(first))
        for blocker in first.blockers:
            yield from finding_lines(blocker, style)
        fresh = [] if first.blockers else [each for each in first.advice if each not in advised]
        advised.update(fresh)
        yield from (f"{_INDENT}remedy: {each}" for each in fresh)


def summary(reports: Sequence[FieldReport], command: str) -> Iterator[str]:
    if not reports:
        return
    shareable = sum(each.shareable == "all" for each in reports)
    aligned = sum(each.aligned == "all" for each in reports)
    verb = "would be" if command == "diff" else "is" if 1 in (shareable, len(reports)) else "are"
    parts = [f"{shareable:,} of {count(len(reports), 'field')} {verb} shareable on every path"]
    parts.append(f"{aligned:,} aligned")
    if blocked := sum(each.status == "blocked" for each in reports):
        parts.append(f"{blocked:,} blocked")
    yield ", ".join(parts) + "."
    example = next(filter(is_movable, reports), None)
    if command == "scan" and example and not any(each.status for each in reports):
        yield f"To share one, run `memshift apply --field {printable(example.name)} --memory usm`."


def is_movable(report: FieldReport) -> bool:
    """By its origins alone. Who frees them is not looked at until it is asked for."""
    kinds = {"libc" if each.name == "new[]" else each.kind for each in report.origins}
    is_on_heap = kinds <= {"libc", "aligned", "usm"} and report.kind in ("field", "global")
    return is_on_heap and bool(kinds) and report.shareable != "all"
