"""Frees in code that could not be read change by their spelling alone."""

from memshift.core.model import RENAME, Edit
from memshift.csource.text import SourceText
from memshift.transforms.malloc.includes import Includes
from memshift.transforms.malloc.pieces import Piece
from memshift.transforms.malloc.runtime_names import FOLLOWERS
from memshift.transforms.malloc.spellings import Spelling

_GRAMMARS = (".y", ".l", ".yy", ".ll")
_INCLUDE = b'#include "memshift.h"\n'
_REASON = "declares the runtime's functions"


def respelled(
    text: SourceText, includes: Includes, spelling: Spelling, keep_aligned: bool
) -> Piece:
    name = FOLLOWERS[spelling.name]
    if keep_aligned and spelling.name == "realloc":
        name = "memshift_aligned_realloc"
    piece = Piece([Edit(text.path, spelling.start, spelling.token.end, name.encode(), RENAME)])
    if not text.path.endswith(_GRAMMARS):
        piece.includes += includes.at(text.path, spelling.start)
    elif _INCLUDE.strip() not in text.data:
        piece.edits.append(_prologue_include(text, spelling.start))
    return piece


def _prologue_include(text: SourceText, use: int) -> Edit:
    """A grammar takes C only between `%{` and `%}`."""
    opener = text.data.find(b"%{")
    rules = text.data.find(b"\n%%")
    if opener < 0 or 0 <= rules < opener or use < opener:
        return Edit(text.path, 0, 0, b"%{\n" + _INCLUDE + b"%}\n", _REASON)
    place = text.data.find(b"\n", opener) + 1
    return Edit(text.path, place, place, _INCLUDE, _REASON)
