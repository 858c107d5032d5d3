"""What is particular to moving `new T[n]`: its text, and the `delete`s that cannot follow it."""

import re
from collections.abc import Iterator

from memshift.core.model import Edit, Placement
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
_ENDS = (b";", b",", b")", b"]", b"}", b":", b"")


def placed_new(token: Edit, placement: Placement) -> str:
    has_more = token.text.endswith(b"(")
    return f"new ({PLACE}({placement_arguments(placement)}){', ' if has_more else ')'}"


def closing_edit(text: SourceText, token: Edit) -> Edit:
    """After the operand of a `delete[]`."""
    end = token.end
    while (following := text.token_at(end)).text not in _ENDS:
        opens = following.text in (b"(", b"[", b"{")
        end = ((text.closing(following) if opens else None) or following).end
    return Edit(token.path, end, end, b")", "frees a block of any heap")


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
