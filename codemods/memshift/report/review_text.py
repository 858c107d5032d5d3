"""A review for the terminal."""

from collections.abc import Iterator

from memshift.report.result import Result
from memshift.report.review import Hunk, Line, Review, Reviewer
from memshift.report.terminal import Colour, Style, printable
from memshift.report.wording import count, some


def render_changes(result: Result, style: Style) -> str:
    reviewer = Reviewer(result.originals)
    return "".join(render_review(reviewer.review(change), style) for change in result.edits)


def render_review(review: Review, style: Style) -> str:
    edits = sum(hunk.edits for hunk in (*review.hunks, *review.renames))
    size = f"{count(edits, 'edit')} in {count(review.files, 'file')}" if edits else "new files"
    lines = [f"{style.paint(printable(review.change.name), 'cyan')}: {size}", ""]
    lines += (line for hunk in review.hunks for line in _hunk(hunk, style))
    if review.renames:
        lines.append(f"  Not shown: {describe_renames(review)}.")
    if review.new_includes:
        lines.append(f'  Adds #include "memshift.h" to {some(review.new_includes)}.')
    return "\n".join(lines).rstrip("\n") + "\n\n"


def render_renames(review: Review, style: Style) -> str:
    return "".join(line + "\n" for hunk in review.renames for line in _hunk(hunk, style))


def describe_renames(review: Review) -> str:
    renames = count(sum(hunk.edits for hunk in review.renames), "plain rename")
    return f"{renames} in {count(len({hunk.path for hunk in review.renames}), 'file')}"


def _hunk(hunk: Hunk, style: Style) -> Iterator[str]:
    place = style.paint(f"{printable(hunk.path)}:{hunk.line}:", "bold")
    yield f"  {place} {style.paint(printable('; '.join(hunk.reasons)), 'yellow')}"
    for stretch in hunk.stretches:
        for number, line in enumerate(stretch.old, stretch.line):
            if stretch.is_context:
                text = "".join(span.text for span in line)
                yield f"{style.paint(f'{number:7}', 'faint')}   {text}".rstrip()
            else:
                yield f"{style.paint(f'{number:7}', 'faint')} {_line('-', line, style)}"
        if not stretch.is_context:
            for line in stretch.new:
                yield f"{'':7} {_line('+', line, style)}"
    yield ""


def _line(sign: str, line: Line, style: Style) -> str:
    plain: Colour = "removed" if sign == "-" else "added"
    strong: Colour = "red" if sign == "-" else "green"
    spans = (style.paint(span.text, strong if span.is_edited else plain) for span in line)
    return style.paint(sign + " ", plain) + "".join(spans)
