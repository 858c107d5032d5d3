"""The linked program: calls joined to their callees, libraries modelled, pointers resolved."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import permutations

from memshift.analysis.cells import Cells
from memshift.analysis.graph import Edge, Graph, parameter_index
from memshift.analysis.roles import Roles
from memshift.facts import VARIADIC, Argument, Call, Fact, Record, Value, stored_type
from memshift.project.function_rules import Callback, DeclaredRoles, FunctionRule


class Program(Graph):
    def __init__(
        self,
        facts: Iterable[Fact],
        types: Mapping[str, str],
        rules: Mapping[str, FunctionRule],
        declared: DeclaredRoles | None = None,
    ) -> None:
        super().__init__(facts, types, rules)
        self.types[VARIADIC] = "*void"
        self._copied: list[tuple[str, str]] = []
        for call in self.all(Call):
            self._add_call(call)
        self._overlay_fields()
        self.roles = Roles(self, declared or DeclaredRoles())
        for name in list(self.functions):  # roles are local, so they come before any cell
            self.roles.allocator(name)
        for call in self.all(Call):
            for index in range(len(call.arguments) if call.callee else 0):
                self.roles.deallocator(call.callee, index)
            self._link_allocation(call)
        self._link_pointers()
        self.roles.see_through_pointers()

    def _add_call(self, call: Call) -> None:
        self.result_of[call.node].append(call)
        self.calls_in[call.function].append(call)
        for index, argument in enumerate(call.arguments):
            for node in argument.nodes:
                self.passed_to[node].append((call, index))
        for node in call.pointer:
            self.called_through[node].append(call)
        if call.callee:
            self._link(call, call.callee)

    def _link(self, call: Call, callee: str) -> None:
        self.calls_to[callee].append(call)
        if rule := self.rule_for(callee):
            self._model(call, rule)
        if not self.is_ours(callee):
            return
        count = max(len(function.parameters) for function in self.functions[callee])
        for index, argument in enumerate(call.arguments):
            for node in argument.nodes:
                if index < count:
                    self.add_edge(Edge(node, f"p:{index}:{callee}", "enter", call))
                elif argument.type[0] == "*":
                    self.add_edge(Edge(node, VARIADIC, "copy", call))
        if call.type[0] in "*i":
            self.add_edge(Edge("r:" + callee, call.node, "leave", call))

    def _slot(self, name: str) -> str:
        self.types["k:" + name] = "*void"
        return "k:" + name

    def _model(self, call: Call, rule: FunctionRule) -> None:
        def nodes(index: int | None) -> tuple[str, ...]:
            present = index is not None and index < len(call.arguments)
            return call.arguments[index].nodes if present and index is not None else ()

        for node in nodes(rule.returns):
            self.add_edge(Edge(node, call.node, "copy", call))
        for node in nodes(rule.returns_through):
            self.add_edge(Edge("*" + node, call.node, "copy", call))
        if inside := nodes(rule.returns_into):
            self.add_value(
                Value(call.node, "shift", inside, call.type, call.site, call.function, "+")
            )
        if rule.copies:
            self._copied += [(a, b) for a in nodes(rule.copies[0]) for b in nodes(rule.copies[1])]
        for keep in rule.keeps:
            for node in nodes(keep.argument):
                self.add_edge(Edge(node, self._slot(keep.slot), "copy", call))
        for give in rule.gives:
            outputs = ["*" + node for node in nodes(give.through)]
            for output in [call.node] if give.through is None else outputs:
                self.add_edge(Edge(self._slot(give.slot), output, "copy", call))
        for callback in rule.calls:
            if pointer := nodes(callback.argument):
                self._add_callback(call, callback, pointer)

    def _add_callback(self, call: Call, callback: Callback, pointer: tuple[str, ...]) -> None:
        arguments = tuple(
            call.arguments[passed]
            if isinstance(passed, int) and passed < len(call.arguments)
            else Argument(
                (self._slot(passed),) if passed and isinstance(passed, str) else (), "*void"
            )
            for passed in callback.passes
        )
        node = f"{call.node}:{callback.argument}"
        self.types[node] = "*void"
        self._add_call(Call(node, "", pointer, arguments, "*void", call.site, call.function))
        if callback.result:
            self.add_edge(Edge(node, self._slot(callback.result), "copy", call))

    def _link_allocation(self, call: Call) -> None:
        role = self.roles.allocator_at(call)
        if role and role.stores is not None:
            block = self.block_of(call)
            self.types[block] = "*void"
            self.result_of[block].append(call)
            for node in call.arguments[role.stores].nodes:
                self.add_edge(Edge(block, "*" + node, "copy", call))
        elif role and role.resizes is not None:
            self._copied += [(node, call.node) for node in call.arguments[role.resizes].nodes]

    def block_of(self, allocation: Call) -> str:
        """The node that holds what an allocation gives."""
        role = self.roles.allocator_at(allocation)
        return allocation.node + ":block" if role and role.stores is not None else allocation.node

    def _overlay_fields(self) -> None:
        """Pointers that share storage: in a union, or in structs that are cast to each other."""
        pairs: set[tuple[str, str]] = set()
        for record in (record for record in self.all(Record) if record.is_union):
            direct = list(self._pointer_fields(record.type, 0, into_variants=False))
            nested = list(self._pointer_fields(record.type, 0, into_variants=True))
            pairs |= {(a, b) for (x, a), (y, b) in permutations(direct, 2) if x == y and a != b}
            # The variants of a tagged union are not read as each other, except as `void *`.
            untyped = [(at, node) for at, node in nested if self.types[node] == "*void"]
            pairs |= {(a, b) for x, a in nested for y, b in untyped if x == y and a != b}
        casts = {
            (self.type_of(operand)[1:], value.type[1:])
            for value in self.all(Value)
            if value.operation == "cast" and value.type[:2] == "*{"
            for operand in value.operands
        }
        for one, other in casts:
            theirs = {(at, node.split(":")[1]): node for at, node in self._pointer_fields(other, 0)}
            for offset, node in self._pointer_fields(one, 0):
                twin = theirs.get((offset, node.split(":")[1]), node)
                pairs |= {(node, twin), (twin, node)} if twin != node else set()
        for source, target in sorted(pairs):
            self.add_edge(Edge(source, target))

    def _pointer_fields(
        self, type_: str, base: int, into_variants: bool = False
    ) -> Iterator[tuple[int, str]]:
        record = self.record(type_)
        for field in record.fields if record else ():
            node, inner = f"f:{field.name}:{type_}", self.record(field.type)
            if stored_type(field.type)[0] == "*":
                self.types.setdefault(node, stored_type(field.type))
                yield base + field.offset, node
            elif record and inner:
                is_variant = record.is_union and not inner.is_union
                if into_variants or not (is_variant or field.offset):
                    yield from self._pointer_fields(field.type, base + field.offset, into_variants)

    def _meetings(self) -> Iterator[tuple[str, str]]:
        """Pointers that are copied to each other. Every block meets in an allocator, to no end."""
        yield from self._copied
        for edges in self.edges_from.values():
            for source, target, kind, call in edges:
                if source not in self.types and source[0] != "*":
                    continue
                if call and kind != "copy" and call.callee:
                    frees = kind == "enter" and self.roles.deallocator(
                        call.callee, parameter_index(target)
                    )
                    if frees or self.roles.allocator(call.callee):
                        continue
                yield source, target

    def _link_pointers(self) -> None:
        """Cells and calls through pointers each lead to more of the other."""
        while True:
            self.cells = Cells(self, self._meetings())
            added = list(self.cells.edges())
            for edge in added:
                self.add_edge(edge)
            fresh = list(self._new_targets())
            if not fresh:
                return
            for index, end in ((self.edges_from, 0), (self.edges_to, 1)):
                for node in {edge[end] for edge in added}:
                    index[str(node)] = [
                        e for e in index[str(node)] if "c" not in (e[0][0], e[1][0])
                    ]
            for cell in self.cells.owners:
                self.types.pop(cell, None)
            for call, callee in fresh:
                self.targets[call.node][callee] = None
                self._link(call, callee)

    def _new_targets(self) -> Iterator[tuple[Call, str]]:
        held: dict[str, set[str]] = defaultdict(set)
        for value in self.all(Value):
            if value.operation == "function":
                held[value.node].add(value.detail)
        pending = list(held)
        while pending:
            node = pending.pop()
            casts = [use.node for use in self.used_in.get(node, ()) if use.operation == "cast"]
            for target in casts + [edge.target for edge in self.edges_from.get(node, ())]:
                type_ = self.type_of(target)
                if type_[:2] in ("*(", "*v") and not held[node] <= held[target]:
                    held[target] |= held[node]
                    pending.append(target)
        for call in dict.fromkeys(c for calls in self.called_through.values() for c in calls):
            for callee in sorted(set().union(*(held.get(node, ()) for node in call.pointer))):
                if callee not in self.targets[call.node] and self._accepts(callee, call):
                    yield call, callee

    def _accepts(self, callee: str, call: Call) -> bool:
        definitions = self.functions.get(callee, ())
        return not definitions or any(len(f.parameters) <= len(call.arguments) for f in definitions)
