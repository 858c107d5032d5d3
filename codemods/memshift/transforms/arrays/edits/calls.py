"""Allocations, frees and whole-object operations call typed twins: only the callee changes."""

from functools import partial

from memshift.core.model import IncludeRequest
from memshift.core.sites import Site
from memshift.csource.expansion_edits import separator
from memshift.flow.roles import callee_name, libc_name
from memshift.ir.declarations import Symbol
from memshift.ir.functions import Function
from memshift.ir.ops import Call, Cast, Compare, Phi, Shift
from memshift.ir.types import VOID_POINTER
from memshift.transforms.arrays.checks.allocators import may_grow
from memshift.transforms.arrays.edits import twins
from memshift.transforms.arrays.edits.context import Context
from memshift.transforms.arrays.edits.overridable import (
    check_defaults_stay,
    hook_of,
)
from memshift.transforms.arrays.edits.rooms import rewrite_rooms
from memshift.transforms.arrays.edits.sized_calls import has_twin, stays_in_members
from memshift.transforms.arrays.edits.spans import rewrite_spans
from memshift.transforms.arrays.edits.twin_places import TwinPlaces, define_shared, shared_home
from memshift.transforms.arrays.edits.wrappers import twin_text
from memshift.transforms.arrays.headroom_calls import HEADROOM, headroom_calls
from memshift.transforms.arrays.target import Target
from memshift.transforms.diagnostics import Diagnostic


def rewrite_calls(context: Context, unread_frees: list[Site]) -> None:
    target, usage, places = context.target, context.target.usage, TwinPlaces(context)
    typed = {**usage.allocations, **usage.typed_frees, **usage.whole_object, **usage.declared_frees}
    untyped = {
        _twin_key(context, call) for call in usage.allocations if not takes_own_type(target, call)
    }
    for call in sorted(typed, key=lambda call: (call.site, callee_name(call))):
        with context.because(_reason(context, call)):
            if stays_in_members(context, call) or _needs_no_twin(context, call):
                continue
            others = (each for each in target.index.calls_at[call.site] if each not in typed)
            if any(each.callee == call.callee for each in others):
                message = f"one `{callee_name(call)}` here serves this struct and other things"
                target.block("macro-conflict", call.site, message)
            is_typed = call in usage.allocations and _twin_key(context, call) not in untyped
            if not _share_twin(context, call) and (twin := _twin(context, places, call, is_typed)):
                _redirect(context, call, twin)
    with context.because("covers the header and the array as the one run of bytes that they were"):
        rewrite_spans(context, places)
    with context.because("gives the array room of its own"):
        rewrite_rooms(context)
    with context.because("a small object's header can be larger than the size that is counted"):
        _add_headroom(context)
    with context.because("asks how much room the array has"):
        for call in usage.usable_sizes:
            context.replace_token(
                call.site, _spellings(context, call.callee), twins.usable_size_twin(context)
            )
    with context.because("a header may reach this after losing its type"):
        for free in usage.untyped_frees:
            _to_runtime(context, free.site, free.function)
        for site in () if target.inline else unread_frees:
            _to_runtime(context, site, Symbol("free"))
        _follow_comparisons(context)
        for callee, index, site in usage.hooked_frees:
            if not _release_at_top(context, callee, index):
                message = f"`{callee.name}` is called through a pointer, and is not ours"
                remedy = "Store a function of the project's there, which calls it."
                target.add(Diagnostic("custom-allocator", site, message, remedy))
    with context.because("aligns the array inside the caller's buffer"):
        for conversion in usage.placed:
            _place(context, conversion)
    sites = [call.site for call in (*typed, *usage.spanning, *usage.usable_sizes)]
    sites += [call.site for call in _headroom_calls(context)]
    sites += [op.site for op in (*usage.rooms, *usage.deletes)]
    sites += [free.site for free in usage.untyped_frees]
    check_defaults_stay(context, sites + unread_frees)


def _headroom_calls(context: Context) -> dict[Call, int | None]:
    target = context.target
    roles = (each.role for each in target.usage.allocations.values() if may_grow(target))
    return dict(pair for role in roles for pair in headroom_calls(target, role))


