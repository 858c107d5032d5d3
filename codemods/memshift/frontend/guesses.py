"""Declarations for the names of a platform's missing headers, without which code does not parse.

The parser recovers from an unknown function, constant or member. It drops a whole statement or
declaration for an unknown type, so only those are guessed, by how the text uses them.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from msgspec import structs

from memshift.csource.text import SourceText, Token
from memshift.csource.tree import SourceTree
from memshift.frontend.parse import PRECOMPILED
from memshift.frontend.reader import Request
from memshift.ir.declarations import Record
from memshift.ir.functions import Problem, Reading
from memshift.ir.types import Integer, Type, element_of

GivesUp = Callable[[list[Problem]], bool]
"""Whether a parse with these errors is not worth lowering."""

_ROUNDS = 4
_HEADER = f"guesses{PRECOMPILED}.h"
# It can hold an address, and no real layout has it.
_TYPE, _AS_TYPE = Integer(16, False), "typedef unsigned __int128 {};"
_AS_CLASS = "@interface {} : NSObject @end"
_AS_PROTOCOL = "@protocol {} <NSObject> @end"
_AS_NOTHING = "#define {}"
_NAMED = re.compile(
    r"(?P<name>use of undeclared identifier|unknown type name|unknown receiver) '(\w+)'"
    r"|(?P<class>cannot find interface declaration for) '(\w+)'"
    r"|(?P<protocol>no type or protocol named|cannot find protocol declaration for) '(\w+)'"
)
_STARTS_A_TYPE = re.compile(
    rb"void|char|short|int|long|float|double|(un)?signed|struct|union|enum|static|extern|inline"
)
_BEFORE_A_DECLARATION = (b";", b"{", b"}", b"(", b",", b"const", b"static", b"extern", b"typedef")


def read_with_guesses(
    request: Request, tree: SourceTree, read: Callable[[Request, GivesUp], Reading]
) -> Reading:
    """The guessed names do not count as understood, so one that is the project's own blocks."""
    guesses: dict[tuple[str, bool], str] = {}

    def guessed_from(problems: list[Problem]) -> dict[tuple[str, bool], str]:
        found = (each for problem in problems for each in _guess(problem, request, tree))
        return {(name, form == _AS_PROTOCOL): form.format(name) for name, form in found}

    def has_news(problems: list[Problem]) -> bool:
        return rounds < _ROUNDS and not guessed_from(problems).keys() <= guesses.keys()

    rounds = 0
    reading = read(request, has_news)
    while has_news(reading.problems):
        guesses, rounds = guessed_from(reading.problems) | guesses, rounds + 1
        reading = read(_with_header(request, tree, "\n".join(guesses.values())), has_news)
    if not guesses:
        return reading
    reading.records = _without_guessed_layouts(reading.records)
    names = {name.encode() for name, _ in guesses}
    reading.understood -= {
        (path, offset)
        for path in reading.skipped
        for name in names & tree[path].words
        for offset in tree[path].occurrences(name)
    }
    return reading


def _with_header(request: Request, tree: SourceTree, declarations: str) -> Request:
    text = "#include <objc/NSObject.h>\n" * request.is_objective + declarations + "\n"
    text += "#error some types have no declaration\n"  # so that only what is understood counts
    flags = (*request.flags[:2], "-include", str(tree.root / _HEADER), *request.flags[2:])
    return replace(request, flags=flags, overlays=(*request.overlays, (_HEADER, text.encode())))


def _guess(problem: Problem, request: Request, tree: SourceTree) -> Iterator[tuple[str, str]]:
    if problem.path not in tree:
        return
    text = tree[problem.path]
    token, form = text.token_at(problem.offset), None
    if named := _NAMED.match(problem.message):
        name = named[named.lastindex or 0].encode()
        text, token = _written(name, text, token, tree)
        if named["protocol"] or named["class"]:
            form = _AS_PROTOCOL if named["protocol"] else _AS_CLASS
        elif token.text == name:
            form = _by_use(text, token, problem.message.startswith("unknown type"))
    elif problem.message == "expected a type" and token.is_word:
        form = _AS_TYPE
    elif problem.message == "expected ';' after top level declarator" and token.is_word:
        token = text.token_before(token.start)  # as `PASCAL` in `int PASCAL f()`
        form = _AS_NOTHING if token.text.isupper() else None
    if form == _AS_TYPE and request.is_objective and _is_class(text, token.text):
        form = _AS_CLASS
    is_possible = request.is_objective or form not in (_AS_CLASS, _AS_PROTOCOL)
    if form and is_possible and token.text.isascii() and not tree.macros.named(token.text):
        yield token.text.decode(), form


def _written(
    name: bytes, text: SourceText, token: Token, tree: SourceTree
) -> tuple[SourceText, Token]:
    """An error has the place of the macro's use, if a macro brings the name."""
    if token.text != name:
        around = [(text, token.start, text.end_of_calls(token.start))]
        around += ((tree[m.path], m.body, m.end) for m in tree.macros.reachable_from(token.text))
        for source, start, end in around:
            for offset in source.occurrences(name, start, end):
                return source, Token(name, offset)
    return text, token


def _by_use(text: SourceText, name: Token, is_type: bool) -> str | None:
    before, after = text.token_before(name.start).text, text.token_at(name.end)
    if _STARTS_A_TYPE.fullmatch(after.text):
        return _AS_NOTHING
    if before == b":" and not is_type:  # a message's argument
        return None
    if is_type or after.is_word:
        return _AS_CLASS if before == b"[" else _AS_TYPE
    stars = 0
    while after.text == b"*":
        after, stars = text.token_at(after.end), stars + 1
    following = text.token_at(after.end)
    if before == b"(" and after.text == b")":
        is_call = text.token_before(text.token_before(name.start).start)
        is_cast = not is_call.is_word or is_call.text == b"return"
        is_cast &= following.is_word or following.text in (b"(", b"&", b"~", b"!", b'"')
        return _AS_TYPE if stars or is_cast else None
    declares = before in _BEFORE_A_DECLARATION and following.text in (b"=", b";")
    declares |= before in _BEFORE_A_DECLARATION[:3] and following.text in (b",", b"[")
    return _AS_TYPE if stars and after.is_word and declares else None


def _is_class(text: SourceText, name: bytes) -> bool:
    """An object is never held by value."""
    return all(
        text.token_at(at + len(name)).text in (b"*", b"<")
        or text.token_before(at).text in (b"[", b":")
        for at in text.occurrences(name)
    )


def _without_guessed_layouts(records: list[Record]) -> list[Record]:
    """A struct that could be converted loses its fields if it holds a guess, as with an error."""
    by_type: dict[Type, Record] = {record.type: record for record in records}

    def holds_guess(record: Record) -> bool:
        types = [element_of(field.type) for field in record.fields]
        return _TYPE in types or any(holds_guess(by_type[t]) for t in types if t in by_type)

    return [
        structs.replace(each, size=-1, fields=(), last_field=None)
        if each.last_field and holds_guess(each)
        else each
        for each in records
    ]
