"""A local union or struct that only gives an object room: `union { T t; char room[64]; }`."""

from memshift.flow.bodies import Body
from memshift.ir.declarations import Field, Record
from memshift.ir.layout_uses import Measure
from memshift.ir.ops import Call, Cast, Local, Member, Op, Size, Store
from memshift.ir.types import VOID_POINTER, Array, Pointer
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.verdicts import RoomyVariable, WholeObject

_Found = list[RoomyVariable | WholeObject]


def roomy_variables(target: Target, holder: Record) -> _Found | None:
    """What they call for, or None if the holder's type has any other use."""
    own = [field for field in holder.fields if field.type is target.type]
    rest = [field for field in holder.fields if field not in own]
    if len(own) != 1 or own[0].offset or not any(isinstance(f.type, Array) for f in rest):
        return None
    if target.index.holders.get(holder.type) or not own[0].name.isidentifier():
        return None
    if not holder.is_union and len(rest) > 1:
        return None
    found: _Found = []
    for body in target.index.bodies.get(holder.type, ()):
        for value, type_ in enumerate(body.types):
            if type_ is not Pointer(holder.type):
                continue
            variable = body.definitions.get(value)
            if not isinstance(variable, Local) or not variable.name:
                return None
            found.append(RoomyVariable(holder.type, variable.site, own[0].name))
            for op in body.users.get(value, ()):
                if (calls := _judge(target, body, op, own[0])) is None:
                    return None
                found += calls
    if not found or _is_measured(target, holder, found) or _loses_room(target, holder, found):
        return None
    return found


def _loses_room(target: Target, holder: Record, found: _Found) -> bool:
    """Its new size stands for its room, and no longer counts the declared elements."""
    record = target.record
    rest = max(field.size for field in holder.fields if field.type is not target.type)
    if record.size <= target.new_size or (holder.is_union and rest >= record.size):
        return False
    return (record.bound or 0) > 1 or any(isinstance(each, WholeObject) for each in found)


def _judge(target: Target, body: Body, op: Op, own: Field) -> _Found | None:
    if isinstance(op, Member):
        return [] if op.field == own else None
    if isinstance(op, Store):
        return [] if op.field and body.constant(op.source) == 0 else None
    if isinstance(op, Cast) and body.types[op.value] is target.pointer:
        return []
    if not isinstance(op, Cast) or body.types[op.value] is not VOID_POINTER:
        return None
    found: _Found = []
    for call in body.users.get(op.value, ()):
        fill = target.graph.summaries.byte_operation(call) if isinstance(call, Call) else None
        if not isinstance(call, Call) or not fill or len(fill.objects) > 1:
            return None
        found.append(WholeObject(body, call, fill))
    return found


def _is_measured(target: Target, holder: Record, found: _Found) -> bool:
    """Other than to be cleared, where its size would change."""
    alignment = max(target.pointer_size, holder.alignment)
    if holder.is_union and holder.size >= 2 * target.new_size and not holder.size % alignment:
        return False
    fills = (each for each in found if isinstance(each, WholeObject))
    lengths = (b.definitions.get(b.plain(c.arguments[o.length])) for b, c, o in fills)
    cleared = {op.measure for op in lengths if isinstance(op, Size)}
    return not cleared.issuperset(target.program.layout_uses(Measure, holder.type))
