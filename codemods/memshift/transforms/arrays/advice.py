"""When a project's own allocator is what blocks a struct: the config that would settle it."""

import re
from collections.abc import Iterable

from memshift.core.sites import Site
from memshift.flow.bodies import Body
from memshift.flow.roles import callee_name
from memshift.flow.tokens import Fixed, Lost
from memshift.ir.ops import Call, Compare, Store
from memshift.ir.types import Integer, Pointer, is_untyped, target_of
from memshift.transforms.arrays.target import Target
from memshift.transforms.diagnostics import Diagnostic

_CONSEQUENCES = frozenset(
    {
        *("made-by-arithmetic", "made-from-buffer", "shared-allocation", "custom-allocator"),
        *("overlapping-cast", "header-arithmetic", "written-whole", "unknown-function"),
        *("member-overrun", "freed-outside", "never-allocated", "steps-back"),
        *("region-alignment", "counted-allocation"),
    }
)
_RELEASING = re.compile(
    r"(?i)free|release|dealloc|delete|destroy|dispose|recycle|(?-i:(?<![A-Za-z])(?:put|PUT)|Put)(?!(?-i:[a-z]))"
)
_MEASURING = re.compile(r"usable_size|malloc_size|_msize|sallocx")
IN_BUFFER = "Use `--layout inline`, which aligns the array inside the caller's buffer."
_INLINE = "With `--layout inline`, the array stays in the header's block and no free has to change."


def suspected_allocators(target: Target) -> list[tuple[Body, Call]]:
    """Calls that are given the struct's size and return an object, of functions with no role."""
    graph = target.graph
    return [
        (body, call)
        for body in target.index.bodies.get(target.type, ())
        for call in body.calls
        if call not in graph.allocations and callee_name(call)
        if isinstance(type_ := body.types[call.value], Pointer) and type_ is not target.pointer
        if not target.program.rule_for(call.callee) and _sized_arguments(target, body, call)
        if any(body.types[each] is target.pointer for each in body.copies([call.value]))
    ]


def measuring_wrappers(target: Target) -> list[tuple[Body, Call]]:
    """The allocations whose wrappers ask the heap how large the block is, to count it."""
    graph, usage = target.graph, target.usage
    blocked = {each.site for each in usage.blockers if each.code == "unknown-function"}
    exits = (each for each in graph.exits if each.site in blocked and _MEASURING.search(each.name))
    calls = {call for each in exits if each.frame for call in each.frame.ancestry()}
    return [(each.body, call) for call, each in usage.allocations.items() if call in calls]


def may_follow_from_allocator(target: Target) -> bool:
    return any(blocker.code in _CONSEQUENCES for blocker in target.usage.blockers)


def blame_allocators(target: Target, suspects: list[tuple[Body, Call]]) -> None:
    """Everything that was seen inside such an allocator follows from it, so it alone is named."""
    usage = target.usage
    usage.blockers = {each: None for each in usage.blockers if each.code not in _CONSEQUENCES}
    remedy = _remedy(target, suspects)
    for _, call in suspects:
        message = f"its memory comes from `{callee_name(call)}`, which is more than a wrapper"
        target.add(Diagnostic("custom-allocator", call.site, message, remedy))


def ask_for_deallocator(target: Target, site: Site, message: str) -> Diagnostic:
    return Diagnostic("custom-allocator", site, message, _remedy(target, []))


def ask_for_allocator(target: Target, body: Body, call: Call, message: str) -> Diagnostic:
    """A declared deallocator is told the size that was counted. Only an inline array needs none."""
    remedy = _remedy(target, [(body, call)]) if target.inline or likely_frees(target) else ""
    return Diagnostic("counted-allocation", call.site, message, remedy)


def _remedy(target: Target, allocations: list[tuple[Body, Call]]) -> str:
    tables = _fullest(_allocator_table(target, *each) for each in allocations)
    frees = _fullest(
        _deallocator_table(target, *each) for each in likely_frees(target) or sized_wrappers(target)
    )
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


def _fullest(tables: Iterable[tuple[str, list[str]]]) -> dict[str, list[str]]:
    """One table for each function. Not every call of it shows what each argument is."""
    found: dict[str, list[str]] = {}
    for head, keys in tables:
        found[head] = max(found.get(head, []), keys, key=len)
    return found


def _with_toml(sentence: str, tables: dict[str, list[str]]) -> str:
    lines = (line for head, keys in tables.items() for line in (head, *keys))
    return "\n".join([sentence, *lines])


def _sized_arguments(target: Target, body: Body, call: Call) -> list[int]:
    return [
        index
        for index, value in enumerate(call.arguments)
        if isinstance(body.types[value], Integer) and target.is_sized_by(body, [value])
    ]


