"""Follows a pointer through the tokens of code that could not be parsed."""

import re
from collections import defaultdict
from collections.abc import Iterator, Set
from functools import cache, cached_property
from typing import NamedTuple

from memshift.csource.macros import Macro
from memshift.csource.mentions import Mention
from memshift.csource.text import SourceText, Token
from memshift.csource.tree import SourceTree

_ENDS_OF_A_VALUE = (b")", b",", b";", b"}", b":", b"")
_NOT_CALLS = (
    b"if", b"while", b"for", b"switch", b"sizeof", b"assert", b"defined",
    b"typeof", b"__typeof__", b"decltype",
    b"asm", b"__asm", b"__asm__", b"volatile", b"__volatile", b"__volatile__", b"goto",
)  # fmt: skip
_BEFORE_A_GROUP = (b"return", b"else", b"do")
_BEFORE_A_STATEMENT = (b";", b"{", b"}", b")", b"else")
_OPENERS = {b")": b"(", b"]": b"[", b"}": b"{"}
_DEFINITION = re.compile(rb"\b(\w+)\s*\((?:[^(){};]|\([^(){};]*\))*\)\s*(?:const\s*)?\{")
_LONGEST_STATEMENT = 4000


class Passed(NamedTuple):
    """The pointer is an argument of a function that is outside, or that has been read."""

    text: SourceText
    callee: Token


class Stored(NamedTuple):
    """It is assigned to a member of an unknown struct, or through a pointer."""

    text: SourceText
    member: Token


class _Value(NamedTuple):
    text: SourceText
    token: Token
    is_array: bool = False
    """Its elements may be the pointer too."""


_Step = _Value | Passed | Stored


class TokenFlow:
    def __init__(
        self, tree: SourceTree, functions: Set[bytes], read: Set[Mention], fields: Set[bytes]
    ) -> None:
        """`functions` and `fields` are the project's, and `read` its definitions with no error."""
        self._read = read
        self._tree, self._functions, self._fields = tree, functions, fields
        self._steps = cache(lambda value: list(self._from(value)))

    def of_mention(
        self, text: SourceText, token: Token, word: bytes, is_array: bool
    ) -> list[Passed | Stored]:
        """`token` is the word that holds the pointer, or a macro that leads to it."""
        macros = self._tree.macros.reachable_from(token.text) if token.text != word else ()
        inside = (each for macro in macros for each in self._in_macro(macro, word, is_array))
        return self._ends([_Value(text, token, is_array), *inside])

    def of_parameters(self, text: SourceText, function: Token) -> list[Passed | Stored]:
        return self._ends(list(_parameter_uses(text, function, slice(None), False)))

    def _ends(self, pending: list[_Step]) -> list[Passed | Stored]:
        seen = set(pending)
        for step in pending:
            if isinstance(step, _Value):
                pending += (fresh := [each for each in self._steps(step) if each not in seen])
                seen.update(fresh)
        return [step for step in pending if not isinstance(step, _Value)]

    def _from(self, value: _Value) -> Iterator[_Step]:
        """Outwards, for as long as the expression around it has the pointer as its value."""
        text, first, end = value.text, value.token, value.text.end_of_calls(value.token.start)
        while True:
            while value.is_array and (after := text.token_at(end)).text == b"[":
                end = (text.closing(after) or after).end
            if text.token_at(end).text not in _ENDS_OF_A_VALUE:
                return
            mark, position = _governing(text, first.start)
            before = text.token_before(mark.start)
            if mark.text == b"=":
                yield from self._assigned(value, before, end)
                return
            if mark.text == b"return":
                yield from self._returned(value, mark.start)
                return
            if mark.text not in (b"(", b"{") or before.text in _NOT_CALLS:
                return
            if mark.text == b"(" and before.is_word and before.text not in _BEFORE_A_GROUP:
                yield from self._passed(value, Passed(text, before), position, set())
                return
            if mark.text == b"(" and (pointer := _computed_callee(text, before)):
                yield Passed(text, pointer)
                return
            if mark.text == b"{" and text.token_at(end).text == b";":
                return
            first, end = mark, (text.closing(mark) or mark).end

    def _assigned(self, value: _Value, last: Token, end: int) -> Iterator[_Step]:
        """The member that gets it leads to it from here on, and so does the object."""
        text, names, is_array = value.text, [], value.is_array
        while True:
            while last.text == b"]":
                last, is_array = text.token_before(_opening(text, last).start), True
            names += [last] * last.is_word
            access = text.token_before(last.start)
            if not last.is_word or access.text not in (b".", b"->"):
                break
            last = text.token_before(access.start)
        is_foreign = names and (names[1:] or not last.is_word) and names[0].text not in self._fields
        star = text.token_before(last.start)
        is_output = star.text == b"*" and text.token_before(star.start).text in _BEFORE_A_STATEMENT
        if is_foreign or (is_output and len(names) == 1):
            yield Stored(text, names[0])
        macro = self._tree.macros.containing(text.path, end - 1)
        limit = macro.end if macro else text.code.find(b"\n}", end)
        for name in {*names[:1], *names[-1:]}:
            yield from _uses(text, name.text, end, limit if limit > 0 else None, is_array)

    def _returned(self, value: _Value, offset: int) -> Iterator[_Step]:
        text = value.text
        above = [name for name in self._by_file.get(text, ()) if name.start < offset]
        for name in above[-1:]:
            if (text.path, name.start) not in self._read:
                yield from _uses(text, name.text, offset, None, value.is_array)

    def _passed(
        self, value: _Value, call: Passed, position: int, expanded: set[bytes]
    ) -> Iterator[_Step]:
        name = call.callee.text
        macros = [] if name in expanded else self._tree.macros.named(name)
        named = self._definitions.get(name, [])
        definitions = [each for each in named if (each[0].path, each[1].start) not in self._read]
        if name in self._functions or not (named or macros):
            yield call
        for text, function in definitions:
            yield from _parameter_uses(
                text, function, slice(position, position + 1), value.is_array
            )
        for macro in macros:
            text = self._tree[macro.path]
            if macro.parameters is None:
                alias = Passed(text, text.token_before(macro.end))
                if alias.callee.text in macro.words:
                    yield from self._passed(value, alias, position, expanded | {name})
                continue
            own = macro.parameters[position : position + 1]
            is_anonymous = b"__VA_ARGS__" in text.code[macro.body : macro.end]
            for word in own or ((b"__VA_ARGS__",) if is_anonymous else macro.parameters[-1:]):
                yield from self._in_macro(macro, word, value.is_array)
            if name in macro.words:
                yield call
        reachable = self._tree.macros.reachable_from(name) if macros else ()
        if any(macro.parameters is not None for macro in reachable):
            yield value._replace(text=call.text, token=call.callee)  # it may expand to the pointer

    def _in_macro(self, macro: Macro, word: bytes, is_array: bool) -> Iterator[_Value]:
        if not any(branch.dead for branch in self._tree.branches_at(macro.path, macro.start)):
            yield from _uses(self._tree[macro.path], word, macro.body, macro.end, is_array)

    @cached_property
    def _definitions(self) -> dict[bytes, list[tuple[SourceText, Token]]]:
        found = defaultdict(list)
        for text in self._tree.texts.values():
            for match in _DEFINITION.finditer(text.code):
                if match[1] not in _NOT_CALLS and not self._tree.macros.named(match[1]):
                    found[match[1]].append((text, Token(match[1], match.start())))
        return found

    @cached_property
    def _by_file(self) -> dict[SourceText, list[Token]]:
        found = defaultdict(list)
        for text, name in (each for named in self._definitions.values() for each in named):
            found[text].append(name)
        return {text: sorted(names, key=lambda name: name.start) for text, names in found.items()}


