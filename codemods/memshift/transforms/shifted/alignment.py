"""A shifted object is only as aligned as its array's offset. What relied on more blocks."""

from collections.abc import Iterator
from typing import Literal

from memshift.flow.bodies import Body
from memshift.flow.graph import Graph
from memshift.flow.uses import Conversion, Rounding, conversions, roundings
from memshift.ir.ops import Cast, Load, Math, Member, Shift, Value
from memshift.ir.types import Floating, Integer, Pointer, Struct, Type, element_of, target_of
from memshift.transforms.diagnostics import Diagnostic
from memshift.transforms.shifted.subject import Subject

_Source = Literal["object", "tail", "other", "unknown"]


def check_offset(subject: Subject) -> None:
    for record in subject.variants if subject.array else ():
        if not record.last_field or record.fields[-1].name != subject.array:
            message = f"`{subject.array}` is not the last field in every configuration"
            subject.verdicts.block("unsupported-declaration", record.site, message)
        elif (offset := subject.offset_in(record)) % record.alignment:
            message = (
                f"`{subject.array}` starts at byte {offset}, so with it on a boundary the struct "
                f"would lose its own alignment of {record.alignment}"
            )
            subject.verdicts.block("shifted-alignment", record.last_field, message)


def check_reliance(subject: Subject, graph: Graph, starts: int, had: int) -> None:
    """`starts` has the first bit of each of its allocations, which `had` this alignment."""
    offsets = [subject.offset_in(record) | had for record in subject.variants]
    left = min(offset & -offset for offset in offsets)
    for diagnostic in _reliances(subject, graph, starts, left, had) if left < had else ():
        subject.verdicts.doubt(diagnostic)


def _reliances(
    subject: Subject, graph: Graph, starts: int, left: int, had: int
) -> Iterator[Diagnostic]:
    lost = f"a shifted object is aligned to only {left} bytes"
    mask = starts | starts << 1
    found: list[Rounding | Conversion] = [*roundings(graph, mask), *conversions(graph, mask)]
    for use in found:
        if use.frame is None:
            continue
        body, value, bits = use.frame.body, use.node - use.frame.base, graph.solver[use.node]
        if not 0 < value < len(body.types):
            continue
        if isinstance(use, Rounding):
            source = _source(subject, body, value)
            is_start = bits & starts and source != "tail"
            matters = is_start if use.is_remainder else not _is_hash(body, use.op)
            # More than the allocator gave, the code cannot have relied on.
            if matters and left < use.alignment <= had and source != "other":
                message = f"this takes its address for a multiple of {use.alignment}, and {lost}"
                yield Diagnostic("shifted-alignment", use.site, message)
        elif (needed := min(had, _alignment_of(graph, use.view.target))) > left:
            source = _source(subject, body, value)
            is_own = source in ("object", "tail") or (source == "unknown" and bits & starts << 1)
            if is_own and not (source == "tail" and _steps_by(subject, body, value, needed)):
                message = f"this makes a pointer that needs {needed}-byte alignment, and {lost}"
                yield Diagnostic("shifted-alignment", use.site, message)


def _source(subject: Subject, body: Body, value: Value) -> _Source:
    """What an address is worked out from, as far as its own function shows."""
    while True:
        op, pointee = body.definitions.get(value), target_of(body.types[value])
        if isinstance(op, (Load, Member)) and op.field and op.field.owner is subject.type:
            if op.field.name in subject.fields:
                return "tail"
            if isinstance(op, Member):
                return "object"
        if pointee is subject.type:
            return "tail" if isinstance(op, Shift) and subject.carving else "object"
        match op:
            case Cast():
                value = op.operand
            case Shift() if subject.carving and _is_behind(subject, body, op):
                return "tail"
            case Shift() | Member():
                value = op.base
            case Math():
                value = op.left
            case _:
                return "other" if isinstance(pointee, Struct) else "unknown"


def _is_behind(subject: Subject, body: Body, op: Shift) -> bool:
    """Whether it steps over the struct, to where a carved tail starts."""
    is_from_object = any(
        target_of(body.types[each]) is subject.type for each in body.copies([body.plain(op.base)])
    )
    return is_from_object and (body.constant(op.amount) or 0) * op.stride == subject.record.size


def _steps_by(subject: Subject, body: Body, value: Value, multiple: int) -> bool:
    """Whether an address is the tail's start and a multiple of this."""
    while isinstance(op := body.definitions.get(body.plain(value)), Shift):
        if _is_behind(subject, body, op):
            break
        steps, amount = body.constant(op.amount), body.definitions.get(body.plain(op.amount))
        if steps is None and isinstance(amount, Math) and amount.operator in "*&":
            factor = body.constant(amount.left) or body.constant(amount.right) or 1
            steps = factor & -factor
        if op.stride * (1 if steps is None else steps) % multiple:
            return False
        value = op.base
    return True


def _is_hash(body: Body, op: Math) -> bool:
    """Low bits that are shifted out for good need not be zero."""
    users = (user for value in body.copies([op.value]) for user in body.users.get(value, ()))
    restores = (isinstance(u, Math) and u.operator in ("<<", "*") for u in users)
    return op.operator != "&" and not any(restores)


def _alignment_of(graph: Graph, type_: Type) -> int:
    type_ = element_of(type_)
    if record := graph.program.record(type_):
        return record.alignment
    is_scalar = isinstance(type_, (Integer, Floating, Pointer))
    return graph.layouts.size(type_) if is_scalar else 1
