"""Pages that need no other file, and in which only our own script can run."""

import hashlib
from base64 import b64encode
from functools import cache
from pathlib import Path
from typing import NamedTuple

import jinja2
from markupsafe import Markup

from memshift.report.terminal import printable_lines
from memshift.report.wording import count, some

_TEMPLATES = Path(__file__).with_name("templates")


class Tile(NamedTuple):
    number: int
    label: str
    kind: str
    """Its class, when the number is not zero."""


def render_template(name: str, **values: object) -> bytes:
    return _environment().get_template(name).render(values).encode()


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        finalize=_printable,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    style, script = ((_TEMPLATES / name).read_text("utf-8") for name in ("page.css", "page.js"))
    policy = f"default-src 'none'; style-src {_allowed(style)}; script-src {_allowed(script)}"
    ours = {"style": Markup(style), "script": Markup(script), "policy": Markup(policy)}
    environment.globals.update(ours, count=count, some=some)
    return environment


def _printable(value: object) -> str:
    return value if isinstance(value, Markup) else printable_lines(str(value), "")


def _allowed(inline: str) -> str:
    return f"'sha256-{b64encode(hashlib.sha256(inline.encode()).digest()).decode()}'"
