"""What a call gives, and what it passes to the project's own functions."""

import re
from collections.abc import Sequence

import libcst as cst

from memshift.transforms.python import containers, names
from memshift.transforms.python.flow import Flow
from memshift.transforms.python.statements import assign
from memshift.transforms.python.syntax import argument, parameters_of
from memshift.transforms.python.values import (
    BYTES,
    OTHER,
    PYTHON,
    UNKNOWN,
    Class,
    Container,
    CType,
    Data,
    Function,
    Library,
    Object,
    Outside,
    Symbol,
    Text,
    Unparsed,
    Value,
    Values,
    base_of,
)

DEFERRING = {"weakref.finalize": 1, "atexit.register": 0, "functools.partial": 0}
"""Each takes a function at this position, and then its arguments."""
_ONLY_LOOKING = ("print", "repr", "str", "id", "hash", "bool", "isinstance", "hasattr", "len")
_RETURNING_TEXT = ("textwrap.dedent", "inspect.cleandoc", "str", "string.Template")
_MAKING_BYTES = re.compile(
    r"bytes|bytearray|memoryview|open|(?:bytes|struct|numpy|array|mmap|io|base64|zlib|socket)\..*"
)


def call_result(flow: Flow, call: cst.Call) -> Values:
    found: Values = set()
    if isinstance(call.func, cst.Attribute):
        for owner in flow.read(call.func.value):
            found |= _method_result(flow, owner, call.func.attr.value, call)
    for callee in flow.read(call.func):
        found |= _result(flow, callee, call)
    return found


def _method_result(flow: Flow, owner: Value, method: str, call: cst.Call) -> Values:
    if isinstance(owner, Container):
        return containers.method_result(flow, owner, method, call)
    if isinstance(owner, Text):
        given = _given(flow, call)
        given |= containers.items(flow, {each for each in given if isinstance(each, Container)})
        return {owner, *(each for each in given if isinstance(each, Text))}
    return flow.foreign.type_method(owner, method, call)


def _result(flow: Flow, callee: Value, call: cst.Call) -> Values:
    match callee:
        case Function():
            return pass_arguments(flow, callee, call.args)
        case Class(node):
            for constructor in ("__init__", "__new__"):
                _call_method(flow, node, constructor, call)
            made = flow.classes.instances({callee})
            return {Data(v.type, v.via, PYTHON) if isinstance(v, Data) else v for v in made}
        case Object(node):
            return _call_method(flow, node, "__call__", call)
        case CType():
            return flow.foreign.instance(callee, call)
        case Symbol():
            for target, output in flow.foreign.outputs(callee, call):
                assign(flow, target, {output})
            return flow.foreign.result(callee)
        case Outside(name):
            return _outside_result(flow, name, call)
        case Unparsed(path) if any(_is_structured(flow, each) for each in _given(flow, call)):
            flow.load(path)
    if not _is_known_method(flow, call):
        flow.foreign.hand_out(_given(flow, call))
        return {callee if isinstance(callee, Unparsed) or callee in (UNKNOWN, BYTES) else OTHER}
    return set()


def _is_known_method(flow: Flow, call: cst.Call) -> bool:
    owners = flow.read(call.func.value) if isinstance(call.func, cst.Attribute) else set()
    return any(isinstance(owner, Container | Text | CType) for owner in owners)


def _given(flow: Flow, call: cst.Call) -> Values:
    return set().union(*(flow.read(argument.value) for argument in call.args))


def _is_structured(flow: Flow, value: Value, depth: int = 2) -> bool:
    """Whether a module that is given it could do something that bears on a struct."""
    if isinstance(value, Container) and depth:
        return any(_is_structured(flow, v, depth - 1) for v in containers.items(flow, {value}))
    if isinstance(value, Data | CType):
        return base_of(value.type)[0] == "{" or (isinstance(value, Data) and value.type[0] == "*")
    if isinstance(value, Class):
        return bool(flow.classes.kind(value.node))
    return isinstance(value, Library | Symbol)


def _call_method(flow: Flow, node: cst.ClassDef, name: str, call: cst.Call) -> Values:
    methods = [each for each in flow.classes.inherited(node, name) if isinstance(each, Function)]
    if name == "__init__" and not methods:
        _fill_record(flow, node, call)
    return set().union(*(pass_arguments(flow, Function(m.node, True), call.args) for m in methods))


