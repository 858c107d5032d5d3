"""Whether each allocator that a struct uses can be given a twin."""

from collections.abc import Iterator

from memshift.core.sites import Site
from memshift.flow.graph import Frame
from memshift.flow.origins import origins
from memshift.flow.roles import callee_name
from memshift.flow.tokens import Allocation, Fixed, Lost, Mark
from memshift.flow.tokens import Target as CallTarget
from memshift.ir.ops import Call, Load, Math, Op, Shift
from memshift.ir.types import VOID_POINTER
from memshift.transforms.arrays.advice import ask_for_allocator, ask_for_deallocator, likely_frees
from memshift.transforms.arrays.checks.registry import Solved, check
from memshift.transforms.arrays.checks.resizes import check_resize, least_size
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.uses.pointers import is_always_object
from memshift.transforms.arrays.verdicts import Unproved, Verdict
from memshift.transforms.diagnostics import Diagnostic


def is_replaceable(target: Target, solved: Solved, allocation: Allocation) -> bool:
    """Whether a hook on its way can hold a function from outside, or one that is no allocator."""
    graph, role = target.graph, allocation.role
    for call in () if role.declared else (allocation.call, *role.inner):
        for each in solved.invocations.get(call, ()) if not call.callee else ():
            own = graph.summaries.allocator_at(each.frame.body, call) or role
            bits = graph.solver[each.frame.base + call.pointer]
            callees = (
                t.symbol for t in graph.tokens.among(bits, CallTarget) if isinstance(t, CallTarget)
            )
            roles = [graph.summaries.allocator(callee) for callee in callees]
            if not own.declared and (
                bits & graph.tokens[Mark.OUTSIDE]
                or any(not r or r.shape != own.shape for r in roles)
            ):
                return True
    return False


@check
def twins_are_possible(target: Target, solved: Solved) -> Iterator[Verdict]:
    for call, allocation in target.usage.allocations.items():
        name, role = callee_name(call), allocation.role
        if not target.is_visible_at(call.site):
            message = "it is allocated where the struct's definition is not visible"
            yield Diagnostic("unsupported-use", call.site, message)
        if not target.signature_of(call) and not target.is_libc(call):
            yield Diagnostic(
                "custom-allocator", call.site, f"`{name}` has no fixed list of parameters"
            )
        for index in {role.resizes, role.copies} - {None}:
            if not _is_object_or_null(target, allocation, call.arguments[index or 0]):
                message = f"`{name}` turns other bytes into a header here"
                yield Unproved(Diagnostic("made-from-buffer", call.site, message))
        if role.resizes is not None and not target.is_libc(call):
            yield from check_resize(target, allocation)
        if target.inline and (role.stores is not None or role.unvouched):
            message = f"`{name}` cannot be given the larger size that an inline array needs"
            yield Diagnostic("counted-allocation", call.site, message)
        elif role.stores is not None and (role.observes or role.keeps or role.fill is not None):
            message = f"`{name}` does more with the block than store it through its argument"
            yield Diagnostic("custom-allocator", call.site, message)
        elif role.keeps and role.counts and not role.declared and _may_grow(target, allocation):
            # A header that the allocator holds on to cannot be counted as one size and be another.
            message = f"`{name}` records each object's size, and a small object would grow"
            yield ask_for_allocator(target, allocation.body, call, message)


def _is_object_or_null(target: Target, allocation: Allocation, value: int) -> bool:
    graph, body = target.graph, allocation.body
    frames = graph.frames_of[body]
    if not body.sources(value) or is_always_object(target, frames[0], value):
        return True
    own = graph.tokens[graph.token_for(target.type)] | graph.tokens[Mark.UNTRACKED]
    for each in target.usage.allocations.values():
        own |= each.anywhere | each.raw
    return not any(graph.solver[frame.base + value] & ~own for frame in frames)


def _may_grow(target: Target, allocation: Allocation) -> bool:
    return least_size(target, allocation) < target.new_size


def may_grow(target: Target) -> bool:
    """Whether some object may be smaller than the new header."""
    return any(_may_grow(target, each) for each in target.usage.allocations.values())


