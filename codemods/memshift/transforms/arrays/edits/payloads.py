"""Sizes that only twins see lose their fixed part: `Wave_alloc(n * sizeof(double))`."""

from collections import defaultdict
from collections.abc import Iterator

from memshift.core.sites import Site
from memshift.csource.text import SourceText
from memshift.flow.bodies import Body
from memshift.flow.roles import Allocator, callee_name, libc_name
from memshift.ir.layout_uses import Assignment, Measure
from memshift.ir.ops import Call, Cast, Copy, Math, Op, Return, Size, Value
from memshift.ir.types import Integer
from memshift.transforms.arrays.checks.array_uses import array_uses
from memshift.transforms.arrays.edits.context import Context
from memshift.transforms.arrays.edits.old_layout import may_have_spare, spare_may_vary
from memshift.transforms.arrays.edits.overridable import hook_of
from memshift.transforms.arrays.edits.size_paths import Path, Tracer, spelled, unobserved
from memshift.transforms.arrays.edits.sums import (
    Elements,
    Replacement,
    Summand,
    Typing,
    end_of_sizeof,
)

OFFSETOF = (b"offsetof", b"__builtin_offsetof")
_Span = tuple[int, int]


def rewrite_payload_sizes(context: Context) -> None:
    target = context.target
    paths = dict(_paths(context))
    kept = unobserved(target, paths)
    is_assigned = bool(context.program.layout_uses(Assignment, target.type)) or any(
        isinstance(op, Copy) for _, op, _ in array_uses(target)
    )
    context.has_spare = is_assigned or any(_measures(path, "size") for path in kept)
    if context.has_spare and may_have_spare(context):
        # More room does an allocation no harm, but a copy has to be exact.
        copies = (path for path in kept if _copies(context, path.call))
        inexact = dict.fromkeys(path.call for path in copies if _measures(path, "array-offset"))
        kept = unobserved(target, paths | inexact)
        if spare_may_vary(context) and (is_assigned or any(_copies(context, p.call) for p in kept)):
            context.macro("OLD_SIZE")  # the layout then has the padding of each configuration
    places: dict[tuple[str, int], dict[Size, Body]] = defaultdict(dict)
    for path in kept:
        context.payload_calls.add(path.call)
        for op, body in path.starts.items():
            places[spelled(op)][op] = body
    for _, starts in sorted(places.items()):
        _rewrite_measure(context, starts)
    for path in kept:
        if span := _count_of_one(context, path.call):
            text = context.tree[path.call.site.spelled_path]
            context.edit(path.call.site, text, span, "")


def _measures(path: Path, what: str) -> bool:
    return any(op.measure.what == what for op in path.starts)


def _copies(context: Context, call: Call) -> bool:
    allocation = context.target.usage.allocations.get(call)
    return allocation is None or allocation.role.copies is not None


def _paths(context: Context) -> Iterator[tuple[Call, Path | None]]:
    """For each call whose twin takes a size."""
    target, usage = context.target, context.target.usage
    tracer = Tracer(target, lambda op: _left_by(context, op), context.tail.least_spare)
    for call, allocation in usage.allocations.items():
        body, role = allocation.body, allocation.role
        factors = [index for index in role.size if body.constant(call.arguments[index]) != 1]
        is_possible = len(factors) == 1 and not _needs_total(role) and not target.suppliers
        is_product = len(role.size) > 1 and target.is_libc(call) and not target.inline
        if is_product and not _count_of_one(context, call):
            is_possible = False
        yield call, tracer.path_to(body, call, factors[0]) if is_possible else None
    for body, call, operation in usage.whole_object.values():
        if not stays_in_members(context, call):
            yield call, tracer.path_to(body, call, operation.length)


def stays_in_members(context: Context, call: Call) -> bool:
    """Whether it is a `memset` or its kin that stops at another member, and so needs no twin."""
    target = context.target
    if not (whole := target.usage.whole_object.get(call)):
        return False
    length = whole.body.plain(call.arguments[whole.operation.length])
    op = whole.body.definitions.get(length)
    return isinstance(op, Size) and (op.measure.what, op.measure.type) == (
        "member-offset",
        target.type,
    )


def _needs_total(role: Allocator) -> bool:
    if role.terminates or role.clears_from is not None:
        return True
    return bool(role.observes or role.minimum or (role.declared and role.resizes is not None))


def _is_calloc(context: Context, call: Call) -> bool:
    name = libc_name(context.program.library_name(call.callee))
    return name == "calloc" and not context.target.inline


def _count_of_one(context: Context, call: Call) -> _Span | None:
    """The `1, ` of `calloc(1, size)`, or the `, 1` of the other order."""
    site = call.site
    text = context.tree.texts.get(site.spelled_path)
    if not (text and _is_calloc(context, call)) or hook_of(context, call):
        return None
    opener = text.token_at(site.spelled_offset + len(callee_name(call)))
    spans = text.arguments(opener) if opener.text == b"(" else []
    words = [text.code[start:end].strip() for start, end in spans]
    if len(words) != 2 or b"1" not in words:
        return None
    if words[0] == b"1":
        following = text.token_at(spans[1][0])
        end = spans[1][0] if following.text == b"#" else following.start
        span = text.token_at(opener.end).start, end
    else:
        span = text.token_before(spans[0][1]).end, text.token_at(spans[1][0]).end
    return None if text.directives_in(*span) or b"/" in text.data[slice(*span)] else span


