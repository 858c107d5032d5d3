"""A block is overwritten and then freed, where its pointer does not have the struct's type."""

from collections.abc import Iterator

from memshift.flow.graph import Invocation
from memshift.flow.roles import Deallocator
from memshift.ir.ops import Call, Size, Value
from memshift.ir.types import VOID_POINTER, Struct
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.uses.pointers import is_tested_first
from memshift.transforms.arrays.verdicts import HarmlessWipe, Unproved, Verdict
from memshift.transforms.diagnostics import Diagnostic


def judge_wipe(
    target: Target, invocation: Invocation, role: Deallocator, is_seen: bool
) -> Iterator[Verdict]:
    """Where the trail is lost, no token shows the wipe as a use, and its length has to tell."""
    call, lengths = invocation.call, list(_lengths(target, invocation, role))
    measured = target.graph.sizes.terms(invocation.frame.body, lengths).types
    if not is_seen and target.type not in measured and any(isinstance(t, Struct) for t in measured):
        return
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
