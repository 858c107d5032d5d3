"""New text takes the line ends of the place where it goes."""

import re

_LINE_END = re.compile(rb"\r\n?|\n")
_BARE_LF = re.compile(rb"(?<!\r)\n")
_BARE_CR = re.compile(rb"\r(?!\r*\n)")


def with_lf_ends(source: bytes) -> bytes:
    """The same offsets, with LF for each bare CR, which ends a line for a compiler too."""
    return _BARE_CR.sub(b"\n", source) if b"\r" in source else source


def with_line_ends_at(source: bytes, offset: int, text: bytes) -> bytes:
    """`text` with each bare LF replaced by the end of the line of `source` that holds `offset`."""
    if b"\n" not in text:
        return text
    # A last line with no end of its own follows the line above it.
    last_end = max(source.rfind(b"\n"), source.rfind(b"\r"))
    start = max(0, min(offset, last_end))
    if start > 0 and source[start - 1 : start + 1] == b"\r\n":
        start -= 1
    line_end = _LINE_END.search(source, start)
    return _BARE_LF.sub(line_end[0], text) if line_end else text
