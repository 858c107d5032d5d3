"""Globs over the names of functions: `*`, `?`, `[abc]` and `{one,other}`."""

import re
from collections.abc import Iterable

from memshift.core.errors import MemshiftError

_PART = re.compile(r"\[!?[\w-]+\]|.", re.DOTALL)
_SYNTAX = {"*": ".*", "?": ".", "{": "(?:", ",": "|", "}": ")"}
_OWNING_WORDS = ("alloc", "delete", "destroy", "free", "reclaim", "release")


def is_glob(name: str) -> bool:
    return any(mark in name for mark in "*?[{")


def _translated(glob: str) -> str:
    parts = (
        part.replace("[!", "[^") if len(part) > 1 else _SYNTAX.get(part) or re.escape(part)
        for part in _PART.findall(glob)
    )
    # Whoever writes `plot_*` has seldom thought of `plot_free`.
    words = "|".join(word for word in _OWNING_WORDS if word not in glob.lower()) or r"\Z"
    return f"(?!.*(?i:{words}))(?:{''.join(parts)})"


def check_glob(glob: str) -> None:
    try:
        re.compile(_translated(glob))
    except re.error as error:
        raise MemshiftError("this glob has an open brace or a bad range") from error


class NameGlobs:
    def __init__(self, globs: Iterable[str]) -> None:
        self._globs = sorted(globs, key=lambda glob: ("*" in glob, -len(glob), glob))
        self._pattern = re.compile("|".join(f"({_translated(each)})" for each in self._globs))

    def match(self, name: str) -> str | None:
        """One without `*` goes first, and then the longest."""
        found = self._pattern.fullmatch(name) if name else None
        return self._globs[found.lastindex - 1] if found and found.lastindex else None
