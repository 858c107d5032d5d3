"""The functions that only look at what they are given, as those in an assertion do."""

from collections import defaultdict
from collections.abc import Iterable

from memshift.ir import ops
from memshift.ir.functions import Function, Reading
from memshift.ir.types import Floating, Integer
from memshift.project.function_rules import FunctionRule, shipped_rules


def borrowers(readings: Iterable[Reading], pointer_size: int) -> set[bytes]:
    """By name. None of them stores a pointer, frees one or hands one to unknown code."""
    found = {
        name
        for name, rule in shipped_rules().items()
        if rule == FunctionRule(rule.ignores, rule.length, rule.bounds)
    }
    functions = [function for reading in readings for function in reading.functions]
    found.update(function.name for function in functions)
    callers: dict[str, set[str]] = defaultdict(set)
    for function in functions:
        for op in function.ops:
            if isinstance(op, ops.Call):
                callers[op.callee.name if op.callee else "()"].add(function.name)
    pending = [function.name for function in functions if _stores(function, pointer_size)]
    pending += callers.keys() - found
    for name in pending:
        found.discard(name)
        pending += callers.pop(name, ())
    return {name.encode(errors="surrogateescape") for name in found}


def _stores(function: Function, pointer_size: int) -> bool:
    for op in function.ops:
        match op:
            case ops.Store(type=Floating()):
                pass
            case ops.Store(type=Integer(size)) if 1 < size < pointer_size:
                pass
            case ops.Store() | ops.Copy() | ops.Opaque():
                return True
    return False
