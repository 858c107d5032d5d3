"""Whether a loop does what `memset` does, found by running it on short lengths."""

import operator
from collections import defaultdict

from memshift.flow.bodies import Body, fold
from memshift.flow.roles import ByteOperation
from memshift.ir.ops import Call, Cast, Compare, Math, Op, Phi, Return, Shift, Store, Value
from memshift.ir.types import VOID, Integer, Pointer, is_byte

_LONGEST = 24
"""In operations. With steps of 1, so few cannot treat a length above `_TRIED` differently."""
_TRIED = 2 * _LONGEST
_START = 1 << 20
_TESTS = {
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}


def zeroing_loop(body: Body, free: Call | None = None) -> ByteOperation | None:
    """For a function of a pointer and a length that zeroes just those bytes, `free` aside."""
    function = body.function
    kinds = [type(body.types[each]) for each in function.parameters]
    if function.result is not VOID or kinds not in ([Pointer, Integer], [Integer, Pointer]):
        return None
    if len(function.ops) > _LONGEST or not all(
        op is free or _is_simple(body, op) for op in function.ops
    ):
        return None
    if any(abs(number) > 1 for number in function.constants.values()):
        return None
    pointer, length = kinds.index(Pointer), kinds.index(Integer)
    for size in range(_TRIED):
        given = {function.parameters[pointer]: _START, function.parameters[length]: size}
        if _written(body, given) != set(range(_START, _START + size)):
            return None
    return ByteOperation("explicit_bzero", (pointer,), length, skips_null=True)


def _is_simple(body: Body, op: Op) -> bool:
    match op:
        case Store():
            return is_byte(op.type) and not op.field and body.constant(op.source) == 0
        case Math():
            return op.operator in ("+", "-")
        case Shift():
            return abs(op.stride) == 1
        case Cast():
            return isinstance(body.types[op.value], Pointer)
    return isinstance(op, (Phi, Compare, Return))


def _written(body: Body, given: dict[Value, int]) -> set[int] | None:
    """None if it does not end, or depends on a value that is not known."""
    values, blocks = body.function.constants | given, body.function.blocks
    ops: dict[int, list[Op]] = defaultdict(list)
    for op in body.function.ops:
        ops[op.block].append(op)
    written, before, block = set(), 0, 0
    try:
        for _ in range(len(blocks) * (_TRIED + 2)):
            phis = (op for op in ops[block] if isinstance(op, Phi))
            values |= {op.value: values[op.operands[op.sources.index(before)]] for op in phis}
            for op in ops[block]:
                if isinstance(op, Store):
                    written.add(values[op.base])
                elif isinstance(op, (Cast, Math, Shift, Compare)):
                    values[op.value] = _result(body, op, values)
            onward = [
                each
                for each in body.successors[block]
                if blocks[each].holds is None
                or bool(values[blocks[each].condition]) == blocks[each].holds
            ]
            if len(onward) != 1:
                return None if onward else written
            before, block = block, onward[0]
    except (KeyError, ValueError):
        return None
    return None


def _result(body: Body, op: Cast | Math | Shift | Compare, values: dict[Value, int]) -> int:
    match op:
        case Cast():
            return values[op.operand]
        case Shift():
            return values[op.base] + op.stride * values[op.amount]
        case Compare():
            return int(_TESTS[op.operator](values[op.left], values[op.right]))
    number, type_ = fold(op.operator, values[op.left], values[op.right]) or 0, body.types[op.value]
    is_unsigned = isinstance(type_, Integer) and not type_.signed
    return number % (1 << 64) if is_unsigned else number
