"""Who frees an object that the project hands to outside code."""

from memshift.analysis.arrays.header_uses import HeaderUses
from memshift.analysis.arrays.target import Target
from memshift.analysis.graph import function_of, is_shared
from memshift.analysis.roles import LIBRARY_FREES
from memshift.analysis.walk import Walk, flood
from memshift.facts import Call, Value, plain_name


def check_ownership(target: Target, uses: HeaderUses) -> None:
    program = target.program
    makers = [name for call in target.usage.allocations for name in _handed_out_by(target, call)]
    _check_replaceable_frees(target)
    if not makers:
        return
    typed = [node for node in program.types if node[0] == "p" and _reaches_header(target, node)]
    if any(function_of(node) in target.exports and _frees(target, node) for node in typed):
        return
    target.needs.uses("free", "hint")
    untyped = [
        node
        for node, type_ in program.types.items()
        if node[0] == "p" and (type_ == "*void" or type_ == program.type_of("r:" + makers[0]))
        if function_of(node) in target.exports and _frees(target, node)
    ]
    uses.trace_from_outside(untyped)
    if not untyped:
        name = plain_name(makers[0])
        message = f"`{name}` is exported, and no exported function frees what it hands out"
        target.block("freed-outside", program.functions[makers[0]][0].site, message)


def _reaches_header(target: Target, parameter: str) -> bool:
    type_ = target.program.type_of(parameter)
    return target.is_pointer(type_) or target.is_pointer(type_[1:])


def _handed_out_by(target: Target, allocation: Call) -> list[str]:
    """The exported functions that return a new object which the project does not hold on to."""
    program = target.program
    role = program.roles.allocator_at(allocation)
    if role and role.keeps and any(map(is_shared, _kept_in(target, role.inner))):
        return []
    walk: Walk[None] = Walk(program, target.needs, forward=True, weight="hint")
    walk.start(program.block_of(allocation), None, None)
    found: list[str] = []
    for step in walk:
        node = step.node
        if node[0] == "*":
            sources = flood(program, target.needs, (node[1:],), forward=False)
            outputs = [function_of(source) for source in sources if source[0] == "p"]
            found += [name for name in outputs if name in target.exports]
        elif is_shared(node):
            if not found:
                return []
        elif node[0] == "r" and step.entry is None and function_of(node) in target.exports:
            found.append(function_of(node))
        else:
            walk.spread(step, None)
            for use in program.used_in.get(node, ()):
                if use.operation == "cast" or (
                    use.operation == "member" and use.constant == 0 and use.type[1] == "{"
                ):
                    walk.go(step, use.node, None, None)
    return found


def _kept_in(target: Target, inner: tuple[Call, ...]) -> list[str]:
    program = target.program
    block = program.local_closure(call.node for call in inner)
    return [edge.target for node in block for edge in program.edges_from.get(node, ())]


def _frees(target: Target, parameter: str) -> bool:
    program = target.program
    starts = program.local_closure([parameter])
    if target.is_pointer(program.type_of(parameter)[1:]):
        starts = {"*" + node for node in starts}
    return any(
        program.library_name(callee) in LIBRARY_FREES or program.roles.deallocator(callee, index)
        for node in flood(program, target.needs, sorted(starts), forward=True)
        for call, index in program.passed_to.get(node, ())
        for callee in program.callees(call)
    )


def _check_replaceable_frees(target: Target) -> None:
    """`free` in a global hook is no use if an embedder can put another function there."""
    program = target.program
    for stored in target.usage.untyped_frees:
        if not isinstance(stored, Value):
            continue
        hooks = [n for n in flood(program, target.needs, (stored.node,), True) if n[0] == "g"]
        for node in flood(program, target.needs, hooks, forward=False):
            if target.exports.can_set(node):
                name = plain_name(function_of(node) if node[0] == "p" else node.split(":")[1])
                message = f"outside code can replace this deallocator, through `{name}`"
                target.block("custom-allocator", stored.site, message)
