"""What variables, imports and attributes stand for."""

import builtins
import re

from memshift.transforms.python.flow import Flow
from memshift.transforms.python.foreign import CTYPES_NAMES, outside_value
from memshift.transforms.python.syntax import Node, Scope
from memshift.transforms.python.values import (
    BYTES,
    OTHER,
    UNKNOWN,
    Class,
    CType,
    Data,
    Library,
    Measure,
    Member,
    Module,
    Object,
    Outside,
    Symbol,
    Unparsed,
    Value,
    Values,
)

_FFI = re.compile(r"(?:\w*_)?ffi|ffi_?builder")
_LONGEST_NAME = 5


def lookup(flow: Flow, name: str, scope: Scope) -> Values:
    values = flow.read(flow.variable(name, scope))
    owner = scope.owner_of(name)
    if owner is scope and scope.parent and scope.node in flow.classes.types:
        values |= flow.read(flow.variable(name, scope.parent))  # `x = x` in a class's body
    if _FFI.fullmatch(name):
        values.add(Outside("ffi"))
    if owner.parent:
        return values
    values |= _from_stars(flow, owner.file.path, name, set())
    if name not in owner.names and hasattr(builtins, name):
        values.add(Outside(name))
    return values


def _from_stars(flow: Flow, path: str, name: str, seen: set[str]) -> Values:
    found: Values = set()
    seen.add(path)
    for module in flow.read(("stars", path)):
        if module == Outside("ctypes") and name in CTYPES_NAMES:
            found.add(outside_value("ctypes." + name))
        elif module == Outside("numpy") and name == "ctypeslib":
            found.add(Outside("numpy.ctypeslib"))
        elif isinstance(module, Module) and module.path not in seen:
            text = flow.index.texts.get(module.path, b"")
            if name.encode() in text or b"*" in text:
                found |= _global(flow, module.path, name, seen)
    return found


def _global(flow: Flow, path: str, name: str, seen: set[str]) -> Values:
    values = flow.read(("global", path, name)) | _from_stars(flow, path, name, seen)
    if path in flow.index.texts and not flow.read(("loaded", path)):
        if flow.index.binds(path):
            flow.load(path)
        if name in flow.index.words(path):
            values.add(Unparsed(path))
    return values


def imported(flow: Flow, statement: Node, dotted: str, level: int = 0) -> Values:
    path = flow.index.module(dotted, flow.file(statement).path, level)
    return {Module(path) if path else outside_value("." * level + dotted)}


def attribute(flow: Flow, owners: Values, name: str, site: Node) -> Values:
    found: Values = {Outside("ffi")} if _FFI.fullmatch(name) else set()
    for owner in owners:
        found |= _attribute(flow, owner, name, site)
    return found


def _attribute(flow: Flow, owner: Value, name: str, site: Node) -> Values:
    match owner:
        case Module(path):
            inner = flow.index.submodule(path, name)
            return _global(flow, path, name, set()) | ({Module(inner)} if inner else set())
        case Library(via):
            return flow.foreign.symbol(name, via)
        case Class() | Object():
            return flow.classes.attribute(owner, name)
        case Data():
            return flow.foreign.attribute(owner, name)
        case CType(type_) if name == "_type_" and type_[0] in "*[":
            return {CType(type_[1:])}
        case CType(type_) if node := flow.classes.node_of(type_):
            return flow.classes.attribute(Class(node), name)
        case Member(type_, member) if name == "offset":
            return {Measure(type_, member)}
        case Outside(dotted) if dotted.split(".")[0] in ("ctypes", "cffi", "ffi", "numpy"):
            return {outside_value(f"{dotted}.{name}") if _is_short(dotted) else OTHER}
        case Outside(dotted):
            named = outside_value(f"{dotted}.{name}") if _is_short(dotted) else OTHER
            return flow.foreign.guess_symbol(name, site) or {named}
    if owner in (UNKNOWN, OTHER) or isinstance(owner, Unparsed):
        stored = flow.read(("any-attribute", name)) if owner == UNKNOWN else set()
        return flow.foreign.guess_symbol(name, site) or {owner, *stored}
    return {BYTES if owner == BYTES else OTHER}


def _is_short(dotted: str) -> bool:
    return dotted.count(".") < _LONGEST_NAME


def set_attribute(flow: Flow, owner: Value, name: str, values: Values) -> None:
    if isinstance(owner, Module):
        flow.add(("global", owner.path, name), values)
    elif isinstance(owner, Symbol):
        flow.add(("prototype", owner.name, name), values)
    elif owner in (UNKNOWN, OTHER) or isinstance(owner, Unparsed):
        flow.add(("attribute", None, name), values)
        flow.add(("any-attribute", name), values)
        flow.foreign.hand_out(values)
    else:
        flow.classes.set_attribute(owner, name, values)
