"""The buffers that a host reads or copies a kernel's text into."""

import re
from collections.abc import Iterator

from memshift.transforms.device.constants import value_of
from memshift.transforms.device.corpus import Corpus
from memshift.transforms.device.hosts import handles_of
from memshift.transforms.device.outline import Routine, declared_name, routine_of
from memshift.transforms.device.piece import Piece
from memshift.transforms.device.sources import feeding, mentions_of, writes_of
from memshift.transforms.device.syntax import (
    base_name,
    expression_from,
    is_written,
    opener_after,
    postfix_end,
    statement_start,
    type_before,
    without_casts,
)
from memshift.transforms.device.tokens import NOTHING, Token, texts

_COPY = re.compile(rb"v?sn?printf(?:_s)?|str[nl]?(?:cpy|cat)(?:_s)?|mem(?:cpy|move)")
_READERS = {b"fread": slice(1, 3), b"read": slice(-1, None)}
_FILLS = frozenset({*_READERS, b"strcat", b"strncat"})
_NO_TEXT = re.compile(rb"strlen|sizeof|cl[A-Z]\w+|(?:nv|hip)rtc\w+")
_NULLS = (b"NULL", b"nullptr")
_MOST_USES = 2000


def tight_buffer(corpus: Corpus, piece: Piece, growth: int) -> Token:
    """One that may be too small once the piece is `growth` bytes longer."""
    if not growth:
        return NOTHING
    size = len(piece.text.data)
    if not piece.parts:
        limits = (each for reader in readers_of(corpus, piece) for each in _limits(corpus, reader))
        return next((at for at, limit in limits if size <= limit <= size + growth + 1), NOTHING)
    uses = _flow(corpus, piece)
    for buffer in (each for use in uses for each in _buffers(corpus, use)):
        # The host's other strings may go into it too, and the values of a format.
        hosts = {buffer.piece, corpus.file(piece.path)}
        others = sum(end - start for host in hosts for start, end in host.text.strings)
        is_ample = (_capacity(corpus, buffer) or 0) > others + 2 * (size + growth)
        if not (is_ample or _is_measured(corpus, buffer, uses)):
            return buffer
    return NOTHING


def readers_of(corpus: Corpus, piece: Piece) -> list[Routine]:
    """The host's functions that handle a file's name or its text."""
    return list(dict.fromkeys(filter(None, map(routine_of, _flow(corpus, piece)))))


def _flow(corpus: Corpus, piece: Piece) -> list[Token]:
    """Each use of the piece, through variables, macros, arguments and results."""
    uses = dict.fromkeys(handles_of(corpus, piece))
    pending = list(uses)
    while pending and len(uses) < _MOST_USES:
        fresh = [use for use in dict.fromkeys(_onward(corpus, pending.pop())) if use not in uses]
        uses |= dict.fromkeys(fresh)
        pending += fresh
    return list(uses)


def _onward(corpus: Corpus, use: Token) -> Iterator[Token]:
    if use.is_name and type_before(use):
        return
    for callee, index in _calls_around(use):
        if _NO_TEXT.fullmatch(callee.text):
            return
        if type_before(callee):  # a constructor's variable
            yield from mentions_of(corpus, callee)
        elif target := _copied_to(callee):
            yield from mentions_of(corpus, target)
        for function in corpus.definitions(callee.text):
            name = declared_name(next(iter(function.parameters[index:]), []))
            yield from (token for token in function.body if name and token.text == name.text)
    first, routine = statement_start(use), routine_of(use)
    if routine and (routine.is_macro or first.text == b"return"):
        users = corpus.matching(re.compile(re.escape(routine.name.text)))
        yield from corpus.mentions(routine.name.text, (p for p in users if not p.parts))
    if target := _assigned(use):
        yield from mentions_of(corpus, target)


def _calls_around(token: Token) -> Iterator[tuple[Token, int]]:
    for opener in token.ancestors():
        if opener.text == b"(" and opener.previous.is_name:
            before = opener.through(token)
            yield opener.previous, sum(t.text == b"," and t.parent is opener for t in before)


