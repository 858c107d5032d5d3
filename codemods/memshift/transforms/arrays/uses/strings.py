"""Whether the string in a `char` member ends there, when the array's bytes follow at once.

It does if nothing leaves a byte other than zero in the member's last place.
"""

import re

from memshift.flow.graph import Frame
from memshift.flow.layouts import MemberArray
from memshift.flow.linear import CONSTANT, Form, added
from memshift.flow.tokens import Fixed
from memshift.flow.uses import Access, Borrow, Escape, ForeignStore, UnknownUse, Use, uses
from memshift.ir.layout_uses import Instance
from memshift.ir.ops import Call, Copy, Load, Member, Shift, Store, Text, Value
from memshift.ir.types import Array, is_byte
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.uses.pointers import is_always_object

_DESIGNATOR = re.compile(rb"\.\w+\s*=")
_LITERAL = re.compile(rb'"[^"\\]*"|\b\d[\w.]*|NULL')
_TERMINATING = ("snprintf", "vsnprintf", "strlcpy", "strlcat", "fgets")
"""The last byte that these write is zero."""


def ends_in_member(target: Target, place: Fixed) -> bool:
    arrays = target.split.array_at(place.offset)
    type_ = arrays[0].field.type if arrays else None
    if place.drifted or not isinstance(type_, Array) or not is_byte(type_.element):
        return False
    end = arrays[0].end
    if end not in target.terminated:
        target.terminated[end] = _is_terminated(target, arrays[0])
    return target.terminated[end]


def literal_size(use: Borrow) -> int:
    """Of the string literal that `strcpy` is given."""
    body, arguments = use.invocation.frame.body, use.invocation.call.arguments
    is_copy = use.name in ("strcpy", "stpcpy") and use.index == 0 and len(arguments) > 1
    source = body.definitions.get(body.plain(arguments[1])) if is_copy else None
    return source.size if isinstance(source, Text) else 0


def _is_terminated(target: Target, member: MemberArray) -> bool:
    instances, size = target.program.layout_uses(Instance, target.type), member.field.size
    if any(_may_fill(target, each, size) for each in instances):
        return False
    end = member.end
    graph, tokens = target.graph, target.graph.tokens
    mask = tokens.of_split(target.split) & tokens.mask(Fixed)
    for use in uses(graph, mask):
        found = tokens.among(graph.solver[use.node] & mask, Fixed)
        may_reach = any(isinstance(each, Fixed) and each.offset < end for each in found)
        if may_reach and not _spares(target, use, end):
            return False
    return True


def _may_fill(target: Target, instance: Instance, size: int) -> bool:
    """Whether an initializer may fill a member to the brim. Going by its text, or else perhaps."""
    site, text = instance.site, target.tree.texts.get(instance.site.path)
    if text is None or site.in_macro or instance.variable is None:
        return True
    after = text.token_at(text.token_at(site.offset).end)
    opener = text.token_at(after.end)
    closer = text.closing(opener) if (after.text, opener.text) == (b"=", b"{") else None
    if closer is None:
        return after.text not in (b";", b",")
    values = text.data[opener.end : closer.start]
    if _DESIGNATOR.sub(b"", _LITERAL.sub(b"", values)).strip(b"{}, \t\r\n"):
        return True
    # Only as many characters as the member has can leave it without a zero.
    literals = _LITERAL.findall(values)
    lengths = [len(each) - 2 for each in literals if each.startswith(b'"')]
    numbers = [each for each in literals if each not in (b"0", b"NULL") and each[:1] != b'"']
    return max(sum(lengths), len(numbers)) >= size


def _spares(target: Target, use: Use, end: int) -> bool:
    """Whether a use leaves a zero in the byte before `end`."""
    match use:
        case Access():
            return _access_spares(target, use, end)
        case Borrow():
            return _call_spares(target, use, end)
        case Escape() | ForeignStore() | UnknownUse():
            return False
    return True


def _access_spares(target: Target, use: Access, end: int) -> bool:
    assert use.frame
    op, body = use.op, use.frame.body
    address = use.node - use.frame.base
    if isinstance(op, Load) or use.type is target.type:
        return True
    if isinstance(op, Copy) and address != op.target:
        return True
    if isinstance(op, Store) and body.constant(op.source) == 0:
        return True
    if isinstance(op, Store) and op.field and op.field.owner is target.type:
        return True
    length = {CONSTANT: use.offset + use.size}
    return _ends_by(target, use.frame, op.block, address, length, end - 1)


def _call_spares(target: Target, use: Borrow, end: int) -> bool:
    frame, call = use.invocation.frame, use.invocation.call
    if not use.invocation.is_written:
        return False
    is_printed = "printf" in use.name and use.index > 0
    if not use.touches_bytes or use.index in call.read_only or is_printed:
        return True
    body, address = frame.body, call.arguments[use.index]
    operation = target.graph.summaries.byte_operation(call)
    if operation and len(operation.objects) == 1:
        if operation.byte is None or body.constant(call.arguments[operation.byte]) == 0:
            return True
    elif operation and all(
        is_always_object(target, frame, call.arguments[index]) for index in operation.objects
    ):
        return True
    if size := literal_size(use):
        return _ends_by(target, frame, call.block, address, {CONSTANT: size}, end)
    lengths = tuple(call.arguments[index] for index in use.length)
    length = target.bounds.linear(body).product(lengths) if lengths else None
    if length is None:
        return False
    ends_in_zero = use.name in _TERMINATING or _is_cut_after(target, frame, call, address, end)
    return _ends_by(target, frame, call.block, address, length, end if ends_in_zero else end - 1)


def _is_cut_after(target: Target, frame: Frame, call: Call, address: Value, end: int) -> bool:
    """As in `strncpy(p->name, s, N); p->name[N - 1] = 0;`."""
    body = frame.body
    member, ops = body.definitions.get(body.plain(address)), body.function.ops
    if not isinstance(member, Member) or member.field.offset + member.field.size != end:
        return False
    for op in ops[ops.index(call) :]:
        if isinstance(op, Store) and op.block == call.block and body.constant(op.source) == 0:
            index = body.definitions.get(op.base)
            if isinstance(index, Shift) and body.constant(index.amount) == member.field.size - 1:
                array = body.definitions.get(index.base)
                if isinstance(array, Member) and array.field == member.field:
                    return body.plain(array.base) == body.plain(member.base)
    return False


def _ends_by(
    target: Target, frame: Frame, block: int, address: Value, length: Form, end: int
) -> bool:
    """An index stays in its array, but may name the last element, so it has to be counted."""
    body = frame.body
    op = body.definitions.get(body.plain(address))
    if isinstance(op, Shift) and op.in_array and op.amount and op.stride == 1:
        address = op.base
        length = added(length, target.bounds.linear(body).of(op.amount))
    return target.bounds.ends_by(end, target.split, frame, block, address, length)
