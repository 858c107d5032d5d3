"""`*a = *b` would share one array between two headers, so it becomes a call."""

from memshift.ir.layout_uses import Assignment
from memshift.transforms.arrays.edits import twins
from memshift.transforms.arrays.edits.context import Context


def rewrite_assignments(context: Context) -> None:
    for assignment in context.program.layout_uses(Assignment, context.target.type):
        _assign(context, assignment)


def _assign(context: Context, assignment: Assignment) -> None:
    target, (left, right) = context.target, (assignment.target, assignment.source)
    text = context.tree.texts.get(left.spelled_path)
    equals = text.token_before(right.spelled_offset) if text else None
    end = text.unary_end(right.spelled_offset) if text else None
    if (
        not assignment.lvalues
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
    twin = twins.assignment_twin(context)
    twin += " " * context.style_at(text.path).spaces_calls
    if first.text == b"*":
        context.edit(left, text, (first.start, first.end), f"{twin}(")
    else:
        context.edit(left, text, (first.start, first.start), f"{twin}(&")
    middle = (
        text.token_before(equals.start).end,
        second.end if second.text == b"*" else second.start,
    )
    context.edit(left, text, middle, ", " if second.text == b"*" else ", &")
    context.edit(left, text, (end, end), ")")