def _assigned(value: Token) -> Token:
    """The variable of the nearest assignment or initializer that holds it."""
    names = (t for t in statement_start(value).through(value.previous) if t.is_name)
    targets = [t for t in names if postfix_end(t).next.text in (b"=", b"+=", b"<<")]
    bases = [t for t in targets if t.previous.text not in (b".", b"->", b"<<")]
    return bases[-1] if bases else NOTHING


def _buffers(corpus: Corpus, use: Token) -> Iterator[Token]:
    """Those that this use copies the text into."""
    for callee, _ in _calls_around(use):
        if _NO_TEXT.fullmatch(callee.text):
            return
        if (target := _copied_to(callee)) and target.text != use.text:
            yield target
    if use.next.next.text == b"copy" and (target := _copied_to(use.next.next)):
        yield target
    target = _assigned(use)
    is_array = texts(type_before(target)[-1:]) in ([b"char"], [b"const"])
    is_by_byte = not type_before(target) and use.next.text == b"[" and target.text != use.text
    if (is_array or is_by_byte) and _dimension(target):
        yield target


def _copied_to(callee: Token) -> Token:
    """The C library takes the buffer first, as a string's `copy` does, and `std::copy` last."""
    arguments = callee.next.items()
    is_algorithm = callee.text in (b"copy", b"copy_n")
    if not (arguments and (is_algorithm or _COPY.fullmatch(callee.text))):
        return NOTHING
    target = base_name(arguments[-1 if is_algorithm and callee.previous.text != b"." else 0])
    return NOTHING if target.text in _NULLS else target


def _dimension(name: Token) -> list[Token]:
    """The last one that follows it."""
    last = postfix_end(name)
    return last.partner.inside() if last.text == b"]" else []


def _capacity(corpus: Corpus, buffer: Token) -> int | None:
    """The least that it is given."""
    sizes = [_dimension(t) for t in mentions_of(corpus, buffer) if type_before(t)]
    for value in (without_casts(write.value) for write in writes_of(corpus, buffer)):
        if texts(value[:1]) in ([b"malloc"], [b"calloc"]):
            sizes.append(max(opener_after(value[0]).items(), key=lambda a: _count(corpus, a) or 0))
        elif texts(value[:1]) == [b"new"]:
            sizes.append(_dimension(value[1]))
    counts = [_count(corpus, size) or 0 for size in sizes if size]
    return min(counts, default=None)


def _is_measured(corpus: Corpus, buffer: Token, uses: list[Token]) -> bool:
    """Whether its size is worked out from the text."""
    declared = (t for t in mentions_of(corpus, buffer) if type_before(t) and t.next.text == b"[")
    sizes = [_dimension(name) for name in declared] or [
        expression_from(token.next.next)
        for token in mentions_of(corpus, buffer)
        if token.next.text == b"="
        and {b"malloc", b"calloc", b"realloc", b"new"}
        & set(texts(expression_from(token.next.next)))
    ]
    return bool(sizes) and all(not set(uses).isdisjoint(feeding(corpus, size)) for size in sizes)


def _limits(corpus: Corpus, reader: Routine) -> Iterator[tuple[Token, int]]:
    """The constant counts that it reads, and the sizes of the buffers that it fills."""
    for token in (token for token in reader.body if token.is_name):
        counts = [_count(corpus, n) for n in token.next.items()[_READERS.get(token.text, slice(0))]]
        is_filled = token.parent.previous.text in _FILLS and token.next.text != b"("
        if is_filled or (token.next.text == b"[" and is_written(token) and not type_before(token)):
            counts.append(_capacity(corpus, token))
        yield from ((token, count) for count in counts if count)


def _count(corpus: Corpus, count: list[Token]) -> int | None:
    name = base_name(count[1:]) if texts(count[:1]) == [b"sizeof"] else NOTHING
    arrays = (token for token in mentions_of(corpus, name) if type_before(token)) if name else ()
    size = next(map(_dimension, arrays), count)
    if (value := value_of(corpus, size)) is not None or not size or not size[0].is_name:
        return value
    # An enumerator, a default or one of several, perhaps less one for the NUL.
    meanings = [macro.body for macro in corpus.macros(size[0])]
    meanings += (write.value for write in writes_of(corpus, size[0]))
    is_plain = len(size) == 1 or texts(size[1:]) in ([b"-", b"1"], [b"+", b"1"])
    return min((value_of(corpus, each) or 0 for each in meanings if is_plain), default=None)
