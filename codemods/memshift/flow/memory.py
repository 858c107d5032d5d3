"""Which loads and stores may meet.

Pointers that are ever copied to each other share an alias class, as in Steensgaard's analysis.
A class has one cell for each field and scalar type that is accessed through it, so two fields
never mix, and two lists of one type mix only if their pointers do.
"""

from collections.abc import Iterable

from memshift.flow.containers import Containers
from memshift.flow.layouts import Leaf
from memshift.flow.solver import Node, Solver
from memshift.ir.declarations import Field
from memshift.ir.types import Integer, Pointer, Struct, Type, element_of

_Key = Type | tuple[Struct, str, bool]
"""A cell's type, or a member: its struct, its name, and whether it is a struct itself."""


class Memory:
    """A node stands both for a value and for the class of what that points at."""

    def __init__(self, solver: Solver, containers: Containers) -> None:
        self._solver, self._containers = solver, containers
        self._parents: dict[Node, Node] = {}
        self._parts: dict[Node, dict[_Key, Node]] = {}
        self._owners: dict[Node, list[Node]] = {}
        self._flat: set[Node] = set()
        self._twins: dict[Node, Node] = {}
        self._is_struct: dict[Type, bool] = {}
        self.wild = solver.new()
        """The class of all that is reached through integers, bytes or outside code."""

    def find(self, node: Node) -> Node:
        parents, root = self._parents, node
        while root in parents:
            root = parents[root]
        while node != root:
            parents[node], node = root, parents[node]
        return root

    def unify(self, first: Node, second: Node) -> None:
        self._settle([(first, second)])

    def flatten(self, node: Node) -> None:
        """Byte arithmetic can lead from a member to its object, and from there to any member."""
        root = self.find(node)
        if root not in self._flat:
            self._flat.add(root)
            self._settle(list(self._relatives(root)))

    def _relatives(self, root: Node) -> Iterable[tuple[Node, Node]]:
        yield from ((root, owner) for owner in self._owners.pop(root, ()))
        for key, part in self._parts.get(root, {}).items():
            if isinstance(key, tuple) and key[2]:
                yield root, part

    def _settle(self, pending: list[tuple[Node, Node]]) -> None:
        parts, find, flat = self._parts, self.find, self._flat
        while pending:
            one, other = pending.pop()
            one, other = find(one), find(other)
            if one == other:
                continue
            if len(parts.get(one, ())) < len(parts.get(other, ())) or (
                one not in parts and other < one
            ):
                one, other = other, one
            self._parents[other] = one
            if (one in flat) != (other in flat):
                pending += self._relatives(other if one in flat else one)
                flat.add(one)
            if other in self._owners:
                self._owners.setdefault(one, []).extend(self._owners.pop(other))
            for key, part in parts.pop(other).items() if other in parts else ():
                twin = parts[one].setdefault(key, part)
                if twin == part:
                    continue
                if not isinstance(key, tuple):
                    self._twins[part] = twin
                    self._solver.flow(twin, part)
                    self._solver.flow(part, twin)
                if isinstance(key, (tuple, Pointer)):
                    pending.append((twin, part))

    def _part(self, node: Node, key: _Key) -> Node:
        root = self.find(node)
        parts = self._parts.get(root)
        if parts is None:
            parts = self._parts[root] = {}
        part = parts.get(key)
        if part is None:
            part = parts[key] = self._solver.new()
            if isinstance(key, tuple) and key[2]:
                self._owners[part] = [root]
        return part

    def member(self, base: Node, field: Field) -> Node:
        """The class of `&base->field`. A struct shares its owner's, unless it is a container."""
        is_struct = self._is_struct.get(field.type)
        if is_struct is None:
            is_struct = self._is_struct[field.type] = isinstance(element_of(field.type), Struct)
        if is_struct:
            is_apart = field.offset and self._containers.is_container(element_of(field.type))
            if not is_apart or self.find(base) in self._flat:
                return base
        return self._part(base, (field.owner, field.name, is_struct))

    def cell(self, base: Node, field: Field | None, type_: Type) -> Node:
        if isinstance(type_, Integer):
            type_ = Integer(type_.size, False)
        return self._part(self.member(base, field) if field else base, type_)

    def is_accessed(self, node: Node) -> bool:
        """Whether anything is loaded or stored through its class."""
        return self.find(node) in self._parts

    def current(self, cell: Node) -> Node:
        """The cell that has taken its place since their classes merged."""
        while cell in self._twins:
            cell = self._twins[cell]
        return cell

    def cell_of(self, base: Node, leaf: Leaf) -> Node:
        for field in leaf.path:
            base = self.member(base, field)
        return self.cell(base, None, leaf.type)

    def existing_cell(self, base: Node, type_: Type) -> Node | None:
        """The cell of `*base`, if anything has accessed it."""
        if isinstance(type_, Integer):
            type_ = Integer(type_.size, False)
        return self._parts.get(self.find(base), {}).get(type_)
