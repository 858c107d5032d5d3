"""What tuples, lists, dicts and generators hold. Items under constant keys are kept apart."""

import libcst as cst

from memshift.transforms.python.flow import Flow
from memshift.transforms.python.syntax import Node
from memshift.transforms.python.values import (
    OTHER,
    UNKNOWN,
    Container,
    Data,
    Number,
    Object,
    Text,
    Unparsed,
    Values,
)

Key = int | str | None

_COLLECTING = (
    *("list", "tuple", "set", "frozenset", "sorted", "reversed", "iter", "filter"),
    *("collections.deque", "itertools.chain", "itertools.islice"),
)
_MAPPINGS = ("dict", "collections.OrderedDict", "collections.defaultdict")
_STORING = ("append", "appendleft", "add", "insert", "setdefault")
_TAKING = ("pop", "popleft", "get", "setdefault")


def key_of(flow: Flow, node: Node | None) -> Key:
    """Only a literal is a key, since a variable may yet come to hold more."""
    if isinstance(node, cst.Integer):
        return node.evaluated_value
    return "".join(flow.texts(node)) if isinstance(node, cst.SimpleString) else None


def put(flow: Flow, container: Container, values: Values, key: Key = None) -> None:
    flow.add(("items", container), values)
    flow.add(("item", container, key), values)


def items(flow: Flow, values: Values, key: Key = None) -> Values:
    found: Values = set()
    for value in values:
        if isinstance(value, Container) and key is not None:
            found |= flow.read(("item", value, key)) | flow.read(("item", value, None))
        elif isinstance(value, Container):
            found |= flow.read(("items", value))
        elif isinstance(value, Data):
            found |= flow.foreign.pointed_at(value)
        elif isinstance(value, Object):
            found |= flow.classes.special_result(value, "__getitem__")
            found |= flow.classes.special_result(value, "__next__")
            iterators = flow.classes.special_result(value, "__iter__")
            found |= items(flow, {each for each in iterators if isinstance(each, Container)})
        elif not isinstance(value, Text | Number):
            found.add(UNKNOWN if value == UNKNOWN or isinstance(value, Unparsed) else OTHER)
    return found


def display(flow: Flow, node: cst.Tuple | cst.List | cst.Set | cst.Dict) -> Values:
    container = Container(node)
    is_exact = isinstance(node, cst.Tuple)
    for position, element in enumerate(node.elements):
        values = flow.read(element.value)
        if isinstance(element, cst.StarredElement | cst.StarredDictElement):
            is_exact = False
            put(flow, container, items(flow, values))
        elif isinstance(element, cst.DictElement):
            put(flow, container, values, key_of(flow, element.key))
        else:
            put(flow, container, values, position if is_exact else None)
    return {container}


def holding(flow: Flow, site: Node, values: Values) -> Values:
    put(flow, Container(site), values)
    return {Container(site)}


def _of_tuples(flow: Flow, site: Node, columns: list[Values]) -> Values:
    row = Container(site, "row")
    for position, column in enumerate(columns):
        put(flow, row, column, position)
    return holding(flow, site, {row})


def built_in_result(flow: Flow, name: str, call: cst.Call) -> Values | None:
    """None if the function is not one that makes or reads a container."""
    if name not in (*_COLLECTING, *_MAPPINGS, "zip", "enumerate", "next", "min", "max"):
        return None
    columns = [items(flow, flow.read(each.value)) for each in call.args if not each.keyword]
    if name in ("zip", "enumerate"):
        return _of_tuples(flow, call, [{OTHER}, *columns[:1]] if name == "enumerate" else columns)
    every: Values = set().union(*columns)
    if name in _MAPPINGS:
        every |= items(flow, {each for each in every if isinstance(each, Container)}, 1)
        every = every.union(*(flow.read(each.value) for each in call.args if each.keyword))
    return every if name in ("next", "min", "max") else holding(flow, call, every)


def method_result(flow: Flow, container: Container, method: str, call: cst.Call) -> Values:
    last = flow.read(call.args[-1].value) if call.args else set()
    if method in _STORING:
        put(flow, container, last)
    elif method in ("extend", "update"):
        put(flow, container, items(flow, last))
    if method in _TAKING:
        return items(flow, {container}) | (last if len(call.args) > 1 else set())
    if method == "items":
        return _of_tuples(flow, call, [{OTHER}, items(flow, {container})])
    return {container} if method in ("values", "copy") else {OTHER}
