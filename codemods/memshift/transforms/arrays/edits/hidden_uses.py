"""Uses of a size that the IR does not show: in an unread branch or macro, or as a bound."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Set
from typing import NamedTuple

from memshift.core.sites import Site, Span
from memshift.csource.branches import branches_of
from memshift.csource.text import SourceText
from memshift.ir.functions import Function
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.variation import is_conditional

_ASSIGNMENT = re.compile(rb"(\w+)\s*[-+]?=(?!=)|\b(?:size_t|auto|int|long|unsigned)\s+(\w+)\s*[({]")
_COPY = re.compile(rb"(\w+)\s*=\s*(\w+)\s*[,;)]")
_STATEMENT_END = re.compile(rb"[;}]|(?<=[)\s])\{")
_KEYWORDS = (b"if", b"while", b"for", b"return")


class SizeSites(NamedTuple):
    makers: Set[Site]
    """What computes this size."""
    users: Set[Site]
    """What takes any size on."""
    twins: Set[Site]


def has_hidden_use(
    target: Target, function: Function, sites: SizeSites, parameters: Set[bytes]
) -> bool:
    """Whether a variable that holds the size is named where no known operation explains it."""
    tree, path = target.tree, function.site.path
    if any(_has_unread_alternative(target, site) for site in sites.makers if site.path == path):
        return True  # another branch may give the same variable a total
    homes = {tree.macros.containing(s.spelled_path, s.spelled_offset) for s in sites.makers}
    for macro in filter(None, homes):
        spelled = ({s.spelled_offset for s in e if s.spelled_path == macro.path} for e in sites)
        if _is_hidden_in(target, tree[macro.path], (macro.body, macro.end), set(), *spelled):
            return True
    offsets = ({site.offset for site in each} for each in sites)
    start, end = function.span
    if parameters:
        start = tree[path].code.find(b"{", function.site.offset, end)
        if start < 0 or function.site.in_macro or tree[path].directives_in(function.span[0], start):
            return True
    return _is_hidden_in(target, tree[path], (start, end), parameters, *offsets)


def _has_unread_alternative(target: Target, site: Site) -> bool:
    """Whether an `#if` inside its statement may choose something that no parse has shown."""
    tree, text = target.tree, target.tree[site.path]
    if not tree.is_alternative(site.path, site.offset):
        return False
    *outer, own = tree.branches_at(site.path, site.offset)
    last = [each for each in branches_of(text) if own in (each, *each.earlier)][-1]
    choices = (*last.earlier, last)
    return (
        last.condition != b"1"
        or (bool(outer) and tree.is_alternative(site.path, choices[0].directive.start))
        or any(text.directives_in(each.start, each.end) for each in choices)
        or not all(
            target.analysis.is_read(site.path, text.token_at(e.start).start) for e in choices
        )
    )


def _is_hidden_in(
    target: Target,
    text: SourceText,
    span: Span,
    given: Set[bytes],
    makers: set[int],
    users: set[int],
    twins: set[int],
) -> bool:
    start, end = span
    breaks = [start, *(match.end() for match in _STATEMENT_END.finditer(text.code, start, end))]

    def statement(offset: int) -> int:
        return breaks[max(bisect_right(breaks, offset) - 1, 0)]

    names = {
        name
        for offset in makers
        if start <= offset < end
        for name in _assigned(text, statement(offset), offset, twins)
    }
    names |= given
    known = {statement(offset) for offset in makers | users if start <= offset < end}
    names |= {copy[1] for copy in _COPY.finditer(text.code, start, end) if copy[2] in names}
    for offset in (at for name in names for at in _variables(text, name, span)):
        taker = next((e for e in text.enclosing_calls(offset) if e.text not in _KEYWORDS), None)
        if taker and taker.start >= start and taker.start not in users:
            return True
        is_read = text.directive_at(offset) or target.analysis.is_read(text.path, offset)
        if statement(offset) not in known and not (is_read and _is_declared_or_set(text, offset)):
            return True
    return any(_is_in_optional_macro(target, text, span, name) for name in names)


def _assigned(text: SourceText, statement: int, offset: int, twins: set[int]) -> Iterator[bytes]:
    """The variables that get what is computed at an offset: both in `a = b = size`."""
    following = None
    for match in reversed(list(_ASSIGNMENT.finditer(text.code, statement, offset + 1))):
        is_chained = following is None or not text.code[match.end() : following].strip(b" \t\n(")
        if not is_chained or any(match.end() <= twin <= offset for twin in twins):
            return
        yield match[1] or match[2]
        following = match.start()


def _variables(text: SourceText, name: bytes, span: Span) -> Iterator[int]:
    places = text.occurrences(name, *span)
    return (at for at in places if text.token_before(at).text not in (b"->", b"."))


def _is_in_optional_macro(target: Target, text: SourceText, span: Span, name: bytes) -> bool:
    """Whether the text uses a macro that names the variable in some configuration."""
    tree, macros = target.tree, target.tree.macros
    naming = [
        macro.name
        for user in macros.naming(name)
        for macro in macros.named(user)
        if name in macro.words and is_conditional(tree, macro.path, macro.start)
        if any(True for _ in _variables(tree[macro.path], name, (macro.body, macro.end)))
    ]
    return any(True for word in macros.leading_to(naming) for _ in text.occurrences(word, *span))


def _is_declared_or_set(text: SourceText, offset: int) -> bool:
    before, after = text.token_before(offset), text.token_at(text.token_at(offset).end)
    follows_type = before.text == b"," or (before.is_word and before.text != b"return")
    is_set = after.text == b"=" and (follows_type or before.text in (b";", b"{", b"}", b")"))
    return is_set or (follows_type and after.text in (b";", b","))


def has_hidden_results(target: Target, function: Function) -> bool:
    """Whether it may return another size than was read."""
    text = target.tree[function.site.path]
    returns = text.occurrences(b"return", *function.span)
    return not all(target.analysis.is_read(text.path, offset) for offset in returns)


def has_hidden_calls(target: Target, function: Function) -> bool:
    """Whether it may have a caller, or another definition, that was not read."""
    analysis = target.analysis
    calls = target.program.calls_to.get(function.symbol, ()) if function.symbol else ()
    known = {(call.site.path, call.site.offset) for _, call in calls}
    home = function.symbol.path if function.symbol else ""
    return any(
        not analysis.is_read(path, offset) or any(target.tree[path].enclosing_calls(offset))
        for path, offset in analysis.mentions.find(function.name.encode(), home)
        if (path, offset) not in known
    )
