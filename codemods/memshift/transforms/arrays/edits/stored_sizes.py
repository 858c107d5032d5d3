"""A deallocator that is told an object's size, though it is not declared so."""

from collections.abc import Iterator

from memshift.flow.bodies import Body
from memshift.flow.roles import callee_name
from memshift.ir.ops import Call, Load, Store, Value
from memshift.ir.types import Integer
from memshift.transforms.arrays.advice import sized_wrappers
from memshift.transforms.arrays.target import Target
from memshift.transforms.diagnostics import Diagnostic


def undeclared_sizes(target: Target) -> Iterator[Diagnostic]:
    """Its allocator would be asked for another size, and it would be told the old total."""
    usage = target.usage
    declared = [each.role for each in usage.allocations.values() if each.role.declared]
    if any(target.inline or not role.observes for role in declared):
        for body, call, block in sized_wrappers(target):
            yield from _sizes_given(target, body, call, block)
    if all(allocation.role.observes for allocation in usage.allocations.values()):
        return
    for frees in (usage.typed_frees, usage.declared_frees):
        for body, call, role in frees.values():
            if role.declared and role.size is None:
                yield from _sizes_given(target, body, call, role.argument)


def _sizes_given(target: Target, body: Body, call: Call, block: int) -> Iterator[Diagnostic]:
    name = callee_name(call)
    for index in (i for i, value in enumerate(call.arguments) if _is_size(target, body, value)):
        message = f"`{name}` is given the object's size, and is not declared with `size`"
        table = f"[deallocators.{name}]\nblock = {block}\nsize = {index}"
        yield Diagnostic("counted-allocation", call.site, message, f"Declare it so.\n{table}")


def _is_size(target: Target, body: Body, value: Value) -> bool:
    op = body.definitions.get(body.plain(value))
    if not isinstance(body.types[value], Integer):
        return False
    if not (isinstance(op, Load) and op.field):
        return target.is_sized_by(body, [value])
    return any(
        isinstance(store, Store)
        and store.field == op.field
        and target.is_sized_by(each, [store.source])
        for each in target.index.bodies.get(target.type, ())
        for store in each.function.ops
    )