def _left_by(context: Context, op: Size) -> int | None:
    target, measure = context.target, op.measure
    if measure.type is not target.type or not _located(context, measure):
        return None
    if measure.what == "size":
        return context.tail.size if context.tail.is_known else None
    # With no fixed part the total could be 0, which frees.
    return 0 if target.record.fields[-1].offset else None


def _located(context: Context, measure: Measure) -> tuple[Site, SourceText, _Span] | None:
    """The text of a measure that can be taken out, and the site at which to edit it."""
    is_offset = measure.what == "array-offset"
    site = measure.parts[0] if is_offset else measure.site
    text = context.tree.texts.get(site.spelled_path)
    others = (each for each in context.target.index.measures_at[measure.site] if each != measure)
    if text is None or measure.what not in ("size", "array-offset"):
        return None
    token = text.token_at(site.spelled_offset)
    if not is_offset:
        end = end_of_sizeof(text, token) if token.text == b"sizeof" else None
        is_mixed = any((each.type, each.what) != (measure.type, "size") for each in others)
        span = (token.start, end) if end and not is_mixed else None
    elif (callee := next(text.enclosing_calls(token.start), None)) and callee.text in OFFSETOF:
        closer, last = text.closing(text.token_at(callee.end)), token
        if (opener := text.token_at(token.end)).text == b"[":
            last = text.closing(opener) or token
        is_mixed = any(each.parts[:1] == (site,) and each.type != measure.type for each in others)
        is_whole = closer and text.token_at(last.end) == closer and not is_mixed
        span = (callee.start, closer.end) if closer and is_whole else None
    else:
        return None
    if not span or text.directives_in(*span) or _is_named(context, text, span):
        return None
    return site, text, span


def _is_named(context: Context, text: SourceText, span: _Span) -> bool:
    """`#define HEADER_SIZE 0` would be right, and would mislead."""
    macro = context.tree.macros.containing(text.path, span[0])
    if macro is None or macro.parameters is not None:
        return False
    return not (text.code[macro.body : span[0]] + text.code[span[1] : macro.end]).strip(b" \t()")


def _rewrite_measure(context: Context, starts: dict[Size, Body]) -> None:
    """All expansions of one piece of text get the same edit."""
    typings = [typing_of(body, op) for op, body in starts.items()]
    typing = Typing(*map(all, zip(*typings, strict=True)))
    elements = Elements(context.target, context.tail.count, context.tail.element_size)
    for op in starts:
        located = _located(context, op.measure)
        assert located
        site, text, span = located
        token = text.token_at(site.spelled_offset)
        context.spelled(site, token.text)
        summand = Summand(elements, context.style_at(text.path), text, span)
        if op.measure.what == "size" and context.tail.count:
            replacements = summand.as_elements(typing)
        elif op.measure.what == "size" or text.token_at(token.end).text != b"[":
            replacements = summand.removed(typing)
        else:
            replacements = _element_offset(context, text, span, token.end)
        context.taken_out.add(op.measure)
        for start, end, new in replacements:
            context.edit(site, text, (start, end), new)
            context.dropped[text.path].append((start, end))


def _element_offset(context: Context, text: SourceText, span: _Span, at: int) -> list[Replacement]:
    """`offsetof(T, array[n])`."""
    opener, size = text.token_at(at), context.tail.element_size
    closer = text.closing(opener) or opener
    first = text.token_at(opener.end)
    is_word = first.end == text.token_before(closer.start).end and not (
        context.tree.macros.named(first.text) or text.directive_at(at)
    )
    outer = text.token_before(span[0]).text not in (b"(", b",", b"=", b"+", b"?", b":", b"return")
    end = ")" * (not is_word) + " * " + context.style_at(text.path).spaced(size) + ")" * outer
    return [(span[0], opener.end, "(" * (outer + (not is_word))), (closer.start, span[1], end)]


def typing_of(body: Body, size: Size) -> Typing:
    def is_beside_size(value: Value, op: Op | None) -> bool:
        if not isinstance(op, Math):
            return False
        other = op.right if op.left == value else op.left
        type_ = body.types[other]
        is_size = isinstance(type_, Integer) and not type_.signed and type_.size >= 8
        return is_size and other not in body.function.constants  # those come converted

    def only_user(value: Value) -> Op | None:
        users = body.users.get(value, [])
        return users[0] if len(users) == 1 else None

    first = only_user(size.value)
    value = first.value if isinstance(first, Math) else size.value
    return Typing(
        is_last=_is_final(body, value),
        beside_size=is_beside_size(size.value, first),
        before_size=isinstance(first, Math) and is_beside_size(value, only_user(value)),
    )


def _is_final(body: Body, value: Value) -> bool:
    """Whether it is only converted from here on. A result has its function's type."""
    return all(
        isinstance(op, (Call, Return)) or (isinstance(op, Cast) and _is_final(body, op.value))
        for op in body.users.get(value, ())
    )
