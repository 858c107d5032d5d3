"""Allocations, frees and whole-object operations call typed twins: only the callee changes."""

from collections import defaultdict

from memshift.analysis.roles import libc_name
from memshift.facts import Assignment, Call, Site, Value, plain_name
from memshift.model import IncludeRequest
from memshift.rewrites.arrays import twins
from memshift.rewrites.arrays.context import Context
from memshift.rewrites.arrays.wrappers import WrapperTwins


def rewrite_calls(context: Context, unread_frees: list[Site]) -> None:
    program, usage = context.program, context.target.usage
    by_site: dict[Site, list[Call]] = defaultdict(list)
    for call in program.all(Call):
        by_site[call.site].append(call)
    wrappers = WrapperTwins(context)
    typed = (*usage.allocations, *usage.typed_frees, *usage.whole_object)
    for call in sorted(typed, key=lambda call: call.site):
        name = libc_name(program.library_name(call.callee))
        if call in usage.typed_frees and context.tracked:
            role = program.roles.deallocator(call.callee, usage.typed_frees[call])
            for free in role.inner if role and role.inner else (call,):
                _to_runtime(context, free.site, free.callee)
            continue
        if any(other not in typed and other.callee == call.callee for other in by_site[call.site]):
            message = f"one `{plain_name(call.callee)}` here serves this struct and other things"
            context.target.block("macro-conflict", call.site, message)
        twin = twins.library_twin(context, name) if name else wrappers.twin_for(call)
        context.replace_token(call.site, _spellings(context, call.callee), twin)
    for fact in usage.untyped_frees:
        _to_runtime(context, fact.site, fact.callee if isinstance(fact, Call) else fact.detail)
    for site in unread_frees:
        _to_runtime(context, site, "free")
    _follow_comparisons(context)
    for assignment in program.all(Assignment):
        if assignment.type == context.target.type:
            _assign(context, assignment)


def _spellings(context: Context, callee: str) -> tuple[bytes, ...]:
    names = (plain_name(callee), context.program.library_name(callee))
    return tuple(name.encode() for name in names if name)


def _to_runtime(context: Context, site: Site, callee: str) -> None:
    name = context.program.library_name(callee)
    if not name.startswith("memshift_"):
        context.replace_token(site, _spellings(context, callee), "memshift_" + name, universal=True)
        inside = site.spelled_path in context.tree
        place = (site.spelled_path, site.spelled_offset) if inside else (site.path, site.offset)
        context.includes.append(IncludeRequest(*place))


def _follow_comparisons(context: Context) -> None:
    """`hook == free` must go on being true of a hook that now holds `memshift_free`."""
    program = context.program
    stored = {fact.detail for fact in context.target.usage.untyped_frees if isinstance(fact, Value)}
    for value in (value for name in sorted(stored) for value in program.addresses_of[name]):
        copies = program.local_closure([value.node])
        if any(use.operation == "test" for node in copies for use in program.used_in.get(node, ())):
            for each in program.addresses_of[value.detail]:
                _to_runtime(context, each.site, each.detail)


def _assign(context: Context, assignment: Assignment) -> None:
    """`*a = *b` would share one array between two headers."""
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
    twin = twins.library_twin(context, "assign")
    if first.text == b"*":
        context.wish(left, text, (first.start, first.end), f"{twin}(")
    else:
        context.wish(left, text, (first.start, first.start), f"{twin}(&")
    middle = (
        text.token_before(equals.start).end,
        second.end if second.text == b"*" else second.start,
    )
    context.wish(left, text, middle, ", " if second.text == b"*" else ", &")
    context.wish(left, text, (end, end), ")")
