"""Which files load a piece of device code."""

import posixpath
import re

from memshift.transforms.device.corpus import Corpus
from memshift.transforms.device.piece import Piece


def holders_of(corpus: Corpus, piece: Piece) -> set[str]:
    return {piece.path, *corpus.includers(piece.path)}


def file_names(corpus: Corpus, piece: Piece) -> re.Pattern[bytes]:
    """Matches the name of the piece's file, or of one that includes it."""
    names = {posixpath.basename(path) for path in holders_of(corpus, piece)}
    spelt = sorted(re.escape(name.encode(errors="surrogateescape")) for name in names)
    return re.compile(b"|".join(rb"%b(?<![\w.+-]%b)(?![\w.])" % (name, name) for name in spelt))


def loaders_of(corpus: Corpus, piece: Piece) -> set[str]:
    """The C and C++ files that hold the piece, or that name its file in a string."""
    if piece.parts:
        return holders_of(corpus, piece)
    pattern = file_names(corpus, piece)
    namers = (p for p in corpus.matching(pattern) if p.language != "opencl" and not p.parts)
    return {host.path for host in namers if _names_outside_includes(host, pattern)}


def other_loaders_of(corpus: Corpus, piece: Piece) -> set[str]:
    """The files in other languages that name its file."""
    pattern = file_names(corpus, piece)
    return {path for path, text in corpus.other_hosts.items() if pattern.search(text)}


def _names_outside_includes(host: Piece, pattern: re.Pattern[bytes]) -> bool:
    text = host.text
    naming = (start for start, end in text.strings if pattern.search(text.data, start, end))
    return any(not d or d.keyword != b"include" for d in map(text.directive_at, naming))
