"""Take the fixed part out of a sum, and leave each partial sum its type."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from memshift.csource.casts import with_casts
from memshift.csource.offsets import cast_of_offsetof
from memshift.csource.style import Style
from memshift.csource.text import SourceText, Token, words_of
from memshift.ir.layout_uses import FieldUse
from memshift.transforms.arrays.edits.tail import bytes_of
from memshift.transforms.arrays.target import Target

Replacement = tuple[int, int, str]
_BINDS_TIGHTLY = (b"*", b"/", b"%", b"->", b".")
_OPENS = (b"(", b",", b"=", b"+=", b"?", b":", b"+", b"return")
_GAP = re.compile(rb"(?:\s|\\\r?\n)*")
_NUMBER = re.compile(rb"0|[1-9]\d*")
_BYTE = re.compile(r"sizeof\(((un)?signed )?(char|u?int8_t)\)")


class Typing(NamedTuple):
    """What the IR knows about the sum around a measure, in every expansion."""

    is_last: bool
    """Nothing is added after the measure's own `+`, so its type no longer matters."""
    beside_size: bool
    """That `+` has another `size_t` operand."""
    before_size: bool
    """The next `+` has one."""
    goes_with_cast: bool = False
    """Whatever the measure is cast to, the sum behind that can do without its type."""


class Elements(NamedTuple):
    """Those that the struct's `sizeof` counted."""

    target: Target
    bound: str
    size: str