def _add_headroom(context: Context) -> None:
    for call, size in _headroom_calls(context).items():
        found = (
            None if size is None else context.spelled(call.site, *_spellings(context, call.callee))
        )
        if not found or size is None:
            continue
        text, name = found
        start, end = text.arguments(text.token_at(name.end))[size]
        start = text.token_at(start).start
        context.edit(call.site, text, (start, start), "memshift_sum(", universal=True)
        context.edit(call.site, text, (end, end), f", {HEADROOM})", universal=True)
        context.includes.append(IncludeRequest(call.site.path, call.site.offset))


def _twin_key(context: Context, call: Call) -> tuple[str, bool]:
    name = context.program.library_name(call.callee)
    return libc_name(name) or callee_name(call), call in context.payload_calls


def takes_own_type(target: Target, call: Call) -> bool:
    """Whether the code around an allocation would take a pointer to the struct just as well."""
    allocation, pointer = target.usage.allocations[call], target.pointer
    body = allocation.body
    if allocation.role.stores is not None:
        return False
    if body.types[call.value] is not VOID_POINTER:
        users = body.users.get(call.value, ())
        return all(isinstance(op, Cast) and body.types[op.value] is pointer for op in users)
    pending = [call.value]
    for value in pending:
        for op in body.users.get(value, ()):
            if isinstance(op, Phi):
                pending += [op.value] * (op.value not in pending)
            elif isinstance(op, Shift) or (
                isinstance(op, Cast) and body.types[op.value] is not pointer
            ):
                return False
    # A `?:` would now have pointers of two types.
    text = target.tree[call.site.path]
    return text.token_before(call.site.offset).text not in (b"?", b":") and not any(
        isinstance(op, Phi) and call.site.in_macro for op in body.users.get(call.value, ())
    )


def _reason(context: Context, call: Call) -> str:
    usage = context.target.usage
    if call in usage.allocations:
        return "allocates the header and the array"
    if call in usage.whole_object:
        return "handles the header and the array apart, and keeps the pointer"
    return "frees the array with its header"


def _needs_no_twin(context: Context, call: Call) -> bool:
    """Frees that the owner table takes care of, or that have nothing more to free."""
    usage, is_inline = context.target.usage, context.target.inline
    if declared := usage.declared_frees.get(call):
        role = declared.role
        return is_inline or (not role.wipe and _release_at_top(context, call.callee, role.argument))
    free = usage.typed_frees.get(call)
    if free is None or has_twin(context, free):
        return False
    for each in () if is_inline else free.role.inner or (call,):
        _to_runtime(context, each.site, each.callee or Symbol("free"))
    return True


def _release_at_top(context: Context, deallocator: Symbol | None, argument: int) -> bool:
    if deallocator is None:
        return False
    definitions = [body.function for body in context.program.functions.get(deallocator, ())]
    roles = context.target.graph.summaries.deallocators(deallocator)
    role = next((each for each in roles if each.argument == argument), None)
    # Sized even if this struct never grows: a plain release would forget another's size first.
    size = role.size if role else None
    if not all(f.first_statement and not f.site.in_macro for f in definitions):
        return False
    if size is not None and not all(_can_set_first(context, f, size) for f in definitions):
        if may_grow(context.target):
            return False
        size = None
    for function in definitions:
        assert function.first_statement
        text = context.tree[function.site.path]
        start = function.first_statement.offset
        while (directive := text.directive_at(text.token_before(start).start)) and (
            directive.keyword.startswith(b"if")
        ):
            start = directive.start
        blank = text.data[text.line_start(start) : start]
        release = f"memshift_release({function.parameter_names[argument]});"
        if size is not None and function.signature:
            name, type_ = function.parameter_names[size], function.signature.parameters[size]
            cast = "" if type_ == "size_t" else f"({type_})"
            block = function.parameter_names[argument]
            release = f"{name} = {cast}memshift_release_sized({block}, {name});"
        gap = " " if blank.strip() else "\n" + blank.decode()
        release = context.style_at(text.path).spaced(release)
        context.edit(function.site, text, (start, start), release + gap)
        context.includes.append(IncludeRequest(text.path, function.span[0]))
    return bool(definitions)


