"""`*a = *b` would share one array between two headers, so it becomes a call."""

import re

from memshift.csource.text import SourceText
from memshift.ir.layout_uses import Assignment
from memshift.transforms.arrays.edits import twins
from memshift.transforms.arrays.edits.context import Context
from memshift.transforms.arrays.edits.rooms import define_for_cxx, reaches_array

_TEMPORARY = re.compile(rb"[\w:]*\s*(?=\{)|[\w:]+\s*(?=\(\s*\))")


def rewrite_assignments(context: Context) -> None:
    for assignment in context.program.layout_uses(Assignment, context.target.type):
        _assign(context, assignment)


def _assign(context: Context, assignment: Assignment) -> None:
    target, (left, right) = context.target, (assignment.target, assignment.source)
    text = context.tree.texts.get(left.spelled_path)
    equals = text.token_before(right.spelled_offset) if text else None
    end = text.unary_end(right.spelled_offset) if text else None
    temporary_end = text and not assignment.lvalues and _end_of_temporary(context, text, assignment)
    end = temporary_end or end
    if (
        not (assignment.lvalues or temporary_end)
        or assignment.fills_array
        or left.spelled_path != right.spelled_path
        or not (text and equals and end)
        or equals.text != b"="
        or text.unary_end(left.spelled_offset) != text.token_before(equals.start).end
    ):
        target.block("by-value", left, "the whole struct is assigned in a way that has no twin")
        return
    first, second = text.token_at(left.spelled_offset), text.token_at(right.spelled_offset)
    context.spelled(left, first.text)
    twin = _setting_twin(context) if temporary_end else twins.assignment_twin(context)
    twin += " " * context.style_at(text.path).spaces_calls
    if first.text == b"*":
        context.edit(left, text, (first.start, first.end), f"{twin}(")
    else:
        context.edit(left, text, (first.start, first.start), f"{twin}(&")
    middle = (
        text.token_before(equals.start).end,
        second.end if second.text == b"*" else second.start,
    )
    context.edit(left, text, middle, ", " if second.text == b"*" or temporary_end else ", &")
    context.edit(left, text, (end, end), ")")


def _end_of_temporary(context: Context, text: SourceText, assignment: Assignment) -> int | None:
    """Of C++'s `{}`, `Wave{n}` or `Wave()`, in a statement of its own and with no elements."""
    found = _TEMPORARY.match(text.code, assignment.source.spelled_offset)
    closer = text.closing(text.token_at(found.end())) if found else None
    if not (found and closer) or reaches_array(context, text, found.end() + 1, closer.start):
        return None
    before = text.token_before(assignment.target.spelled_offset).text
    is_statement = (
        before in (b";", b"{", b"}", b")", b"else") and text.token_at(closer.end).text == b";"
    )
    names = {"", context.target.record.tag, *context.target.typedefs}
    is_own = found[0].decode().strip().rpartition(":")[2] in names
    return closer.end if is_statement and is_own else None


def _setting_twin(context: Context) -> str:
    twin, struct = context.function("set"), context.spelling
    body = [f"{twins.assignment_twin(context)}(to, &from);"]
    return define_for_cxx(context, twin, f"void {twin}({struct} *to, const {struct} &from)", body)
