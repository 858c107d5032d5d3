"""The values of a Python expression, from those of its parts."""

import libcst as cst

from memshift.transforms.python import containers, names
from memshift.transforms.python.calls import call_result
from memshift.transforms.python.flow import Flow
from memshift.transforms.python.literals import text_of
from memshift.transforms.python.statements import assign
from memshift.transforms.python.syntax import only_index
from memshift.transforms.python.values import (
    BYTES,
    OTHER,
    Container,
    CType,
    Data,
    Function,
    Library,
    Number,
    Text,
    Values,
    wrapped,
)


def evaluate(flow: Flow, node: cst.BaseExpression) -> Values:
    match node:
        case cst.Name():
            is_keyword = node.value in ("None", "True", "False")
            return set() if is_keyword else names.lookup(flow, node.value, flow.scope(node))
        case cst.Attribute():
            return names.attribute(flow, flow.read(node.value), node.attr.value, node)
        case cst.Call():
            return call_result(flow, node)
        case cst.SimpleString() | cst.FormattedString() | cst.ConcatenatedString():
            is_part = isinstance(flow.parent(node), cst.ConcatenatedString)
            return set() if is_part else {Text(node, text_of(node)), *_filled_in(flow, node)}
        case cst.Integer():
            return {Number(node.evaluated_value)}
        case cst.Tuple() | cst.List() | cst.Set() | cst.Dict():
            return containers.display(flow, node)
        case cst.BaseSimpleComp() | cst.DictComp():
            item = node.value if isinstance(node, cst.DictComp) else node.elt
            return containers.holding(flow, node, flow.read(item))
        case cst.Subscript():
            return _subscript(flow, node)
        case cst.BinaryOperation():
            return _binary(flow, node)
        case cst.BooleanOperation():
            return flow.read(node.left) | flow.read(node.right)
        case cst.IfExp():
            return flow.read(node.body) | flow.read(node.orelse)
        case cst.Await():
            return flow.read(node.expression)
        case cst.NamedExpr():
            assign(flow, node.target, flow.read(node.value))
            return flow.read(node.value)
        case cst.Lambda():
            flow.add(("result", node), flow.read(node.body))
            return {Function(node)}
        case cst.Yield():
            _yield(flow, node)
    return {OTHER}


def _filled_in(flow: Flow, node: cst.BaseExpression) -> Values:
    """A string may be built around another, such as a declaration or a type's name."""
    parts = node.parts if isinstance(node, cst.FormattedString) else ()
    fields = (part.expression for part in parts if isinstance(part, cst.FormattedStringExpression))
    return {text for field in fields for text in flow.of_kind(field, Text)}


def _yield(flow: Flow, node: cst.Yield) -> None:
    if isinstance(node.value, cst.From):
        values = containers.items(flow, flow.read(node.value.item))
    else:
        values = flow.read(node.value)
    function = flow.scope(node).node
    flow.add(("result", function), containers.holding(flow, function, values))


def _subscript(flow: Flow, node: cst.Subscript) -> Values:
    owners, index = flow.read(node.value), only_index(node)
    libraries: Values = {owner for owner in owners if isinstance(owner, Library)}
    if index is None:
        slices: Values = {Data(each.type, each.via) for each in owners if isinstance(each, Data)}
        return (
            slices
            | (owners & {BYTES})
            | {each if isinstance(each, Container | Text) else OTHER for each in owners}
        )
    found = containers.items(flow, owners - libraries, containers.key_of(flow, index))
    if libraries:
        for name in flow.texts(index):
            found |= names.attribute(flow, libraries, name, node)
    return found


def _binary(flow: Flow, node: cst.BinaryOperation) -> Values:
    operands = flow.read(node.left) | flow.read(node.right)
    if isinstance(node.operator, cst.Multiply) and (types := flow.foreign.types_in(operands)):
        return {CType(wrapped("[", type_), node) for type_ in types}
    if isinstance(node.operator, cst.Modulo):
        operands |= containers.items(flow, set(flow.of_kind(node.right, Container)))
        return {each for each in operands if isinstance(each, Text)} | {OTHER}
    kept: Values = {each for each in operands if isinstance(each, Text | Container)} | (
        operands & {BYTES}
    )
    # A moved address is no longer the object's, but it is still memory of the same owner.
    addresses = (each for each in operands if isinstance(each, Data) and each.type[0] in "*[")
    moved: Values = {Data("*void", each.via, each.origin) for each in addresses}
    return kept | (moved or ({OTHER} if operands - kept else set()))
