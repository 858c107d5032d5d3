"""The frame of a page that needs no other file, and in which only our own script can run."""

import hashlib
from base64 import b64encode
from collections.abc import Iterable
from html import escape
from pathlib import Path

from memshift.report.terminal import printable_lines


def text(words: object) -> str:
    """Anything, as text that is safe in an element or a quoted attribute."""
    return escape(printable_lines(str(words), ""))


def tiles(figures: Iterable[tuple[int, str, str]]) -> str:
    """Each is a number, its label, and a class for when it is not zero."""
    items = (
        f'<li class="{kind if number else ""}"><b>{number:,}</b> {text(label)}</li>'
        for number, label, kind in figures
    )
    return f'<ul class="tiles">{"".join(items)}</ul>'


def filter_bar(kinds: Iterable[tuple[str, str]]) -> str:
    """It shows and hides each `.item`, by its text, its `data-kind` and its `.group`'s heading."""
    options = "".join(f'<option value="{kind}">{text(label)}</option>' for kind, label in kinds)
    return (
        '<div class="filter" role="search">'
        '<input id="words" type="search" placeholder="Filter by file, name, reason or code" '
        'aria-label="Filter">'
        '<select id="kind" aria-label="Show">'
        f'<option value="">Everything</option>{options}</select>'
        '<output id="matches" aria-live="polite"></output></div>'
    )


def render_frame(title: str, body: Iterable[str]) -> bytes:
    style, script = (Path(__file__).with_suffix(s).read_text("utf-8") for s in (".css", ".js"))
    policy = f"default-src 'none'; style-src {_allowed(style)}; script-src {_allowed(script)}"
    head = (
        '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">'
        f"<title>{text(title)}</title><style>{style}</style>"
    )
    content = "\n".join((f"<h1>{text(title)}</h1>", *body, f"<script>{script}</script>"))
    page = f'<!DOCTYPE html>\n<html lang="en"><head>{head}</head>\n<body>{content}</body></html>\n'
    return page.encode()


def _allowed(inline: str) -> str:
    return f"'sha256-{b64encode(hashlib.sha256(inline.encode()).digest()).decode()}'"
