"""Keep a file tidy when a statement goes or an include comes."""

import re
from collections.abc import Sequence

from memshift.csource.runtime_include import runtime_include
from memshift.transforms.device.piece import Piece, Splice
from memshift.transforms.device.text import KernelText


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
    """Under no condition."""
    pattern = re.compile(rb"#[ \t]*include[ \t]*<%b>" % re.escape(header.encode()))
    found = pattern.finditer(piece.text.code, 0, before or len(piece.text.code))
    return any(not piece.branches_at(each.start()) for each in found)


def include_edit(text: KernelText, header: str, users: Sequence[int]) -> list[Splice]:
    """An `#include <header>` where the runtime's own would go."""
    ours, theirs = b'"memshift.h"', b"<%b>" % header.encode()
    # The runtime's own header must not count as this one.
    source = text.data.replace(b"memshift.h", b"memshift._")
    for present in re.finditer(rb"#[ \t]*include[ \t]*" + re.escape(theirs), text.code):
        if present.start() < min(users) and not text.code[: present.start()].count(b"#if") > 1:
            return []
    include = runtime_include(source, users)
    assert include
    place, added = include
    return [Splice(place, place, added.replace(ours, theirs))]
