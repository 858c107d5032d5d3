"""Sizes that only twins see lose their fixed part: `Wave_alloc(n * sizeof(double))`."""

from collections import defaultdict
from collections.abc import Mapping

from memshift.core.sites import Site
from memshift.csource.offsets import cast_of_offsetof
from memshift.csource.text import SourceText
from memshift.flow.bodies import Body
from memshift.ir.layout_uses import Assignment, Measure
from memshift.ir.ops import Call, Cast, Copy, Math, Op, Return, Size, Value
from memshift.ir.types import Integer, Type
from memshift.transforms.arrays.checks.array_uses import array_uses
from memshift.transforms.arrays.edits.context import Context
from memshift.transforms.arrays.edits.old_layout import may_have_spare, spare_may_vary
from memshift.transforms.arrays.edits.size_paths import Path, Tracer, spelled, unobserved
from memshift.transforms.arrays.edits.sized_calls import (
    SizedCall,
    count_of_one,
    is_product,
    sized_calls,
)
from memshift.transforms.arrays.edits.sums import (
    Elements,
    Replacement,
    Summand,
    Typing,
    end_of_sizeof,
)
from memshift.transforms.arrays.edits.twin_places import shared_home

_Span = tuple[int, int]


def rewrite_payload_sizes(context: Context) -> None:
    calls = {each.call: each for each in sized_calls(context)}
    paths = _in_bytes(context, calls)
    context.payload_calls = set(paths)
    calls = {call: each for call, each in calls.items() if each.needs_layout or call in paths}
    whole = _left_whole(context, calls, paths)
    context.has_totals = (
        _gives_totals(context)
        or len(paths) + len(whole) < len(calls)
        or any(each.use == "count" for each in calls.values())
    )
    if not context.has_totals:
        context.taken_out |= {op.measure for path in whole for op in path.starts}
    places: dict[tuple[str, int], dict[Size, Body]] = defaultdict(dict)
    for path in paths.values():
        for op, body in path.starts.items():
            places[spelled(op)][op] = body
    for _, starts in sorted(places.items()):
        _rewrite_measure(context, starts)
    for call in paths:
        if span := count_of_one(context, call):
            context.edit(call.site, context.tree[call.site.spelled_path], span, "")


def _in_bytes(context: Context, calls: Mapping[Call, SizedCall]) -> dict[Call, Path]:
    """The sizes that are to count the array's bytes alone."""
    target = context.target
    tracer = Tracer(target, _twins(context, calls), lambda op: _left_by(context, op))
    paths = {
        call: None
        if is_product(context, call) and not count_of_one(context, call)
        else tracer.path_to(each, context.tail.least_spare)
        for call, each in calls.items()
    }
    kept = unobserved(target, paths)
    counted = [each.call for each in kept if calls[each.call].use == "count"]
    if (
        counted
        and _needs_old_numbers(context, kept)
        and not any(shared_home(context, c) for c in counted)
    ):
        paths |= dict.fromkeys(counted)  # so that all that is counted is written one way
        kept = unobserved(target, paths)
    is_assigned = bool(context.program.layout_uses(Assignment, target.type)) or any(
        isinstance(op, Copy) for _, op, _ in array_uses(target)
    )
    context.has_spare = is_assigned or any(_measures(path, "size") for path in kept)
    if context.has_spare and may_have_spare(context):
        exact = [path for path in kept if calls[path.call].use != "room"]
        inexact = dict.fromkeys(path.call for path in exact if _measures(path, "array-offset"))
        kept = unobserved(target, paths | inexact)
        is_exact = is_assigned or any(calls[path.call].use != "room" for path in kept)
        if is_exact and spare_may_vary(context):
            context.macro("OLD_SIZE")  # the layout then has the padding of each configuration
    context.counts_spare = any(calls[p.call].use == "count" and _measures(p, "size") for p in kept)
    return {path.call: path for path in kept}


