"""`apply --interactive`: show each change, and ask."""

import sys
from collections.abc import Sequence

from memshift.core.model import Change, Edit
from memshift.report.result import Result
from memshift.report.review import Review, Reviewer
from memshift.report.review_text import render_renames, render_review
from memshift.report.terminal import Style, printable
from memshift.report.wording import some

_ANSWERS = {
    "yes": "apply this change",
    "no": "skip this change",
    "all": "apply this change and the rest",
    "done": "skip this change and the rest, and apply those accepted",
    "renames": "show its plain renames",
    "quit": "stop, and write nothing",
}


def ask_about_each(preview: Result) -> list[Change]:
    """The dialogue goes to stderr, which leaves stdout to the report."""
    reviewer, style = Reviewer(preview.originals), Style.of(sys.stderr)
    changes = preview.edits
    accepted: list[Change] = []
    skipped: list[Change] = []
    made: set[Edit] = set()
    for index, change in enumerate(changes):
        if change.edits and made.issuperset(change.edits):
            _say(f"{printable(change.name)} is part of a change that you accepted.\n")
            accepted.append(change)
            continue
        review = reviewer.review(change)
        _say(f"\n[{index + 1}/{len(changes)}] {render_review(review, style)}")
        if needed := _contained(skipped, change):
            _say(style.paint(f"It cannot go in without {some(needed)}, skipped above.\n", "yellow"))
        answer = _ask(review, style)
        if answer == "quit":
            return []
        if answer in ("all", "done"):
            return [*accepted, *changes[index:]] if answer == "all" else accepted
        (accepted if answer == "yes" else skipped).append(change)
        made.update(change.edits if answer == "yes" else ())
    return accepted


def _contained(others: Sequence[Change], change: Change) -> list[str]:
    edits = set(change.edits)
    return [other.name for other in others if edits.issuperset(other.edits)]


def _ask(review: Review, style: Style) -> str:
    offered = [answer for answer in _ANSWERS if answer != "renames" or review.renames]
    keys = ",".join(answer[0] for answer in offered)
    while True:
        _say(style.paint(f"Apply {printable(review.change.name)}? [{keys},?] ", "bold"))
        line = sys.stdin.buffer.readline() if sys.stdin else b""
        if not line:
            _say("\nThe input ended, so nothing is written.\n")
            return "quit"
        typed = line.decode(errors="replace").strip().lower()
        answer = next((each for each in offered if typed and each.startswith(typed)), None)
        if answer == "renames":
            _say(render_renames(review, style))
        elif answer:
            return answer
        else:
            _say("".join(f"  {each[0]}  {_ANSWERS[each]}\n" for each in offered))


def _say(text: str) -> None:
    sys.stderr.write(text)
    sys.stderr.flush()
