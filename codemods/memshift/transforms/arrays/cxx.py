"""What C++ code puts in the way of changing a struct."""

import re
from collections import defaultdict
from collections.abc import Iterator

from memshift.core.sites import Site
from memshift.csource.device_code import DeviceCode
from memshift.flow.bodies import Body
from memshift.flow.tokens import Payload
from memshift.ir.declarations import Prototype
from memshift.ir.functions import Function
from memshift.ir.layout_uses import FieldUse, Measure, Unsupported
from memshift.ir.ops import Call, Copy, Load, Local, Member, Return, Store, Value
from memshift.ir.types import UNKNOWN, Pointer, Struct, Type
from memshift.transforms.arrays.checks.headers import derived, users
from memshift.transforms.arrays.target import Target

_CAUSES = {
    "`operator new": "made-by-new",
    "`operator delete": "freed-by-delete",
    "`std::unique_ptr`": "smart-pointer",
    "`std::shared_ptr`": "smart-pointer",
}
_PARAMETER = re.compile(rb"\btemplate\b|\([^)]*\bauto\b")
_RESULT = re.compile(rb"\b(template|decltype)\b|^[^(]*(?<!const )\bauto\b(?!.*->)", re.DOTALL)
_ANY = re.compile(r"std::((make_)?any|variant)\b")
_TRAITS = re.compile(rb"\bis_\w+\s*<|same_as|typeid|constexpr\s*\(")
_CONSEQUENCES = ("never-allocated", "by-value", "made-from-buffer", "unknown-function")


def check_cxx(target: Target, renames: bool) -> None:
    """Comes last, since it gives the other blockers their causes in C++."""
    program = target.program
    functions = target.index.cxx_functions
    unsupported = program.layout_uses(Unsupported, target.type)
    _name_causes(target, unsupported, functions)
    for each in unsupported:
        target.block(each.code, each.site, each.message)
    if functions:
        _check_helpers_are_declared(target, functions)
    _check_overloads(target)
    _check_device_code(target)
    for use in program.layout_uses(FieldUse, UNKNOWN) if renames else ():
        if use.field == target.array:
            message = f"no instantiation tells whose `{target.array}` this template names"
            target.block("template-conflict", use.site, message)


def _name_causes(target: Target, unsupported: list[Unsupported], functions: list[Function]) -> None:
    blockers, target.usage.blockers = target.usage.blockers, {}
    places = {each.site for each in unsupported}
    for blocker in blockers:
        cause = next((code for name, code in _CAUSES.items() if name in blocker.message), None)
        is_consequence = blocker.code in _CONSEQUENCES and blocker.site in places
        if is_consequence or (unsupported and blocker.code == "never-allocated"):
            continue
        if blocker.code == "macro-conflict" and _is_in_template(target, blocker.site, functions):
            cause = "template-conflict"
        target.add(blocker._replace(code=cause, remedy="") if cause else blocker)


def _is_in_template(target: Target, site: Site, functions: list[Function]) -> bool:
    """Text outside any macro is lowered twice only if a template holds it."""
    callees = target.tree[site.path].enclosing_calls(site.offset)
    in_macro = site.in_macro or any(target.tree.macros.named(callee.text) for callee in callees)
    return not in_macro and any(function.holds(site) for function in functions)


def _check_helpers_are_declared(target: Target, functions: list[Function]) -> None:
    """They follow the struct, which its own methods and earlier templates come before."""
    usage, home = target.usage, target.record.site
    sites = [call.site for call in (*usage.allocations, *usage.typed_frees, *usage.whole_object)]
    measures = target.program.layout_uses(Measure, target.type)
    sites += [measure.site for measure in measures if measure.what in ("size", "array-offset")]
    own = [f for f in functions if f.site.path == home.path and f.span[0] == home.offset]
    homes = {function.site.path for function in functions}
    for site in sites:
        if any(function.holds(site) for function in own):
            target.block(
                "cxx-class", site, "one of its own methods measures, allocates or frees it"
            )
        elif site.path in homes and not target.is_visible_at(site):
            message = "this needs an edit, and comes before the struct's definition"
            target.block("template-conflict", site, message)


def _check_device_code(target: Target) -> None:
    """The helpers and the runtime are the host's."""
    usage, device_code = target.usage, DeviceCode(target.tree)
    calls = (*usage.allocations, *usage.typed_frees, *usage.whole_object, *usage.spanning)
    sites = [each.site for each in (*calls, *usage.deletes, *usage.rooms)]
    sites += [free.site for free in usage.untyped_frees] + [each.site for each in usage.backed]
    sites += (each.site for each in usage.roomy)
    ops = (op for body in target.index.bodies.get(target.type, ()) for op in body.function.ops)
    sites += (op.site for op in ops if isinstance(op, Copy) and op.type is target.type)
    for site in filter(device_code.holds, sites):
        target.block("device-code", site, "device code makes, copies or frees an object here")


