"""A fill, a write or a read that runs from a known place in the header into the array."""

import re

from memshift.flow.graph import Frame
from memshift.flow.uses import Borrow
from memshift.ir.ops import Member, Shift, Value
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.uses.pointers import is_always_object
from memshift.transforms.arrays.verdicts import Spanning
from memshift.transforms.diagnostics import trust_marker

STREAMS = ("fwrite", "fread")
DESCRIPTORS = ("write", "read")
_UNISTD = re.compile(rb"<unistd\.h>")
_NOT_IN_MINGW = re.compile(rb"<(?:sys/(?:uio|socket|wait|mman|ioctl|select)|poll|termios)\.h>")


def as_spanning(target: Target, use: Borrow) -> Spanning | None:
    frame, call = use.invocation.frame, use.invocation.call
    if use.name not in (*STREAMS, *DESCRIPTORS, "memset") or not use.invocation.is_written:
        return None
    if use.index != (use.name in DESCRIPTORS):
        return None
    if not (call.callee and target.is_visible_at(call.site) and keeps_old_bytes(target)):
        return None
    if trust_marker(target.tree, call.site):
        return None
    body, address = frame.body, call.arguments[use.index]
    if use.name in DESCRIPTORS:
        is_whole = is_always_object(target, frame, address) and _is_posix(target, call.site.path)
        return Spanning(body, call, address) if is_whole else None
    op = body.definitions.get(body.plain(address))
    is_measured = target.is_sized_by(body, [call.arguments[index] for index in use.length])
    if isinstance(op, Member) and op.field.owner is target.type:
        is_named = op.field.name.isidentifier() and not op.field.trailing
        return Spanning(body, call, address, op.field.name) if is_named and is_measured else None
    if use.name in STREAMS and is_always_object(target, frame, address):
        return Spanning(body, call, address)
    is_possible = use.name in STREAMS or call.value not in body.users
    is_offset = is_possible and _is_byte_offset(target, frame, address)
    return Spanning(body, call, address, has_offset=True) if is_offset else None


def _is_posix(target: Target, path: str) -> bool:
    """Whether every build of a file has `writev`. MinGW has `<unistd.h>` without it."""
    tree, header = target.tree, _NOT_IN_MINGW if target.analysis.is_for_windows else _UNISTD
    return any(
        all(map(tree.is_guard, tree.branches_at(each, directive.start)))
        for each in tree.included_by(path)
        if header.search(tree[each].data)
        for directive in tree[each].directives
        if header.search(tree[each].data, directive.start, directive.end)
    )


def _is_byte_offset(target: Target, frame: Frame, address: Value) -> bool:
    op = frame.body.definitions.get(frame.body.plain(address))
    return isinstance(op, Shift) and op.stride == 1 and is_always_object(target, frame, op.base)


def keeps_old_bytes(target: Target) -> bool:
    """Whether all that lay before the array will lie before the pointer."""
    for record in target.variants:
        end = max((each.offset + each.size for each in record.fields[:-1]), default=0)
        if not record.fields or record.fields[-1].offset > end + -end % target.pointer_size:
            return False
    return True
