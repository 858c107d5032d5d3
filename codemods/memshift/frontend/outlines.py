"""Functions that only compute with floating-point numbers, whose bodies can wait.

One frees nothing, keeps nothing and calls nothing of the project's, so only what it is given can
make it matter. `flow/outlines.py` says when that is. They are told by their text, which saves
parsing them too: each word is a plain keyword, a function of libm, or a number of their own.
"""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from memshift.core.sites import Site
from memshift.csource.text import SourceText, words_of
from memshift.frontend.blanks import Blank
from memshift.ir.declarations import Prototype
from memshift.ir.functions import Block, Function, Reading
from memshift.ir.ops import NOTHING, Return
from memshift.ir.types import VOID

_LEAST_BYTES = 160
"""A smaller one saves less than a second parse would cost."""
_DIGEST = 1
"""Its name and its place tell one from another."""
# An integer result could be a size, or an address.
_HEAD = re.compile(
    rb"\n(?:static\s+)?(?:inline\s+)?(?:void|double|float)\s+"
    rb"(?!main\b)(\w+)\s*\(([^(){};]*)\)\s*\{"
)
_NUMBERS = b"double float int long short unsigned signed size_t"
_STATEMENTS = b"if else for while do switch case default break continue return const restrict"
_MATHS = b"""sqrt cbrt pow hypot exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan
    atan2 sinh cosh tanh erf erfc fabs floor ceil round trunc fmod fmin fmax fma copysign"""
_PLAIN = {*_NUMBERS.split(), *_STATEMENTS.split(), *_MATHS.split()}
_PLAIN |= {name + b"f" for name in _MATHS.split()}
_DECLARED = re.compile(
    rb"(?:%b|restrict|,)(?=[\s*]*\b(\w+)\s*[=,;)[])" % _NUMBERS.replace(b" ", b"|")
)
_RESERVED = frozenset(b"void char struct union enum static extern typedef sizeof goto asm".split())


class Outline(NamedTuple):
    blank: Blank
    name: str
    name_offset: int
    words: set[bytes]
    """Which the unit has yet to be seen to leave alone."""


def outlines_in(text: SourceText) -> Iterator[Outline]:
    code = text.code
    for head in _HEAD.finditer(code):
        end = code.find(b"\n}", head.end()) + 2
        own = code[head.start(2) : end]
        if len(own) < _LEAST_BYTES or own.count(b"{") != own.count(b"}"):
            continue
        words = words_of(own)
        names = {word for word in words - _PLAIN if word >= b":"}  # no number
        if len(own.translate(None, b"#\"'$")) < len(own) or not names.isdisjoint(_RESERVED):
            continue
        if names.issubset(_DECLARED.findall(own)) and not _has_other_view(own):
            blank = Blank(text.path, (head.start() + 1, end), head.end() - 1)
            yield Outline(blank, head[1].decode(), head.start(1), words)


def _has_other_view(code: bytes) -> bool:
    """Whether it has a cast to a pointer, or a pointer to anything but floating-point numbers."""
    packed = code.translate(None, b" \t\r\n\f\v").replace(b"const", b"")
    views = (b"*)", b"**", b"int*", b"long*", b"short*", b"signed*", b"size_t*")
    return any(map(packed.__contains__, views))


def add_outlines(reading: Reading, outlines: Collection[Outline]) -> bool:
    """To a reading that had them as prototypes. False if the unit gives one another meaning."""
    prototypes = {each.symbol.name: each for each in reading.prototypes}
    names = (*(each.word for each in reading.names), *prototypes)
    # A local that has such a name may be out of scope where the name is used.
    declared = {name.encode(errors="surrogateescape") for name in names}
    for each in outlines:
        if each.blank.is_compiled(reading):
            if each.name not in prototypes or not declared.isdisjoint(each.words):
                return False
            reading.functions.append(_function(each, prototypes[each.name]))
    reading.functions.sort(key=lambda function: function.site)
    return True


def _function(outline: Outline, prototype: Prototype) -> Function:
    site, code = Site.at(outline.blank.path, outline.name_offset), prototype.type
    count, leave = len(code.parameters), Return(NOTHING, 0, NOTHING, site)
    return Function(
        prototype.symbol, site, outline.blank.span, [VOID, *code.parameters], {}, [leave],
        [Block([])], [], [], tuple(range(1, count + 1)), ("",) * count, code.result,
        is_outline=True, digest=_DIGEST,
    )  # fmt: skip
