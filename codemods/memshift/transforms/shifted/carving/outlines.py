"""The outlined functions that may be given a region, and so need their bodies."""

from collections.abc import Set

from memshift.flow.bodies import Body
from memshift.flow.program import Program
from memshift.ir.functions import Function
from memshift.ir.ops import FunctionAddress
from memshift.ir.types import Pointer, Struct


def outlines_given(program: Program, structs: Set[Struct]) -> list[Function]:
    """A guess, from who calls whom. One that it misses blocks, when a region gets there."""
    pointers = set(map(Pointer, structs))
    users = [body for body in program.bodies if pointers and not pointers.isdisjoint(body.types)]
    getters = [body.function.symbol for body in users if isinstance(body.function.result, Pointer)]
    users += (body for each in getters if each for body, _ in program.calls_to.get(each, ()))
    found: list[Body] = list(seen := dict.fromkeys(users))
    for body in found:
        given = (
            c for c in body.calls if any(isinstance(body.types[v], Pointer) for v in c.arguments)
        )
        taken = (op.symbol for op in body.function.ops if isinstance(op, FunctionAddress))
        for symbol in filter(None, (*(call.callee for call in given), *taken)):
            found += (fresh := [e for e in program.functions.get(symbol, ()) if e not in seen])
            seen |= dict.fromkeys(fresh)
    return [body.function for body in found if body.function.is_outline]