def _uses(
    text: SourceText, word: bytes, start: int, end: int | None, is_array: bool
) -> Iterator[_Value]:
    return (_Value(text, Token(word, at), is_array) for at in text.occurrences(word, start, end))


def _parameter_uses(text: SourceText, name: Token, which: slice, is_array: bool) -> Iterator[_Step]:
    opener = text.token_at(name.end)
    closer = text.closing(opener) if opener.text == b"(" else None
    brace = text.token_at(closer.end) if closer else opener
    brace = text.token_at(brace.end) if brace.text == b"const" else brace
    end = text.closing(brace) if brace.text == b"{" else None
    for _, last in text.arguments(opener)[which] if end else ():
        word = text.token_before(last)
        word = text.token_before(_opening(text, word).start) if word.text == b"]" else word
        if end and word.is_word:
            yield from _uses(text, word.text, brace.end, end.start, is_array)


def _computed_callee(text: SourceText, last: Token) -> Token | None:
    """The pointer's name in `(*take)(` or `table[i](`."""
    if last.text == b"]":
        return text.token_before(_opening(text, last).start)
    is_call = last.text == b")" and text.token_at(_opening(text, last).end).text == b"*"
    return text.token_before(last.start) if is_call else None


def _opening(text: SourceText, closer: Token) -> Token:
    token, depth = closer, 1
    while depth and token.text and closer.start - token.start < _LONGEST_STATEMENT:
        token = text.token_before(token.start)
        depth += (token.text == closer.text) - (token.text == _OPENERS[closer.text])
    return token


def _governing(text: SourceText, offset: int) -> tuple[Token, int]:
    """The `=`, `return` or open bracket that takes the value at an offset, and as which item."""
    directive, position = text.directive_at(offset), 0
    floor = max(directive.rest if directive else 0, offset - _LONGEST_STATEMENT)
    token = text.token_before(offset)
    while token.text and token.start >= floor and token.text != b";":
        if token.text in _OPENERS:
            token = _opening(text, token)
        elif token.text in _OPENERS.values() or (token.text in (b"=", b"return") and not position):
            return token, position
        position += token.text == b","
        token = text.token_before(token.start)
    return Token(b"", offset), 0
