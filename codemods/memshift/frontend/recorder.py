"""Collects one unit's facts, and names its nodes."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from memshift.csource.tree import SourceTree
from memshift.facts import Fact, Flow, Instance, Nodes, Operation, Site, Value, stored_type
from memshift.frontend import kinds
from memshift.frontend.libclang import Cursor
from memshift.frontend.syntax import Node, Syntax
from memshift.frontend.types import Types


class Recorder:
    def __init__(
        self, syntax: Syntax, tree: SourceTree, types: Types, watched: frozenset[str]
    ) -> None:
        self.syntax = syntax
        self.clang = syntax.clang
        self.tree = tree
        self.types = types
        self.watched = watched
        """Field names whose every access is a fact."""
        self.facts: list[Fact] = []
        self.node_types: dict[str, str] = {}
        self.function = ""
        self.scope = ""
        """What makes locals and temporaries unique: the function, or else the file."""
        self.evaluated = True
        self.if_null: Nodes = ()
        self.static_functions: dict[str, str] = {}
        self._names: dict[int, str] = {}
        self._fields: dict[int, tuple[str, str, str, bool]] = {}
        self._temporaries: Counter[str] = Counter()

    @contextmanager
    def unevaluated(self) -> Iterator[None]:
        before, self.evaluated = self.evaluated, False
        yield
        self.evaluated = before

    def typed(self, node: str, type_: str) -> str:
        type_ = stored_type(type_)
        if type_[0] == "*":
            self.node_types[node] = type_
        return node

    def temporary(self, site: Site, type_: str) -> str:
        """Named by its place, so that every reading of a header agrees on the name."""
        place = f"t:{site.offset}.{site.spelled_offset}:{type_}:{self.scope}"
        self._temporaries[place] += 1
        return self.typed(f"{place}:{self._temporaries[place]}", type_)

    def value(
        self,
        node: Node,
        operation: Operation,
        operands: Nodes,
        type_: str,
        detail: str = "",
        constant: int | None = None,
        amount: Nodes = (),
    ) -> Nodes:
        if not self.evaluated:
            return ()
        site = self.syntax.site(node.cursor)
        name = self.temporary(site, type_)
        self.facts.append(
            Value(name, operation, operands, type_, site, self.function, detail, constant, amount)
        )
        return (name,)

    def flow(self, sources: Nodes, targets: Nodes) -> None:
        if self.evaluated:
            self.facts += [Flow(s, t) for s in sources for t in targets if s != t]

    def instance(self, type_: str, cursor: Cursor, what: str) -> None:
        if self.evaluated and self.types.has_trailing_array(stored_type(type_)):
            self.facts.append(Instance(stored_type(type_), self.syntax.site(cursor), what))

    def named_instance(self, type_: str, cursor: Cursor, what: str) -> None:
        """A variable or a parameter."""
        if not self.evaluated or not self.types.has_trailing_array(type_):
            self.instance(type_, cursor, "an array of them")
            return
        syntax, is_variable = self.syntax, cursor.kind == kinds.VARIABLE
        is_static = self.clang.Cursor_hasVarDeclGlobalStorage(cursor) == 1
        is_extern = self.clang.Cursor_hasVarDeclExternalStorage(cursor) == 1
        start = syntax.start(cursor) if is_variable else None
        site, node = syntax.site(cursor), self.variable(cursor)
        self.facts.append(Instance(type_, site, what, node, start, is_static, not is_extern))

    def linked_name(self, declaration: Cursor) -> str:
        name = self.syntax.name(declaration)
        if self.clang.getCursorLinkage(declaration) == kinds.EXTERNAL_LINKAGE:
            return name
        first = self.clang.getCanonicalCursor(declaration)
        return f"{name}@{self.syntax.expanded_at(self.clang.getCursorLocation(first))[0]}"

    def function_name(self, declaration: Cursor) -> str:
        if declaration.declaration not in self._names:
            self._names[declaration.declaration] = self.linked_name(declaration)
        return self._names[declaration.declaration]

    def variable(self, declaration: Cursor) -> str:
        if declaration.declaration not in self._names:
            type_ = self.clang.getCursorType(declaration)
            is_parameter = declaration.kind == kinds.PARAMETER
            encoded = self.types.of_parameter(type_) if is_parameter else self.types.of(type_)
            name = self._variable_name(declaration)
            self._names[declaration.declaration] = self.typed(name, encoded)
        return self._names[declaration.declaration]

    def _variable_name(self, declaration: Cursor) -> str:
        if self.clang.getCursorLinkage(declaration) != kinds.NO_LINKAGE:
            return "g:" + self.linked_name(declaration)
        kind = "s" if self.clang.Cursor_hasVarDeclGlobalStorage(declaration) == 1 else "l"
        offset = self.syntax.site(declaration).offset
        return f"{kind}:{self.syntax.name(declaration)}:{offset}:{self.scope}"

    def field(self, declaration: Cursor) -> tuple[str, str, str, bool]:
        """Its node, its name, its record, and whether it is that record's trailing array."""
        if declaration.declaration not in self._fields:
            name = self.syntax.name(declaration)
            owner = self.types.record_name(self.clang.getCursorSemanticParent(declaration))
            record = self.types.record(owner)
            trailing = bool(record and record.last_field and record.fields[-1].name == name)
            node = self.typed(f"f:{name}:{owner}", self.types.of_cursor(declaration))
            self._fields[declaration.declaration] = (node, name, owner, trailing)
        return self._fields[declaration.declaration]
