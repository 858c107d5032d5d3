"""Which host files load a piece of OpenCL C."""

import posixpath
import re

from memshift.core.model import Span
from memshift.transforms.device.corpus import Corpus
from memshift.transforms.device.piece import Piece


def strings_matching(piece: Piece, pattern: re.Pattern[bytes]) -> list[Span]:
    return [span for span in piece.text.strings if pattern.search(piece.text.data, *span)]


def loaders_of(corpus: Corpus, piece: Piece) -> set[str]:
    """The files that hold the piece, or spell the name of its file or of one that includes it."""
    holders = {piece.path, *corpus.includers(piece.path)}
    if piece.parts:
        return holders
    found: set[str] = set()
    for path in holders:
        name = re.escape(posixpath.basename(path).encode(errors="surrogateescape"))
        pattern = re.compile(name + rb"(?<![\w.+-]%b)(?![\w.])" % name)
        namers = (p for p in corpus.matching(pattern) if p.language != "opencl" and not p.parts)
        found.update(host.path for host in namers if strings_matching(host, pattern))
    return found
