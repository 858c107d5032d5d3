"""Explanations of findings, for the terminal and for the manual."""

import re
import textwrap
from collections.abc import Collection

from memshift.core.catalog import Explanation
from memshift.report.terminal import Style

_WIDTH = 100
_PAGE_INTRODUCTION = """\
# Findings

A finding is one root cause: a blocker that keeps a change out, or a note that blocks nothing.
`memshift explain CODE` prints the same text. `scripts/make-findings-page` writes this page from
`rules/findings/`.
"""


def render_explanation(entry: Explanation, style: Style) -> str:
    parts = [style.paint(f"{entry.code}: {entry.title}", "bold"), _wrapped(entry.meaning)]
    if entry.example:
        parts += [style.paint("Example", "bold"), textwrap.indent(entry.example, "    ")]
    parts += [style.paint("Remedy", "bold"), _wrapped(entry.remedy)]
    return "\n\n".join(parts) + "\n"


def render_index(entries: Collection[Explanation]) -> str:
    width = max((len(entry.code) for entry in entries), default=0)
    return "".join(f"{entry.code:{width}}  {entry.title}\n" for entry in entries)


def render_page(entries: Collection[Explanation]) -> str:
    rows = "".join(f"| [`{entry.code}`](#{entry.code}) | {entry.title} |\n" for entry in entries)
    parts = [_PAGE_INTRODUCTION, f"| Code | Finding |\n|---|---|\n{rows}"]
    for entry in entries:
        parts += [f"## {entry.code}\n", f"**{entry.title}**\n", _wrapped(entry.meaning) + "\n"]
        if entry.example:
            parts.append(f"```c\n{entry.example}\n```\n")
        parts.append(_wrapped(f"**Remedy.** {entry.remedy}") + "\n")
    return "\n".join(parts)


def _wrapped(text: str) -> str:
    """Prose is filled. A paragraph with an indented or fenced line keeps its layout."""
    return "\n\n".join(
        paragraph
        if any(line.startswith((" ", "```", "- ")) for line in paragraph.split("\n"))
        else _filled(paragraph)
        for paragraph in text.split("\n\n")
    )


def _filled(paragraph: str) -> str:
    """A command or a marker stays on one line, so that it can be copied."""
    joined = re.sub("`[^`]*`", lambda span: "\N{NBSP}".join(span[0].split()), paragraph)
    filled = textwrap.fill(joined, _WIDTH, break_long_words=False, break_on_hyphens=False)
    return filled.replace("\N{NBSP}", " ")
