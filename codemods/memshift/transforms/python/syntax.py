"""Parsed Python: each node's parent, scope and bytes. Importing this loads libcst."""

import dataclasses
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import NamedTuple

import libcst as cst
from libcst.metadata import CodeRange, MetadataWrapper, PositionProvider

from memshift.core.model import Span

Node = cst.CSTNode

_BOM = b"\xef\xbb\xbf"
_LAYOUT_FIELDS = re.compile(
    r".*whitespace.*|.*lines.*|header|footer|[lr](?:par|bracket|brace)|comma|semicolon|colon"
    r"|equal|dot|operator|asynchronous|attr|keyword|relative|type_parameters"
)
_NAMES_NO_VALUE = (cst.Import, cst.ImportFrom, cst.Global, cst.Nonlocal)
_DEFINITIONS = (cst.FunctionDef, cst.ClassDef, cst.Lambda)
_COMPREHENSIONS = (cst.BaseComp,)


@dataclass(eq=False)
class Scope:
    file: "PythonFile"
    node: Node
    parent: "Scope | None"
    names: set[str] = field(default_factory=set)
    outer_names: set[str] = field(default_factory=set)
    """Those declared `global` or `nonlocal`."""

    def owner_of(self, name: str) -> "Scope":
        """The scope whose variable a name means here. The module's, if none binds it."""
        scope = self
        while scope.parent:
            is_visible = scope is self or not isinstance(scope.node, cst.ClassDef)
            if is_visible and name in scope.names and name not in scope.outer_names:
                break
            scope = scope.parent
        return scope


class Place(NamedTuple):
    parent: Node
    scope: Scope


class PythonFile:
    """Raises `cst.ParserSyntaxError`, or what decoding the file raises."""

    def __init__(self, path: str, data: bytes) -> None:
        self.path, self.data = path, data
        self.module = cst.parse_module(data)
        self.scope = Scope(self, self.module, None)
        self.places: dict[Node, Place] = {}
        """Parents come before their children."""
        self.scopes: dict[Node, Scope] = {}
        pending: list[tuple[Node, Place]] = [(self.module, Place(self.module, self.scope))]
        while pending:
            node, place = pending.pop()
            self.places[node] = place
            pending += reversed(list(self._enter(node, place.scope)))

    def _enter(self, node: Node, scope: Scope) -> Iterator[tuple[Node, Place]]:
        inner = scope
        if isinstance(node, (*_DEFINITIONS, *_COMPREHENSIONS)):
            inner = self.scopes[node] = Scope(self, node, scope)
        scope.names.update(_bound_by(node))
        if isinstance(node, cst.FunctionDef | cst.Lambda):
            inner.names.update(parameter.name.value for parameter in parameters_of(node))
        elif isinstance(node, cst.Global | cst.Nonlocal):
            scope.outer_names.update(item.name.value for item in node.names)
        if isinstance(node, _NAMES_NO_VALUE):
            return
        for name in _child_fields(type(node)):
            is_inside = name == "body" or isinstance(node, _COMPREHENSIONS)
            value = getattr(node, name)
            for child in value if isinstance(value, list | tuple) else (value,):
                if isinstance(child, Node):
                    yield child, Place(node, inner if is_inside else scope)

    @cached_property
    def _positions(self) -> Mapping[Node, CodeRange]:
        return MetadataWrapper(self.module, unsafe_skip_copy=True).resolve(PositionProvider)

    @cached_property
    def _line_starts(self) -> list[int]:
        first = len(_BOM) * self.data.startswith(_BOM)
        return [first, *(end.end() for end in re.finditer(rb"\r\n?|\n", self.data)), len(self.data)]

    @cached_property
    def encoding(self) -> str:
        return self.module.encoding.removesuffix("-sig")

    def _offset(self, line: int, column: int) -> int:
        start, end = self._line_starts[line - 1 : line + 1]
        text = self.data[start:end].decode(self.encoding)
        # libcst drops what the first character of a line may be: a form feed.
        column += len(text) - len(text.lstrip("\f")) if self._drops_form_feeds else 0
        return start + len(text[:column].encode(self.encoding))

    @cached_property
    def _drops_form_feeds(self) -> bool:
        return b"\f" in self.data and self.module.bytes.count(b"\f") < self.data.count(b"\f")

    def span(self, node: Node) -> Span:
        """Without the parentheses around it."""
        found = self._positions[node]
        start, end = found.start, found.end
        return self._offset(start.line, start.column), self._offset(end.line, end.column)

    def outer_span(self, node: cst.BaseExpression) -> Span:
        if not node.lpar:
            return self.span(node)
        return self.span(node.lpar[0])[0], self.span(node.rpar[-1])[1]

    def code(self, node: Node) -> str:
        start, end = self.span(node)
        return self.data[start:end].decode(self.encoding)

    def ancestors(self, node: Node) -> Iterator[Node]:
        while node is not self.module:
            node = self.places[node].parent
            yield node


