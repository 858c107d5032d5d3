"""A review as one page: the summary, the blockers, and each change side by side."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from html import escape
from itertools import zip_longest

from memshift.core.model import Finding
from memshift.report.page import filter_bar, render_frame, text, tiles
from memshift.report.result import Result
from memshift.report.review import Hunk, Line, Review, Reviewer
from memshift.report.review_text import describe_renames
from memshift.report.text import Command, summary_lines
from memshift.report.wording import count, some

_KINDS = (
    ("edit", "Edits that need thought"),
    ("rename", "Plain renames"),
    ("blocker", "Blockers and failures"),
    ("note", "Notes"),
)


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
    figures = [(number, noun + "s" * (number != 1), kind) for number, noun, kind in figures]
    if result.verification:
        figures.append((len(result.failures), "failed verification", "bad"))
    summary = "".join(f"<p>{text(line)}</p>" for line in summary_lines(result, command))
    body = [
        tiles(figures),
        f'<section id="summary">{summary}</section>',
        filter_bar(_KINDS),
        *_findings("Failed verification", "blocker", failures),
        *(part for review in reviews for part in _change(review)),
        *_findings("Blockers", "blocker", blockers),
        *_findings("Notes", "note", dict.fromkeys(result.notes, ())),
    ]
    return render_frame(f"memshift review: {result.root.name}", body)


def _failures(result: Result) -> dict[Finding, Sequence[str]]:
    names: dict[Finding, list[str]] = defaultdict(list)
    for failure in result.failures:
        names[failure.finding].append(failure.change)
    return dict(names)


def _blocked(result: Result) -> dict[Finding, Sequence[str]]:
    """What each blocker holds up. The one that holds up the most comes first."""
    names: dict[Finding, list[str]] = {blocker: [] for blocker in result.blockers}
    for array in result.arrays:
        for blocker in array.blockers:
            names[blocker].append(array.name)
    for site in result.allocations:
        for blocker in site.blockers:
            names[blocker].append(f"{site.allocator} at {site.path}:{site.line}")
    return dict(sorted(names.items(), key=lambda item: -len(item[1])))


def _findings(heading: str, kind: str, findings: dict[Finding, Sequence[str]]) -> Iterator[str]:
    if not findings:
        return
    yield f'<section class="group"><h2>{heading}</h2>'
    for finding, names in findings.items():
        place = finding.path + (f":{finding.line}:{finding.column}" if finding.line else "")
        sites = f" ({count(finding.sites, 'site')})" if finding.sites > 1 else ""
        code = f'<b class="{"bad" if kind == "blocker" else ""}">{text(finding.code)}</b>'
        blocks = f'<span class="reason">blocks {text(some(names))}</span>' if names else ""
        remedy = f"<p><b>Remedy.</b> {text(finding.remedy)}</p>" if finding.remedy else ""
        yield (
            f'<div class="item" data-kind="{kind}"><header><code>{text(place)}</code> {code} '
            f"{blocks}</header><p>{text(finding.message)}{sites}</p>{remedy}</div>"
        )
    yield "</section>"


def _change(review: Review) -> Iterator[str]:
    size = count(review.files, "file") if review.files else "new files"
    name = f"<span>{text(review.change.name)}</span>"
    yield f'<section class="group"><h2>{name} <small>{size}</small></h2>'
    yield from (_hunk(hunk, "edit") for hunk in review.hunks)
    if review.renames:
        yield f"<details><summary>{describe_renames(review)}</summary>"
        yield from (_hunk(hunk, "rename") for hunk in review.renames)
        yield "</details>"
    if review.new_includes:
        added = f'Adds #include "memshift.h" to {", ".join(review.new_includes)}.'
        yield f'<p class="aside">{text(added)}</p>'
    yield "</section>"


def _hunk(hunk: Hunk, kind: str) -> str:
    rows = []
    for stretch in hunk.stretches:
        for number, (old, new) in enumerate(zip_longest(stretch.old, stretch.new), stretch.line):
            marks = ("", "") if stretch.is_context else ("del", "ins")
            cells = _cell(old, marks[0]) + _cell(new, marks[1])
            rows.append(f"<tr><th>{'' if old is None else number}</th>{cells}</tr>")
    return (
        f'<div class="item" data-kind="{kind}"><header><code>{text(hunk.path)}:{hunk.line}</code> '
        f'<span class="reason">{text("; ".join(hunk.reasons))}</span></header>'
        f'<table class="diff">{"".join(rows)}</table></div>'
    )


def _cell(line: Line | None, mark: str) -> str:
    spans = (
        f"<{mark}>{escape(span.text)}</{mark}>" if mark and span.is_edited else escape(span.text)
        for span in line or ()
    )
    side = {"del": ' class="old"', "ins": ' class="new"'}.get(mark, "") if line is not None else ""
    return f"<td{side}>{''.join(spans) or ' '}</td>"
