"""Which files load a piece of device code."""

import os
import posixpath
import re
from collections.abc import Callable, Iterator
from functools import cache, partial

from memshift.transforms.device.corpus import Corpus
from memshift.transforms.device.outline import outline_of, routine_of
from memshift.transforms.device.piece import Piece
from memshift.transforms.device.sources import linked_files, mentions_of
from memshift.transforms.device.syntax import statement_start, type_before
from memshift.transforms.device.tokens import NOTHING, Token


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
        name = variable_of(corpus, piece)
        linked = linked_files(corpus, name) if name and not routine_of(name) else set()
        return holders_of(corpus, piece) | linked
    pattern = file_names(corpus, piece)
    namers = (p for p in corpus.matching(pattern) if p.language != "opencl" and not p.parts)
    return {host.path for host in namers if _names_outside_includes(host, pattern)}


def literal_of(corpus: Corpus, piece: Piece) -> Token:
    """The host's token at which a string starts. False in other languages."""
    if piece.path not in corpus.tree:
        return NOTHING
    outline, start = outline_of(corpus.file(piece.path)), piece.file_offset(0)
    routine = outline.routine_at(start)
    tokens = routine.body if routine and routine.is_macro else outline.tokens
    return next((token for token in reversed(tokens) if token.start <= start), NOTHING)


def variable_of(corpus: Corpus, piece: Piece) -> Token:
    """The variable or macro whose value a string is."""
    literal = literal_of(corpus, piece)
    routine = routine_of(literal) if literal else None
    if routine and routine.is_macro:
        return routine.name
    before = list(statement_start(literal).through(literal)) if literal else []
    names = (t for t in before if t.is_name and (t.next.text in (b"=", b"[") or type_before(t)))
    return next(names, NOTHING)


def handles_of(corpus: Corpus, piece: Piece) -> list[Token]:
    """Each token of a C or C++ host that stands for the piece, or for its file's name."""
    hosts = [corpus.file(path) for path in sorted(loaders_of(corpus, piece)) if path in corpus.tree]
    if not piece.parts:
        pattern = file_names(corpus, piece)
        named = (same for host in hosts for same in outline_of(host).named.items())
        literals = (token for text, same in named if text.endswith(b'"') for token in same)
        return [literal for literal in literals if pattern.search(literal.spelling)]
    name = variable_of(corpus, piece)
    routine = routine_of(name) if name else None
    is_local = routine and not routine.is_macro
    uses = mentions_of(corpus, name) if is_local else corpus.mentions(name.text, hosts)
    included = () if name else (t for host in hosts for t in _before_includes(corpus, host, piece))
    return list(filter(None, (literal_of(corpus, piece), *uses, *included)))


def _before_includes(corpus: Corpus, host: Piece, piece: Piece) -> Iterator[Token]:
    """A file that is one string is included where its value goes."""
    pattern, text = file_names(corpus, piece), host.text
    for directive in (d for d in text.directives if d.keyword == b"include"):
        if pattern.search(text.data, directive.start, directive.end):
            before = (t for t in reversed(outline_of(host).tokens) if t.start < directive.start)
            yield next(before, NOTHING)


def other_loaders_of(corpus: Corpus, piece: Piece) -> set[str]:
    """The files in other languages that name its file."""
    pattern = file_names(corpus, piece)
    return {path for path, text in corpus.other_hosts.items() if pattern.search(text)}


def _names_outside_includes(host: Piece, pattern: re.Pattern[bytes]) -> bool:
    text = host.text
    naming = (start for start, end in text.strings if pattern.search(text.data, start, end))
    return any(not d or d.keyword != b"include" for d in map(text.directive_at, naming))