def _allocator_table(target: Target, body: Body, call: Call) -> tuple[str, list[str]]:
    role = target.graph.allocations[call].role if call in target.graph.allocations else None
    sizes = _sized_arguments(target, body, call) or (list(role.size) if role else [0])
    old = (
        i
        for i, value in enumerate(call.arguments)
        if body.types[body.plain(value)] is target.pointer
    )
    keys = [f"size = {sizes[-1]}", *[f"resizes = {index}" for index in old][:1]]
    return f"[allocators.{callee_name(call)}]", keys


def _deallocator_table(target: Target, body: Body, call: Call, index: int) -> tuple[str, list[str]]:
    # A size that was stored in the object no longer shows what it measures.
    wide = [
        each
        for each, value in enumerate(call.arguments)
        if body.types[value] is Integer(target.program.pointer_size, False)
        if body.constant(value) is None
    ]
    found = _sized_arguments(target, body, call) or wide * (len(wide) == 1)
    sizes = [f"size = {each}" for each in found[:1]]
    return f"[deallocators.{callee_name(call)}]", [f"block = {index}", *sizes]


def sized_wrappers(target: Target) -> list[tuple[Body, Call, int]]:
    """The calls that tell a wrapper of `free` the struct's size, for other ends than to wipe it."""
    summaries = target.graph.summaries
    return [
        (body, call, index)
        for body in target.index.bodies.get(target.type, ())
        for call in body.calls
        for index in range(len(call.arguments))
        if (role := summaries.deallocator_at(call, index)) and not (role.declared or role.wipe)
        if _sized_arguments(target, body, call) and not summaries.allocator_at(body, call)
    ]


def likely_frees(target: Target) -> list[tuple[Body, Call, int]]:
    """A guess, good only for advice: calls that are given an object and look like a free."""
    graph, given, found = target.graph, [], []
    own = graph.tokens[Fixed(target.split, 0)] | graph.tokens.known(Lost(target.split))
    is_recycled = _is_recycled(target)
    for body, call in target.index.calls_named(_RELEASING):
        if isinstance(body.types[call.value], Pointer) or target.program.rule_for(call.callee):
            continue
        for index, value in enumerate(call.arguments):
            pointee = target_of(body.types[value])
            if not is_untyped(pointee) or graph.summaries.deallocator_at(call, index):
                continue
            is_given = any(
                graph.solver[frame.base + value] & own for frame in graph.frames_of[body]
            )
            source = body.plain(value)
            is_handed_on = source in body.function.parameters and _RELEASING.search(
                body.function.name
            )
            if is_handed_on and is_untyped(target_of(body.types[source])):
                is_given = False  # the callers of this function are the ones to name
            if not is_recycled and _only_keeps(target, call, index, set()):
                continue
            if is_given:
                given.append((body, call, index))
            elif _sized_arguments(target, body, call):
                found.append((body, call, index))
    sized = [each for each in given if _sized_arguments(target, *each[:2])]
    # A function that is told the size may only pass it on, with the object inside something else.
    passing = {body for body, _, _ in given}
    outer = [each for each in found if passing.isdisjoint(target.definitions(each[1]))]
    # What gets an object only among other things is often a callback that never sees one.
    typed = {call.callee for body, call, i in given if _is_typed(target, body, call.arguments[i])}
    return sized + outer or [each for each in given if not typed or each[1].callee in typed]


def _is_typed(target: Target, body: Body, value: int) -> bool:
    sources = body.sources(value, lambda each: body.types[each] is target.pointer)
    return any(body.types[each] is target.pointer for each in sources)


def _only_keeps(target: Target, call: Call, index: int, seen: set[Body]) -> bool:
    """As a container does, which is no deallocator unless the allocator is what empties it."""
    bodies = [body for body in target.definitions(call) if body not in seen]
    seen.update(bodies)
    keeps = []
    for body in bodies:
        block = body.copies(body.function.parameters[index : index + 1])
        for op in body.users_of(block):
            if isinstance(op, Call):
                passed = (at for at, each in enumerate(op.arguments) if each in block)
                keeps += [_only_keeps(target, op, at, seen) for at in passed]
            elif op.value not in block and not isinstance(op, Compare):
                keeps.append(isinstance(op, Store) and op.base not in block)
    return bool(keeps) and all(keeps)


def _is_recycled(target: Target) -> bool:
    """Whether an allocator is seen to hand out objects again."""
    graph = target.graph
    bodies = (each for _, call in suspected_allocators(target) for each in target.definitions(call))
    results = (frame.result for body in set(bodies) for frame in graph.frames_of[body])
    return any(graph.solver[node] & graph.tokens[Fixed(target.split, 0)] for node in results)


def mention_inline(target: Target) -> None:
    """Where callers free the object or supply its memory, the other layout may do."""
    blockers, target.usage.blockers = target.usage.blockers, {}
    for blocker in blockers:
        remedy = blocker.remedy
        if blocker.code in ("made-by-arithmetic", "header-arithmetic") and target.suppliers:
            remedy = remedy if target.inline else IN_BUFFER
        elif blocker.code == "freed-outside":
            remedy = f"Export a function that frees the object, and have callers use it. {_INLINE}"
        target.add(blocker._replace(remedy=remedy))