@check
def declared_frees(target: Target, solved: Solved) -> Iterator[Verdict]:
    usage = target.usage
    declared = [
        call
        for call, each in usage.allocations.items()
        if each.role.declared or _wraps_declared(target, each)
    ]
    for body, call, _ in likely_frees(target) if declared else ():
        if target.is_sized_by(body, call.arguments) and not _calls_declared_free(target, call):
            message = f"`{callee_name(call)}` is given its size, and is not a known deallocator"
            yield ask_for_deallocator(target, call.site, message)
    frees = (usage.typed_frees, usage.untyped_frees, usage.declared_frees, usage.hooked_frees)
    if declared and not (target.inline or any(frees)):
        message = f"nothing frees what `{callee_name(declared[0])}` gives, so each array would leak"
        yield ask_for_deallocator(target, declared[0].site, message)
    for site in _frees_of_prefixes(target, solved, declared):
        message = f"this frees a block that starts before what `{callee_name(declared[0])}` gives"
        yield ask_for_deallocator(target, site, message)
    for site in () if usage.declared_frees or usage.hooked_frees else _prefixes(target, declared):
        message = (
            f"this looks in front of what `{callee_name(declared[0])}` gives, as its free would"
        )
        yield ask_for_deallocator(target, site, message)
    # An inline object is in no table, so nothing could correct the size that it is freed with.
    for body, call, role in usage.declared_frees.values() if target.inline else ():
        size = [] if role.size is None else [call.arguments[role.size]]
        is_stored = any(isinstance(body.definitions.get(body.plain(each)), Load) for each in size)
        if is_stored or target.is_sized_by(body, size):
            message = f"`{callee_name(call)}` is given the old size of an object of unknown type"
            yield Diagnostic("counted-allocation", call.site, message)


def _calls_declared_free(target: Target, call: Call) -> bool:
    """Its twin corrects the size, wherever that came from."""
    inner = (each for callee in target.definitions(call) for each in callee.calls)
    return not target.inline and any(each in target.usage.declared_frees for each in inner)


def _frees_of_prefixes(target: Target, solved: Solved, calls: list[Call]) -> Iterator[Site]:
    """The array is found by its header's address, and such a free is given another."""
    graph = target.graph
    starts = sum(target.usage.allocations[call].start for call in calls)
    objects = graph.tokens[Fixed(target.split, 0)] | graph.tokens.known(Lost(target.split))
    for use in solved.releases if starts and not target.inline else ():
        if use.invocation.is_written and graph.solver[use.node] & starts << 1:
            for frame, _, op in origins(graph, use.invocation.frame, use.node):
                moved = _moved_back(frame, op)
                bits = graph.solver[frame.base + frame.body.plain(moved)] if moved else 0
                if bits & starts and bits & objects:
                    yield use.site


def _prefixes(target: Target, calls: list[Call]) -> Iterator[Site]:
    """Where a function steps back from an object that it is given untyped."""
    graph, usage = target.graph, target.usage
    is_named = any(
        callee_name(call) in graph.summaries.declared_names for call in usage.typed_frees
    )
    if target.inline or is_named or not calls:
        return
    starts = sum(usage.allocations[call].start for call in calls)
    objects = graph.tokens[Fixed(target.split, 0)] | graph.tokens.known(Lost(target.split))
    for frame in graph.frames:
        for value in frame.body.function.parameters:
            bits = graph.solver[frame.base + value]
            if bits & starts and bits & objects and frame.body.types[value] is VOID_POINTER:
                copies = frame.body.copies([value])
                users = (op for each in copies for op in frame.body.users.get(each, ()))
                yield from (
                    op.site
                    for op in users
                    if isinstance(op, (Shift, Math)) and _moved_back(frame, op) in copies
                )


def _moved_back(frame: Frame, op: Op | None) -> int | None:
    if isinstance(op, Shift) and op.stride * (frame.body.constant(op.amount) or 1) < 0:
        return op.base
    return op.left if isinstance(op, Math) and op.operator in "-&" else None


def _wraps_declared(target: Target, allocation: Allocation) -> bool:
    names = target.graph.summaries.declared_names
    return any(callee_name(call) in names for call in allocation.role.inner)
