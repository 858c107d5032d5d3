"""Code that takes from a declared allocator's free list, or adds to it, without calling it."""

from collections.abc import Iterator

from memshift.flow.bodies import Body
from memshift.flow.tokens import Fixed
from memshift.ir.ops import Global, Load, Member, Shift, Store
from memshift.ir.types import VOID_POINTER
from memshift.transforms.arrays.checks.declared_frees import declared_allocations
from memshift.transforms.arrays.checks.registry import Solved, check
from memshift.transforms.arrays.frames import is_in_declared_allocator
from memshift.transforms.arrays.index import Slot, slot_of
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.verdicts import Unproved, Verdict
from memshift.transforms.diagnostics import Diagnostic

_REMEDY = "Call the declared function here too."


@check
def fast_paths(target: Target, solved: Solved) -> Iterator[Verdict]:
    graph, own = target.graph, target.graph.tokens[Fixed(target.split, 0)]
    lists = {
        slot
        for body in {b for call in declared_allocations(target) for b in target.definitions(call)}
        for op in map(body.definitions.get, (s for v in body.returned for s in body.sources(v)))
        if isinstance(op, Load) and (slot := _list_of(body, op))
    }
    for view in solved.views.get(target.type, ()) if lists else ():
        if view.frame and not is_in_declared_allocator(target, view.frame):
            body = view.frame.body
            loads = map(body.definitions.get, body.sources(view.source.node - view.frame.base))
            if any(isinstance(op, Load) and _list_of(body, op) in lists for op in loads):
                message = "a header is taken from the allocator's free list, and has no array"
                yield Unproved(Diagnostic("custom-allocator", view.site, message, _REMEDY))
    for body in target.index.bodies.get(target.type, ()) if lists and not target.inline else ():
        for op in (op for op in body.function.ops if isinstance(op, Store)):
            frames = graph.frames_of.get(body, ()) if _list_of(body, op) in lists else ()
            if any(
                graph.solver[f.base + op.source] & own and not is_in_declared_allocator(target, f)
                for f in frames
            ):
                message = "a header is put on the allocator's free list, and its array would leak"
                yield Unproved(Diagnostic("custom-allocator", op.site, message, _REMEDY))


def _list_of(body: Body, access: Load | Store) -> Slot | None:
    """The field or variable that holds an untyped pointer, or the array that does."""
    type_ = access.type if isinstance(access, Store) else body.types[access.value]
    op = body.definitions.get(body.plain(access.base))
    if type_ is not VOID_POINTER or access.field or not isinstance(op, Shift):
        return slot_of(body, access) if type_ is VOID_POINTER else None
    array = body.definitions.get(body.plain(op.base))
    if isinstance(array, Global):
        return array.symbol
    return slot_of(body, array) if isinstance(array, (Load, Member)) else None
