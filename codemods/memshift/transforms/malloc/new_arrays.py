"""What is particular to moving `new T[n]`: its text, and the `delete`s that cannot follow it."""

import re
from collections.abc import Iterator

from memshift.core.model import RENAME, Edit, Placement
from memshift.core.sites import Site
from memshift.csource.text import SourceText
from memshift.flow.analysis import Analysis
from memshift.flow.array_news import DELETE, PLACE, array_new_at
from memshift.flow.coverage.needs import Need
from memshift.ir.ops import Local
from memshift.transforms.diagnostics import Diagnostic
from memshift.transforms.malloc.blockers import Blocker
from memshift.transforms.malloc.family import Family
from memshift.transforms.malloc.runtime_names import placement_arguments

KEYWORD = re.compile(rb"(?:::\s*)?(?:new\b(?:\s*\()?|delete\s*\[\s*\] *)")
"""With what goes when it is replaced."""
DELETES = Need(DELETE.encode(), "object")
_ENDS = (b";", b",", b")", b"]", b"}", b":")
_ANGLES = {b"<": 1, b">": -1, b">>": -2}


def placed_new(token: Edit, placement: Placement) -> str:
    has_more = token.text.endswith(b"(")
    return f"new ({PLACE}({placement_arguments(placement)}){', ' if has_more else ')'}"


def end_of_operand(text: SourceText, token: Edit) -> Edit | None:
    """The last token of a `delete[]`'s operand, as an edit that changes nothing. None if the
    keyword ends a macro or its argument, or a directive stands between."""
    last, brackets, angles = None, 0, 0
    for each in text.tokens(token.start):
        if each.start < token.end:
            continue
        is_scope = each.text == b":" and b"::" in text.code[each.start - 1 : each.end + 1]
        if not (brackets or angles or is_scope) and each.text in _ENDS:
            break
        # Nothing compares with what has no value, so these enclose a template's arguments.
        angles += 0 if brackets else _ANGLES.get(each.text, 0)
        brackets += (each.text in (b"(", b"[", b"{")) - (each.text in (b")", b"]", b"}"))
        last = each
    if last is None or text.directives_in(token.end, last.end):
        return None
    return Edit(token.path, last.start, last.end, last.text, RENAME)


def blockers(analysis: Analysis, family: Family) -> Iterator[Blocker]:
    if not family.new_blocks:
        return
    tree = analysis.tree
    for unread in (each for each in analysis.unread([DELETES]) if not each.dead):
        text = tree[unread.path]
        token = text.token_at(unread.offset)
        if token.text != DELETES.word or KEYWORD.match(text.code, token.start):
            message = f"a `delete[]` may get it here, and {unread.reason}"
            site = Site.at(unread.path, unread.offset)
            yield Blocker(Diagnostic("unread-code", site, message), family.new_blocks, True)
    ops = (op for body in analysis.program.bodies for op in body.function.ops)
    others = {op.site for op in ops if isinstance(op, Local) and array_new_at(tree, op) is not None}
    for use in (each for each in family.uses if each.site in others):
        message = "this `new` also makes objects that have a destructor"
        yield Blocker(Diagnostic("template-conflict", use.site, message), use.blocks)
