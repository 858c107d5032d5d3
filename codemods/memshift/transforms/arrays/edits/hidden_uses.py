"""Uses of a size that the IR does not show: as a float, in a macro or an unread branch."""

import re
from bisect import bisect_right

from memshift.csource.text import SourceText
from memshift.ir.functions import Function
from memshift.transforms.arrays.target import Target

_ASSIGNMENT = re.compile(rb"(\w+)\s*[-+]?=(?!=)")
_KEYWORDS = (b"if", b"while", b"for", b"return")


def has_hidden_use(
    target: Target, function: Function, makers: set[int], users: set[int], twins: set[int]
) -> bool:
    """Whether a variable that holds the size is named where no known operation explains it.

    The sets are offsets: of what computes this size, of what takes any size on, and of calls.
    """
    text, (start, end) = target.tree[function.site.path], function.span
    breaks = [start, *(start + m.end() for m in re.finditer(rb"[;{}]", text.code[start:end]))]

    def statement(offset: int) -> int:
        return breaks[max(bisect_right(breaks, offset) - 1, 0)]

    assignments, names = list(_ASSIGNMENT.finditer(text.code, start, end)), set()
    for offset in (offset for offset in makers if start <= offset < end):
        index = bisect_right(assignments, offset, key=lambda match: match.start())
        last = assignments[index - 1] if index else None
        if (
            last
            and last.start() >= statement(offset)
            and not any(last.end() <= twin <= offset for twin in twins)
        ):
            names.add(last[1])
    known = set(map(statement, makers | users))
    for offset in (at for name in names for at in text.occurrences(name, start, end)):
        if text.token_before(offset).text in (b"->", b"."):
            continue
        taker = next((e for e in text.enclosing_calls(offset) if e.text not in _KEYWORDS), None)
        if taker and taker.start not in users:
            return True
        is_read = target.analysis.is_read(text.path, offset)
        if statement(offset) not in known and not (is_read and _is_declared_or_set(text, offset)):
            return True
    return False


def _is_declared_or_set(text: SourceText, offset: int) -> bool:
    before, after = text.token_before(offset), text.token_at(text.token_at(offset).end)
    follows_type = before.text == b"," or (before.is_word and before.text != b"return")
    is_set = after.text == b"=" and (follows_type or before.text in (b";", b"{", b"}", b")"))
    return is_set or (follows_type and after.text in (b";", b","))


def has_hidden_callers(target: Target, function: Function) -> bool:
    analysis = target.analysis
    calls = target.program.calls_to.get(function.symbol, ()) if function.symbol else ()
    known = {(call.site.path, call.site.offset) for _, call in calls}
    home = function.symbol.path if function.symbol else ""
    return any(
        not analysis.is_read(path, offset) or any(target.tree[path].enclosing_calls(offset))
        for path, offset in analysis.mentions.find(function.name.encode(), home)
        if (path, offset) not in known
    )
