"""What Python does with the object itself: make it, free it, measure it, or read its bytes."""

import re

import libcst as cst

from memshift.transforms.arrays.mirrors.scene import Scene
from memshift.transforms.python.frees import freed_expressions
from memshift.transforms.python.syntax import Node, argument, only_index
from memshift.transforms.python.values import PYTHON, Data, Function, Measure, Member

_ON_BYTES = re.compile(
    r"(?:.*\.)?(?:w?string_at|memmove|memcpy|memset|resize|buffer|bytes|bytearray|memoryview"
    r"|from_?buffer(?:_copy)?|copy|deepcopy|dumps?|write|readinto|send(?:all)?|unpack(?:_from)?)"
)


def check_header_uses(scene: Scene) -> None:
    flow = scene.flow
    settled = {node for each in flow.nodes(cst.BinaryOperation) for node in _sum(scene, each)}
    for node in flow.expressions():
        if isinstance(node, cst.Call):
            _check_call(scene, node)
        elif isinstance(node, cst.Subscript) and _is_past_first(scene, node):
            scene.block("mirror-use", node, "it is indexed, as if objects lay side by side")
        if node not in settled and isinstance(node, cst.Call | cst.Attribute):
            _check_measure(scene, node)
    for node in () if scene.struct.target.inline else freed_expressions(flow):
        if scene.headers(node, "*"):
            scene.block(
                "mirror-instance", node, "Python frees it with libc, so the array would leak"
            )


def _is_past_first(scene: Scene, node: cst.Subscript) -> bool:
    return bool(scene.headers(node.value, "*")) and scene.flow.constant(only_index(node)) != 0


def _is_ours(scene: Scene, measure: Measure) -> bool:
    return measure.type in scene.arrays and measure.member in ("", scene.arrays[measure.type])


def _check_measure(scene: Scene, node: cst.Call | cst.Attribute) -> None:
    flow = scene.flow
    if isinstance(node, cst.Call):
        is_made_here = bool(flow.callees(node))
    else:
        members = flow.of_kind(node.value, Member)
        is_made_here = any(scene.arrays.get(each.type) == each.name for each in members)
        if is_made_here and node.attr.value != "offset":
            scene.block("mirror-use", node, "the size of the array's field is used")
    if is_made_here and any(_is_ours(scene, each) for each in flow.of_kind(node, Measure)):
        scene.block("mirror-use", node, "its size, or the array's offset, is used")


def _sum(scene: Scene, node: cst.BinaryOperation) -> list[Node]:
    """`addressof(t) + T.data.offset` becomes the array's address. Returns the offset's node."""
    flow, file = scene.flow, scene.flow.file(node)
    for address, offset in ((node.left, node.right), (node.right, node.left)):
        if not scene.headers(address, "*"):
            continue
        measures = flow.of_kind(offset, Measure)
        whole = argument(address, 0) if isinstance(address, cst.Call) else None
        is_field = len(flow.read(offset)) == 1 and measures and measures[0].member
        if is_field and measures[0].type in scene.arrays and not _is_ours(scene, measures[0]):
            continue  # another member, which stays where it is
        is_plain = isinstance(whole, cst.Name | cst.Attribute | cst.Subscript) and all(
            each in scene.headers(whole, "") for each in flow.of_kind(whole, Data)
        )
        is_sum = isinstance(node.operator, cst.Add) and flow.callees(address) == {
            "ctypes.addressof"
        }
        if is_field and is_plain and is_sum and whole and isinstance(address, cst.Call):
            elements = f"{file.code(whole)}.{measures[0].member}.contents"
            reason = "the array no longer follows the header"
            scene.edit(node, f"{file.code(address.func)}({elements})", reason)
            return [offset]
        if not isinstance(node.operator, cst.Modulo):
            scene.block("mirror-use", node, "arithmetic on its address may reach for the array")
    return []


def _check_call(scene: Scene, call: cst.Call) -> None:
    flow, names = scene.flow, scene.flow.callees(call)
    given = [each.value for each in call.args]
    is_given = any(scene.headers(node, "", "*") for node in given)
    is_new = any(each.origin == PYTHON for each in scene.headers(call, "", "*", "["))
    spelt = call.func.attr.value if isinstance(call.func, cst.Attribute) else ""
    if is_new and not is_given and (names or not _calls_own_function(scene, call)):
        scene.block("mirror-instance", call, "Python makes one, which would have no array")
    if not is_given:
        return
    is_recast = names & {"ctypes.cast", "ffi.cast"} and not scene.headers(call, "*")
    is_offset = "ctypes.byref" in names and len(given) > 1
    is_field = "ffi.addressof" in names and any(
        text in scene.arrays.values() for node in given[1:] for text in flow.texts(node)
    )
    is_read = any(map(_ON_BYTES.fullmatch, (*names, spelt))) and not _calls_own_function(
        scene, call
    )
    if is_recast or is_offset or is_field or is_read:
        callee = flow.file(call).code(call.func)
        scene.block("mirror-use", call, f"`{callee}` counts on the array following the header")


def _calls_own_function(scene: Scene, call: cst.Call) -> bool:
    return bool(scene.flow.of_kind(call.func, Function))