def _needs_old_numbers(context: Context, kept: list[Path]) -> bool:
    target = context.target
    own = context.program.layout_uses(Measure, target.type)
    left = {each for each in own if each.what in ("size", "array-offset")}
    left -= {op.measure for path in kept for op in path.starts} | target.usage.sentinel_sizes
    is_varying = spare_may_vary(context) and any(_measures(path, "size") for path in kept)
    return bool(left or context.macros) or is_varying


def _left_whole(
    context: Context, calls: Mapping[Call, SizedCall], in_bytes: Mapping[Call, Path]
) -> list[Path]:
    """Other unobserved sizes can go on using `sizeof`, if that counted nothing of the array."""
    target, rest = context.target, [each for each in calls if each not in in_bytes]
    if not rest or context.tail.count or not context.tail.is_known or may_have_spare(context):
        return []

    def left_by(op: Size) -> int | None:
        return 0 if (op.measure.what, op.measure.type) == ("size", target.type) else None

    tracer = Tracer(target, _twins(context, calls), left_by, may_be_zero=True)
    # An allocation gets a whole header though it asks for less, as long as it does not ask for 0.
    short = min(target.record.size, target.pointer_size) - 1
    paths = {
        **in_bytes,
        **{call: tracer.path_to(calls[call], short * (calls[call].use == "room")) for call in rest},
    }
    return [path for path in unobserved(target, paths) if path.call not in in_bytes]


def _twins(context: Context, calls: Mapping[Call, SizedCall]) -> set[Call]:
    """The calls that may go to a twin, so that their callee does not get what they pass."""
    usage = context.target.usage
    return {*calls, *usage.whole_object, *usage.typed_frees, *usage.declared_frees}


def _gives_totals(context: Context) -> bool:
    """Whether an old size or offset gets to the runtime by another way than a twin's size."""
    usage, name = context.target.usage, context.program.library_name
    frees = (each.role for each in usage.declared_frees.values())
    return (
        context.compares
        or bool(usage.placed or usage.spanning)
        or not all(isinstance(op, Call) for op in usage.rooms)
        or any(role.wipe or role.size is not None for role in frees)
        or any(not name(free.function).endswith("free") for free in usage.untyped_frees)
    )


def _measures(path: Path, what: str) -> bool:
    return any(op.measure.what == what for op in path.starts)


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
    elif callee := next(text.enclosing_calls(token.start), None):
        closer, last = text.closing(text.token_at(callee.end)), token
        if (opener := text.token_at(token.end)).text == b"[":
            last = text.closing(opener) or token
        is_mixed = any(each.parts[:1] == (site,) and each.type != measure.type for each in others)
        cast = cast_of_offsetof(context.tree, callee.text)
        is_known = cast == "" or (cast is not None and last is token)
        is_whole = is_known and text.token_at(last.end) == closer and not is_mixed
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

    converted = size.value
    while isinstance(sum_ := only_user(converted), Cast):
        converted = sum_.value
    is_int = isinstance(sum_, Math) and _is_int(body.types[sum_.value])
    first = only_user(size.value)
    value = first.value if isinstance(first, Math) else size.value
    return Typing(
        is_last=_is_final(body, value),
        beside_size=is_beside_size(size.value, first),
        before_size=isinstance(first, Math) and is_beside_size(value, only_user(value)),
        goes_with_cast=isinstance(sum_, Math)
        and (is_int or is_beside_size(converted, sum_) or _is_final(body, sum_.value)),
    )


def _is_int(type_: Type) -> bool:
    return isinstance(type_, Integer) and type_.signed and type_.size == 4


def _is_final(body: Body, value: Value) -> bool:
    """Whether it is only converted from here on. A result has its function's type."""
    return all(
        isinstance(op, (Call, Return)) or (isinstance(op, Cast) and _is_final(body, op.value))
        for op in body.users.get(value, ())
    )
