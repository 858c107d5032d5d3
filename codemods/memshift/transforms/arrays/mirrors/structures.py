"""`ctypes.Structure` classes that mirror the struct. The field keeps its name in Python."""

from typing import NamedTuple

import libcst as cst

from memshift.transforms.arrays.mirrors.context import MirrorContext
from memshift.transforms.python.c_side import notation
from memshift.transforms.python.names import lookup
from memshift.transforms.python.syntax import Node, argument, dotted_name
from memshift.transforms.python.values import Container, CType, Number, Outside, base_of

_REASON = "the mirror's array becomes a pointer"


class Entry(NamedTuple):
    """Of a `_fields_` list."""

    name: str
    type: str
    node: cst.BaseExpression


def rewrite_structures(context: MirrorContext) -> None:
    flow, struct = context.flow, context.struct
    classes = [node for node in flow.nodes(cst.ClassDef) if flow.classes.kind(node)]
    for node in sorted(classes, key=lambda node: len(flow.classes.lineage(node))):
        path, name = flow.file(node).path, node.name.value
        if not struct.options.rules_out(path, name):
            _consider(context, node, struct.options.names(path, name))
    for node in classes:
        for entry in _entries(context, node) or ():
            if entry.type.lstrip("[") in context.arrays:
                context.block("mirror-instance", entry.node, "a ctypes class embeds it")


def _consider(context: MirrorContext, node: cst.ClassDef, is_configured: bool) -> None:
    flow, struct, name = context.flow, context.struct, node.name.value
    type_, entries = flow.classes.type_of(node), _entries(context, node)
    base = next(
        (t for t in map(flow.classes.type_of, flow.classes.bases(node)) if t in context.arrays), ""
    )
    if base and not flow.classes.declared(node, "_fields_"):
        context.arrays[type_], context.bounds[type_] = (
            context.arrays[base],
            context.bounds.get(base),
        )
        return
    is_meant = is_configured or struct.is_named_like(name) or _is_declared_for_c(context, type_)
    fields = struct.record.fields
    fits = (
        entries is not None
        and flow.classes.kind(node) == "Structure"
        and all(
            _is_alike(entry.type, notation(field.type))
            for entry, field in zip(entries, fields, strict=False)
        )
    )
    is_whole = bool(entries and len(entries) == len(fields) and fits)
    if entries and entries[-1].type[0] == "[" and (is_configured or (is_whole and is_meant)):
        context.arrays[type_] = entries[-1].name
        _make_pointer(context, node, entries[-1])
    elif is_meant and fits and len(entries or ()) < len(fields):
        context.arrays[type_] = ""  # a view of the fixed part alone
    elif is_meant or base:
        message = f"`{name}` seems to stand for `{struct.name}`, but its fields do not show it"
        context.block("doubtful-mirror", node, message)
    elif is_whole and entries and entries[-1].name == struct.array:
        message = f"`{name}` has the layout of `{struct.name}`, under another name"
        context.block("doubtful-mirror", node, message)


def _is_declared_for_c(context: MirrorContext, type_: str) -> bool:
    """Whether a prototype gives it where the C function has the struct."""
    flow, interface = context.flow, context.flow.foreign.interface
    for name in context.struct.carriers:
        pairs = [(interface.result(name), flow.read(("prototype", name, "restype")))]
        for listed in flow.of_kind(("prototype", name, "argtypes"), Container):
            items = listed.site.elements if isinstance(listed.site, cst.List | cst.Tuple) else ()
            pairs += (
                (interface.parameter(name, i), flow.read(e.value)) for i, e in enumerate(items)
            )
        for in_c, values in pairs:
            declared = set(map(base_of, flow.foreign.types_in(values)))
            if base_of(in_c) == context.struct.type and declared == {type_}:
                return True
    return False


def _entries(context: MirrorContext, node: cst.ClassDef) -> list[Entry] | None:
    """Those of its ancestors first. None unless each class writes its fields out once."""
    flow = context.flow
    entries = []
    for each in reversed(flow.classes.lineage(node)):
        lists = flow.classes.declared(each, "_fields_")
        only = next(iter(lists), None)
        site = only.site if isinstance(only, Container) and len(lists) == 1 else None
        if not isinstance(site, cst.List | cst.Tuple):
            if lists:
                return None
            continue
        if len(flow.read(("items", only))) != len(site.elements):  # it is appended to
            return None
        for element in site.elements:
            pair = element.value.elements if isinstance(element.value, cst.Tuple) else ()
            types = flow.foreign.types_in(flow.read(pair[1].value)) if len(pair) > 1 else set()
            if len(pair) < 2:
                return None
            type_ = types.pop() if len(types) == 1 else "?"
            entries.append(Entry("".join(flow.texts(pair[0].value)), type_, pair[1].value))
    return entries


def _is_alike(in_python: str, in_c: str) -> bool:
    if in_python[0] == in_c[0] == "[":
        return _is_alike(in_python[1:], in_c[1:])
    if in_python == "?" or in_python[0] == in_c[0] in "*{":
        return in_c[0] != "["
    return in_python.replace("c", "i") == in_c


def _make_pointer(context: MirrorContext, node: cst.ClassDef, entry: Entry) -> None:
    flow, struct, array = context.flow, context.struct, entry.node
    packs = (
        each.value for each in flow.classes.inherited(node, "_pack_") if isinstance(each, Number)
    )
    if not struct.pointer_fits(next(packs, 0)):
        context.block("mirror-use", array, "ctypes would not put the pointer where the C does")
    element, length = _factors(context, array)
    makers = (_factors(context, t.maker)[1] for t in flow.of_kind(array, CType) if t.maker)
    context.bounds[flow.classes.type_of(node)] = flow.constant(length or next(makers, None))
    file = flow.file(array)
    pointee = file.code(element) if element else file.code(array) + "._type_"
    context.edit(array, f"{_pointer_name(context, array)}({pointee})", _REASON)


def _factors(context: MirrorContext, array: Node) -> tuple[Node | None, Node | None]:
    """The element type and the length, of `T * n` or `ARRAY(T, n)`."""
    flow = context.flow
    if isinstance(array, cst.BinaryOperation):
        is_first = flow.foreign.types_in(flow.read(array.left))
        return (array.left, array.right) if is_first else (array.right, array.left)
    if isinstance(array, cst.Call) and "ctypes.ARRAY" in flow.callees(array):
        return argument(array, 0), argument(array, 1)
    return None, None


def _pointer_name(context: MirrorContext, place: Node) -> str:
    """As this file can spell it. It is added to an import if need be."""
    flow, scope = context.flow, context.flow.scope(place)
    file = scope.file
    for name in ("POINTER", *sorted(file.scope.names)):
        values = lookup(flow, name, scope)
        if values in ({Outside("ctypes.POINTER")}, {Outside("ctypes")}):
            return name + ".POINTER" * (values == {Outside("ctypes")})
    imports = (node for node in flow.nodes(cst.ImportFrom) if flow.scope(node) is file.scope)
    if "POINTER" not in file.scope.names:
        for node in imports:
            if dotted_name(node.module) == "ctypes" and not isinstance(node.names, cst.ImportStar):
                start = file.span(node.names[0])[0]
                context.edit(node, "POINTER, ", _REASON, (start, start))
                return "POINTER"
    return '__import__("ctypes").POINTER'
