"""The alignment that a kernel counts on for a buffer: that of each type that it is viewed as."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from memshift.transforms.device.constants import alignment_of
from memshift.transforms.device.corpus import Corpus
from memshift.transforms.device.outline import Routine, declared_name, routine_of
from memshift.transforms.device.syntax import (
    call_around,
    declaration_of,
    expression_from,
    statement_start,
    type_before,
)
from memshift.transforms.device.tokens import Token, texts

WIDEST = 128
"""What a driver aligns a buffer to when it does not know the type."""
_ALIGNED_HALVES = re.compile(rb"v(?:load|store)a_half(\d+)\w*")
_BUILT_IN = re.compile(
    rb"atom(?:ic)?_(?:fetch_)?(?:add|sub|xchg|inc|dec|cmpxchg|min|max|and|or|xor|init|load|store"
    rb"|exchange|compare_exchange_\w+|flag_\w+)(?:_explicit)?|v(?:load|store)(?:\d+|a?_half\w*)"
    rb"|async_work_group_(?:strided_)?copy|sincos|fract|frexp|modf|remquo|lgamma_r|printf"
    rb"|to_(?:local|global|private)|get_fence|vec_step|_*typeof_*"
)
"""Those that take a pointer."""
_HEADS = (b"if", b"while", b"for", b"switch", b"sizeof")
_OPERAND_BOUNDS = (b"", b"=", b",", b";", b"{", b"}", b"(", b"[", b"return")
_NO_TYPE = (b"static", b"inline", b"private", b"__private", b"generic", b"__generic")
_ADDRESS_SIZED = frozenset({b"size_t", b"ptrdiff_t", b"intptr_t", b"uintptr_t", b"bool"})
_Kind = Literal["pointer", "element", "integer"]


class _Expression(NamedTuple):
    """One that points into the buffer, is a part of it, or is made from its address."""

    first: Token
    last: Token
    kind: _Kind


def needed_alignment(corpus: Corpus, name: Token, body: Sequence[Token]) -> int:
    return _Views(corpus).follow(name, body)


class _Views:
    """What cannot be followed keeps the driver's alignment."""

    def __init__(self, corpus: Corpus) -> None:
        self._corpus, self._alignment = corpus, 1

    def follow(self, name: Token, body: Sequence[Token]) -> int:
        pending = list(self._mentions(name, body, "pointer"))
        seen = set(pending)
        for expression in pending:
            pending += (fresh := set(self._around(*expression)) - seen)
            seen |= fresh
        return self._alignment

    def _need(self, alignment: int) -> None:
        self._alignment = max(self._alignment, alignment)

    def _mentions(self, name: Token, body: Sequence[Token], kind: _Kind) -> Iterator[_Expression]:
        """A macro's body can name a variable of the function that expands it."""
        named = {macro for token in body if token.is_name for macro in self._corpus.macros(token)}
        macros = [each for each in self._corpus.reached_from(named) if each.is_macro]
        if _has_include(body) or any(_may_paste(macro, name, body) for macro in macros):
            self._need(WIDEST)
        for tokens in (body, *(m.body for m in macros if name.text not in m.parameter_names)):
            for token in tokens:
                if token.text == name.text and token.previous.text not in (b".", b"->"):
                    yield _Expression(token, token, kind)

    def _convert(self, type_: Sequence[Token]) -> _Kind:
        type_ = [token for token in type_ if token.text not in _NO_TYPE]
        words = texts(type_)
        if b"*" not in words and (_ADDRESS_SIZED & {*words} or alignment_of(self._corpus, type_)):
            return "integer"
        is_plain = words.count(b"*") == 1 and b"(" not in words
        if not is_plain or b"void" not in words:
            found = alignment_of(self._corpus, type_[: words.index(b"*")]) if is_plain else None
            self._need(found.most if found else WIDEST)
        return "pointer"

    def _around(self, first: Token, last: Token, kind: _Kind) -> Iterator[_Expression]:
        before, after = first.previous, last.next
        if after.text == b"[" and after.partner:
            is_row = kind == "pointer" and self._array_rank(last) > 1
            yield _Expression(first, after.partner, "pointer" if is_row else "element")
        elif after.text in (b".", b"->"):
            yield _Expression(
                first, after.next, "pointer" if self._array_rank(after.next) else "element"
            )
        elif after.text in (b"++", b"--"):
            yield _Expression(first, after, kind)
        elif before.text == b"*" and kind == "pointer":
            yield _Expression(before, last, "element")
        elif before.text == b"&" and not _ends_operand(before.previous):
            yield _Expression(before, last, "pointer")
        elif before.text == b"(" and _is_named_cast(before.previous) and kind != "element":
            self._need(WIDEST)
        elif before.text == b"(" and before.partner is after and not _is_callee(before.previous):
            yield _Expression(before, after, kind)
        elif not before and not after:
            yield from self._out_of(routine_of(first), kind)
        elif before.text == b"{" and after.text == b"," and kind == "pointer":
            self._need(WIDEST)  # in an initializer, or a compound literal
        elif before.text in (b"(", b",") and after.text in (b")", b","):
            yield from self._into_call(first, kind)
        elif kind == "element":
            return
        elif before.is_name and self._corpus.macros(before) and not type_before(first):
            self._need(WIDEST)  # the macro may be a cast
        elif before.text == b")" and before.partner.previous.text not in _HEADS:
            yield _Expression(before.partner, last, self._convert(before.partner.inside()))
        elif (whole := _operand(first, last)) != (first, last):
            yield _Expression(*whole, kind)
        elif before.text == b"=":
            yield from self._into_variable(before.previous, kind)
            yield _Expression(before.previous, last, kind)
        elif before.text == b"return":
            yield from self._out_of(routine_of(first), kind)
        elif first.parent.text == b"{" and after.text in (b",", b"}") and not type_before(first):
            is_declaration = statement_start(first).parent is first.parent and after.text == b","
            self._need(1 if is_declaration else WIDEST)

    def _array_rank(self, member: Token) -> int:
        if member.previous.text not in (b".", b"->"):
            return 0
        mentions = self._corpus.mentions(member.text, self._corpus.visible(member.piece))
        arrays = (each for each in mentions if each.next.text == b"[" and type_before(each))
        return max((1 + (each.next.partner.next.text == b"[") for each in arrays), default=0)

    def _out_of(self, routine: Routine | None, kind: _Kind) -> Iterator[_Expression]:
        if routine and not routine.is_macro:
            kind = self._convert(type_before(routine.name))
        for use in self._corpus.uses(routine) if routine else ():
            yield _Expression(use, use.next.partner if routine and routine.opener else use, kind)

    def _into_call(self, argument: Token, kind: _Kind) -> Iterator[_Expression]:
        callee, index = call_around(argument)
        routines = self._corpus.routines(callee.text, callee.piece) if callee.is_name else []
        for routine in routines:
            parameter = next(iter(routine.parameters[index:]), [])
            name = declared_name(parameter)
            if not name:  # the macro is variadic, or stands for a function's name
                self._need(1 if kind == "element" else WIDEST)
            elif routine.is_macro:
                yield from self._mentions(name, routine.body, kind)
            elif kind != "element":
                type_ = [token for token in parameter if token is not name]
                yield from self._mentions(name, routine.body, self._convert(type_))
        is_known = routines or callee.text in _HEADS or _BUILT_IN.fullmatch(callee.text)
        # A macro that is not in sight may take an element's address.
        if _is_callee(callee) and not is_known and (kind == "pointer" or callee.text.isupper()):
            self._need(WIDEST)
        if halves := _ALIGNED_HALVES.fullmatch(callee.text):
            self._need(8 if halves[1] == b"3" else 2 * int(halves[1]))
        is_handed_on = kind == "integer" or callee.text == b"to_local" or not _is_callee(callee)
        if argument.parent.text == b"{":
            self._need(WIDEST if kind == "pointer" else 1)
        elif is_handed_on and not routines and callee.text not in _HEADS and argument.parent:
            opener = argument.parent
            yield _Expression(callee if _is_callee(callee) else opener, opener.partner, kind)

    def _into_variable(self, name: Token, kind: _Kind) -> Iterator[_Expression]:
        is_plain = name.is_name and name.previous.text not in (b".", b"->")
        declaration, routine = declaration_of(name), routine_of(name)
        # What a macro declares outside any braces lives on in the function.
        if is_plain and declaration and routine and (declaration.parent or not routine.is_macro):
            yield from self._mentions(name, routine.body, self._convert(type_before(declaration)))
        elif kind == "pointer":
            self._need(WIDEST)