def _fill_record(flow: Flow, node: cst.ClassDef, call: cst.Call) -> None:
    """A dataclass or a named tuple takes its annotated names as arguments."""
    lines = (line for line in node.body.body if isinstance(line, cst.SimpleStatementLine))
    targets = (s.target for line in lines for s in line.body if isinstance(s, cst.AnnAssign))
    order = [target.value for target in targets if isinstance(target, cst.Name)]
    for position, given in enumerate(call.args):
        name = given.keyword.value if given.keyword else "".join(order[position:][:1])
        flow.classes.set_attribute(Object(node), name, flow.read(given.value))


def pass_arguments(flow: Flow, function: Function, arguments: Sequence[cst.Arg]) -> Values:
    flow.called.add(function.node)
    scope, parameters = flow.inner_scope(function.node), parameters_of(function.node)
    parameters = parameters[function.is_bound and not any(p.star for p in parameters[:1]) :]
    for position, given in enumerate(arguments):
        values = flow.read(given.value)
        if given.star:
            takers, values = parameters[position:], containers.items(flow, values)
        elif given.keyword:
            named = [each for each in parameters if each.name.value == given.keyword.value]
            takers = named or [each for each in parameters if each.star == "**"]
        else:
            rest = [each for each in parameters[: position + 1] if each.star == "*"]
            takers = rest or parameters[position : position + 1]
        for taker in takers:
            if taker.star in ("*", "**"):
                containers.put(flow, Container(taker), values)
            else:
                flow.add(("variable", scope, taker.name.value), values)
    return flow.read(("result", function.node))


def _outside_result(flow: Flow, name: str, call: cst.Call) -> Values:
    first, second, third = (flow.read(argument(call, position)) for position in range(3))
    for modelled in (flow.foreign.library_result, lambda *a: containers.built_in_result(flow, *a)):
        if (result := modelled(name, call)) is not None:
            _call_back(flow, name, call)
            return result
    if name in ("getattr", "setattr"):
        found: Values = third
        for member in flow.texts(argument(call, 1)):
            found = found | names.attribute(flow, first, member, call)
            if name == "setattr":
                for owner in first:
                    names.set_attribute(flow, owner, member, third)
        return found | ({UNKNOWN} if not all(isinstance(v, Text) for v in second) else set())
    if name == "type":
        return {
            Class(each.of) for each in first if isinstance(each, Object)
        } | flow.foreign.type_of(first)
    if name == "super":
        return _supers(flow, call)
    if name in ("int", "copy.copy", "copy.deepcopy", "typing.cast"):
        passed = second if name == "typing.cast" else first
        return {v if name != "int" or isinstance(v, Data) else OTHER for v in passed}
    if name == "map":
        return containers.holding(flow, call, _apply(flow, first, containers.items(flow, second)))
    if name in DEFERRING:
        for each in flow.of_kind(argument(call, DEFERRING[name]), Function):
            pass_arguments(flow, each, call.args[DEFERRING[name] + 1 :])
    elif name not in _ONLY_LOOKING:
        flow.foreign.hand_out(_given(flow, call))
    texts = (v for v in first if isinstance(v, Text) and name in _RETURNING_TEXT)
    return {OTHER, *texts, *([BYTES] if _MAKING_BYTES.fullmatch(name) else [])}


def _call_back(flow: Flow, name: str, call: cst.Call) -> None:
    if name == "ffi.gc":
        _apply(flow, flow.read(argument(call, 1)), flow.read(argument(call, 0)))


def _apply(flow: Flow, callees: Values, values: Values) -> Values:
    """Call functions with one given that has no node."""
    found: Values = set()
    for function in (each for each in callees if isinstance(each, Function)):
        flow.called.add(function.node)
        for first in parameters_of(function.node)[function.is_bound :][:1]:
            flow.add(("variable", flow.inner_scope(function.node), first.name.value), values)
        found |= flow.read(("result", function.node))
    return found or {OTHER}


def _supers(flow: Flow, call: cst.Call) -> Values:
    owners = (each for each in flow.file(call).ancestors(call) if isinstance(each, cst.ClassDef))
    owner = next(owners, None)
    return {Object(base) for base in flow.classes.bases(owner)} if owner else set()
