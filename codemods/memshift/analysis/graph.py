"""Facts from every unit, indexed by the nodes that they connect."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple, TypeVar

from memshift.facts import (
    Call,
    Declared,
    Fact,
    Flow,
    Function,
    Record,
    Site,
    Value,
    plain_name,
    stored_type,
)
from memshift.project.function_rules import FunctionRule

_Kind = TypeVar("_Kind", bound=Fact)
_DECORATED = re.compile(r"(?:__builtin_)?__(\w+)_chk|__builtin_(\w+)")


class Edge(NamedTuple):
    """A value is copied unchanged: within a function, into a call, or out of one."""

    source: str
    target: str
    kind: Literal["copy", "enter", "leave"] = "copy"
    call: Call | None = None


def is_shared(node: str) -> bool:
    """Whether it outlives a call, so that what is read need not be what was just written."""
    return node[0] in "fgskc"


def is_local(node: str) -> bool:
    return node[0] in "lt"


def function_of(node: str) -> str:
    """For a local, a parameter or a result."""
    return node.split(":", {"r": 1, "p": 2}.get(node[0], 3))[-1]


def parameter_index(parameter: str) -> int:
    return int(parameter.split(":")[1])


class Graph:
    def __init__(
        self, facts: Iterable[Fact], types: Mapping[str, str], rules: Mapping[str, FunctionRule]
    ) -> None:
        self.types = dict(types)
        self.rules = rules
        self._facts: dict[type, list[Fact]] = defaultdict(list)
        for fact in facts:
            self._facts[type(fact)].append(fact)
        self.records: dict[str, list[Record]] = defaultdict(list)
        self.functions: dict[str, list[Function]] = defaultdict(list)
        self.declared: dict[str, list[Declared]] = defaultdict(list)
        self.edges_from: dict[str, list[Edge]] = defaultdict(list)
        self.edges_to: dict[str, list[Edge]] = defaultdict(list)
        self.made_by: dict[str, list[Value]] = defaultdict(list)
        self.used_in: dict[str, list[Value]] = defaultdict(list)
        self.result_of: dict[str, list[Call]] = defaultdict(list)
        self.passed_to: dict[str, list[tuple[Call, int]]] = defaultdict(list)
        self.called_through: dict[str, list[Call]] = defaultdict(list)
        self.calls_to: dict[str, list[Call]] = defaultdict(list)
        self.calls_in: dict[str, list[Call]] = defaultdict(list)
        self.addresses_of: dict[str, list[Value]] = defaultdict(list)
        self.tests_in: dict[str, list[Value]] = defaultdict(list)
        self.targets: dict[str, dict[str, None]] = defaultdict(dict)
        """For the node of a call through a pointer, the functions that it may reach."""
        # A guessed configuration may leave a struct without a layout.
        sound = {record.type for record in self.all(Record) if record.size >= 0}
        self._facts[Record] = [r for r in self.all(Record) if r.size >= 0 or r.type not in sound]
        for record in self.all(Record):
            self.records[record.type].append(record)
        for function in self.all(Function):
            self.functions[function.name].append(function)
        for declared in self.all(Declared):
            self.declared[declared.name].append(declared)
        for flow in self.all(Flow):
            self.add_edge(Edge(flow.source, flow.target))
        for value in self.all(Value):
            self.add_value(value)

    def all(self, kind: type[_Kind]) -> list[_Kind]:
        return self._facts[kind]  # type: ignore[return-value]

    def add_edge(self, edge: Edge) -> None:
        self.edges_from[edge.source].append(edge)
        self.edges_to[edge.target].append(edge)

    def add_value(self, value: Value) -> None:
        self.made_by[value.node].append(value)
        for operand in value.operands:
            self.used_in[operand].append(value)
        if value.operation in ("function", "object"):
            self.addresses_of[value.detail].append(value)
        elif value.operation == "test":
            self.tests_in[value.function].append(value)

    def type_of(self, node: str) -> str:
        """A pointer type, or `i` for what is not known to be one."""
        if node[0] == "*":
            return stored_type(self.type_of(node[1:])[1:]) or "i"
        return self.types.get(node, "i")

    def callees(self, call: Call) -> list[str]:
        return [call.callee] if call.callee else list(self.targets.get(call.node, ()))

    def is_ours(self, function: str) -> bool:
        return bool(function and self.functions.get(function))

    def library_name(self, function: str) -> str:
        """The name that rules know it by, or nothing if the project defines it."""
        if self.is_ours(function):
            return ""
        name = function.partition("@")[0]
        if "#" in name:  # a C++ function is not libc's of the same name
            return plain_name(name) + "()"
        decorated = None if name in self.rules else _DECORATED.fullmatch(name)
        return decorated[1] or decorated[2] if decorated else name

    def rule_for(self, function: str) -> FunctionRule | None:
        return self.rules.get(self.library_name(function))

    def record(self, type_: str) -> Record | None:
        return max(self.records.get(type_, ()), key=lambda record: record.size, default=None)

    def site_of(self, node: str) -> Site | None:
        makers: list[Value | Call] = [*self.made_by.get(node, ()), *self.result_of.get(node, ())]
        return makers[0].site if makers else None

    def local_closure(self, starts: Iterable[str]) -> set[str]:
        """The locals and temporaries that these values are copied or cast into."""
        found = set(starts)
        pending = list(found)
        while pending:
            node = pending.pop()
            copies = [edge.target for edge in self.edges_from.get(node, ()) if edge.kind == "copy"]
            casts = [use.node for use in self.used_in.get(node, ()) if use.operation == "cast"]
            fresh = {target for target in copies + casts if is_local(target)} - found
            found |= fresh
            pending += fresh
        return found
