"""Numbers and lists in a sentence."""

from collections.abc import Sequence

from memshift.report.terminal import printable

_MOST_NAMES = 4


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + (
        "" if number == 1 else "es" if noun.endswith(("s", "x")) else "s"
    )


def some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else ""
    return printable(", ".join(names[:_MOST_NAMES])) + more
