"""The program as the array rule knows it: each converted struct ends in its array again.

Sizes and offsets stay today's, with the array where the pointer is. Twins count as part of the
runtime, so what is left to classify is the code that goes around them.
"""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from memshift.core.sites import Site
from memshift.flow.analysis import Analysis
from memshift.flow.bodies import Body
from memshift.flow.program import Program
from memshift.flow.roles import callee_name
from memshift.ir.declarations import Field, Record, Symbol
from memshift.ir.functions import Function
from memshift.ir.ops import Call, Cast, FunctionAddress, Load, Local, Member, Op
from memshift.ir.types import Array, Type, is_untyped, target_of
from memshift.transforms.arrays.relapses.converted import ConvertedStruct

RELEASES = ("memshift_release", "memshift_release_sized", "memshift_object_release")
_TWIN = Symbol("memshift_twin")
# The solver hands what the runtime is given on to its result, and here would lose sight of it.
_WITHOUT_RESULT = (*RELEASES, "memshift_object_memcmp")
POINTER_ADDRESS = "&"
"""The name of the variable that stands for `&w->data`, where code may set the pointer."""


def rejoined(analysis: Analysis, structs: Iterable[ConvertedStruct], twins: list[Body]) -> Program:
    program, settings = analysis.program, analysis.project.settings
    by_type: dict[Type, ConvertedStruct] = {struct.type: struct for struct in structs}
    symbols = {twin.function.symbol for twin in twins}
    functions = {
        body.function: _function(body, by_type, symbols)
        for body in program.bodies
        if body.function.symbol not in symbols
    }

    def kept(own: Iterable[Function]) -> list[Function]:
        return [functions[each] for each in own if each in functions]

    readings = [
        replace(
            reading,
            functions=kept(reading.functions),
            patterns={s: functions[f] for s, f in reading.patterns.items() if f in functions},
            records=[_record(record, by_type.get(record.type)) for record in reading.records],
        )
        for reading in analysis.readings.values()
    ]
    public = program.public_headers
    return Program(
        readings,
        settings.functions,
        settings.roles,
        public,
        None,
        program.programs,
        program.fallbacks,
    )


def _array(pointer: Field) -> Field:
    element = target_of(pointer.type) or pointer.type
    return replace(pointer, type=Array(element, None), size=0, trailing=True)


def _record(record: Record, struct: ConvertedStruct | None) -> Record:
    pointer = next((f for f in record.fields if struct and f.name == struct.pointer.name), None)
    if struct is None or pointer is None:
        return record
    array = _array(pointer)
    if pointer is not record.fields[-1]:  # a member was added after it
        array = replace(array, offset=record.size)
    fields = (*(field for field in record.fields if field is not pointer), array)
    site = Site.at(struct.marker.path, struct.marker.offset)
    return replace(record, fields=fields, last_field=site)


def _function(
    body: Body, structs: Mapping[Type, ConvertedStruct], twins: set[Symbol | None]
) -> Function:
    def is_pointer(field: Field) -> bool:
        return field.owner in structs and field.name == structs[field.owner].pointer.name

    def is_bytes(op: Member) -> bool:
        casts = (user for user in body.users.get(op.value, ()) if isinstance(user, Cast))
        return any(is_untyped(target_of(body.types[cast.value])) for cast in casts)

    def rejoin(op: Op) -> Op:
        match op:
            case Load(field=Field() as field) if is_pointer(field):
                return Member(op.value, op.block, op.base, _array(field), op.site)
            case Member() if is_pointer(op.field) and not is_bytes(op):
                return Local(op.value, op.block, POINTER_ADDRESS, op.field.type, op.site)
            case Call() if op.callee in twins:
                return replace(op, callee=_TWIN, arguments=())
            case Call() if callee_name(op) in _WITHOUT_RESULT:
                return replace(op, arguments=())
            case FunctionAddress() if op.symbol in twins:
                return replace(op, symbol=_TWIN)
        return op

    return replace(body.function, ops=list(map(rejoin, body.function.ops)))
