"""What Python does with the object itself: make it, free it, measure it, or read its bytes."""

import re
from collections.abc import Iterator

import libcst as cst

from memshift.transforms.arrays.mirrors.context import MirrorContext
from memshift.transforms.python.foreign import origin_of
from memshift.transforms.python.frees import freed_expressions
from memshift.transforms.python.syntax import Node, argument, only_index, target_of
from memshift.transforms.python.values import (
    OTHER,
    PYTHON,
    Class,
    Container,
    Data,
    Function,
    Measure,
    Member,
    Symbol,
)

_ON_BYTES = re.compile(
    r"(?:.*\.)?(?:w?string_at|memmove|memcpy|memset|resize|buffer|bytes|bytearray|memoryview"
    r"|from_?buffer(?:_copy)?|copy|deepcopy|dumps?|write|readinto|send(?:all)?|unpack(?:_from)?"
    r"|pack_into|recv_into|ioctl|BytesIO)|(?:numpy|array|hashlib|zlib|binascii|base64)\..*"
)
_ONLY_NAMING_A_TYPE = re.compile(
    r"(?:ctypes|ffi|typing|functools)\..*|is(?:instance|subclass)|(?:get|set|has)attr|print|repr"
    r"|super|type"
)


def check_fixed_part_uses(context: MirrorContext) -> None:
    flow = context.flow
    settled = {node for each in flow.nodes(cst.BinaryOperation) for node in _sum(context, each)}
    for node in flow.expressions():
        if isinstance(node, cst.Call):
            _check_call(context, node)
            _check_given_type(context, node)
            _check_given_memory(context, node)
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
        is_read = node.attr.value == "_fields_" and target_of(flow.parent(node)) is not node
        if is_read and _names_the_struct(context, node.value):
            context.block("mirror-use", node, "the types of its fields are read")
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


def _names_the_struct(context: MirrorContext, node: Node) -> bool:
    types = context.flow.foreign.types_in(context.flow.read(node))
    return any(type_.lstrip("[") in context.arrays for type_ in types)


def _check_given_type(context: MirrorContext, call: cst.Call) -> None:
    """NumPy, or `multiprocessing`, makes a layout of its own from the class."""
    flow, names = context.flow, context.flow.callees(call)
    owners = flow.read(call.func.value) if isinstance(call.func, cst.Attribute) else set()
    is_ours = any(isinstance(each, Function | Class) for each in flow.read(call.func))
    is_ours |= any(isinstance(each, Container) for each in owners)
    if is_ours or (names and all(map(_ONLY_NAMING_A_TYPE.fullmatch, names))):
        return
    for given in call.args:
        if any(_names_the_struct(context, node) for node in _with_items(given.value)):
            callee = flow.file(call).code(call.func)
            context.block("mirror-use", call, f"`{callee}` is given its type, and so its layout")


def _with_items(node: Node) -> Iterator[Node]:
    yield node
    for element in node.elements if isinstance(node, cst.List | cst.Tuple) else ():
        yield from _with_items(element.value)


def _check_given_memory(context: MirrorContext, call: cst.Call) -> None:
    """What outside code returns is one of the C's objects only if it was handed one."""
    flow, interface = context.flow, context.flow.foreign.interface
    for function in flow.of_kind(call.func, Symbol):
        for position, given in enumerate(call.args):
            if interface.parameter(function.name, position) != "*" + context.struct.type:
                continue
            values = flow.read(given.value).difference(context.fixed_parts(given.value, "", "*"))
            if PYTHON in map(origin_of, values) or (OTHER in values and not context.is_handed_out):
                message = f"`{function.name}` is given memory that Python laid out, with no array"
                context.block("mirror-instance", given.value, message)


def _calls_own_function(context: MirrorContext, call: cst.Call) -> bool:
    return bool(context.flow.of_kind(call.func, Function))
