"""Keep a file tidy when a statement goes, or an include or a macro comes."""

import re
from collections.abc import Sequence
from itertools import islice

from memshift.csource.runtime_include import runtime_include
from memshift.transforms.device.corpus import Corpus
from memshift.transforms.device.handling import may_follow_open_line, require_intact
from memshift.transforms.device.outline import outline_of
from memshift.transforms.device.piece import Piece, Splice
from memshift.transforms.device.syntax import statement_start
from memshift.transforms.device.text import KernelText
from memshift.transforms.device.tokens import Token

_NVCC_TEST = re.compile(rb"\b__(?:CUDACC|NVCC)__\b")
"""A sign that other compilers read the file too."""


def tidied(text: KernelText, splices: Sequence[Splice]) -> list[Splice]:
    """Deletions that only blanks separate become one, and take their blanks or their line along."""
    joined: list[Splice] = []
    for splice in sorted(set(splices)):
        last = joined[-1] if joined else None
        if last and not (
            last.text or splice.text or text.data[last.end : splice.start].strip(b" \t")
        ):
            joined[-1] = Splice(last.start, max(last.end, splice.end))
        else:
            joined.append(splice)
    return [s if s.text else _deletion(text, s) for s in joined]


def _deletion(text: KernelText, splice: Splice) -> Splice:
    start, end = text.removal(splice.start, splice.end)
    # The blanks after a statement that is just before this one go with that statement.
    follows_code = start < splice.start and text.code[start - 1 : start] == b";"
    is_comment = not text.code[splice.start : splice.end].strip()
    return splice if follows_code and not is_comment else Splice(start, end)


def includes(piece: Piece, header: str, before: int | None = None) -> bool:
    pattern = rb"#[ \t]*include[ \t]*<%b>" % re.escape(header.encode())
    return _stands_before(piece, pattern, before or len(piece.text.data))


def include_edit(corpus: Corpus, piece: Piece, header: str, users: Sequence[int]) -> list[Splice]:
    if includes(piece, header, min(users)):
        return []
    place, line = _top(piece, users)
    line = line.replace(b'"memshift.h"', b"<%b>" % header.encode())
    languages = {corpus.file(path).language for path in corpus.includers(piece.path)}
    if _NVCC_TEST.search(piece.text.code) or languages - {"cuda"}:
        line = re.sub(rb"(#.*>)(\r?)", rb"#ifdef __CUDACC__\2\n\1\2\n#endif\2", line)
    return [Splice(place, place, line)]


def preamble_edit(
    corpus: Corpus, call: Token, preamble: bytes, users: Sequence[int]
) -> list[Splice]:
    """As a paragraph of its own."""
    piece = call.piece
    if _stands_before(piece, rb"\s+".join(map(re.escape, preamble.split())), min(users)):
        return []
    require_intact(corpus, call, preamble)
    (place, _), data = _top(piece, users), piece.text.data
    if piece.parts:  # the text that a host puts before it may not end its line
        blank = re.match(rb"[ \t]*\r?\n", data)
        return [
            Splice(blank.end(), blank.end(), preamble) if blank else Splice(0, 0, b"\n" + preamble)
        ]
    line = data[piece.text.line_start(place - 1) : place] if place else b""
    above = b"\n" * bool(line.strip() if place else may_follow_open_line(corpus, piece))
    below = b"\n" * bool(data[place : piece.text.line_end(place)].strip())
    return [Splice(place, place, above + preamble + below)]


def _stands_before(piece: Piece, directive: bytes, end: int) -> bool:
    """Outside comments, and under no condition that could fail where `end` is compiled."""
    around, text = piece.branches_at(end), piece.text
    starts = (found.start() for found in re.compile(directive).finditer(text.data, 0, end))
    return any(
        text.code[at] == ord("#") and set(piece.branches_at(at)) <= set(around) for at in starts
    )


def _top(piece: Piece, users: Sequence[int]) -> tuple[int, bytes]:
    """Where the runtime's own header would go, and its line. Never inside an `extern "C"`."""
    line = b'#include "memshift.h"\n'
    if piece.parts:
        return 0, b"\n" + line
    # The runtime's header must not count as present.
    found = runtime_include(piece.text.data.replace(b"memshift.h", b"memshift._"), users)
    assert found
    following = (token for token in outline_of(piece).tokens if token.start >= found[0])
    braces = [brace for token in islice(following, 1) for brace in token.ancestors()]
    if not braces:
        return found
    start = statement_start(braces[-1]).start
    start = min([start, *(branch.directive.start for branch in piece.branches_at(start))])
    return piece.text.line_start(start), line + b"\n"
