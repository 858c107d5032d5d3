"""What Python's statements put into variables, attributes and containers."""

from collections.abc import Sequence

import libcst as cst

from memshift.transforms.python import containers, names
from memshift.transforms.python.flow import Flow
from memshift.transforms.python.syntax import Node, dotted_name, imported_name, only_index
from memshift.transforms.python.values import (
    UNKNOWN,
    Class,
    Container,
    Function,
    Object,
    Values,
)


def execute(flow: Flow, node: Node) -> None:
    match node:
        case cst.Assign():
            for target in node.targets:
                assign(flow, target.target, flow.read(node.value))
        case cst.AnnAssign() | cst.AugAssign():
            added = flow.read(node.value)
            for container in flow.of_kind(node.target, Container):
                containers.put(flow, container, containers.items(flow, added))
            assign(flow, node.target, added)
        case cst.For() | cst.CompFor():
            assign(flow, node.target, containers.items(flow, flow.read(node.iter)))
        case cst.WithItem(asname=cst.AsName() as asname):
            assign(flow, asname.name, _entered(flow, flow.read(node.item)))
        case cst.Return():
            flow.add(("result", flow.scope(node).node), flow.read(node.value))
        case cst.Param():
            _declare_parameter(flow, node)
        case cst.FunctionDef():
            flow.add(flow.variable(node.name.value, flow.scope(node)), [Function(node)])
        case cst.ClassDef():
            flow.add(flow.variable(node.name.value, flow.scope(node)), [Class(node)])
            flow.classes.define(node)
        case cst.Import():
            for alias in node.names:
                dotted = dotted_name(alias.name)
                module = names.imported(
                    flow, node, dotted if alias.asname else dotted.split(".")[0]
                )
                flow.add(flow.variable(imported_name(alias), flow.scope(node)), module)
        case cst.ImportFrom():
            _import_from(flow, node)


def _import_from(flow: Flow, node: cst.ImportFrom) -> None:
    module = names.imported(flow, node, dotted_name(node.module), len(node.relative))
    if not isinstance(node.names, Sequence):
        flow.add(("stars", flow.file(node).path), module)
        return
    for alias in node.names:
        values = names.attribute(flow, module, dotted_name(alias.name), node)
        flow.add(flow.variable(imported_name(alias), flow.scope(node)), values)


def _declare_parameter(flow: Flow, node: cst.Param) -> None:
    scope = flow.inner_scope(flow.parent(flow.parent(node)))
    values = flow.read(node.default)
    if node.star in ("*", "**"):
        values = {Container(node)}
    elif node.annotation:
        values |= flow.classes.instances(flow.read(node.annotation.annotation))
    flow.add(("variable", scope, node.name.value), values)


def _entered(flow: Flow, managers: Values) -> Values:
    """A generator stands for the context manager that a decorator makes of it."""
    found: Values = set()
    for manager in managers:
        if isinstance(manager, Container):
            found |= containers.items(flow, {manager})
        elif isinstance(manager, Object):
            found |= flow.classes.special_result(manager, "__enter__") or {manager}
        else:
            found.add(manager)
    return found


def assign(flow: Flow, target: Node, values: Values) -> None:
    match target:
        case cst.Name():
            flow.add(flow.variable(target.value, flow.scope(target)), values)
        case cst.Attribute():
            for owner in flow.read(target.value):
                names.set_attribute(flow, owner, target.attr.value, values)
        case cst.Subscript():
            key = containers.key_of(flow, only_index(target))
            for container in flow.of_kind(target.value, Container):
                containers.put(flow, container, values, key)
            if not flow.of_kind(target.value, Container):
                flow.foreign.hand_out(values if UNKNOWN in flow.read(target.value) else set())
        case cst.Tuple() | cst.List():
            is_exact = not any(isinstance(each, cst.StarredElement) for each in target.elements)
            for position, element in enumerate(target.elements):
                part = containers.items(flow, values, position if is_exact else None)
                is_rest = isinstance(element, cst.StarredElement)
                assign(flow, element.value, values if is_rest else part)