def _check_overloads(target: Target) -> None:
    """The array of a const struct is const. What its pointer points at is not."""
    overloads: dict[tuple[str, str], list[Prototype]] = defaultdict(list)
    for body, values in _arrays_by_body(target).items() if target.index.calls_cxx else ():
        for symbol, prototypes in () if overloads else target.program.prototypes.items():
            overloads[symbol.name, symbol.scope] += prototypes
        for call in (call for call in body.calls if call.callee):
            assert call.callee
            others = overloads.get((call.callee.name, call.callee.scope), [])
            if _is_one_template(target, call, others):
                continue  # it is made anew for the pointer, and its body is followed
            for index in (i for i in call.read_only if call.arguments[i] in values):
                type_, keeps_type = body.types[call.arguments[index]], _ANY.match(call.callee.name)
                if keeps_type or _may_choose_another(call, index, type_, others):
                    message = f"another overload of `{call.callee.name}` may take the array"
                    target.block("changed-overload", call.site, message)


def _is_one_template(target: Target, call: Call, overloads: list[Prototype]) -> bool:
    own = target.definitions(call)
    others = [target.program.functions.get(each.symbol) for each in overloads]
    patterns = sum(not each for each in others)
    sites = {body.function.site for bodies in others for body in bodies or ()}
    if not (own and len(sites) == 1 >= patterns and _deduces(target, own[0], _PARAMETER)):
        return False
    function = own[0].function
    return not _TRAITS.search(target.tree[function.site.path].code, *function.span)


def _arrays_by_body(target: Target) -> dict[Body, set[Value]]:
    """The addresses in the array, as far as their types are deduced from its own."""
    pending = [
        (body, op.value)
        for body in target.index.bodies.get(target.type, ())
        if any(isinstance(use, FieldUse) and use.is_const for use in body.function.layout_uses)
        for op in body.function.ops
        if isinstance(op, Member) and op.field.trailing and op.field.owner is target.type
    ]
    found: dict[Body, set[Value]] = defaultdict(set)
    is_kept = False
    for body, start in pending:
        values = derived(body, [start], merges=True) - found[body]
        found[body] |= values
        for op in users(body, values):
            if isinstance(op, Call):
                given = target.parameters_given(op, values)
                generic = [each for each in given if _deduces(target, each[0], _PARAMETER)]
                if not is_kept and any(isinstance(b.function.result, Struct) for b, _ in generic):
                    is_kept, generic = True, [*generic, *_elements_in_templates(target)]
                pending += generic
            elif isinstance(op, Store) and isinstance(body.definitions.get(op.base), Local):
                pending += ((body, e.value) for e in body.users[op.base] if isinstance(e, Load))
            elif isinstance(op, Return) and body.function.symbol:
                calls = target.program.calls_to.get(body.function.symbol, ())
                pending += ((b, c.value) for b, c in calls if _deduces(target, body, _RESULT))
    return found


def _elements_in_templates(target: Target) -> Iterator[tuple[Body, Value]]:
    """A view that a template returns has the array's type in its own, and so do its methods."""
    graph = target.graph
    array = graph.tokens.of_split(target.split) & graph.tokens.mask(Payload)
    for body in target.index.bodies.get(target.split.element, ()):
        symbol, frames = body.function.symbol, graph.frames_of.get(body, ())
        for op in body.function.ops if symbol and symbol.path and symbol.scope else ():
            if isinstance(op, Load) and any(
                graph.solver[f.base + op.value] & array for f in frames
            ):
                yield body, op.value


def _deduces(target: Target, body: Body, pattern: re.Pattern[bytes]) -> bool:
    function = body.function
    text = target.tree.texts.get(function.site.path)
    if text is None or not function.symbol or function.symbol.is_c:
        return False
    code, name = text.code, function.site.offset
    start = max(code.rfind(each, 0, name) for each in (b";", b"{", b"}"))
    return bool(pattern.search(code[start + 1 : code.find(b"{", name)]))


def _may_choose_another(call: Call, index: int, type_: Type, overloads: list[Prototype]) -> bool:
    if not any(each.symbol == call.callee and index in each.read_only for each in overloads):
        return False
    others = (each.type.parameters[index:] for each in overloads if index not in each.read_only)
    return any(each[:1] in ((type_,), (UNKNOWN,), (Pointer(UNKNOWN),)) for each in others)
