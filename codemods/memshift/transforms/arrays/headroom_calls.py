"""The calls in a counting allocator that can give each block room which it does not count."""

from memshift.flow.bodies import Body
from memshift.flow.linear import CONSTANT
from memshift.flow.roles import Allocator, callee_name
from memshift.ir.ops import Call
from memshift.transforms.arrays.target import Target

HEADROOM = 32
"""What a counting wrapper adds to each block, so that a header fits where an old size did."""
_SIZES = {"malloc": 0, "calloc": 1, "realloc": 1}


def headroom_calls(target: Target, role: Allocator) -> tuple[tuple[Call, int | None], ...]:
    """Each with the argument that is its size, or None if that has headroom already."""
    if role.prefixed or not (role.keeps and role.counts) or role.declared or target.inline:
        return role.prefixed
    found: list[tuple[Call, int | None]] = []
    for call in (each for each in dict.fromkeys(role.inner) if not target.definitions(each)):
        name = target.program.library_name(call.callee)
        if name not in _SIZES or not call.callee or call.site.in_macro:
            return ()
        body = next(b for b, each in target.program.calls_to[call.callee] if each is call)
        size = body.definitions.get(call.arguments[_SIZES[name]])
        if isinstance(size, Call) and callee_name(size) == "memshift_sum":
            found.append((call, None))
        elif _can_ask_for_more(target, body, call, name):
            found.append((call, _SIZES[name]))
        else:
            return ()
    return tuple(found)


def _can_ask_for_more(target: Target, body: Body, call: Call, name: str) -> bool:
    if name == "calloc":
        return body.constant(call.arguments[0]) == 1
    linear = target.bounds.linear(body)
    is_positive = {**{v: -n for v, n in linear.of(call.arguments[-1]).items()}, CONSTANT: 1}
    return name == "malloc" or is_positive in linear.facts(call.block)  # `realloc(p, 0)` frees
