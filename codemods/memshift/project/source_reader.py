"""The bytes of the project's files, and their `#include` lines, each read once."""

import os
import posixpath
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from memshift.core import limits
from memshift.core.errors import MemshiftError
from memshift.core.paths import decoded
from memshift.core.wide_text import as_utf8, wide_encoding

# Starting at the `#` lets the regex engine skip ahead; `^` would try every byte.
_INCLUDE = re.compile(rb'#[ \t]*(?:include|include_next|import)[ \t]*([<"])([^>"\r\n]+)[>"]')
_LINE_START = re.compile(rb"(?:\A(?:\xef\xbb\xbf)?|[\r\n]|\*/)[ \t]*\Z")
_LONGEST_INDENT = 80


class Include(NamedTuple):
    name: str
    quoted: bool

    @property
    def path(self) -> str:
        """With Windows's separators turned, and without `.` and `..` where they can go."""
        return posixpath.normpath(self.name.replace("\\", "/"))


def includes_in(text: bytes) -> tuple[Include, ...]:
    """From every `#if` branch."""
    return tuple(
        Include(decoded(found[2]), found[1] == b'"')
        for found in _INCLUDE.finditer(text)
        if _LINE_START.search(text, max(0, found.start() - _LONGEST_INDENT), found.start())
    )


class SourceReader:
    def __init__(self, root: Path, excludes: Callable[[str], bool]) -> None:
        self.oversized: set[str] = set()
        """The excluded files that are past the limit. They read as empty."""
        self.encodings: dict[str, str] = {}
        """Of the files that it gives in UTF-8, and that are not."""
        self._root = root
        self._excludes = excludes
        self._contents: dict[str, bytes] = {}
        self._includes: dict[str, tuple[Include, ...]] = {}

    def read(self, path: str) -> bytes:
        if path not in self._contents:
            try:
                with open(f"{self._root}/{path}", "rb") as file:
                    if os.fstat(file.fileno()).st_size <= limits.FILE_BYTES:
                        self._contents[path] = self._narrowed(path, file.read())
                    elif self._excludes(path):
                        self._contents[path] = b""
                        self.oversized.add(path)
                    else:
                        raise MemshiftError(
                            f"{path} is larger than {limits.FILE_BYTES >> 20} MiB, which is the "
                            "limit: list it under `exclude` in memshift.toml, or have git ignore it"
                        )
            except OSError as error:
                raise MemshiftError(f"cannot read {path}: {error.strerror}") from error
        return self._contents[path]

    def _narrowed(self, path: str, data: bytes) -> bytes:
        if encoding := wide_encoding(data):
            self.encodings[path] = encoding
        return as_utf8(data)

    def fits(self, path: str) -> bool:
        return bool(self.read(path)) or path not in self.oversized

    def includes(self, path: str) -> tuple[Include, ...]:
        if path not in self._includes:
            self._includes[path] = includes_in(self.read(path))
        return self._includes[path]
