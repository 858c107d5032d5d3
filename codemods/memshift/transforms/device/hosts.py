"""Which files load a piece of device code."""

import os
import posixpath
import re
from collections.abc import Callable
from functools import cache, partial

from memshift.transforms.device.corpus import Corpus
from memshift.transforms.device.piece import Piece


def holders_of(corpus: Corpus, piece: Piece) -> set[str]:
    return {piece.path, *corpus.includers(piece.path)}


def file_names(corpus: Corpus, piece: Piece) -> re.Pattern[bytes]:
    """Matches the name of the piece's file, or of one that includes it."""
    names = {os.fsencode(posixpath.basename(path)) for path in holders_of(corpus, piece)}
    # Starting at the suffix keeps the search fast, however many names there are.
    suffixes = sorted({re.escape(name.rpartition(b".")[2]) for name in names})
    tests = (rb"(?<=%b)(?<![\w.+-]%b)" % (name, name) for name in sorted(map(re.escape, names)))
    return re.compile(rb"\.(?:%b)(?![\w.])(?:%b)" % (b"|".join(suffixes), b"|".join(tests)))


def loaders_of(corpus: Corpus, piece: Piece) -> set[str]:
    """The C and C++ files that hold the piece, or that name its file in a string."""
    return set(corpus.derived(_remembered)(piece))


def _remembered(corpus: Corpus) -> Callable[[Piece], set[str]]:
    return cache(partial(_loaders, corpus))


def _loaders(corpus: Corpus, piece: Piece) -> set[str]:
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
