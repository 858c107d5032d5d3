"""When a project's own allocator is what blocks a struct: the config that would settle it."""

import re

from memshift.analysis.arrays.target import Hazard, Target
from memshift.analysis.role_model import callee_name
from memshift.facts import Call, Site

_CONSEQUENCES = frozenset(
    {
        *("made-by-arithmetic", "made-from-buffer", "shared-allocation", "custom-allocator"),
        *("overlapping-cast", "header-arithmetic", "written-whole", "unknown-function"),
        *("member-overrun", "freed-outside", "never-allocated"),
    }
)
_RELEASING = re.compile(r"(?i)free|release|dealloc|delete|destroy|dispose|recycle|put")
IN_BUFFER = "Use `--layout inline`, which aligns the array inside the caller's buffer."
_INLINE = "With `--layout inline`, the array stays in the header's block and no free has to change."


def blame_allocators(target: Target, suspects: list[Call]) -> None:
    """Everything that was seen inside such an allocator follows from it, so it alone is named."""
    usage = target.usage
    usage.hazards = {h: None for h in usage.hazards if h.code not in _CONSEQUENCES}
    remedy = _remedy(target, suspects)
    for call in suspects:
        message = f"its memory comes from `{callee_name(call)}`, which is more than a wrapper"
        usage.hazards[Hazard("custom-allocator", call.site, message, remedy)] = None


def ask_for_deallocator(target: Target, site: Site, message: str) -> None:
    target.usage.hazards[Hazard("custom-allocator", site, message, _remedy(target, []))] = None


def _remedy(target: Target, allocations: list[Call]) -> str:
    tables = dict(_allocator_table(target, call) for call in allocations)
    frees = dict(_deallocator_table(target, call, i) for call, i in likely_frees(target))
    if not frees:
        unnamed = "Name the function that frees it under [deallocators]"
        if not tables:
            return f"{unnamed}. {_INLINE}" if target.may_be_inline else f"{unnamed}."
        if not target.may_be_inline:
            return _with_toml(f"{unnamed}, and add this.", tables)
        tables[f'[structs."{target.record.tag or next(iter(target.typedefs), "")}"]'] = [
            'layout = "inline"'
        ]
    asserts = (
        "each allocator returns a new block of that size, and neither fills it with more than "
        "zeros (add `zeroes = true` if it does that) nor moves it"
    )
    if frees:
        asserts += ", and every block ends in one of these deallocators, which always frees it"
    return _with_toml(f"Add this to memshift.toml. It asserts that {asserts}.", tables | frees)


def _with_toml(sentence: str, tables: dict[str, list[str]]) -> str:
    lines = (line for head, keys in tables.items() for line in (head, *keys))
    return "\n".join([sentence, *lines])


def _sized_arguments(target: Target, call: Call) -> list[int]:
    return [
        i for i, a in enumerate(call.arguments) if a.type[0] == "i" and target.is_sized_by(a.nodes)
    ]


def is_allocator_like(target: Target, call: Call) -> bool:
    returns_raw = call.type[0] == "*" and not target.is_pointer(call.type)
    return returns_raw and bool(callee_name(call)) and _is_given_size(target, call)


def _is_given_size(target: Target, call: Call) -> bool:
    sizes = (call.arguments[index].nodes for index in _sized_arguments(target, call))
    return any(target.type in target.sizes.near(size) for size in sizes)


def _allocator_table(target: Target, call: Call) -> tuple[str, list[str]]:
    keys = [f"size = {_sized_arguments(target, call)[-1]}"]
    old = [index for index in range(len(call.arguments)) if _is_header(target, call, index)]
    keys += [f"resizes = {index}" for index in old[:1]]
    return f"[allocators.{callee_name(call)}]", keys


def _deallocator_table(target: Target, call: Call, index: int) -> tuple[str, list[str]]:
    sizes = [f"size = {each}" for each in _sized_arguments(target, call)[:1]]
    return f"[deallocators.{callee_name(call)}]", [f"block = {index}", *sizes]


def _is_header(target: Target, call: Call, index: int) -> bool:
    made = (v for node in call.arguments[index].nodes for v in target.program.made_by.get(node, ()))
    return any(v.operation == "cast" and any(map(target.is_typed, v.operands)) for v in made)


def likely_frees(target: Target) -> list[tuple[Call, int]]:
    """A guess, good only for advice: calls that are given a header and look like a free."""
    program = target.program
    sized = (
        (call, index)
        for call in program.all(Call)
        if _RELEASING.search(callee_name(call)) and _is_given_size(target, call)
        for index in range(len(call.arguments))
    )
    return [
        (call, index)
        for call, index in dict.fromkeys((*target.usage.given_to, *sized))
        if call.type[0] != "*" and call.arguments[index].type in ("*void", "*i1")
        if _RELEASING.search(callee_name(call)) and not program.roles.deallocator_at(call, index)
        if not program.rule_for(call.callee)
    ]


def mention_inline(target: Target) -> None:
    """Where callers free the object or supply its memory, the other layout may do."""
    hazards = target.usage.hazards
    placed = [h for h in hazards if h.code in ("made-by-arithmetic", "header-arithmetic")]
    for hazard in placed if target.suppliers and not target.inline else ():
        del hazards[hazard]
        hazards[hazard._replace(remedy=IN_BUFFER)] = None
    for hazard in [h for h in hazards if h.code == "freed-outside" and not h.remedy]:
        del hazards[hazard]
        remedy = f"Export a function that frees the object, and have callers use it. {_INLINE}"
        hazards[hazard._replace(remedy=remedy)] = None
