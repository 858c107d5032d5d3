"""A block is overwritten and then freed, where its pointer does not have the struct's type."""

from collections.abc import Iterator

from memshift.flow.graph import Invocation
from memshift.flow.roles import Deallocator
from memshift.ir.ops import Call, Load, Member, Size, Value
from memshift.ir.types import VOID_POINTER, Struct
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.uses.pointers import is_tested_first
from memshift.transforms.arrays.verdicts import HarmlessWipe, Unproved, Verdict
from memshift.transforms.diagnostics import Diagnostic


def is_wiped_as_object(target: Target, invocation: Invocation, role: Deallocator) -> bool:
    """Whether the length is the struct's, and the call reads the block as one to work it out."""
    body, call = invocation.frame.body, invocation.call
    if not role.wipe or not target.is_sized_by(body, [call.arguments[role.wipe.length]]):
        return False
    block = body.plain(call.arguments[role.argument])
    return any(
        isinstance(op, (Load, Member))
        and op.block == call.block
        and op.field is not None
        and op.field.owner is target.type
        and body.sources(op.base, block.__eq__) == [block]
        for value in body.copies([block])
        for op in body.users.get(value, ())
    )


def judge_wipe(target: Target, invocation: Invocation, role: Deallocator) -> Iterator[Verdict]:
    """Where the trail is lost, no token shows the wipe as a use."""
    call, lengths = invocation.call, list(_lengths(target, invocation, role))
    is_unseen = role.wipe and not invocation.is_written
    if is_unseen or not all(_is_harmless(target, invocation, each) for each in lengths):
        message = "what may be a header is wiped with its array as one run of bytes, and freed"
        yield Unproved(Diagnostic("written-whole", call.site, message))
    elif role.wipe:
        yield HarmlessWipe(call)


def _lengths(target: Target, invocation: Invocation, role: Deallocator) -> Iterator[Value]:
    """The wrapper's, or that of a `memset` beside the free."""
    body, arguments = invocation.frame.body, invocation.call.arguments
    if not invocation.is_written:
        return
    if role.wipe:
        yield arguments[role.wipe.length]
    freed = body.plain(arguments[role.argument])
    for value in body.copies([freed]) if body.types[freed] is VOID_POINTER else ():
        for op in body.users.get(value, ()):
            fill = target.graph.summaries.byte_operation(op) if isinstance(op, Call) else None
            if isinstance(op, Call) and fill and len(fill.objects) == 1:
                yield op.arguments[fill.length]


def _is_harmless(target: Target, invocation: Invocation, length: Value) -> bool:
    """It ends in the fixed part, or a tag has shown that the block is another struct."""
    body = invocation.frame.body
    number, size = body.constant(length), body.definitions.get(body.plain(length))
    if number is None or target.is_sized_by(body, [length]):
        return False
    is_other = isinstance(size, Size) and isinstance(size.measure.type, Struct)
    return number <= target.split.fixed_size or (
        is_other and is_tested_first(invocation.frame, invocation.call.block)
    )
