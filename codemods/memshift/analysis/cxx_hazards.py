"""What C++ code puts in the way of changing a struct."""

from collections import defaultdict

from memshift.analysis.arrays.target import Hazard, Target
from memshift.facts import Access, Call, Declared, Function, Measure, Obstacle, Site, plain_name

_CAUSES = {
    "`operator new": "made-by-new",
    "`operator delete": "freed-by-delete",
    "`std::unique_ptr`": "smart-pointer",
    "`std::shared_ptr`": "smart-pointer",
}
_CONSEQUENCES = ("never-allocated", "by-value", "made-from-buffer", "unknown-function")


def check_cxx(target: Target, renames: bool) -> None:
    """Comes last, since it gives the other hazards their causes in C++."""
    functions = [f for f in target.program.all(Function) if f.needs_cxx]
    obstacles = [o for o in target.program.all(Obstacle) if o.type in target.spellings]
    _name_causes(target, obstacles)
    for obstacle in obstacles:
        target.block(obstacle.code, obstacle.site, obstacle.message)
    if functions:
        _check_helpers_are_declared(target, functions)
    _check_overloads(target)
    for access in target.program.all(Access) if renames else ():
        if access.record == "?" and access.field == target.array:
            message = f"no instantiation tells whose `{target.array}` this template names"
            target.block("template-conflict", access.site, message)


def _name_causes(target: Target, obstacles: list[Obstacle]) -> None:
    hazards, target.usage.hazards = target.usage.hazards, {}
    places = {obstacle.site for obstacle in obstacles}
    for hazard in hazards:
        cause = next((code for name, code in _CAUSES.items() if name in hazard.message), None)
        is_consequence = hazard.code in _CONSEQUENCES and hazard.site in places
        if is_consequence or (obstacles and hazard.code == "never-allocated"):
            continue
        if hazard.code == "macro-conflict" and _is_in_template(target, hazard.site):
            cause = "template-conflict"
        target.usage.hazards[Hazard(cause, hazard.site, hazard.message) if cause else hazard] = None


def _is_in_template(target: Target, site: Site) -> bool:
    """Text outside any macro is lowered twice only if a template holds it."""
    text = target.tree[site.path]
    callees = text.enclosing_calls(site.offset)
    in_macro = site.in_macro or any(target.tree.macros.named(callee.text) for callee in callees)
    return not in_macro and any(
        f.needs_cxx and f.site.path == site.path and f.span[0] <= site.offset < f.span[1]
        for f in target.program.all(Function)
    )


def _check_helpers_are_declared(target: Target, functions: list[Function]) -> None:
    """They follow the struct, which its own methods and earlier templates come before."""
    usage, home = target.usage, target.record.site
    sites = [call.site for call in (*usage.allocations, *usage.typed_frees, *usage.whole_object)]
    sites += [
        measure.site
        for measure in target.program.all(Measure)
        if measure.type == target.type and measure.what in ("size", "array-offset")
    ]
    own = {f.span for f in functions if f.site.path == home.path and f.span[0] == home.offset}
    homes = {function.site.path for function in functions}
    for site in sites:
        if site.path == home.path and any(start <= site.offset < end for start, end in own):
            message = "one of its own methods measures, allocates or frees it"
            target.block("cxx-class", site, message)
        elif site.path in homes and not target.is_visible_at(site):
            message = "this needs an edit, and comes before the struct's definition"
            target.block("template-conflict", site, message)


def _check_overloads(target: Target) -> None:
    """The array of a const struct is const. What its pointer points at is not."""
    program = target.program
    overloads: dict[str, list[Declared]] = defaultdict(list)
    for declared in program.all(Declared):
        if "#" in declared.name:
            overloads[declared.name.partition(".")[0]].append(declared)
    values = (v for made in program.made_by.values() for v in made) if overloads else ()
    pending = [value.node for value in values if value.detail == target.array_node]
    seen = set(pending)
    for node in pending:
        following = program.local_closure([node])
        following |= {v.node for v in program.used_in.get(node, ()) if v.operation == "shift"}
        pending += following - seen
        seen |= following
        for call, index in program.passed_to.get(node, ()):
            others = overloads.get(call.callee.partition(".")[0], [])
            if any(_would_be_chosen(other, call, index, others) for other in others):
                message = f"another overload of `{plain_name(call.callee)}` may take the array"
                target.block("changed-overload", call.site, message)


def _would_be_chosen(other: Declared, call: Call, index: int, overloads: list[Declared]) -> bool:
    argument = call.arguments[index]
    is_plain = any(each.name == call.callee and index in each.read_only for each in overloads)
    if not (argument.read_only and is_plain) or index in other.read_only:
        return False
    return "".join(other.parameters[index : index + 1]) in (argument.type, "?", "*?")
