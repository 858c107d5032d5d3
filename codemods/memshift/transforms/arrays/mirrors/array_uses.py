"""What Python does with the array. Most uses mean the same of a pointer, and the rest do not."""

import libcst as cst

from memshift.core.model import RENAME
from memshift.transforms.arrays.mirrors.context import MirrorContext
from memshift.transforms.python.foreign import array_origin
from memshift.transforms.python.syntax import Node, only_index, target_of
from memshift.transforms.python.values import OTHER, UNKNOWN, Class, Data, Function, Symbol, Text

_ANY_ADDRESS = frozenset(
    {"ctypes.cast", "ctypes.memmove", "ctypes.memset", "ctypes.string_at", "ctypes.wstring_at"}
    | {"ffi.cast", "ffi.memmove", "ffi.unpack"}
)
_WITH_A_LENGTH = frozenset({"ffi.buffer", "ffi.string", "ffi.addressof"})
_ADDRESS_OF = frozenset({"ctypes.addressof", "ctypes.byref"})
_AS_ARRAY = "numpy.ctypeslib.as_array"
_MEASURING = frozenset(
    {"len", "list", "tuple", "sum", "min", "max", "sorted", "enumerate", "zip", "bytes", "iter"}
    | {"memoryview", "ctypes.sizeof", "ffi.sizeof", "ctypes.pointer", _AS_ARRAY, *_ADDRESS_OF}
)
_PASSING_ON = (cst.Assign, cst.AnnAssign, cst.NamedExpr, cst.Element, cst.Expr)


def check_array_uses(context: MirrorContext) -> None:
    flow = context.flow
    origins = {array_origin(type_, name): type_ for type_, name in context.arrays.items() if name}
    names = set(context.arrays.values())
    may_return = context.is_handed_out
    for node in flow.expressions():
        arrays = [d for d in flow.of_kind(node, Data) if d.origin in origins and d.type[0] == "["]
        is_field = isinstance(node, cst.Attribute) and node.attr.value in names
        owners = flow.read(node.value) if isinstance(node, cst.Attribute) and is_field else set()
        if arrays:
            bounds = {context.bounds.get(origins[each.origin]) for each in arrays} - {None}
            _check(context, node, arrays, bounds.pop() if len(bounds) == 1 else None)
        elif (UNKNOWN in owners or (may_return and OTHER in owners)) and _is_measured(
            context, node
        ):
            message = "this may be the array, in a use that means something else of a pointer"
            context.block("mirror-use", node, message)
    if context.follows_rename:
        _rename(context)


def _is_measured(context: MirrorContext, node: Node) -> bool:
    flow, parent = context.flow, context.flow.parent(node)
    if passed := flow.argument_of(node):
        return not _MEASURING.isdisjoint(flow.callees(passed[0]))
    is_open_slice = isinstance(parent, cst.Subscript) and only_index(parent) is None
    return is_open_slice or (isinstance(parent, cst.For | cst.CompFor) and parent.iter is node)


def _check(
    context: MirrorContext, node: cst.BaseExpression, arrays: list[Data], bound: int | None
) -> None:
    flow, parent = context.flow, context.flow.parent(node)
    is_cffi = all(each.via == "cffi" for each in arrays)
    problem = "the array is used in a way that a pointer cannot be"
    if target_of(parent) is node:
        is_field = isinstance(node, cst.Attribute) and context.fixed_parts(node.value, "", "*")
        problem = "the whole array is assigned" if is_field else ""
    elif any(each.type[1] == "c" for each in arrays):
        problem = "ctypes reads an array of characters as a string, and a pointer to them as itself"
    elif isinstance(parent, cst.Subscript):
        index = only_index(parent)
        is_same = is_cffi if index is None else not isinstance(index, cst.UnaryOperation)
        problem = "" if is_same else "this slice or index counts on the array's declared length"
    elif passed := flow.argument_of(node):
        problem = _check_argument(context, *passed, len(arrays) == len(flow.read(node)), bound)
    elif isinstance(parent, cst.Return):
        is_followed = flow.scope(node).node in flow.called
        problem = "" if is_followed else "the array is returned to callers that are not in sight"
    elif isinstance(parent, cst.For | cst.CompFor | cst.StarredElement):
        problem = "iteration over the array would not end once it is a pointer"
    elif isinstance(parent, _PASSING_ON) or (is_cffi and isinstance(parent, cst.BinaryOperation)):
        problem = ""
    if problem:
        context.block("mirror-use", node, problem)


def _check_argument(
    context: MirrorContext, call: cst.Call, position: int, is_sure: bool, bound: int | None
) -> str:
    """Returns what stands in the way, if anything."""
    flow, names = context.flow, context.flow.callees(call)
    callees, node = flow.read(call.func), call.args[position].value
    if call.args[position].star:
        return "iteration over the array would not end once it is a pointer"
    if callees and all(isinstance(each, Symbol | Function | Class) for each in callees):
        return ""
    if names and (names <= _ANY_ADDRESS or (names <= _WITH_A_LENGTH and len(call.args) > 1)):
        return ""
    if names == {"ffi.string"} and context.struct.record.bound is None:
        return ""
    is_cast = (outer := flow.argument_of(call)) and flow.callees(outer[0]) == {"ctypes.cast"}
    if is_sure and names and (names <= _ADDRESS_OF or (names == {"ctypes.pointer"} and is_cast)):
        context.append(node, ".contents", "the address of the elements, and not of the pointer")
        return ""
    if is_sure and names == {_AS_ARRAY} and len(call.args) == 1 and bound is not None:
        context.append(node, f", shape=({bound},)", "a pointer does not know its length")
        return ""
    return f"`{flow.file(call).code(call.func)}` would treat a pointer otherwise than the array"


def _rename(context: MirrorContext) -> None:
    flow, struct = context.flow, context.struct
    message = (
        "cffi takes the member's name from the C, and this use of it cannot be shown to follow"
    )
    for node in (n for n in flow.nodes(cst.Attribute) if n.attr.value == struct.array):
        ours, owners = context.fixed_parts(node.value, "", "*"), flow.read(node.value)
        if ours and len(ours) == len(owners) and all(each.via == "cffi" for each in ours):
            end = flow.file(node).span(node)[1]
            context.edit(node, struct.new_name, RENAME, (end - len(struct.array), end))
        elif any(each.via == "cffi" for each in ours) or UNKNOWN in owners:
            context.block("mirror-rename", node, message)
    for call in flow.nodes(cst.Call):
        is_named = any(
            t.text == struct.array for a in call.args for t in flow.of_kind(a.value, Text)
        )
        if is_named and flow.callees(call) & {"getattr", "setattr", "hasattr"}:
            context.block("mirror-rename", call, message)
