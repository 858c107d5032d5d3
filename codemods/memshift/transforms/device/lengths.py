"""The lengths that a host has written out for a kernel's text, which an edit makes wrong."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from memshift.core.model import Edit
from memshift.transforms.device.buffers import tight_buffer
from memshift.transforms.device.changes import Blocked, growth_of, where
from memshift.transforms.device.constants import value_of
from memshift.transforms.device.corpus import Corpus
from memshift.transforms.device.hosts import literal_of, variable_of
from memshift.transforms.device.outline import routine_of
from memshift.transforms.device.piece import Piece, Splice
from memshift.transforms.device.sources import feeding, mentions_of
from memshift.transforms.device.syntax import statement_start, type_before
from memshift.transforms.device.tokens import NOTHING, Token, texts

_SIZE_NAME = re.compile(rb"(?i)len|size(?!_t)|bytes")
_CREATE = b"clCreateProgramWithSource"
_CREATE_ARGUMENTS = 5


def length_edits(corpus: Corpus, place: Token, splices: Sequence[Splice]) -> list[Edit]:
    """For these splices, on top of those that any rule has planned for the piece."""
    piece = place.piece
    if piece.language in ("c", "c++"):
        return []
    planned = corpus.derived(_planned)[piece]
    if buffer := tight_buffer(
        corpus, piece, growth_of(splices) and growth_of([*planned, *splices])
    ):
        message = f"the new text may not fit the host's buffer, at {where(buffer)}"
        raise Blocked(place, "kernel-fragment", message, "Enlarge it, or have it measure the text.")
    planned.update(splices)
    if not piece.parts or piece.path not in corpus.tree:
        return []
    edits = []
    for number, call in dict(_written_lengths(corpus, piece)).items():
        if not (call and _is_whole(corpus, piece, number) and _only_feeds(corpus, number, call)):
            message = f"the host seems to give this string's length, at {where(number)}"
            raise Blocked(place, "kernel-fragment", message, "Have the host measure the text.")
        # This holds whichever of the piece's changes go in.
        text, reason = b"0 /* up to the NUL */", "the kernel's length changes"
        edits.append(Edit(number.piece.path, number.start, number.end, text, reason))
    return edits


def _planned(_: Corpus) -> dict[Piece, set[Splice]]:
    return defaultdict(set)


def _written_lengths(corpus: Corpus, piece: Piece) -> Iterator[tuple[Token, Token]]:
    """Each number that may be the string's length, with the call that takes it as just that."""
    host = corpus.file(piece.path)
    literal, holder = literal_of(corpus, piece), variable_of(corpus, piece)
    users = corpus.matching(re.compile(re.escape(holder.text))) if holder else ()
    is_local = holder and (routine := routine_of(holder)) and not routine.is_macro
    hosts = [host] if is_local else list(dict.fromkeys([host, *(p for p in users if not p.parts)]))
    size = len(piece.text.data)
    for word in (b"%d%b" % (size + extra, u) for extra in (0, 1) for u in (b"", b"u", b"U")):
        for number in corpus.mentions(word, hosts):
            beside = list(statement_start(number).through(number))
            if any(
                t.text == holder.text or t is literal or _SIZE_NAME.search(t.text) for t in beside
            ):
                yield number, NOTHING
    for call in corpus.mentions(_CREATE, hosts):
        arguments = call.next.items()
        if len(arguments) == _CREATE_ARGUMENTS and routine_of(call):
            strings, lengths = (feeding(corpus, each) for each in arguments[2:4])
            if holder.text in texts(strings) or literal in strings:
                is_single = texts(arguments[1]) == [b"1"]
                yield from ((n, call if is_single else NOTHING) for n in _constants(lengths))


def _constants(tokens: list[Token]) -> Iterator[Token]:
    """The numbers that stand alone as a value, rather than in an index or beside a measure."""
    for token in tokens:
        is_value = token.previous.text in (b"=", b"{", b",", b"(", b"") and token.text[:1].isdigit()
        is_argument = token.parent.text == b"(" and token.parent.previous.is_name
        if is_value and not is_argument and token.text.strip(b"0uUlL"):
            yield token


def _is_whole(corpus: Corpus, piece: Piece, number: Token) -> bool:
    is_alone = number.next.text in (b";", b"}") and all(part.quote for part in piece.parts)
    return is_alone and (value_of(corpus, [number]) or 0) - len(piece.text.data) in (0, 1)


def _only_feeds(corpus: Corpus, number: Token, call: Token) -> bool:
    """Whether nothing but the call sees it. There, a length of 0 means the whole string."""
    if call.next in number.ancestors():
        return True
    name = next((t for t in statement_start(number).through(number) if type_before(t)), NOTHING)
    if not name or not routine_of(name):
        return False
    return all(use is name or call.next in use.ancestors() for use in mentions_of(corpus, name))
