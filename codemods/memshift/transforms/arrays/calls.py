"""Allocations, frees and whole-object operations call typed twins: only the callee changes."""

from collections import defaultdict
from collections.abc import Container

from memshift.analysis.arrays.allocator_checks import may_grow
from memshift.analysis.arrays.target import Hazard
from memshift.analysis.role_model import callee_name, libc_name
from memshift.core.model import IncludeRequest
from memshift.facts import Call, Function, Site, Value, plain_name
from memshift.transforms.arrays import twins
from memshift.transforms.arrays.context import Context
from memshift.transforms.arrays.twin_places import TwinPlaces
from memshift.transforms.arrays.wrappers import WrapperTwin


def rewrite_calls(context: Context, unread_frees: list[Site], done: Container[Call]) -> None:
    program, usage = context.program, context.target.usage
    by_site: dict[Site, list[Call]] = defaultdict(list)
    for call in program.all(Call):
        by_site[call.site].append(call)
    places = TwinPlaces(context)
    typed = {*usage.allocations, *usage.typed_frees, *usage.whole_object, *usage.declared_frees}
    for call in sorted(typed, key=lambda call: (call.site, call.node, call.callee)):
        with context.because(_reason(context, call)):
            if call in done or _needs_no_twin(context, call):
                continue
            if any(each not in typed and each.callee == call.callee for each in by_site[call.site]):
                message = f"one `{callee_name(call)}` here serves this struct and other things"
                context.target.block("macro-conflict", call.site, message)
            if twin := _twin(context, places, call):
                _redirect(context, call, twin)
    with context.because("a header may reach this after losing its type"):
        for fact in usage.untyped_frees:
            _to_runtime(context, fact.site, fact.callee if isinstance(fact, Call) else fact.detail)
        for site in () if context.target.inline else unread_frees:
            _to_runtime(context, site, "free")
        _follow_comparisons(context)
        for (callee, index), site in usage.hooked_frees.items():
            if not _release_at_top(context, callee, index):
                message = f"`{plain_name(callee)}` is called through a pointer, and is not ours"
                remedy = "Store a function of the project's there, which calls it."
                usage.hazards[Hazard("custom-allocator", site, message, remedy)] = None
    with context.because("aligns the array inside the caller's buffer"):
        for conversion in usage.placed:
            _place(context, conversion)


def _reason(context: Context, call: Call) -> str:
    usage = context.target.usage
    if call in usage.allocations:
        return "allocates the header and the array"
    if call in usage.whole_object:
        return "handles the header and the array apart, and keeps the pointer"
    return "frees the array with its header"


def _needs_no_twin(context: Context, call: Call) -> bool:
    """Frees that the owner table takes care of, or that have nothing more to free."""
    program, usage = context.program, context.target.usage
    index = usage.typed_frees.get(call, usage.declared_frees.get(call))
    role = None if index is None else program.roles.deallocator_at(call, index)
    if role is None:
        return False
    if context.target.inline:
        return role.size is None or call in usage.declared_frees
    if role.declared:
        return call in usage.declared_frees and _release_at_top(context, call.callee, role.argument)
    for free in (role.inner or (call,)) if context.tracked else ():
        _to_runtime(context, free.site, free.callee)
    return context.tracked


