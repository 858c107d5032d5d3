"""The Python modules that are loaded, and the values known so far for each expression and place."""

from collections.abc import Hashable, Iterable
from typing import TypeVar

import libcst as cst

from memshift.transforms.python.cells import Cells
from memshift.transforms.python.index import PythonIndex
from memshift.transforms.python.syntax import Node, Place, PythonFile, Scope
from memshift.transforms.python.values import (
    UNKNOWN,
    Data,
    Number,
    Outside,
    Text,
    Unparsed,
    Value,
    Values,
)

_Kind = TypeVar("_Kind")


class Store:
    def __init__(self, index: PythonIndex) -> None:
        self.index = index
        self.cells = Cells()
        self.files: dict[str, PythonFile] = {}
        self.places: dict[Node, Place] = {}
        self.handed_out: set[Data] = set()
        """The C values that outside code was given, and so may give back."""

    def read(self, cell: Hashable | None) -> Values:
        """An expression's values, or a place's."""
        values = self.cells.read(cell)
        return {v for v in values if not (isinstance(v, Unparsed) and v.path in self.files)}

    def of_kind(self, cell: Hashable | None, kind: type[_Kind]) -> list[_Kind]:
        return [value for value in self.cells.read(cell) if isinstance(value, kind)]

    def add(self, cell: Hashable, values: Iterable[Value]) -> None:
        self.cells.add(cell, values)

    def texts(self, node: Node | None) -> list[str]:
        return sorted({text.text for text in self.of_kind(node, Text)})

    def constant(self, node: Node | None) -> int | None:
        """Its value, if it is an integer that the text fixes."""
        if isinstance(node, cst.BinaryOperation):
            left, right = self.constant(node.left), self.constant(node.right)
            if left is None or right is None:
                return None
            results = {
                cst.Add: left + right,
                cst.Subtract: left - right,
                cst.Multiply: left * right,
            }
            return results.get(type(node.operator))
        only, *others = self.read(node) or {UNKNOWN}
        return only.value if isinstance(only, Number) and not others else None

    def callees(self, call: Node | None) -> set[str]:
        """The dotted names of the outside functions that a call may reach."""
        function = call.func if isinstance(call, cst.Call) else None
        return {callee.name for callee in self.of_kind(function, Outside)}

    def parent(self, node: Node) -> Node:
        return self.places[node].parent

    def scope(self, node: Node) -> Scope:
        return self.places[node].scope

    def file(self, node: Node) -> PythonFile:
        return self.places[node].scope.file

    def inner_scope(self, definition: Node) -> Scope:
        return self.file(definition).scopes[definition]

    def variable(self, name: str, scope: Scope) -> Hashable:
        owner = scope.owner_of(name)
        return ("variable", owner, name) if owner.parent else ("global", owner.file.path, name)

    def nodes(self, kind: type[_Kind]) -> list[_Kind]:
        return [node for node in self.places if isinstance(node, kind)]

    def expressions(self) -> list[cst.BaseExpression]:
        return [node for node in self.places if isinstance(node, cst.BaseExpression)]

    def argument_of(self, node: Node) -> tuple[cst.Call, int] | None:
        """The call that it is passed to, and its position."""
        argument = self.parent(node)
        call = self.parent(argument)
        if isinstance(argument, cst.Arg) and isinstance(call, cst.Call):
            return call, call.args.index(argument)
        return None