def parse(path: str, data: bytes) -> PythonFile | tuple[int, str]:
    """The file, or the line at which it does not parse and why."""
    try:
        return PythonFile(path, data)
    except cst.ParserSyntaxError as error:
        return error.raw_line, "it is not valid Python 3"
    except (SyntaxError, ValueError, LookupError, cst.CSTValidationError) as error:
        return 1, f"it is not valid Python 3: {error}"


@cache
def _child_fields(kind: type[Node]) -> list[str]:
    names = [each.name for each in dataclasses.fields(kind)]
    if issubclass(kind, cst.FunctionDef | cst.ClassDef | cst.Param):
        names.remove("name")
    return [name for name in names if not _LAYOUT_FIELDS.fullmatch(name)]


def parameters_of(function: cst.FunctionDef | cst.Lambda) -> list[cst.Param]:
    given = function.params
    every = (*given.posonly_params, *given.params, given.star_arg, *given.kwonly_params)
    return [each for each in (*every, given.star_kwarg) if isinstance(each, cst.Param)]


def dotted_name(node: Node | None) -> str:
    if isinstance(node, cst.Attribute):
        return f"{dotted_name(node.value)}.{node.attr.value}"
    return node.value if isinstance(node, cst.Name) else ""


def imported_name(alias: cst.ImportAlias) -> str:
    """The variable that an import sets."""
    return dotted_name(alias.asname.name if alias.asname else alias.name).partition(".")[0]


def _bound_by(node: Node) -> Iterator[str]:
    if isinstance(node, cst.FunctionDef | cst.ClassDef):
        yield node.name.value
    elif isinstance(node, cst.Import | cst.ImportFrom):
        yield from map(imported_name, node.names if isinstance(node.names, Sequence) else ())
    elif target := target_of(node):
        yield from _names_in(target)


def target_of(node: Node) -> Node | None:
    """What a statement or a clause assigns to."""
    if isinstance(node, cst.AsName):
        return node.name
    assigning = (
        cst.AssignTarget,
        cst.AnnAssign,
        cst.AugAssign,
        cst.For,
        cst.CompFor,
        cst.NamedExpr,
    )
    return node.target if isinstance(node, assigning) else None


def _names_in(target: Node) -> Iterator[str]:
    if isinstance(target, cst.Name):
        yield target.value
    elif isinstance(target, cst.Tuple | cst.List):
        for element in target.elements:
            yield from _names_in(element.value)


def only_index(node: cst.Subscript) -> cst.BaseExpression | None:
    """`i` in `x[i]`. None for a slice, or several indices."""
    only = node.slice[0].slice if len(node.slice) == 1 else None
    return only.value if isinstance(only, cst.Index) else None


def argument(call: cst.Call, position: int) -> cst.BaseExpression | None:
    return call.args[position].value if position < len(call.args) else None
