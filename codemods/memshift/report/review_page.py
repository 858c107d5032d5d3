"""A review as one page: the summary, the blockers, and each change side by side."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import zip_longest

from memshift.core.model import ArrayReport, FieldReport, Finding
from memshift.report.drawing import draw
from memshift.report.field_text import origin_lines, verdict
from memshift.report.page import Tile, render_template
from memshift.report.result import Result
from memshift.report.review import Reviewer
from memshift.report.review_text import describe_renames
from memshift.report.text import Command, summary_lines

_KINDS = {
    "field": "Verdicts on fields",
    "edit": "Edits that need thought",
    "rename": "Plain renames",
    "blocker": "Blockers and failures",
    "note": "Notes",
}


def render_review_page(result: Result, command: Command) -> bytes:
    reviewer = Reviewer(result.originals)
    reviews = [reviewer.review(change) for change in result.edits]
    failures = _failures(result)
    blockers = {f: names for f, names in _blocked(result).items() if f not in failures}
    figures = [
        (len(reviews), "change", "good"),
        (len(result.files), "file", ""),
        (sum(len(review.hunks) for review in reviews), "edited place", ""),
        (sum(hunk.edits for review in reviews for hunk in review.renames), "plain rename", ""),
        (len(blockers), "blocker", "bad"),
    ]
    tiles = [Tile(number, noun + "s" * (number != 1), kind) for number, noun, kind in figures]
    if result.verification:
        tiles.append(Tile(len(result.failures), "failed verification", "bad"))
    return render_template(
        "review.html",
        title=f"memshift review: {result.root.name}",
        tiles=tiles,
        kinds=_KINDS,
        summary=summary_lines(result, command),
        failures=failures,
        reviews=reviews,
        fields=result.fields,
        verdict=verdict,
        origin_lines=origin_lines,
        draw=draw,
        blockers=blockers,
        notes=dict.fromkeys(result.notes, ()),
        describe_renames=describe_renames,
        zip_longest=zip_longest,
    )


def _failures(result: Result) -> dict[Finding, Sequence[str]]:
    names: dict[Finding, list[str]] = defaultdict(list)
    for failure in result.failures:
        names[failure.finding].append(failure.change)
    return dict(names)


def _blocked(result: Result) -> dict[Finding, Sequence[str]]:
    """What each blocker holds up. The one that holds up the most comes first."""
    names: dict[Finding, list[str]] = {blocker: [] for blocker in result.blockers}
    reports: list[ArrayReport | FieldReport] = [*result.arrays, *result.fields]
    for report in reports:
        for blocker in report.blockers:
            names[blocker].append(report.name)
    for site in result.allocations:
        for blocker in site.blockers:
            names[blocker].append(f"{site.allocator} at {site.path}:{site.line}")
    return dict(sorted(names.items(), key=lambda item: -len(item[1])))
