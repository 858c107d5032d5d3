"""What Windows's and macOS's heaps can do to a header, which would pass its array by."""

from collections.abc import Iterator

from memshift.flow.bodies import Body
from memshift.flow.roles import callee_name
from memshift.ir.ops import Call
from memshift.transforms.arrays.checks.registry import Solved, check
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.verdicts import Unproved, Verdict
from memshift.transforms.diagnostics import Diagnostic

# By how an allocator's name starts: the heap that lasts, and what frees all of another at once.
_HEAPS = {
    "Heap": ("GetProcessHeap", "HeapDestroy"),
    "malloc_zone_": ("malloc_default_zone", "malloc_destroy_zone"),
}


@check
def platform_heaps(target: Target, solved: Solved) -> Iterator[Verdict]:
    allocations = target.usage.allocations.items()
    calls = {each for call, allocation in allocations for each in (call, *allocation.role.inner)}
    for callee in {each.callee for each in calls if each.callee}:
        name = target.program.library_name(callee)
        for body, call in target.program.calls_to[callee] if name.startswith((*_HEAPS,)) else ():
            if call in calls and call.arguments[1:] and (message := _hazard(target, body, call)):
                yield Unproved(Diagnostic("custom-allocator", call.site, message))


def _hazard(target: Target, body: Body, call: Call) -> str:
    name = callee_name(call)
    lasting, destroyer = next(pair for start, pair in _HEAPS.items() if name.startswith(start))
    makers = map(body.definitions.get, body.sources(call.arguments[0]))
    lasts = all(isinstance(op, Call) and callee_name(op) == lasting for op in makers)
    if not lasts and target.tree.has_word(destroyer.encode()):
        return f"`{destroyer}` may free this header with its heap, and leave its array"
    if name == "HeapReAlloc" and body.constant(call.arguments[1]) != 0:
        return "the flags of `HeapReAlloc` would not apply to the array"
    return ""
