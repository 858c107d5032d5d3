"""Arithmetic that steps over a whole object, to the next region of a block that several share."""

from typing import NamedTuple

from memshift.flow.bodies import Body
from memshift.flow.graph import Graph
from memshift.flow.layouts import Split
from memshift.ir.ops import Call, Load, Local, Math, Op, Shift, Size, Store, Value
from memshift.ir.types import Pointer, Struct, Type, is_untyped, target_of


class Supplier(NamedTuple):
    """A function that builds an object in its caller's buffer, and says how much room it takes."""

    split: Split
    buffer: int
    size: int


def as_supplier(graph: Graph, body: Body) -> Supplier | None:
    """A parser only compares the struct's size with its buffer's. A builder hands it back."""
    result = graph.program.resolve(body.function.result)
    split = graph.splits.get(result.target) if isinstance(result, Pointer) else None
    if split is None:
        return None
    buffers = [
        index
        for index, parameter in enumerate(body.function.parameters)
        if is_untyped(target_of(body.types[parameter]))
        and any(body.types[each] is result for each in body.copies([parameter]))
    ]
    for op in body.function.ops if buffers else ():
        if isinstance(op, Store) and not op.field:
            size = body.parameter_index(body.plain(op.base))
            if size is not None and split.type in graph.sizes.terms(body, [op.source]).types:
                return Supplier(split, buffers[-1], size)
    return None


def supplied_before(graph: Graph, body: Body, step: Shift) -> Split | None:
    """The struct, if a step goes from a supplier's buffer by the size that it reported."""
    for term in _terms(body, step.amount) if step.stride == 1 else ():
        if not (isinstance(term, Load) and isinstance(body.definitions.get(term.base), Local)):
            continue
        users = body.users[term.base]
        stores = (op for op in users if isinstance(op, Store))
        if any(body.constant(op.source) is None for op in stores):
            continue
        for call in (op for op in users if isinstance(op, Call)):
            for callee in graph.program.functions.get(call.callee, ()) if call.callee else ():
                supplier = as_supplier(graph, callee)
                if (
                    supplier
                    and len(call.arguments) == len(callee.function.parameters)
                    and call.arguments[supplier.size] == term.base
                    and _place(body, call.arguments[supplier.buffer]) == _place(body, step.base)
                    and not _turns_back(body, step.value)
                ):
                    return supplier.split
    return None


def _place(body: Body, pointer: Value) -> object:
    op = body.definitions.get(value := body.plain(pointer))
    return (body.plain(op.base), op.field) if isinstance(op, Load) and op.field else value


def _turns_back(body: Body, address: Value) -> bool:
    steps = (op for value in body.copies([address]) for op in body.users.get(value, ()))
    return any(
        isinstance(op, Shift) and (op.stride < 0 or (body.constant(op.amount) or 0) < 0)
        for op in steps
    )


def is_behind(graph: Graph, body: Body, address: Value, owner: Type) -> bool:
    """Whether it has moved on by the size of a struct, which is not just the start of `owner`."""
    layouts = graph.layouts

    def passes_owner(op: Op | None) -> bool:
        if not (isinstance(op, Size) and op.measure.what == "size"):
            return False
        type_ = graph.program.resolve(op.measure.type)
        is_part = layouts.contains(owner, type_) or layouts.starts_like(owner, type_)
        return isinstance(type_, Struct) and (
            not is_part or layouts.size(type_) >= layouts.size(owner)
        )

    step = body.definitions.get(body.plain(address))
    while isinstance(step, Shift) and step.stride > 0 and (terms := _terms(body, step.amount)):
        if any(map(passes_owner, terms)):
            return True
        step = body.definitions.get(body.plain(step.base))
    return False


def _terms(body: Body, amount: Value) -> list[Op | None]:
    """Of a sum, which may be rounded up. There are none if something is taken off."""
    op = body.definitions.get(value := body.plain(amount))
    if (body.constant(value) or 0) < 0:
        return []
    if not isinstance(op, Math) or op.operator == "*":
        return [op]
    if op.operator == "+":
        left, right = _terms(body, op.left), _terms(body, op.right)
        return left + right if left and right else []
    if op.operator == "&":
        inner = body.definitions.get(body.plain(op.left))
        if isinstance(inner, Math) and inner.operator == "-" and body.constant(inner.right) == 1:
            inner = body.definitions.get(body.plain(inner.left))  # `(size + 16 - 1) & ~15`
        if isinstance(inner, Math) and inner.operator == "+":
            return _terms(body, inner.value)
    return []