def _release_at_top(context: Context, deallocator: str, argument: int) -> bool:
    definitions = context.program.functions.get(deallocator, []) if deallocator else []
    role = context.program.roles.deallocator(deallocator, argument) if definitions else None
    size = role.size if role and may_grow(context.target) else None
    if not all(f.first_statement and not f.site.in_macro for f in definitions):
        return False
    if size is not None and not all(_can_set_first(context, f, size) for f in definitions):
        return False
    for function in definitions:
        assert function.first_statement
        text = context.tree[function.site.path]
        start = function.first_statement.offset
        while (directive := text.directive_at(text.token_before(start).start)) and (
            directive.keyword.startswith(b"if")
        ):
            start = directive.start
        blank = text.data[text.line_start(start) : start]
        release = f"memshift_release({function.parameters[argument]});"
        if size is not None and function.signature:
            name, type_ = function.parameters[size], function.signature.parameters[size]
            cast = "" if type_ == "size_t" else f"({type_})"
            release = (
                f"{name} = {cast}memshift_release_sized({function.parameters[argument]}, {name});"
            )
        gap = " " if blank.strip() else "\n" + blank.decode()
        context.wish(function.site, text, (start, start), release + gap)
        context.includes.append(IncludeRequest(text.path, function.span[0]))
    return bool(definitions)


def _can_set_first(context: Context, function: Function, parameter: int) -> bool:
    """Whether the first statement can change a parameter before anything has read it."""
    assert function.first_statement
    if not function.signature or "const" in function.signature.parameters[parameter]:
        return False
    text, name = context.tree[function.site.path], function.parameters[parameter].encode()
    return len(list(text.occurrences(name, function.span[0], function.first_statement.offset))) == 1


def _twin(context: Context, places: TwinPlaces, call: Call) -> str | None:
    program, target, usage = context.program, context.target, context.target.usage
    if target.is_libc(call) and not (target.inline and call in usage.allocations):
        return twins.library_twin(context, libc_name(program.library_name(call.callee)))
    if not target.signature_of(call):
        target.block("custom-allocator", call.site, f"`{callee_name(call)}` has no prototype")
        return None
    twin, suffix = WrapperTwin(context, call), callee_name(call) or "call"
    allocator, operation = program.roles.allocator_at(call), program.roles.byte_operation(call)
    if allocator and call in usage.allocations:
        return places.define(call, suffix, lambda name: twin.allocating(name, allocator))
    if operation and call in usage.whole_object:
        return places.define(call, suffix, lambda name: twin.operating(name, operation))
    typed = call in usage.typed_frees
    role = program.roles.deallocator_at(call, {**usage.declared_frees, **usage.typed_frees}[call])
    assert role
    context.includes += [] if typed else [IncludeRequest(call.site.path, call.site.offset)]
    suffix = suffix if typed else "or_other_" + suffix
    return places.define(call, suffix, lambda name: twin.freeing(name, role, typed))


def _redirect(context: Context, call: Call, twin: str) -> None:
    if call.start is None:
        context.replace_token(call.site, _spellings(context, call.callee), twin)
        return
    start, site = call.start, call.site
    text = context.tree.texts.get(site.spelled_path)
    opener = text.token_at(text.token_at(site.spelled_offset).end) if text else None
    while text and opener and opener.text == b")":
        opener = text.token_at(opener.end)
    same_text = start.spelled_path == site.spelled_path and start.in_macro == site.in_macro
    if not (text and opener and opener.text == b"(" and same_text):
        message = "the call through a pointer is spread over a macro and its argument"
        context.target.block("macro-conflict", site, message)
        return
    context.wish(site, text, (start.spelled_offset, start.spelled_offset), twin + "(")
    context.wish(site, text, (opener.start, opener.end), ", ")


def _place(context: Context, conversion: Value) -> None:
    """`(T *)memory` becomes `(T *)T_place(memory)`."""
    site = conversion.site
    text = context.tree[site.path]
    first = text.token_at(site.offset)
    closer = text.closing(first) if first.text == b"(" else None
    start = text.token_at(closer.end).start if closer else first.start
    end = text.unary_end(start)
    if end is None or text.token_at(end).text not in (b";", b")", b",", b":"):
        message = "the caller's buffer is converted inside a larger expression"
        context.target.block("unsupported-use", site, message)
        return
    plain = Site(site.path, start, site.path, start)
    context.wish(plain, text, (start, start), twins.library_twin(context, "place") + "(")
    context.wish(plain, text, (end, end), ")")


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
