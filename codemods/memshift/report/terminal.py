"""Text that is safe to show, in colour where there is a terminal."""

import os
from dataclasses import dataclass
from typing import Literal, TextIO

_STYLES = {
    **{"bold": "1", "red": "1;31", "green": "1;32", "yellow": "1;33", "cyan": "1;36"},
    **{"faint": "2", "removed": "31", "added": "32"},
}
Colour = Literal["bold", "red", "green", "yellow", "cyan", "faint", "removed", "added"]


def printable(text: str) -> str:
    """One line, on which nothing from a user's file can move the cursor or fail to encode."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else _escape(char) for char in text)


def printable_lines(text: str, indent: str) -> str:
    """The same for a text of several lines, such as a compiler's message."""
    lines = text.replace("\r\n", "\n").rstrip("\n").split("\n")
    return f"\n{indent}".join(printable(line.expandtabs()) for line in lines)


def _escape(char: str) -> str:
    if "\udc80" <= char <= "\udcff":  # a byte that was not UTF-8
        return f"\\x{ord(char) - 0xDC00:02x}"
    return char.encode("unicode_escape").decode()


@dataclass(frozen=True)
class Style:
    coloured: bool = False

    @classmethod
    def of(cls, stream: TextIO) -> "Style":
        declined = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
        return cls(stream.isatty() and not declined)

    def paint(self, text: str, colour: Colour) -> str:
        return f"\x1b[{_STYLES[colour]}m{text}\x1b[0m" if self.coloured else text
