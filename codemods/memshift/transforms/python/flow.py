"""Where C values go in Python, worked out from the text alone and regardless of order.

Each expression and each variable has the set of all that it may hold. Modules are parsed only once
they are seen to matter.
"""

from collections.abc import Hashable, Iterable, Iterator
from typing import TypeVar

import libcst as cst

from memshift.transforms.python.c_side import Interface
from memshift.transforms.python.cells import Cells
from memshift.transforms.python.classes import Classes
from memshift.transforms.python.expressions import evaluate
from memshift.transforms.python.foreign import Foreign
from memshift.transforms.python.index import PythonIndex
from memshift.transforms.python.statements import execute
from memshift.transforms.python.syntax import Node, Place, PythonFile, Scope, parameters_of, parse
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


class Flow:
    def __init__(self, index: PythonIndex, interface: Interface) -> None:
        self.index = index
        self.cells = Cells()
        self.classes = Classes(self)
        self.foreign = Foreign(self, interface)
        self.files: dict[str, PythonFile] = {}
        self.broken: dict[str, tuple[int, str]] = {}
        """The line at which each does not parse, and why."""
        self.places: dict[Node, Place] = {}
        self.called: set[Node] = set()
        self.handed_out: set[Data] = set()
        """The C values that outside code was given, and so may give back."""

    def load(self, path: str) -> bool:
        """Returns whether that added anything."""
        if path in self.files or path in self.broken or path not in self.index.texts:
            return False
        file = parse(path, self.index.texts[path])
        if isinstance(file, tuple):
            self.broken[path] = file
            return False
        self.files[path] = file
        self.places |= file.places
        self.foreign.learn_typedefs(file.data)
        self.cells.schedule(_children_first(file))
        self.cells.add(("loaded", path), [UNKNOWN])
        return True

    def solve(self) -> None:
        self._run()
        for file in list(self.files.values()):
            for node, scope in file.scopes.items():
                if isinstance(node, cst.FunctionDef | cst.Lambda) and node not in self.called:
                    self._call_from_outside(node, scope)
        self._run()

    def _call_from_outside(self, function: cst.FunctionDef | cst.Lambda, scope: Scope) -> None:
        for parameter in parameters_of(function):
            cell = ("variable", scope, parameter.name.value)
            if not self.cells.read(cell) or parameter.default:
                self.cells.add(cell, [UNKNOWN])

    def _run(self) -> None:
        for node in self.cells.pending():
            if isinstance(node, cst.BaseExpression):
                self.cells.add(node, evaluate(self, node))
            else:
                execute(self, node)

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


def _children_first(file: PythonFile) -> Iterator[Node]:
    """In the order of execution, so that most nodes are looked at once."""
    open_nodes: list[Node] = []
    for node, place in file.places.items():
        while open_nodes and open_nodes[-1] is not place.parent:
            yield open_nodes.pop()
        open_nodes.append(node)
    yield from reversed(open_nodes)
