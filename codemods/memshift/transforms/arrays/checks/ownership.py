"""Who frees an object that the project hands to outside code."""

from collections.abc import Iterator

from memshift.flow.bodies import Body
from memshift.flow.graph import Exit
from memshift.flow.origins import origins
from memshift.flow.roles import LIBRARY_FREES
from memshift.flow.tokens import Allocation, Mark
from memshift.flow.tokens import Target as CallTarget
from memshift.flow.uses import Release
from memshift.ir.ops import Call, Global, Load, Store, Value
from memshift.ir.types import VOID, VOID_POINTER, Code
from memshift.transforms.arrays.checks.registry import Solved, check
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.verdicts import Unproved, UntypedFree, Verdict
from memshift.transforms.diagnostics import Diagnostic

_DESTRUCTOR = Code(VOID, (VOID_POINTER,), False)


@check
def handed_out(target: Target, solved: Solved) -> Iterator[Verdict]:
    solver = target.graph.solver
    for exit_ in () if target.inline else target.usage.exits:
        bits = solver[exit_.value.node]
        allocations = [each for each in target.usage.allocations.values() if bits & each.start]
        if exit_.way == "variable" and target.program.is_library_variable(exit_.name):
            message = f"it is stored in `{exit_.name}`, a variable of a library that may free it"
            yield Unproved(Diagnostic("freed-outside", exit_.site, message))
        elif not all(_is_freed_here(target, solved, exit_, each) for each in allocations):
            message = (
                f"`{exit_.name}` is exported, and no exported function frees what it hands out"
            )
            if exit_.way == "callback":
                message = f"`{exit_.name}` hands it to outside code, and "
                message += "it does not come back to be freed"
            yield Unproved(Diagnostic("freed-outside", exit_.site, message))


@check
def user_data(target: Target, solved: Solved) -> Iterator[Verdict]:
    """A library that is not described may free what the project never does."""
    solver, handles = target.graph.solver, [] if target.inline else target.usage.handles
    destructors = list(_library_destructors(target)) if handles else []
    for exit_, function in destructors:
        if function.site and target.program.library_name(function.symbol) in LIBRARY_FREES:
            yield UntypedFree(function.site, function.symbol, is_stored=True)
        elif any(each.call is exit_.call for each in handles):
            message = f"`{function.symbol.name}` may be called to free the user data"
            yield Unproved(Diagnostic("freed-outside", exit_.site, message))
    for exit_ in handles:
        if any(each.call is exit_.call for each, _ in destructors):
            continue
        given = (a for a in target.usage.allocations.values() if solver[exit_.value.node] & a.start)
        if exit_.way != "lent" and not all(
            any(solver[use.node] & each.start for use in solved.releases) for each in given
        ):
            message = f"`{exit_.name}` is given it as user data, and the project never frees it"
            yield Unproved(Diagnostic("freed-outside", exit_.site, message))


def _library_destructors(target: Target) -> Iterator[tuple[Exit, CallTarget]]:
    """The functions of a library that take one `void *`, and that are handed to outside code."""
    graph = target.graph
    for exit_ in graph.exits:
        for token in graph.tokens.among(graph.solver[exit_.value.node], CallTarget):
            if isinstance(token, CallTarget) and token.site and token.type is _DESTRUCTOR:
                yield exit_, token


def _is_freed_here(target: Target, solved: Solved, exit_: Exit, allocation: Allocation) -> bool:
    graph = target.graph
    frees = [use for use in solved.releases if graph.solver[use.node] & allocation.start]
    if any(graph.solver[use.node] & graph.tokens[Mark.UNTRACKED] for use in frees):
        return True  # it can come back from outside to a free
    if allocation.role.keeps or _is_stored(target, allocation.body, allocation.call.value):
        return bool(frees) or _is_getter(exit_)
    if exit_.through == "*" or _is_fresh(target, exit_, allocation):
        return False
    stored = (use for use in frees if use.frame and _is_loaded(target, use))
    return any(True for _ in stored) or _is_getter(exit_)


def _is_fresh(target: Target, exit_: Exit, allocation: Allocation) -> bool:
    frame = exit_.frame
    if frame is None or exit_.value.node != frame.result:
        return False
    found = (o for v in frame.body.returned for o in origins(target.graph, frame, frame.base + v))
    return any(op is allocation.call for _, _, op in found)


def _is_loaded(target: Target, use: Release) -> bool:
    found = (
        origins(target.graph, use.invocation.frame, use.node) if use.invocation.is_written else ()
    )
    return any(isinstance(op, Load) for _, _, op in found)


def _is_getter(exit_: Exit) -> bool:
    """Whether it returns what a variable with static storage goes on holding."""
    body = exit_.frame.body if exit_.frame else None
    if body is None or exit_.through:
        return exit_.way == "variable"
    for value in (each for returned in body.returned for each in body.sources(returned)):
        users = (op for each in body.copies([value]) for op in body.users.get(each, ()))
        op = body.definitions.get(value)
        places = [each for each in (op, *users) if isinstance(each, (Load, Store))]
        if not any(isinstance(body.definitions.get(each.base), Global) for each in places):
            return False
    return True


def _is_stored(target: Target, body: Body, value: Value, depth: int = 2) -> bool:
    """Whether the function that allocates it also keeps it, other than in an out-parameter."""
    copies = body.copies([value])
    for op in (op for each in copies for op in body.users.get(each, ())):
        if isinstance(op, Store) and op.source in copies and op.base not in copies:
            is_output = not op.field and body.plain(op.base) in body.function.parameters
            if not is_output:
                return True
        elif isinstance(op, Call) and depth:
            for callee in target.definitions(op):
                pairs = zip(callee.function.parameters, op.arguments, strict=False)
                if any(a in copies and _is_stored(target, callee, p, depth - 1) for p, a in pairs):
                    return True
    return False


@check
def replaceable_frees(target: Target, solved: Solved) -> Iterator[Verdict]:
    """`free` in a hook is no use if an embedder can put another function there."""
    graph = target.graph
    stored = {free.site for free in target.usage.untyped_frees if free.is_stored}
    for use in solved.releases if stored else ():
        frame, call, site = use.invocation.frame, use.invocation.call, use.invocation.address
        pointer = graph.solver[frame.base + call.pointer] if call.pointer else 0
        if site and site in stored and pointer & graph.tokens[Mark.OUTSIDE]:
            message = "outside code can replace this deallocator"
            message += f", through `{call.pointer_name}`" if call.pointer_name else ""
            yield Unproved(Diagnostic("custom-allocator", site, message))
