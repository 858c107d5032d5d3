"""A batch's summary, as a table, as JSON and as a page."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict

from memshift.report.batch_result import BatchResult, RepositoryResult
from memshift.report.json_report import FORMAT_VERSION
from memshift.report.page import Tile, render_template
from memshift.report.terminal import Colour, Style, printable

_COLOURS: Mapping[str, Colour] = {"changed": "green", "unchanged": "cyan", "blocked": "yellow"}
_CLASSES = {"changed": "good", "unchanged": ""}
_HEADINGS = ("Repository", "Status", "Changes", "Files", "Blockers")


def tally(results: Sequence[RepositoryResult]) -> str:
    return ", ".join(f"{number:,} {status}" for status, number in _counts(results).items())


def _counts(results: Sequence[RepositoryResult]) -> dict[str, int]:
    return dict(Counter(each.status for each in results).most_common())


def _figures(result: RepositoryResult) -> list[str]:
    numbers = (result.changes, result.files, result.blockers)
    return [f"{number:,}" if result.is_finished else "" for number in numbers]


def render_batch_table(batch: BatchResult, style: Style) -> str:
    width = max(len(_HEADINGS[0]), *(len(each.name) for each in batch.repositories))

    def row(name: str, status: str, figures: Sequence[str]) -> str:
        return f"{name:{width}}  {status} " + "".join(f"{figure:>9}" for figure in figures)

    lines = [style.paint(row(_HEADINGS[0], f"{_HEADINGS[1]:9}", _HEADINGS[2:]), "bold")]
    for each in batch.repositories:
        status = style.paint(f"{each.status:9}", _COLOURS.get(each.status, "red"))
        remark = printable(each.message.partition("\n")[0])
        lines.append(f"{row(each.name, status, _figures(each))}  {remark}".rstrip())
    reused = sum(each.reused for each in batch.repositories)
    earlier = f" {reused:,} kept from an earlier run." if reused else ""
    lines += ["", f"{tally(batch.repositories)}.{earlier}"]
    lines.append(f"Start at {printable(str(batch.output / 'summary.html'))}.")
    if not all(each.is_finished for each in batch.repositories):
        lines.append("The same command tries those again that did not finish.")
    return "".join(line + "\n" for line in lines)


def render_batch_json(batch: BatchResult) -> str:
    report = {
        "version": FORMAT_VERSION,
        "command": "batch",
        "output": str(batch.output),
        "ok": batch.ok,
        "counts": _counts(batch.repositories),
        "repositories": [asdict(each) for each in batch.repositories],
    }
    return json.dumps(report, indent=2) + "\n"


def render_batch_page(batch: BatchResult) -> bytes:
    counts = _counts(batch.repositories)
    classes = {status: _CLASSES.get(status, "bad") for status in counts}
    return render_template(
        "batch.html",
        title="memshift batch",
        tiles=[Tile(number, status, classes[status]) for status, number in counts.items()],
        kinds={status: status.capitalize() for status in counts},
        headings=_HEADINGS,
        repositories=batch.repositories,
        classes=classes,
        figures=_figures,
    )
