"""Functions that only free, perhaps after a wipe."""

from memshift.flow.bodies import Body, same_address
from memshift.flow.program import Program
from memshift.flow.roles import Deallocator, Wipe
from memshift.flow.wrappers.common import LONGEST, KnownRoles, can_skip
from memshift.flow.wrappers.fill_loops import zeroing_loop
from memshift.ir.ops import (
    Call,
    Cast,
    Compare,
    Phi,
)
from memshift.ir.types import is_untyped, target_of


def deallocator(
    program: Program, roles: KnownRoles, body: Body, argument: int
) -> Deallocator | None:
    parameter = body.function.parameters[argument]
    if not is_untyped(target_of(body.types[parameter])) or len(body.function.ops) > LONGEST:
        return None
    block, frees, wipes = body.copies([parameter]), [], []
    if role := _wiping_loop(roles, body, argument):
        return role
    if not all(is_untyped(target_of(body.types[value])) for value in block):
        return None
    for op in body.users_of(block):
        if isinstance(op, (Cast, Phi, Compare)):
            continue
        if not isinstance(op, Call):
            return None
        for index in (i for i, each in enumerate(op.arguments) if each in block):
            if (role := roles.deallocator_at(op, index)) and not role.declared:
                frees.append((op, role))
                if role.wipe:
                    wipes.append(_wipe(body, op, role.wipe.length, role.wipe.byte))
            elif (fill := roles.byte_operation(op)) and fill.objects == (index,):
                byte = 0 if fill.byte is None else body.constant(op.arguments[fill.byte])
                wipes.append(_wipe(body, op, fill.length, byte))
            elif not (rule := program.rule_for(op.callee)) or rule.length or rule.keeps:
                return None
    if not frees or len(wipes) > 1 or None in wipes:
        return None
    always = not can_skip(body, 0, [call for call, role in frees if role.always], block)
    merged = (v for value in block for v in same_address(body.definitions.get(value)))
    always &= all(v in block or not v or body.constant(v) == 0 for v in merged)
    inner = tuple(leaf for call, role in frees for leaf in role.inner or (call,))
    return Deallocator(argument, always, inner, wipe=next(iter(wipes), None))


def _wiping_loop(roles: KnownRoles, body: Body, argument: int) -> Deallocator | None:
    parameter = body.function.parameters[argument]
    call = body.calls[0] if len(body.calls) == 1 else None
    inner = roles.deallocator_at(call, 0) if call else None
    if not call or inner != Deallocator(0) or body.plain(call.arguments[0]) != parameter:
        return None
    loop, always = zeroing_loop(body, call), not can_skip(body, 0, [call], {parameter})
    return Deallocator(argument, always, (call,), wipe=Wipe(loop.length, 0)) if loop else None


def _wipe(body: Body, call: Call, length: int, byte: int | None) -> Wipe | None:
    """A twin gives the wrapper a shorter length, so that may serve nothing else."""
    parameter = body.plain(call.arguments[length])
    index, copies = body.parameter_index(parameter), body.copies([parameter])
    for op in body.users_of(copies):
        is_test = isinstance(op, Compare) and body.constant(op.right) == 0
        if not (op is call or is_test or isinstance(op, (Cast, Phi))):
            return None
    return None if index is None or byte is None else Wipe(index, byte)
