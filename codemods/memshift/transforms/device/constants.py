"""The sizes of OpenCL's types, and the values of integer expressions, read from tokens."""

import operator
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from memshift.transforms.device.builds.definitions import (
    given_in_writing,
    is_typedef_in_a_string,
    may_be_given,
)
from memshift.transforms.device.corpus import Corpus
from memshift.transforms.device.outline import outline_of, routine_of
from memshift.transforms.device.syntax import (
    declaration_of,
    expression_from,
    is_written,
    statement_start,
    without_casts,
)
from memshift.transforms.device.tokens import Token, texts

_SCALAR = re.compile(
    rb"(?:cl_)?u?(char|short|int|long|half|float|double)(2|3|4|8|16)?|u?int(\d+)_t"
)
_BYTES = {b"char": 1, b"short": 2, b"half": 2, b"int": 4, b"float": 4, b"long": 8, b"double": 8}
_QUALIFIERS = frozenset(
    b"const volatile restrict __restrict local __local signed unsigned struct union".split()
)
_NUMBER = re.compile(rb"(0[xX][0-9a-fA-F]+|[1-9]\d*|0)[uUlL]*")
_LOOSEST_FIRST: tuple[dict[bytes, Callable[[int, int], int]], ...] = (
    {b"<<": operator.lshift},
    {b"+": operator.add, b"-": operator.sub},
    {b"*": operator.mul, b"/": operator.floordiv},
)
_DEEPEST = 16
_WIDEST_SHIFT = 64


class Alignment(NamedTuple):
    """Over all the definitions that a type's name has."""

    least: int
    most: int


def scalar_size(type_: Sequence[Token]) -> int | None:
    """Of a built-in type, which is its alignment too."""
    words = [word for word in texts(type_) if word not in _QUALIFIERS] or [b"int"]
    words = words[:1] if words[1:] == [b"int"] else words
    found = _SCALAR.fullmatch(words[0].removeprefix(b"atomic_")) if len(words) == 1 else None
    if not found or found[3]:
        return found and int(found[3]) // 8
    return _BYTES[found[1]] * {None: 1, b"3": 4}.get(found[2], int(found[2] or 0))


def alignment_of(corpus: Corpus, type_: Sequence[Token], depth: int = 0) -> Alignment | None:
    names = [token for token in type_ if token.text not in _QUALIFIERS]
    if depth > _DEEPEST:
        return None
    found = list(_definitions(corpus, names[0], depth + 1)) if len(names) == 1 else []
    if not found and (size := scalar_size(type_)):
        return Alignment(size, size)
    known = [each for each in found if each]
    if not found or len(known) < len(found):
        return None
    return Alignment(min(each.least for each in known), max(each.most for each in known))


def _definitions(corpus: Corpus, name: Token, depth: int) -> Iterator[Alignment | None]:
    macros, routine = corpus.macros(name), routine_of(name)
    for macro in macros:
        is_open = macro.opener or may_be_given(corpus, macros)
        yield None if is_open else alignment_of(corpus, macro.body, depth)
    is_parameter = routine and routine.is_macro and name.text in routine.parameter_names
    if is_parameter or (name.piece.path and not macros and given_in_writing(corpus, name.text)):
        yield None
    for token in corpus.mentions(name.text, corpus.visible(name.piece)):
        brace = token.previous.partner if token.previous.text == b"}" else token.next
        first = statement_start(brace if brace.text == b"{" else token)
        is_typedef = first.text == b"typedef" and token.next.text == b";"
        is_optional = is_typedef and not token.piece.parts and token.piece.branches_at(token.start)
        if is_optional and is_typedef_in_a_string(corpus, name.text):
            yield None
        elif brace.text == b"{" and (is_typedef or token.previous.text in (b"struct", b"union")):
            yield _of_members(corpus, brace, depth)
        elif is_typedef:
            named = list(first.next.through(token.previous))
            yield from (
                [alignment_of(corpus, named, depth)] if token.text not in texts(named) else []
            )
        elif token.next.text == b"__attribute__" or (
            token.previous.text == b")" and not token.parent
        ):
            yield None


def _of_members(corpus: Corpus, brace: Token, depth: int) -> Alignment | None:
    around = (*statement_start(brace).through(brace), brace.partner.next, brace.partner.next.next)
    # Any of these may be an attribute.
    if any(
        token.text == b"(" or corpus.macros(token) or given_in_writing(corpus, token.text)
        for token in around[: -1 if brace.partner.next.text == b";" else None]
    ):
        return None
    members: list[Alignment | None] = []
    declaration: list[Token] = []
    for token in brace.inside():
        declaration.append(token)
        if token.text == b";":
            end = next(i for i, each in enumerate(declaration) if each.text in (b",", b"[", b";"))
            rest = (each for each in declaration[end:] if each.parent is brace)
            is_plain = all(
                t.previous.text == b"," or t.text in (b",", b"[", b"]", b";") for t in rest
            )
            members.append(
                alignment_of(corpus, declaration[: end - 1], depth) if is_plain else None
            )
            declaration = []
    known = [each for each in members if each]
    is_fixed = not brace.piece.text.directives_in(brace.start, brace.partner.end)
    if not (known and is_fixed) or len(known) < len(members):
        return None
    return Alignment(max(each.least for each in known), max(each.most for each in known))


def value_of(corpus: Corpus, expression: Sequence[Token], depth: int = 0) -> int | None:
    """None unless it is the same in every run and configuration."""
    tokens = list(expression)
    if not tokens or depth > _DEEPEST:
        return None
    level = [i for i, token in enumerate(tokens) if i and token.parent is tokens[0].parent]
    for operations in _LOOSEST_FIRST:
        for index in (i for i in reversed(level) if tokens[i].text in operations):
            left, right = (
                value_of(corpus, t, depth + 1) for t in (tokens[:index], tokens[index + 1 :])
            )
            sign = tokens[index].text
            if left is None or right is None or right < (sign == b"/"):
                return None
            return (
                None if sign == b"<<" and right > _WIDEST_SHIFT else operations[sign](left, right)
            )
    if tokens[0].text == b"sizeof" and tokens[0].next.partner is tokens[-1]:
        return scalar_size(tokens[2:-1])
    if len(bare := without_casts(tokens)) < len(tokens):
        return value_of(corpus, bare, depth + 1)
    if len(tokens) > 1:
        return None
    number = _NUMBER.fullmatch(tokens[0].text)
    return (
        int(number[1], 0) if number else value_of(corpus, meaning_of(corpus, tokens[0]), depth + 1)
    )


def meaning_of(corpus: Corpus, name: Token) -> list[Token]:
    """The one body of a macro, or the initializer of a variable that nothing changes."""
    if macros := corpus.macros(name):
        is_fixed = len(macros) == 1 and not macros[0].name.piece.branches_at(macros[0].name.start)
        return macros[0].body if is_fixed and not macros[0].opener else []
    declaration = declaration_of(name)
    equals = declaration.next.partner.next if declaration.next.text == b"[" else declaration.next
    is_ours = declaration.parent or {b"const", b"static"} & set(
        texts(statement_start(declaration).through(declaration)) if declaration else ()
    )
    if equals.text != b"=" or not is_ours or declaration.parent.text == b"(":
        return []
    others = (t for t in outline_of(name.piece).named[name.text] if t is not declaration)
    uses = (token for token in others if declaration_of(token) is declaration)
    return [] if any(map(may_change, uses)) else expression_from(equals.next)


def may_change(name: Token) -> bool:
    return is_written(name) or name.previous.text in (b"&", b">>")
