"""A function that casts to the struct first, and only then asks the object what it is."""

from memshift.flow.bodies import Body
from memshift.flow.tokens import Fixed, Typed
from memshift.ir.ops import Call, Compare, Load, Member, Value
from memshift.ir.types import Integer, Struct, target_of
from memshift.transforms.arrays.target import Target


def pending_tag_tests(target: Target, body: Body, pointer: Value, block: int) -> set[Value]:
    """The conditions on the tag of what may be another struct, if none of them guards a block."""
    graph, source = target.graph, body.plain(pointer)
    if body.types[source] is target.pointer:
        return set()
    others = graph.tokens.mask(Typed, Fixed) & ~graph.tokens.of_split(target.split)
    if not any(graph.solver[each.base + source] & others for each in graph.frames_of.get(body, ())):
        return set()
    entries = (each for each in body.function.blocks if each.condition)
    tests = {e.condition for e in entries if _is_tag(target, body, source, e.condition, e.holds)}
    return set() if is_behind_tag_test(target, body, source, block) else tests


def is_behind_tag_test(target: Target, body: Body, pointer: Value, block: int) -> bool:
    return any(_is_tag(target, body, body.plain(pointer), *each) for each in body.guards(block))


def _is_tag(
    target: Target, body: Body, source: Value, condition: Value, holds: bool | None
) -> bool:
    """A number in the part that the structs share, in a `switch` or beside a constant."""
    op = body.definitions.get(condition)
    if isinstance(op, Compare) and op.operator in ("==", "!="):
        sides = [each for each in (op.left, op.right) if body.constant(each) is None]
    else:
        sides = [condition] * (holds is None or isinstance(op, Call))
    load = body.definitions.get(body.plain(sides[0])) if len(sides) == 1 else None
    if isinstance(load, Call):  # a predicate or a getter, of the base
        given = [each for each in load.arguments if body.types[each] is not target.pointer]
        return bool(target.definitions(load)) and source in map(body.plain, given)
    if not (isinstance(load, Load) and load.field and isinstance(load.field.type, Integer)):
        return False
    holder = body.plain(load.base)
    while isinstance(member := body.definitions.get(holder), Member):
        holder = body.plain(member.base)
    base = target_of(body.types[source])
    shared = target.graph.layouts.size(base) if isinstance(base, Struct) else 0
    is_shared = load.field.owner is not target.type or load.field.offset < shared
    return holder == source and is_shared