def _has_include(body: Sequence[Token]) -> bool:
    directives = body[0].piece.text.directives_in(body[0].start, body[-1].end) if body else ()
    return any(each.keyword == b"include" for each in directives)


def _may_paste(macro: Routine, name: Token, body: Sequence[Token]) -> bool:
    """Whether `##` could make the name, from words of the macro and of the body."""
    for token in macro.body:
        if token.next.text == b"##" and token.previous.text != b"##":
            parts = [token]
            while parts[-1].next.text == b"##":
                parts.append(parts[-1].next.next)
            given = b"(?:%b)" % b"|".join({re.escape(t.text) for t in body if t.text in name.text})
            shape = (given if t.text in macro.parameter_names else re.escape(t.text) for t in parts)
            if re.fullmatch(b"".join(shape), name.text):
                return True
    return False


def _is_named_cast(closer: Token) -> bool:
    return closer.text == b">" and closer.previous.text in (b"*", b"&")


def _is_callee(token: Token) -> bool:
    return token.is_name and token.text not in (b"return", b"else")


def _ends_operand(token: Token) -> bool:
    return _is_callee(token) or token.text == b"]" or token.text[:1].isdigit()


def _operand(first: Token, last: Token) -> tuple[Token, Token]:
    """The argument, or the right side of an assignment, that an expression is a part of."""
    while first.previous.text not in _OPERAND_BOUNDS:
        first = first.previous.partner or first.previous
    rest = expression_from(last.next) if last.next.parent is first.parent else []
    return first, rest[-1] if rest else last
