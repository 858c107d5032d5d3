"""The project's Python classes: their ancestry, their attributes, and their ctypes fields."""

from collections.abc import Iterator

import libcst as cst

from memshift.transforms.python.store import Store
from memshift.transforms.python.syntax import dotted_name, parameters_of
from memshift.transforms.python.values import (
    Class,
    Container,
    CType,
    Data,
    Function,
    Member,
    Object,
    Outside,
    Text,
    Value,
    Values,
)

_PROPERTIES = {"property", "cached_property"}


class Classes:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.types: dict[cst.CSTNode, str] = {}
        self._nodes: dict[str, cst.ClassDef] = {}

    def type_of(self, node: cst.ClassDef) -> str:
        if node not in self.types:
            self.types[node] = f"{{py:{len(self.types)}"
            self._nodes[self.types[node]] = node
        return self.types[node]

    def node_of(self, type_: str) -> cst.ClassDef | None:
        return self._nodes.get(type_)

    def bases(self, node: cst.ClassDef) -> list[cst.ClassDef]:
        return [base.node for each in node.bases for base in self._store.of_kind(each.value, Class)]

    def lineage(self, node: cst.ClassDef) -> list[cst.ClassDef]:
        """The class, then its ancestors."""
        found = [node]
        for each in found:
            found += [base for base in self.bases(each) if base not in found]
        return found

    def kind(self, node: cst.ClassDef) -> str:
        """The ctypes class that it derives from, such as `Structure`, if there is one."""
        bases = (base.value for each in self.lineage(node) for base in each.bases)
        names = (value.name for base in bases for value in self._store.of_kind(base, Outside))
        kinds = [name[7:] for name in names if name.startswith("ctypes.")]
        return min((kind for kind in kinds if kind.endswith(("Structure", "Union"))), default="")

    def instances(self, classes: Values) -> Values:
        found: Values = set()
        for each in classes:
            if isinstance(each, Class):
                found.add(Object(each.node))
                if self.kind(each.node):
                    found.add(Data(self.type_of(each.node), "ctypes"))
            elif isinstance(each, CType):
                found.add(Data(each.type, "ctypes"))
        return found

    def define(self, node: cst.ClassDef) -> None:
        """Any method of the class, inherited or not, may be called on one of its instances."""
        store = self._store
        self.type_of(node)
        for ancestor in self.lineage(node):
            store.add(("descendants", ancestor), [Class(node)])
            for method in self._methods(ancestor):
                decorators, parameters = decorators_of(method), parameters_of(method)
                if parameters and not parameters[0].star and "staticmethod" not in decorators:
                    takes_class = "classmethod" in decorators or method.name.value == "__new__"
                    first: Values = {Class(node)} if takes_class else self.instances({Class(node)})
                    store.add(
                        ("variable", store.inner_scope(method), parameters[0].name.value), first
                    )

    def _methods(self, node: cst.ClassDef) -> Iterator[cst.FunctionDef]:
        scope = self._store.inner_scope(node)
        for name in scope.names:
            for function in self._store.of_kind(("variable", scope, name), Function):
                is_own = self._store.scope(function.node) is scope
                if is_own and isinstance(function.node, cst.FunctionDef):
                    yield function.node

    def declared(self, node: cst.ClassDef, name: str) -> Values:
        """What the class itself gives a name, in its body or afterwards."""
        return self._store.read(("variable", self._store.inner_scope(node), name))

    def inherited(self, node: cst.ClassDef, name: str) -> Values:
        found: Values = set()
        for each in self.lineage(node):
            found |= self.declared(each, name)
            if name in self._store.inner_scope(each).names:
                break
        return found

    def attribute(self, owner: Class | Object, name: str) -> Values:
        store, is_instance = self._store, isinstance(owner, Object)
        node = owner.of if isinstance(owner, Object) else owner.node
        if name == "__class__":
            return {Class(node)}
        found: Values = set()
        for value in self.inherited(node, name):
            found |= self._bound(value, is_instance) if isinstance(value, Function) else {value}
        if is_instance:
            found |= store.read(("attribute", node, name)) | store.read(("attribute", None, name))
            if not found and name not in self.fields(node):
                found = self.special_result(owner, "__getattr__")
        elif name in self.fields(node):
            found.add(Member(self.type_of(node), name))
        return found

    def _bound(self, function: Function, is_instance: bool) -> Values:
        decorators = decorators_of(function.node)
        if decorators & {*_PROPERTIES, "setter"}:
            return self._store.read(("result", function.node))
        is_bound = "classmethod" in decorators or (is_instance and "staticmethod" not in decorators)
        return {Function(function.node, is_bound)}

    def special_result(self, owner: Class | Object, method: str) -> Values:
        node = owner.of if isinstance(owner, Object) else owner.node
        functions = (each for each in self.inherited(node, method) if isinstance(each, Function))
        return set().union(*(self._store.read(("result", each.node)) for each in functions))

    def set_attribute(self, owner: Value, name: str, values: Values) -> None:
        store = self._store
        if isinstance(owner, Class):
            store.add(("variable", store.inner_scope(owner.node), name), values)
        node = owner.of if isinstance(owner, Object) else None
        if node := self.node_of(owner.type) if isinstance(owner, Data) else node:
            store.add(("attribute", node, name), values)
            store.add(("any-attribute", name), values)
            for each in self.inherited(node, name):
                if isinstance(each, Function) and "setter" in decorators_of(each.node):
                    last = parameters_of(each.node)[-1].name.value
                    store.add(("variable", store.inner_scope(each.node), last), values)

    def fields(self, node: cst.ClassDef) -> dict[str, Values]:
        """The types that `_fields_` gives each name, in the class and its ancestors."""
        store = self._store
        found: dict[str, Values] = {}
        lists = (value for each in self.lineage(node) for value in self.declared(each, "_fields_"))
        for fields in (each for each in lists if isinstance(each, Container)):
            for entry in store.of_kind(("items", fields), Container):
                for name in store.of_kind(("item", entry, 0), Text):
                    found.setdefault(name.text, set()).update(store.read(("item", entry, 1)))
        return found


def decorators_of(function: cst.FunctionDef | cst.Lambda) -> set[str]:
    decorators = function.decorators if isinstance(function, cst.FunctionDef) else ()
    return {dotted_name(each.decorator).rpartition(".")[2] for each in decorators}
