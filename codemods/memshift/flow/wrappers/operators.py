"""Wrappers of C++'s `operator new` and `operator delete`. They are treated as declared."""

from memshift.flow.bodies import Body
from memshift.flow.program import Program
from memshift.flow.roles import Allocator, Deallocator
from memshift.flow.wrappers.common import KnownRoles, can_skip
from memshift.ir.ops import Cast, Compare, Copy, Global, Local, Op, Phi, Return, Store
from memshift.ir.types import VOID, Integer, element_of, is_byte, is_untyped, target_of

_PASSING = (Cast, Compare, Phi, Return)


def new_allocator(program: Program, roles: KnownRoles, body: Body) -> Allocator | None:
    """The IR has no size for `new`, nor says if it zeroes. So there may be only one number."""
    function = body.function
    rooms = [op for op in function.ops if isinstance(op, Local) and op.name == "operator new"]
    sizes = [i for i, v in enumerate(function.parameters) if isinstance(body.types[v], Integer)]
    if len(rooms) != 1 or len(sizes) != 1 or any(function.constants.values()):
        return None
    others = (op for op in function.ops if not isinstance(op, (*_PASSING, Global)))
    if not all(op in rooms or _initializes(op) for op in others):
        return None
    block = body.copies([rooms[0].value])
    sources = {each for returned in body.returned for each in body.sources(returned)}
    is_raw = is_untyped(element_of(rooms[0].type)) and is_untyped(target_of(function.result))
    if not (is_raw and sources and sources <= block):
        return None
    return Allocator((sizes[0],), zeroes=True, keeps=True, declared=True)


def _initializes(op: Op) -> bool:
    """What `new char[n]()` is lowered to."""
    return (isinstance(op, Store) and is_byte(op.type)) or (isinstance(op, Copy) and not op.source)


def delete_deallocator(program: Program, roles: KnownRoles, body: Body) -> Deallocator | None:
    function, name = body.function, program.library_name
    calls = [call for call in body.calls if name(call.callee).startswith("operator delete")]
    if len(calls) != 1 or len(body.calls) > 1 or function.result is not VOID:
        return None
    block = body.plain(calls[0].arguments[0])
    index, copies = body.parameter_index(block), body.copies([block])
    if index is None or not is_untyped(target_of(body.types[block])):
        return None
    is_sized = any(isinstance(body.types[each], Integer) for each in function.parameters)
    users = (op for each in copies for op in body.users.get(each, ()) if op not in calls)
    if (
        is_sized
        or not all(isinstance(op, _PASSING) for op in users)
        or can_skip(body, 0, calls, copies)
    ):
        return None
    return Deallocator(index, declared=True)