class Summand:
    """A `sizeof` or an `offsetof` in its sum."""

    def __init__(
        self, elements: Elements, style: Style, text: SourceText, span: tuple[int, int]
    ) -> None:
        self._elements, self._style, self._target = elements, style, elements.target
        self._text, (self._start, self._end) = text, span
        self._before, self._after = text.token_before(span[0]), text.token_at(span[1])
        if not self._is_here(self._before):
            self._before = Token(b"", span[0])
        if not self._is_here(self._after):
            self._after = Token(b"", span[1])
        self._term = self._term_after(self._after) if self._after.text in (b"+", b"-") else []
        gap = _GAP.match(text.data, self._after.end)
        self._next = gap.end() if gap else self._after.end
        """Where the next term starts, or the comment on it."""

    def as_elements(self, typing: Typing) -> list[Replacement]:
        """For a measure that counted the declared elements."""
        bound = self._elements.bound
        if self._term and self._before.text in _OPENS:
            count = bound.encode()
            if self._after.text == b"-" and self._is_the_array(self._term):
                rest = Summand(
                    self._elements, self._style, self._text, (self._start, self._term[-1].end)
                )
                return rest.removed(Typing(False, False, False))
            if self._after.text == b"+" and (folded := self._folded(count, typing)):
                return [(self._start, self._next, ""), *folded]
        elements = self._style.spaced(bytes_of(bound, self._elements.size))
        is_bare = self._before.text in _OPENS or bound == "1"
        return [(self._start, self._end, elements if is_bare else f"({elements})")]

    def removed(self, typing: Typing) -> list[Replacement]:
        text, before, after, term = self._text, self._before, self._after, self._term
        span = with_casts(self._target.tree, text, (self._start, self._end))
        has_cast = cast_of_offsetof(self._target.tree, text.token_at(self._start).text)
        if typing.goes_with_cast and (has_cast or span != (self._start, self._end)):
            whole = Summand(self._elements, self._style, text, span)
            if b"+" in (whole._before.text, whole._after.text):
                return whole.removed(Typing(True, False, False))
        cast = self._style.cast("size_t")
        is_typed = typing.is_last or typing.beside_size
        if after.text == b"+" and term and before.text in _OPENS:
            goes_on = text.token_at(term[-1].end).text in (b"+", b"-")
            is_sized = self._is_size(term)
            if is_typed or is_sized or (typing.before_size and goes_on):
                return [(self._start, self._next, "")]
            # The measure made the whole sum a `size_t`: without it, `len + 1` wraps at 32 bits.
            if not any(map(self._is_open, term)):
                first, last, is_product = term[0].start, term[-1].end, len(self._factors(term)) > 1
                casting = [
                    (first, first, cast + "(" * is_product),
                    *[(last, last, ")")] * is_product,
                ]
                return [(self._start, self._next, ""), *casting]
        previous = text.token_before(before.start)
        is_joined = text.data[previous.end : before.start].isspace() or previous.end == before.start
        if before.text == b"+" and is_typed and is_joined and self._is_here(previous):
            return [(previous.end, self._end, "")]
        is_alone = before.text in (b"=", b",") and after.text in (b";", b",", b")")
        is_auto = text.token_before(previous.start).text == b"auto"
        is_plain = typing.is_last or is_alone
        return [(self._start, self._end, "0" if is_plain and not is_auto else cast + "0")]

    def _is_here(self, token: Token) -> bool:
        """Whether no directive begins or ends between it and the measure."""
        return self._text.directive_at(token.start) == self._text.directive_at(self._start)

    def _term_after(self, sign: Token) -> list[Token]:
        """Empty if its end is not plain to see."""
        text, tokens = self._text, list[Token]()
        position = sign.end
        while (end := self._operand_end(position)) is not None:
            tokens += text.tokens(position, end)
            following = text.token_at(end)
            if following.text not in _BINDS_TIGHTLY:
                is_whole = not (following.is_word or following.text == b"##")
                return tokens if is_whole and not text.directives_in(sign.start, end) else []
            tokens.append(following)
            position = following.end
        return []

    def _operand_end(self, start: int) -> int | None:
        first = self._text.token_at(start)
        if first.text == b"sizeof":
            return end_of_sizeof(self._text, first)
        return self._text.unary_end(start)

    def _factors(self, term: Sequence[Token]) -> list[list[Token]]:
        factors: list[list[Token]] = []
        while term:
            end = self._operand_end(term[0].start) or term[-1].end
            factors.append([token for token in term if token.start < end])
            term = term[len(factors[-1]) + 1 :]
        return factors

    def _is_size(self, term: Sequence[Token]) -> bool:
        is_closed = not any(map(self._is_open, term))
        return is_closed and any(each[0].text == b"sizeof" for each in self._factors(term))

    def _is_open(self, token: Token) -> bool:
        """Whether it can expand to more than one operand, and no parentheses hold it."""
        macros = self._target.tree.macros
        around = self._text.code[self._after.start : token.start]
        if around.count(b"(") + around.count(b"[") > around.count(b")") + around.count(b"]"):
            return False
        home = macros.containing(self._text.path, token.start)
        if home and token.text in (*(home.parameters or ()), b"__VA_ARGS__"):
            return True
        for macro in macros.reachable_from(token.text):
            body = self._target.tree[macro.path].code[macro.body : macro.end]
            while (flatter := re.sub(rb"\([^()]*\)", b" ", body)) != body:
                body = flatter
            if re.search(rb"[^\w\s]", body) or words_of(body) & set(macro.parameters or ()):
                return True
        return False

    def _is_the_array(self, term: Sequence[Token]) -> bool:
        array = self._target.array.encode()
        pattern = rb"sizeof\(?(\(\(\w+\*\)0\)|\w+)->%b\)?" % array
        return self._matches(pattern, term) and self._names_own_array(term)

    def _is_element_size(self, factor: Sequence[Token]) -> bool:
        own = re.escape("".join(self._elements.size.split()).encode())
        array = rb"\w+->" + self._target.array.encode()
        pattern = rb"%b|sizeof\(?(\*%b|%b\[0\])\)?" % (own, array, array)
        return self._matches(pattern, factor) and self._names_own_array(factor)

    def _names_own_array(self, tokens: Sequence[Token]) -> bool:
        target = self._target
        places = {token.start for token in tokens if token.text == target.array.encode()}
        uses = target.program.layout_uses(FieldUse, target.type) if places else ()
        own = {use.site.spelled_offset for use in uses if use.site.spelled_path == self._text.path}
        return places <= own

    def _matches(self, pattern: bytes, tokens: Sequence[Token]) -> bool:
        return re.fullmatch(pattern, b"".join(token.text for token in tokens)) is not None

    def _folded(self, count: bytes, typing: Typing) -> list[Replacement] | None:
        """Adds the declared elements to the term that follows: `(n - 1) * size` to `n * size`."""
        term, factors = self._term, self._factors(self._term)
        is_product = len(factors) == 2 and term[len(factors[0])].text == b"*"
        for number, size in (factors, factors[::-1]) if is_product else ():
            if self._is_element_size(size):
                return self._more(number, count)
        if not (_BYTE.fullmatch(self._elements.size) and typing.is_last):
            return None
        if len(term) == 1 and (more := self._more(term, count)):
            return more
        is_size = typing.beside_size and count.isdigit() and not any(map(self._is_open, term))
        return [(term[-1].end, term[-1].end, f" + {count.decode()}")] if is_size else None

    def _more(self, number: Sequence[Token], count: bytes) -> list[Replacement] | None:
        first, words = number[0], [token.text for token in number]
        if len(words) == 1 and _NUMBER.fullmatch(first.text) and _NUMBER.fullmatch(count):
            return [(first.start, first.end, str(int(first.text) + int(count)))]
        if first.text != b"(" or words[-3:] != [b"-", count, b")"] or len(words) < 5:
            return None
        macros, inner = self._target.tree.macros, number[1:-3]
        home = macros.containing(self._text.path, first.start)
        is_operand = self._text.unary_end(inner[0].start) == inner[-1].end and (
            inner[0].text == b"(" or not (macros.named(inner[0].text) or (home and home.parameters))
        )
        if is_operand:
            return [(first.start, inner[0].start, ""), (inner[-1].end, number[-1].end, "")]
        is_sum = all(token.is_word or token.text in (b"+", *_BINDS_TIGHTLY) for token in inner)
        is_plain = is_sum and not any(macros.named(token.text) for token in inner) and not home
        return [(inner[-1].end, number[-2].end, "")] if is_plain else None


def end_of_sizeof(text: SourceText, keyword: Token) -> int | None:
    following = text.token_at(keyword.end)
    closer = text.closing(following) if following.text == b"(" else None
    if closer and text.token_at(closer.end).text not in (b"->", b".", b"[", b"{"):
        return closer.end
    return text.unary_end(keyword.end)
