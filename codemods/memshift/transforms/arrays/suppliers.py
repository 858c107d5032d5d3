"""Functions that build an object in their caller's buffer, and say how much room it takes."""

from memshift.flow.bodies import Body
from memshift.flow.regions import as_supplier
from memshift.ir.layout_uses import Measure
from memshift.ir.ops import Compare, Load, Store, Value
from memshift.transforms.arrays.target import Target


def find_suppliers(target: Target) -> dict[Body, int]:
    bodies = target.index.bodies.get(target.type, ())
    found = ((body, as_supplier(target.graph, body)) for body in bodies)
    return {body: each.buffer for body, each in found if each and each.split is target.split}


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


def reported_measures(target: Target) -> set[Measure]:
    """Those in the sizes that a supplier asks for or tests, which grow under the inline layout."""
    found: set[Measure] = set()
    for body in target.suppliers if target.inline else ():
        for op in body.function.ops:
            sizes: tuple[Value, ...] = (op.left, op.right) if isinstance(op, Compare) else ()
            if isinstance(op, Store) and not op.field:
                sizes = (op.source,) * (body.plain(op.base) in body.function.parameters)
            found |= target.graph.sizes.terms(body, sizes, into_callers=False).measures
    return {each for each in found if each.type is target.type}
