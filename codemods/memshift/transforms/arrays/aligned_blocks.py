"""Objects that the program aligns itself."""

from collections.abc import Iterator
from typing import NamedTuple

from memshift.flow.roles import Allocator
from memshift.ir.ops import Call
from memshift.transforms.arrays.target import Target

_LARGEST = 4096


class Parameter(NamedTuple):
    place: int


def required_multiples(
    target: Target, call: Call, role: Allocator
) -> Iterator[int | Parameter | None]:
    """What a caller has to round the size to, for `aligned_alloc`. None is an unknown value."""
    name = target.program.library_name(call.callee)
    if name == "aligned_alloc" and not target.definitions(call):
        yield Parameter(0)
    for body in () if role.declared else target.definitions(call):
        for inner in (each for each in body.calls if each in role.inner and each is not call):
            own = target.graph.summaries.allocator_at(body, inner)
            sizes = (body.plain(inner.arguments[index]) for index in (own.size if own else ()))
            if own is None or not set(sizes) <= set(body.function.parameters):
                continue
            for each in required_multiples(target, inner, own):
                if role.observes and sum(other in role.inner for other in body.calls) > 1:
                    yield None  # a rounded size would be counted on the other way too
                elif isinstance(each, Parameter):
                    given = inner.arguments[each.place]
                    place = body.parameter_index(body.plain(given))
                    yield body.constant(given) if place is None else Parameter(place)
                else:
                    yield each


def wraps_aligned(target: Target, role: Allocator) -> bool:
    inner = (target.graph.summaries.allocator(call.callee) for call in role.inner if call.callee)
    return any(each and each.alignment is not None for each in inner)


def inherited_alignment(target: Target) -> int:
    """What the array had from an aligned block, behind a header that is padded to pass that on."""
    offset, found = target.record.fields[-1].offset, 1
    for call, each in target.usage.allocations.items():
        if each.role.alignment is not None:
            found = max(found, each.body.constant(call.arguments[each.role.alignment]) or _LARGEST)
        if wraps_aligned(target, each.role):
            found = _LARGEST
    return min(found, offset & -offset, _LARGEST)
