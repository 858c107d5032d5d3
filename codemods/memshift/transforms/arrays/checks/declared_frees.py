"""What a declared allocator gives has to go back through a deallocator that is declared too."""

from collections.abc import Container, Iterator

from memshift.flow.bodies import Body
from memshift.flow.graph import Frame
from memshift.flow.origins import origins
from memshift.flow.roles import callee_name
from memshift.flow.tokens import Fixed, Lost
from memshift.ir.ops import Call, Load, Math, Op, Shift, Value
from memshift.ir.types import VOID_POINTER, Pointer, Type
from memshift.transforms.arrays.advice import ask_for_deallocator, likely_frees
from memshift.transforms.arrays.checks.registry import Solved, check
from memshift.transforms.arrays.frames import is_in_declared_allocator
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.verdicts import Unproved, Verdict
from memshift.transforms.diagnostics import Diagnostic


def declared_allocations(target: Target) -> list[Call]:
    names = target.graph.summaries.declared_names
    return [
        call
        for call, each in target.usage.allocations.items()
        if each.role.declared or any(callee_name(inner) in names for inner in each.role.inner)
    ]


@check
def undeclared_frees(target: Target, solved: Solved) -> Iterator[Verdict]:
    usage, declared = target.usage, declared_allocations(target)
    for body, call, _ in likely_frees(target) if declared else ():
        if target.is_sized_by(body, call.arguments) and not _calls_declared_free(target, call):
            message = f"`{callee_name(call)}` is given its size, and is not a known deallocator"
            yield ask_for_deallocator(target, call.site, message)
    frees = (usage.typed_frees, usage.untyped_frees, usage.declared_frees, usage.hooked_frees)
    if declared and not (target.inline or any(frees)):
        message = f"nothing frees what `{callee_name(declared[0])}` gives, so each array would leak"
        yield ask_for_deallocator(target, declared[0].site, message)


def _calls_declared_free(target: Target, call: Call) -> bool:
    """Its twin corrects the size, wherever that came from."""
    inner = (each for callee in target.definitions(call) for each in callee.calls)
    return not target.inline and any(each in target.usage.declared_frees for each in inner)


@check
def prefixes(target: Target, solved: Solved) -> Iterator[Verdict]:
    """The array is found by its header's address, and a free of the prefix is given another."""
    graph, usage, declared = target.graph, target.usage, declared_allocations(target)
    if target.inline or not declared:
        return
    starts = sum(usage.allocations[call].start for call in declared)
    objects = graph.tokens[Fixed(target.split, 0)] | graph.tokens.known(Lost(target.split))
    given = f"what `{callee_name(declared[0])}` gives"

    def is_object(frame: Frame, value: Value | None) -> bool:
        bits = graph.solver[frame.base + frame.body.plain(value)] if value else 0
        return bool(bits & starts and bits & objects)

    for use in solved.releases:
        if use.invocation.is_written and graph.solver[use.node] & starts << 1:
            found = origins(graph, use.invocation.frame, use.node)
            if any(is_object(frame, _moved_back(frame, op)) for frame, _, op in found):
                message = f"this frees a block that starts before {given}"
                yield ask_for_deallocator(target, use.site, message)
    for frame in () if _has_declared_free(target) else graph.frames:
        for value in frame.body.function.parameters:
            if frame.body.types[value] is VOID_POINTER and is_object(frame, value):
                for op in _steps_back(frame, value):
                    message = f"this looks in front of {given}, as its free would"
                    yield ask_for_deallocator(target, op.site, message)


@check
def prefixes_freed_in_bulk(target: Target, solved: Solved) -> Iterator[Verdict]:
    """As when a context is closed, with no call of the deallocator for what is left in it."""
    graph = target.graph
    own = graph.tokens[Fixed(target.split, 0)]
    prefixes = {Pointer(t) for t, node in graph.linked_prefixes.items() if graph.solver[node] & own}
    for each in graph.invocations if prefixes and not target.inline else ():
        body, call = each.frame.body, each.call
        freed = (v for i, v in enumerate(call.arguments) if graph.summaries.deallocator_at(call, i))
        is_prefix = any(_is_cast_from(body, value, prefixes) for value in freed)
        if is_prefix and not is_in_declared_allocator(target, each.frame):
            message = "this frees a block by its prefix, and not through the declared deallocator"
            remedy = "Have it call the deallocator, so that the array is freed too."
            yield Unproved(Diagnostic("custom-allocator", call.site, message, remedy))


def _is_cast_from(body: Body, value: Value, types: Container[Type]) -> bool:
    """The step from a prefix to its block has the prefix's type too."""
    sources = body.sources(value, lambda each: body.types[each] in types)
    return any(
        body.types[e] in types and not isinstance(body.definitions.get(e), Shift) for e in sources
    )


def _has_declared_free(target: Target) -> bool:
    usage, names = target.usage, target.graph.summaries.declared_names
    is_named = any(callee_name(call) in names for call in usage.typed_frees)
    return is_named or bool(usage.declared_frees or usage.hooked_frees)


def _steps_back(frame: Frame, pointer: Value) -> Iterator[Shift | Math]:
    copies = frame.body.copies([pointer])
    for op in (op for each in copies for op in frame.body.users.get(each, ())):
        if isinstance(op, (Shift, Math)) and _moved_back(frame, op) in copies:
            yield op


def _moved_back(frame: Frame, op: Op | None) -> Value | None:
    if isinstance(op, Shift) and op.stride * (frame.body.constant(op.amount) or 1) < 0:
        return op.base
    return op.left if isinstance(op, Math) and op.operator in "-&" else None


@check
def sizes_of_inline_frees(target: Target, solved: Solved) -> Iterator[Verdict]:
    """An inline object is in no table, so nothing could correct the size that it is freed with."""
    for body, call, role in target.usage.declared_frees.values() if target.inline else ():
        size = [] if role.size is None else [call.arguments[role.size]]
        if target.is_sized_by(body, size) or any(_is_stored(target, body, each) for each in size):
            message = f"`{callee_name(call)}` is given the old size of an object of unknown type"
            yield Diagnostic("counted-allocation", call.site, message)


def _is_stored(target: Target, body: Body, size: Value) -> bool:
    """Whether a size comes out of memory, here or in a caller, so that it may measure anything."""
    graph = target.graph
    return any(
        isinstance(op, Load)
        for frame in graph.frames_of[body]
        for _, _, op in origins(graph, frame, frame.base + size)
    )
