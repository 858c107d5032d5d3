"""The value of a Python string, with the place in the file of each of its bytes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import libcst as cst

from memshift.transforms.python.syntax import PythonFile

String = cst.SimpleString | cst.FormattedString | cst.ConcatenatedString
HOLE = "\0"
"""Stands in a string's text for what an f-string fills in."""

_ESCAPE = re.compile(rb"\\(?:\r\n|[0-7]{1,3}|x[0-9a-fA-F]{2}|.)|\r\n|\{\{|\}\}|.", re.DOTALL)
_SIMPLE_ESCAPES = dict(zip(b"abfnrtv\\'\"", b"\a\b\f\n\r\t\v\\'\"", strict=True))


@dataclass(frozen=True)
class Run:
    """Literal text between two quotes or replacement fields, or else one such field."""

    value: bytes
    offsets: list[int]
    """Of each byte of the value, and of its end."""
    literal: cst.SimpleString | cst.FormattedString
    is_field: bool = False


def literals_of(string: String) -> Iterator[cst.SimpleString | cst.FormattedString]:
    while isinstance(string, cst.ConcatenatedString):
        yield string.left
        string = string.right
    yield string


def text_of(string: String) -> str:
    """Its value, without asking for any position, which is slow."""
    return "".join(
        _decoded(part.encode(errors="replace"), 0, literal)[0].decode(errors="replace")
        for literal in literals_of(string)
        for part in _written(literal)
    )


def _written(literal: cst.SimpleString | cst.FormattedString) -> list[str]:
    if isinstance(literal, cst.SimpleString):
        return [literal.raw_value]
    return [p.value if isinstance(p, cst.FormattedStringText) else HOLE for p in literal.parts]


def runs_of(file: PythonFile, string: String) -> Iterator[Run]:
    for literal in literals_of(string):
        if isinstance(literal, cst.SimpleString):
            start, end = file.span(literal)
            start, end = start + len(literal.prefix + literal.quote), end - len(literal.quote)
            yield Run(*_decoded(file.data[start:end], start, literal), literal)
            continue
        for part in literal.parts:
            start, end = file.span(part)
            if isinstance(part, cst.FormattedStringText):
                yield Run(*_decoded(file.data[start:end], start, literal), literal)
            else:
                yield Run(file.data[start:end], [*range(start, end + 1)], literal, is_field=True)


def _decoded(
    written: bytes, base: int, literal: cst.SimpleString | cst.FormattedString
) -> tuple[bytes, list[int]]:
    is_raw, is_formatted = "r" in literal.prefix, "f" in literal.prefix
    if not re.search(rb"[\\\r]", written) and not is_formatted:
        return written, [*range(base, base + len(written) + 1)]
    value, offsets = bytearray(), []
    position = 0
    while found := _ESCAPE.match(written, position):
        meaning = _meaning(found[0], is_raw, is_formatted)
        if meaning is None:
            meaning = written[position : position + 1]
            position += 1
        else:
            position = found.end()
        value += meaning
        offsets += [base + found.start()] * len(meaning)
    return bytes(value), [*offsets, base + len(written)]


def _meaning(spelling: bytes, is_raw: bool, is_formatted: bool) -> bytes | None:
    """None if it is no escape after all."""
    if spelling == b"\r\n":
        return b"\n"
    if spelling in (b"{{", b"}}"):
        return spelling[:1] if is_formatted else None
    if is_raw or len(spelling) == 1:
        return None
    if spelling.endswith(b"\n"):
        return b""
    if spelling[1] in b"01234567":
        return bytes([int(spelling[1:], 8) & 0xFF])
    if len(spelling) == 4:
        return bytes([int(spelling[2:], 16)])
    return bytes([_SIMPLE_ESCAPES[spelling[1]]]) if spelling[1] in _SIMPLE_ESCAPES else None
