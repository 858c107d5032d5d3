r"""Sources in an input charset, such as Shift JIS, whose characters can end in the byte of `\`."""

import re
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import IO

from memshift.core.model import Unit
from memshift.project.include_search import IncludeSearch
from memshift.project.source_reader import SourceReader
from memshift.project.tree import Tree

_FLAG = re.compile(r"(?:-finput-charset=|[-/]source-charset:\.?)(.+)")
_CONTINUED_LINE = re.compile(rb"^(.*[\x80-\xff])\\(?=[ \t]*\r?$)", re.MULTILINE)


def input_charsets(tree: Tree, units: Sequence[Unit], search: IncludeSearch) -> dict[str, str]:
    """For each file that a unit with such a flag leads to."""
    charsets: dict[str, str] = {}
    for unit in units:
        for flag in filter(None, map(_FLAG.fullmatch, unit.arguments)):
            included = (tree.real(match.name) for _, match in search.reachable(unit.path))
            charsets |= dict.fromkeys(filter(None, (unit.path, *included)), flag[1])
    return charsets


def stand_ins(charsets: Mapping[str, str], reader: SourceReader) -> dict[str, bytes]:
    """Texts with the same offsets, in which no character joins the next line to a comment."""
    texts = {path: _unjoined(reader.read(path), charset) for path, charset in charsets.items()}
    return {path: text for path, text in texts.items() if text != reader.read(path)}


def _unjoined(data: bytes, charset: str) -> bytes:
    def ending(line: re.Match[bytes]) -> bytes:
        return line[0] if line[0].decode(charset, "replace").endswith("\\") else line[1] + b"@"

    with suppress(LookupError):
        return _CONTINUED_LINE.sub(ending, data)
    return data


def with_stand_ins(units: Sequence[Unit], texts: Mapping[str, bytes], tree: Tree) -> list[Unit]:
    pairs = tuple((str(tree.root / path), _file_with(text).name) for path, text in texts.items())
    return [replace(unit, stand_ins=pairs) for unit in units] if pairs else list(units)


@cache
def _file_with(text: bytes) -> IO[bytes]:
    """It lasts as long as the process."""
    file = tempfile.NamedTemporaryFile(prefix="memshift-source-")  # noqa: SIM115
    file.write(text)
    file.flush()
    return file
