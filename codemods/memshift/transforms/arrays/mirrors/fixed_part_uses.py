"""What Python does with the object itself: make it, free it, measure it, or read its bytes."""

import re

import libcst as cst

from memshift.transforms.arrays.mirrors.context import MirrorContext
from memshift.transforms.python.frees import freed_expressions
from memshift.transforms.python.syntax import Node, argument, only_index
from memshift.transforms.python.values import PYTHON, Data, Function, Measure, Member

_ON_BYTES = re.compile(
    r"(?:.*\.)?(?:w?string_at|memmove|memcpy|memset|resize|buffer|bytes|bytearray|memoryview"
    r"|from_?buffer(?:_copy)?|copy|deepcopy|dumps?|write|readinto|send(?:all)?|unpack(?:_from)?)"
)


def check_fixed_part_uses(context: MirrorContext) -> None:
    flow = context.flow
    settled = {node for each in flow.nodes(cst.BinaryOperation) for node in _sum(context, each)}
    for node in flow.expressions():
        if isinstance(node, cst.Call):
            _check_call(context, node)
        elif isinstance(node, cst.Subscript) and _is_past_first(context, node):
            context.block("mirror-use", node, "it is indexed, as if objects lay side by side")
        if node not in settled and isinstance(node, cst.Call | cst.Attribute):
            _check_measure(context, node)
    if context.struct.target.inline:
        return
    for node in freed_expressions(flow):
        if context.fixed_parts(node, "*"):
            context.block(
                "mirror-instance", node, "Python frees it with libc, so the array would leak"
            )


def _is_past_first(context: MirrorContext, node: cst.Subscript) -> bool:
    return (
        bool(context.fixed_parts(node.value, "*")) and context.flow.constant(only_index(node)) != 0
    )


def _is_ours(context: MirrorContext, measure: Measure) -> bool:
    return measure.type in context.arrays and measure.member in ("", context.arrays[measure.type])


def _check_measure(context: MirrorContext, node: cst.Call | cst.Attribute) -> None:
    flow = context.flow
    if isinstance(node, cst.Call):
        is_made_here = bool(flow.callees(node))
    else:
        members = flow.of_kind(node.value, Member)
        is_made_here = any(context.arrays.get(each.type) == each.name for each in members)
        if is_made_here and node.attr.value != "offset":
            context.block("mirror-use", node, "the size of the array's field is used")
    if is_made_here and any(_is_ours(context, each) for each in flow.of_kind(node, Measure)):
        context.block("mirror-use", node, "its size, or the array's offset, is used")


def _sum(context: MirrorContext, node: cst.BinaryOperation) -> list[Node]:
    """`addressof(t) + T.data.offset` becomes the array's address. Returns the offset's node."""
    flow, file = context.flow, context.flow.file(node)
    for address, offset in ((node.left, node.right), (node.right, node.left)):
        if not context.fixed_parts(address, "*"):
            continue
        measures = flow.of_kind(offset, Measure)
        whole = argument(address, 0) if isinstance(address, cst.Call) else None
        is_field = len(flow.read(offset)) == 1 and measures and measures[0].member
        if is_field and measures[0].type in context.arrays and not _is_ours(context, measures[0]):
            continue  # another member, which stays where it is
        is_plain = isinstance(whole, cst.Name | cst.Attribute | cst.Subscript) and all(
            each in context.fixed_parts(whole, "") for each in flow.of_kind(whole, Data)
        )
        is_sum = isinstance(node.operator, cst.Add) and flow.callees(address) == {
            "ctypes.addressof"
        }
        if is_field and is_plain and is_sum and whole and isinstance(address, cst.Call):
            elements = f"{file.code(whole)}.{measures[0].member}.contents"
            reason = "the array no longer follows the header"
            context.edit(node, f"{file.code(address.func)}({elements})", reason)
            return [offset]
        if not isinstance(node.operator, cst.Modulo):
            context.block("mirror-use", node, "arithmetic on its address may reach for the array")
    return []


def _check_call(context: MirrorContext, call: cst.Call) -> None:
    flow, names = context.flow, context.flow.callees(call)
    given = [each.value for each in call.args]
    is_given = any(context.fixed_parts(node, "", "*") for node in given)
    is_new = any(each.origin == PYTHON for each in context.fixed_parts(call, "", "*", "["))
    spelt = call.func.attr.value if isinstance(call.func, cst.Attribute) else ""
    if is_new and not is_given and (names or not _calls_own_function(context, call)):
        context.block("mirror-instance", call, "Python makes one, which would have no array")
    if not is_given:
        return
    is_recast = names & {"ctypes.cast", "ffi.cast"} and not context.fixed_parts(call, "*")
    is_offset = "ctypes.byref" in names and len(given) > 1
    is_field = "ffi.addressof" in names and any(
        text in context.arrays.values() for node in given[1:] for text in flow.texts(node)
    )
    is_read = any(map(_ON_BYTES.fullmatch, (*names, spelt))) and not _calls_own_function(
        context, call
    )
    if is_recast or is_offset or is_field or is_read:
        callee = flow.file(call).code(call.func)
        context.block("mirror-use", call, f"`{callee}` counts on the array following the header")


def _calls_own_function(context: MirrorContext, call: cst.Call) -> bool:
    return bool(context.flow.of_kind(call.func, Function))