def _can_set_first(context: Context, function: Function, parameter: int) -> bool:
    """Whether the first statement can change a parameter before anything has read it."""
    assert function.first_statement
    if not function.signature or "const" in function.signature.parameters[parameter]:
        return False
    text, name = context.tree[function.site.path], function.parameter_names[parameter].encode()
    return len(list(text.occurrences(name, function.span[0], function.first_statement.offset))) == 1


def _share_twin(context: Context, call: Call) -> bool:
    """Unless the struct's own would be one line."""
    home, site = shared_home(context, call), call.site
    if not (home and context.target.signature_of(call)):
        return False
    if "{" not in twin_text(context, call, None, "", False, "", context.style):
        return False
    definition = partial(twin_text, context, call, None, "", True)
    twin = define_shared(context, home, callee_name(call), definition)
    if found := context.spelled(site, callee_name(call).encode()):
        text, name = found
        opener, layout = text.token_at(name.end), "&" + context.layout
        context.edit(site, text, (name.start, name.end), twin)
        context.edit(
            site, text, (opener.end, opener.end), layout + separator(text, opener).decode()
        )
        context.pass_last_edit("layout", layout)
    return True


def _twin(context: Context, places: TwinPlaces, call: Call, is_typed: bool) -> str | None:
    program, target, usage = context.program, context.target, context.target.usage
    hook = None if call in usage.whole_object else hook_of(context, call)
    if target.is_libc(call) and not hook and not (target.inline and call in usage.allocations):
        name, takes_bytes = (
            libc_name(program.library_name(call.callee)),
            call in context.payload_calls,
        )
        return twins.library_twin(
            context, name, takes_bytes, context.spelling if is_typed else "void"
        )
    if not target.signature_of(call):
        target.block("custom-allocator", call.site, f"`{callee_name(call)}` has no prototype")
        return None
    define = partial(twin_text, context, call, hook, context.spelling * is_typed, False)
    if hook:
        return places.define(call, hook.name.lower(), define, hook.site)
    suffix = callee_name(call) or "call"
    if target.is_libc(call) and call in context.payload_calls:
        suffix += "_array"
    if call in usage.declared_frees and call not in usage.typed_frees:
        context.includes.append(IncludeRequest(call.site.path, call.site.offset))
        suffix = "or_other_" + suffix
    return places.define(call, suffix, define)


def _redirect(context: Context, call: Call, twin: str) -> None:
    if hook := hook_of(context, call):
        context.replace_token(hook.site, (hook.name.encode(),), twin)
        return
    if call.start is None:
        if context.replace_token(call.site, _spellings(context, call.callee), twin):
            context.pass_last_edit(
                context.unqualified(twin).removeprefix(context.stem + "_") + "_twin", twin
            )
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
    # Two insertions would not collide, though only one twin can take the call.
    first = text.token_at(start.spelled_offset)
    written = first.text.decode(errors="surrogateescape")
    context.edit(site, text, (first.start, first.end), f"{twin}({written}")
    context.edit(site, text, (opener.start, opener.end), ", ")


def _place(context: Context, conversion: Cast) -> None:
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
    context.edit(plain, text, (start, start), twins.library_twin(context, "place") + "(")
    context.edit(plain, text, (end, end), ")")


def _spellings(context: Context, callee: Symbol | None) -> tuple[bytes, ...]:
    names = (callee and callee.name, context.program.library_name(callee))
    return tuple(name.encode() for name in names if name)


def _to_runtime(context: Context, site: Site, callee: Symbol) -> None:
    name = context.program.library_name(callee)
    if not name.startswith("memshift_"):
        context.replace_token(site, _spellings(context, callee), "memshift_" + name, universal=True)
        inside = site.spelled_path in context.tree
        place = (site.spelled_path, site.spelled_offset) if inside else (site.path, site.offset)
        context.includes.append(IncludeRequest(*place))


def _follow_comparisons(context: Context) -> None:
    """`hook == free` must go on being true of a hook that now holds `memshift_free`."""
    stored = {free.function for free in context.target.usage.untyped_frees if free.is_stored}
    for function in sorted(stored):
        addresses = context.program.addresses_of[function]
        users = (u for b, op in addresses for v in b.copies([op.value]) for u in b.users.get(v, ()))
        if any(isinstance(user, Compare) for user in users):
            for _, address in addresses:
                _to_runtime(context, address.site, function)
