"""Put `#include "memshift.h"` where a maintainer would."""

import re
from bisect import bisect_right
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from memshift.core.line_ends import with_line_ends_at
from memshift.csource.directives import COMMENT, LINE_END, Directive, read_directives

_INCLUDE_WORD = re.compile(rb'#[ \t]*include[ \t]+(?=["<])')
_RUNTIME_HEADER = re.compile(rb'["<](?:.*/)?memshift\.h[">]')
_FEATURE_MACRO = re.compile(
    rb"(?:_\w+_SOURCE\w*|_FILE_OFFSET_BITS|_TIME_BITS|_LARGE_FILES|__STDC_\w+|__EXTENSIONS__"
    rb"|_REENTRANT|_THREAD_SAFE|_CRT_\w+|_WIN32_WINNT|WIN32_LEAN_AND_MEAN|_USE_MATH_DEFINES)\b"
)
_MUST_LEAD = re.compile(rb"(?i)(?:config|conf|stdafx|pch|precomp\w*|prefix|\bPython)\.h(?:pp)?\W$")
_GUARD_TEST = re.compile(rb"(?:!\s*defined\W*)?(\w+)")
_BLANK_LINE = re.compile(rb"[ \t]*" + LINE_END)
_COMMENT_BLOCK = re.compile(rb"\s*+(?:(?:[ \t]*(?>%b))++[ \t]*%b)++" % (COMMENT, LINE_END))
_LICENCE = re.compile(rb"(?i)copyright|licen[cs]e|public domain|\(c\)")


@dataclass(frozen=True)
class _Need:
    offset: int
    branches: tuple[int, ...]
    deadline: int
    """The last place at which the header still comes in time."""


def add_runtime_include(source: bytes, offsets: Sequence[int]) -> bytes:
    """`source` with the runtime's header in effect at each of `offsets`."""
    place, text = runtime_include(source, offsets) or (0, b"")
    return source[:place] + text + source[place:]


def brings_runtime(header: bytes) -> bool:
    """Whether it includes the runtime's header under no condition but its own guard."""
    directives = read_directives(header)
    is_guarded = len(directives) > 1 and _is_guard(*directives[:2])
    guard = directives[0].branches if is_guarded else ()
    includes = (d for d in directives if _is_include(d) and _RUNTIME_HEADER.match(d.operand))
    return any(include.branches in (guard, ()) for include in includes)


def runtime_include(
    source: bytes, offsets: Sequence[int], brings: Callable[[bytes], bool] = lambda _: False
) -> tuple[int, bytes] | None:
    """Where to insert what, if the header is not yet in effect at each of `offsets`.

    `brings` says whether an include of a name in quotes leads to it.
    """
    directives = read_directives(source)
    present = [
        each
        for each in filter(_is_include, directives)
        if _RUNTIME_HEADER.match(each.operand)
        or (each.operand.startswith(b'"') and brings(each.operand.strip(b'"')))
    ]
    needs = [_need_at(offset, directives) for offset in offsets]
    needs = [need for need in needs if not any(_serves(d, need) for d in present)]
    if not needs:
        return None

    above = _directive_to_follow(directives, needs)
    place = above.end if above else _top_of_file(source, min(offsets))
    spaced = _INCLUDE_WORD.match(source, above.start) if above else None
    text = (spaced[0] if spaced else b"#include ") + b'"memshift.h"\n'
    if above and source[place - 1] not in b"\r\n":
        text = b"\n" + text.rstrip()
    elif not above or above.keyword not in (b"include", b"endif"):
        # With no includes to join, it is a paragraph of its own.
        blank = _BLANK_LINE.match(source, place, min(need.deadline for need in needs))
        place = blank.end() if blank else place
        text += b"" if _BLANK_LINE.match(source, place) else b"\n"
    return place, with_line_ends_at(source, max(place - 1, 0), text)


def _is_include(directive: Directive) -> bool:
    return directive.keyword in (b"include", b"include_next", b"import")


def _must_lead(directive: Directive) -> bool:
    """It configures the system headers, so none of those may come before it."""
    if _is_include(directive):
        return bool(_MUST_LEAD.search(directive.operand))
    defines = directive.keyword in (b"define", b"undef")
    return defines and bool(_FEATURE_MACRO.match(directive.operand))


def _serves(directive: Directive, need: _Need) -> bool:
    """Whether an include at the end of `directive` is in effect for `need`."""
    encloses = need.branches[: len(directive.branches)] == directive.branches
    return encloses and directive.end <= need.deadline


def _need_at(offset: int, directives: Sequence[Directive]) -> _Need:
    count = bisect_right(directives, offset - 1, key=lambda directive: directive.start)
    if not count:
        return _Need(offset, (), offset)
    last = directives[count - 1]
    deadline = offset
    if offset < last.end and last.keyword == b"define":
        # A macro needs nothing until code, or one of the project's headers, can expand it.
        for later in directives[count:]:
            ours = _is_include(later) and not later.operand.startswith(b"<")
            harmless = _must_lead(later) or _RUNTIME_HEADER.match(later.operand)
            if later.code_before != last.code_before or (ours and not harmless):
                break
            deadline = later.end
    return _Need(offset, last.branches, deadline)


def _directive_to_follow(
    directives: Sequence[Directive], needs: Sequence[_Need]
) -> Directive | None:
    earliest = min(need.offset for need in needs)
    deadline = min(need.deadline for need in needs)
    early = [directive for directive in directives if directive.end <= deadline]
    for index, binding in reversed(list(_anchors(early))):
        anchor = early[index]
        if not binding and anchor.end > earliest:
            continue
        for candidate in early[index:]:
            if not binding and candidate.code_before != anchor.code_before:
                break
            if candidate.between_declarations and all(_serves(candidate, n) for n in needs):
                return candidate
    return None


def _anchors(directives: Sequence[Directive]) -> Iterator[tuple[int, bool]]:
    """The directives to come after, each with whether that is a must or only tidy."""
    first_include = next((directive for directive in directives if _is_include(directive)), None)
    at_top = first_include.declarations_before if first_include else 0
    for index, directive in enumerate(directives):
        if _must_lead(directive) or (directive is first_include and directive.between_declarations):
            yield index, True
        elif (
            (_is_include(directive) and directive.declarations_before == at_top)
            or (directive.keyword, directive.operand) == (b"pragma", b"once")
            or (index and _is_guard(directives[index - 1], directive))
        ):
            yield index, False


def _is_guard(test: Directive, definition: Directive) -> bool:
    tested = _GUARD_TEST.match(test.operand)
    return (
        test.keyword in (b"ifndef", b"if")
        and definition.keyword == b"define"
        and not definition.code_before
        and tested is not None
        and definition.operand.split() in ([tested[1]], [tested[1], b"1"])
    )


def _top_of_file(source: bytes, limit: int) -> int:
    """Below the comments about the file, and above one about its first declaration."""
    start = top = position = len(BOM_UTF8) * source.startswith(BOM_UTF8)
    while (block := _COMMENT_BLOCK.match(source, position)) and block.end() <= limit:
        stands_alone = position == start and _BLANK_LINE.match(source, block.end())
        position = block.end()
        if stands_alone or _LICENCE.search(block[0]) or source.startswith(b"#", position):
            top = position
    return top
