"""Every name in a solved program that leads to some pointers, with the bits that it leads to."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from functools import reduce
from operator import or_
from typing import Generic, NamedTuple, TypeVar

from memshift.core.sites import Site, Span
from memshift.csource.mentions import Form
from memshift.flow.bodies import Body
from memshift.flow.graph import Frame, Graph
from memshift.flow.solver import Node
from memshift.ir import ops
from memshift.ir.declarations import Field
from memshift.ir.types import VOID_POINTER, Code, Pointer, Type, as_value, element_of, target_of

_Key = TypeVar("_Key", bound=Hashable)


class Holder(NamedTuple):
    word: str
    path: str
    span: Span | None
    form: Form
    type: Type | None
    """Of the pointer that it leads to. None if it only bears on where that goes."""


class _Unions(Generic[_Key]):
    """Sets are large and mostly equal, so each union is made once, at the end."""

    def __init__(self) -> None:
        self._parts: dict[_Key, dict[int, int]] = defaultdict(dict)

    def add(self, key: _Key, *parts: int) -> None:
        for bits in parts:
            if bits:
                self._parts[key][id(bits)] = bits

    def joined(self) -> dict[_Key, int]:
        unions: dict[frozenset[int], int] = {}
        found = {}
        for key, parts in self._parts.items():
            if (ids := frozenset(parts)) not in unions:
                unions[ids] = reduce(or_, parts.values())
            found[key] = unions[ids]
        return found


class Holders:
    def __init__(self, graph: Graph, mask: int) -> None:
        self._names, self._macro_sites = _Unions[Holder](), _Unions[Site]()
        self.heap_calls: set[Site] = set()
        """The calls among those that allocate or free."""
        self._graph, self._solver, self._mask = graph, graph.solver, mask
        self._masked: dict[int, int] = {}
        self._distinct: dict[int, int] = {}
        self._passed_through = _Unions[Type]()
        """For each type of function pointer, the bits that calls through one take or return."""
        self._function_pointers: dict[Type, set[Holder]] = defaultdict(set)
        self._owners = _Unions[Type | None]()
        """For each struct, the bits in its own members."""
        self._macro_functions: dict[Type, set[Site]] = defaultdict(set)
        """Where a macro gives such a pointer its value."""
        for frame in graph.frames if mask else ():
            self._add_head(frame)
            self._add_ops(frame)
        for type_, bits in self._passed_through.joined().items():
            for holder in self._function_pointers[type_]:
                self._names.add(holder, bits)
            for site in self._macro_functions[type_]:
                self._macro_sites.add(site, bits)
        owners = self._owners.joined()
        for body in graph.frames_of if owners else ():
            self._add_owners(body, owners)
        self.names, self.macro_sites = self._names.joined(), self._macro_sites.joined()
        del self._names, self._macro_sites

    def _add_owners(self, body: Body, owners: Mapping[Type | None, int]) -> None:
        """A cast to a struct that starts alike gets at a member without its name."""
        function = body.function
        variables = ((name, value) for name, value, _ in function.variables)
        parameters = zip(function.parameter_names, function.parameters, strict=False)
        for name, value in (*parameters, *variables):
            if name and (bits := owners.get(target_of(body.types[value]))):
                self._names.add(Holder(name, function.site.path, function.span, "cast", None), bits)

    def _bits(self, node: Node) -> int:
        bits = self._solver[node]
        if (masked := self._masked.get(id(bits))) is None:
            masked = bits & self._mask
            masked = self._masked[id(bits)] = self._distinct.setdefault(masked, masked)
        return masked

    def _add(
        self, word: str, path: str, span: Span | None, node: Node, type_: Type, form: Form = "any"
    ) -> None:
        """What a value holds, and what can be loaded through it with no other name."""
        graph = self._graph
        while word:
            if bits := self._bits(node):
                self._names.add(Holder(word, path, span, form, type_), bits)
            target = target_of(type_)
            if isinstance(target, Code):
                self._function_pointers[type_].add(Holder(word, path, span, form, None))
            if target is None or not graph.layouts.can_hold_address(target):
                return
            cell = graph.memory.existing_cell(node, target)
            if cell is None:
                if isinstance(target_of(target), Code):
                    self._function_pointers[target].add(Holder(word, path, span, form, None))
                return
            node, type_ = cell, target

    def _add_head(self, frame: Frame) -> None:
        function, base, types = frame.body.function, frame.base, frame.body.types
        path, span, symbol = function.site.path, function.span, function.symbol
        for name, value, _ in function.variables:
            self._add(name, path, span, base + value, types[value])
        if symbol is None:
            return
        # Another call of a function that is copied for each call has pointers of its own.
        form: Form = "definition" if frame.parent else "any"
        for name, value in zip(function.parameter_names, function.parameters, strict=False):
            self._add(name, path, span, base + value, types[value])
        for value in function.parameters:
            self._add(symbol.name, symbol.path, None, base + value, types[value], form)
        result = as_value(self._graph.program.resolve(function.result))
        self._add("return", path, span, frame.result, result)
        form = "definition" if frame.allocation else "any"
        self._add(symbol.name, symbol.path, None, frame.result, result, form)

    def _add_ops(self, frame: Frame) -> None:
        function, base, types = frame.body.function, frame.base, frame.body.types
        for op in function.ops:
            match op:
                case ops.Load(field=Field() as field):
                    self._add_field(field, base + op.value, types[op.value])
                case ops.Store():
                    if op.field and op.source:
                        type_ = self._graph.program.resolve(op.type)
                        self._add_field(op.field, base + op.source, type_)
                    self._add_site(op.site, self._bits(base + op.source))
                case ops.Member(field=field):
                    if isinstance(element_of(field.type), Pointer):
                        self._add_field(field, base + op.value, types[op.value])
                case ops.Local():
                    node = base + op.value
                    self._add(op.name, function.site.path, function.span, node, types[op.value])
                case ops.Global(symbol=symbol):
                    is_local = symbol.scope == function.name != ""
                    path = function.site.path if is_local else symbol.path
                    span = function.span if is_local else None
                    self._add(symbol.name, path, span, base + op.value, types[op.value])
                case ops.Call():
                    self._add_call(frame, op)
                case ops.Cast() | ops.Return():
                    if target_of(types[op.operand]) or target_of(types[op.value]):
                        self._add_site(op.site, self._bits(base + op.operand))
                case ops.FunctionAddress():
                    if op.site.in_macro:
                        self._macro_functions[types[op.value]].add(op.site)
                    # Another branch may put another function in its place, and name nothing else.
                    others = Holder("", function.site.path, function.span, "choice", None)
                    self._function_pointers[types[op.value]].add(others)
                case ops.VarArg():
                    if bits := self._bits(base + op.value):
                        self._names.add(Holder("va_arg", "", None, "any", None), bits)

    def _add_field(self, field: Field, node: Node, type_: Type) -> None:
        if not self._graph.layouts.can_hold_address(type_):
            return
        owner = field.owner
        if bits := self._bits(node):
            self._owners.add(owner, bits)
            record = self._graph.program.record(owner) if field.in_union else None
            for other in record.fields if record else ():
                if other.type is VOID_POINTER:  # it reads the same pointer
                    self._names.add(Holder(other.name, owner.path, None, "member", None), bits)
        self._add(field.name, owner.path, None, node, type_, "member")
        if owner.name and isinstance(target_of(element_of(field.type)), Code):
            holder = Holder(owner.name, owner.path, None, "initializer", None)
            self._function_pointers[self._graph.program.resolve(element_of(field.type))].add(holder)

    def _add_site(self, site: Site, *parts: int) -> None:
        if site.in_macro:
            self._macro_sites.add(site, *parts)

    def _add_call(self, frame: Frame, call: ops.Call) -> None:
        parts = [self._bits(frame.base + each) for each in (call.value, *call.arguments) if each]
        if not any(parts):
            return
        self._add_site(call.site, *parts)
        summaries, callee = self._graph.summaries, call.callee
        if callee and summaries.has_role(callee):
            self.heap_calls.add(call.site)
        if call.callee is None:
            types = frame.body.types
            self._passed_through.add(types[call.pointer], *parts)
            if call.pointer_name:
                self._names.add(
                    Holder(call.pointer_name, call.site.path, None, "any", None), *parts
                )
        elif call.callee not in self._graph.program.functions:
            holder = Holder(call.callee.name, call.callee.path, None, "definition", None)
            self._names.add(holder, *parts)
