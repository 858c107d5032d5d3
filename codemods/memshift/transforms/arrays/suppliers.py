"""Functions that build an object in their caller's buffer, and say how much room it takes."""

from memshift.flow.bodies import Body
from memshift.ir.ops import Load, Store, Value
from memshift.ir.types import is_untyped, target_of
from memshift.transforms.arrays.target import Target


def find_suppliers(target: Target) -> dict[Body, int]:
    found = {}
    for body in target.index.bodies.get(target.type, ()):
        if target.program.resolve(body.function.result) is not target.pointer:
            continue
        for index, parameter in enumerate(body.function.parameters):
            is_raw = is_untyped(target_of(body.types[parameter]))
            copies = body.copies([parameter]) if is_raw else ()
            if any(body.types[each] is target.pointer for each in copies) and _reports_size(
                target, body
            ):
                found[body] = index
    return found


def _reports_size(target: Target, body: Body) -> bool:
    """A parser only compares the struct's size with its buffer's. A builder hands it back."""
    stores = (op for op in body.function.ops if isinstance(op, Store) and not op.field)
    return any(
        body.plain(op.base) in body.function.parameters and target.is_sized_by(body, [op.source])
        for op in stores
    )


def goes_to_supplier(target: Target, body: Body, value: Value) -> bool:
    """Whether a pointer is made only to be the buffer of one, at once or by way of a field."""
    copies = body.copies([value])
    stores = (op for each in copies for op in body.users.get(each, ()) if isinstance(op, Store))
    fields = {(op.field.owner, op.field.name) for op in stores if op.field and op.source in copies}
    for supplier, index in target.suppliers.items():
        symbol = supplier.function.symbol
        for caller, call in target.program.calls_to.get(symbol, ()) if symbol else ():
            for source in caller.sources(call.arguments[index]):
                op = caller.definitions.get(source)
                is_field = (
                    isinstance(op, Load) and op.field and (op.field.owner, op.field.name) in fields
                )
                if is_field or (caller is body and call.arguments[index] in copies):
                    return True
    return False
