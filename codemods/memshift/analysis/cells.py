"""Which `*p` may be which `*q`: pointers that ever meet are taken to point at the same cells.

A class of pointers has one cell for each type that is stored through it. That keeps an array of
headers apart from an array of strings which merely passed through the same `void *` parameter.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from memshift.analysis.graph import Edge, Graph
from memshift.facts import Value, stored_type

_WILD = "k:?"
"""Stands for every pointer that is made from a struct's address or from an integer."""


class Cells:
    def __init__(self, graph: Graph, joined: Iterable[tuple[str, str]]) -> None:
        self._graph = graph
        self._parents: dict[str, str] = {}
        self._pointees: dict[str, str] = {}
        self._roots: dict[str, str] = {}
        self.owners: dict[str, str] = {}
        self._puns: set[tuple[str, str]] = set()
        self._contents: list[tuple[str, str, str]] = []
        for first, second in joined:
            self._join(first, second)
        for value in (value for values in graph.made_by.values() for value in values):
            self._add(value)
        for node in list({*graph.edges_from, *graph.edges_to, *graph.used_in, *graph.passed_to}):
            if node[0] == "*" and graph.type_of(node)[0] in "*i" and graph.type_of(node) != "i1":
                self._contents.append((node[1:], node, graph.type_of(node)))
                self._key(node)
        self.members: dict[str, list[str]] = defaultdict(list)
        """The pointers of each class."""
        for node in self._roots:
            self.members[self._find(node)].append(node)

    def _add(self, value: Value) -> None:
        if value.operation in ("cast", "shift"):
            for operand in value.operands:
                self._join(operand, value.node)
        elif value.operation in ("object", "member") and value.detail not in ("", '"'):
            stored = stored_type(value.type[1:])
            if stored == "i1":  # bytes can hold a copy of a pointer
                self._union(self._key(value.node), "&" + value.detail)
            if stored[:1] in ("*", "i") and stored != "i1":
                self._contents.append((value.node, value.detail, stored))
                if stored[0] == "*":
                    self._union(self._pointee(self._key(value.node)), self._key(value.detail))

    def _key(self, node: str) -> str:
        type_ = self._graph.type_of(node)
        if type_[0] != "*" or type_[1] == "{":
            return _WILD
        if node not in self._roots:
            self._roots[node] = node
            if node[0] == "*":
                self._union(node, self._pointee(self._key(node[1:])))
        return node

    def _pointee(self, key: str) -> str:
        root = self._find(key)
        return self._pointees.setdefault(root, "^" + root)

    def _find(self, key: str) -> str:
        parents = self._parents
        while (parent := parents.get(key, key)) != key:
            parents[key] = parents.get(parent, parent)
            key = parents[key]
        return key

    def _join(self, first: str, second: str) -> None:
        one, other = self._graph.type_of(first), self._graph.type_of(second)
        if one[:2] in ("*(", "*f") or other[:2] in ("*(", "*f"):
            return
        if one != other and one[:2] == other[:2] == "**":
            self._puns |= {(one[1:], other[1:]), (other[1:], one[1:])}
        self._union(self._key(first), self._key(second))

    def _union(self, first: str, second: str) -> None:
        pending = [(first, second)]
        while pending:
            one, other = map(self._find, pending.pop())
            if one != other:
                self._parents[other] = one
                if other in self._pointees:
                    pointee = self._pointees.pop(other)
                    pending.append((self._pointees.setdefault(one, pointee), pointee))

    def edges(self) -> Iterator[Edge]:
        """Both ways, between each cell and what may be it."""
        cells: dict[str, dict[str, str]] = defaultdict(dict)
        written: set[str] = set()
        for pointer, content, type_ in self._contents:
            root = self._find(self._key(pointer))
            cell = cells[root].setdefault(type_, f"c:{len(self.owners)}")
            self.owners[cell] = root
            if self._graph.edges_to.get(content):
                written.add(cell)
            if type_[0] == "*":
                self._graph.types[cell] = type_
            else:
                self._graph.types.pop(cell, None)
            yield from (Edge(content, cell), Edge(cell, content))
        for root, by_type in cells.items():
            pointers = [type_ for type_ in by_type if type_[0] == "*"]
            for one in pointers:
                for other in pointers:
                    # What is never stored as its own type must have been stored as another.
                    is_read_as = by_type[other] not in written and root != self._find(_WILD)
                    is_same = "*void" in (one, other) or (one, other) in self._puns
                    if one != other and (is_same or is_read_as):
                        yield Edge(by_type[one], by_type[other])

    def pointers_to(self, cell: str) -> list[str]:
        return self.members.get(self.owners[cell], [])
