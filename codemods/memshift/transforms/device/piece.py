"""A piece of kernel text, with the way back to the bytes of the file that holds it."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, TypeVar, cast

from memshift.core.line_ends import with_lf_ends
from memshift.core.model import Edit, Finding, Span
from memshift.csource.branches import Branch, branches_of
from memshift.transforms.device.text import KernelText

Language = Literal["c", "c++", "opencl", "cuda", "hip"]
_T = TypeVar("_T")


class Splice(NamedTuple):
    """An edit in a piece's own offsets."""

    start: int
    end: int
    text: bytes = b""


@dataclass(frozen=True)
class Part:
    """One literal of a string, or what stands between two of them."""

    text: bytes
    offsets: Sequence[int]
    """The file offset of each byte of `text`, and of its end."""
    quote: Callable[[bytes], bytes | None] | None
    """How new text is spelt here, if it can be. None if nothing may be changed."""
    whole: Span | None = None
    """What to delete from the file when all of `text` goes."""


@dataclass(frozen=True, eq=False)
class Piece:
    """A whole file, or with `parts`, the value of a string in it."""

    path: str
    source: bytes
    """The file's bytes."""
    language: Language
    text: KernelText
    parts: tuple[Part, ...] = ()
    is_assembled: bool = False
    """The host appends it bit by bit, so this is only one text that it may be."""

    @classmethod
    def embedded(
        cls, path: str, source: bytes, language: Language, parts: Sequence[Part]
    ) -> "Piece":
        text = KernelText(path, b"".join(part.text for part in parts))
        return cls(path, source, language, text, tuple(parts))

    def derived(self, build: Callable[["Piece"], _T]) -> _T:
        """`build(self)`, worked out once and kept for as long as the piece."""
        if build not in self._derived:
            self._derived[build] = build(self)
        return cast(_T, self._derived[build])

    @cached_property
    def _derived(self) -> dict[object, object]:
        return {}

    @cached_property
    def _branches(self) -> list[Branch]:
        return branches_of(self.text)

    @cached_property
    def _starts(self) -> list[int]:
        starts = [0]
        for part in self.parts[:-1]:
            starts.append(starts[-1] + len(part.text))
        return starts

    def branches_at(self, offset: int) -> list[Branch]:
        """The `#if` branches around an offset, include guards aside, outermost first."""
        around = (b for b in self._branches if b.start <= offset < b.end)
        return [branch for branch in around if not self._is_guard(branch)]

    def alternatives(self, branch: Branch) -> list[Branch]:
        """The other branches of the same `#if`."""
        return [*branch.earlier, *(b for b in self._branches if branch in b.earlier)]

    def _is_guard(self, branch: Branch) -> bool:
        inside = self.text.directives_in(branch.start, branch.end)
        return (
            bool(inside)
            and inside[0].keyword == b"define"
            and branch.condition.startswith(b"!")
            and self.text.token_at(inside[0].rest).text in branch.condition
            and not self.text.code[: branch.directive.start].strip()
            and bool(self.text.code[inside[0].end : branch.end].strip())
            and self.text.code[inside[0].rest : inside[0].end].split()[1:] in ([], [b"1"])
        )

    def file_offset(self, offset: int) -> int:
        if not self.parts:
            return offset
        index = bisect_right(self._starts, offset) - 1
        return self.parts[index].offsets[offset - self._starts[index]]

    def position(self, offset: int) -> tuple[int, int]:
        """The line and column in the file."""
        at, source = self.file_offset(offset), with_lf_ends(self.source)
        return source.count(b"\n", 0, at) + 1, at - source.rfind(b"\n", 0, at)

    def finding(self, offset: int, code: str, message: str, remedy: str) -> Finding:
        line, column = self.position(offset)
        return Finding(self.path, line, code, message, remedy, column)

    def file_edits(self, splice: Splice, reason: str) -> list[Edit] | None:
        """None if it would change something that is not in a literal."""
        if not self.parts:
            return [Edit(self.path, *splice, reason)]
        edits: list[Edit] = []
        for part, start, end in self._touched(splice):
            text = part.quote(b"" if edits else splice.text) if part.quote else None
            if text is None:
                return None
            emptied = part.whole if not text and end - start == len(part.text) else None
            span = emptied or (part.offsets[start], part.offsets[end])
            edits.append(Edit(self.path, *span, text, reason))
        return edits

    def _touched(self, splice: Splice) -> Iterator[tuple[Part, int, int]]:
        # An insertion between two literals joins the text that it follows.
        anchor = splice.start - (0 < splice.start == splice.end)
        first = bisect_right(self._starts, anchor) - 1
        for index in range(first, len(self.parts)):
            part, base = self.parts[index], self._starts[index]
            if index > first and base >= splice.end:
                return
            yield part, max(0, splice.start - base), min(len(part.text), splice.end - base)


def spliced(data: bytes, splices: Sequence[Splice]) -> bytes:
    """Identical splices count once."""
    pieces, position = [], 0
    for start, end, text in sorted(dict.fromkeys(splices), key=lambda splice: splice[:2]):
        pieces += [data[position:start], text]
        position = max(position, end)
    return b"".join([*pieces, data[position:]])
