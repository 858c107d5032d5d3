"""Offsets as lines and columns, for many places in the same files."""

from bisect import bisect_right
from collections.abc import Mapping
from io import BytesIO
from itertools import accumulate

from memshift.core.line_ends import with_lf_ends


def split_lines(source: bytes) -> list[bytes]:
    """Lines as git sees them: only LF ends one."""
    return BytesIO(source).readlines()


class LineIndex:
    def __init__(self, sources: Mapping[str, bytes]) -> None:
        self._sources = sources
        self._starts: dict[str, list[int]] = {}

    def _starts_in(self, path: str) -> list[int]:
        if path not in self._starts:
            lines = split_lines(with_lf_ends(self._sources.get(path, b"")))
            whole = (len(line) for line in lines if line.endswith(b"\n"))
            self._starts[path] = [0, *accumulate(whole)]
        return self._starts[path]

    def position(self, path: str, offset: int) -> tuple[int, int]:
        starts = self._starts_in(path)
        line = bisect_right(starts, offset)
        return line, offset - starts[line - 1] + 1

    def start(self, path: str, line: int) -> int:
        """The file's end, for a line that lies past it."""
        starts = self._starts_in(path)
        return starts[line - 1] if line <= len(starts) else len(self._sources.get(path, b""))

    def text(self, path: str, line: int) -> bytes:
        """Without its line end. Empty if there is no such line."""
        if line < 1:
            return b""
        source = self._sources.get(path, b"")
        return source[self.start(path, line) : self.start(path, line + 1)].rstrip(b"\r\n")
