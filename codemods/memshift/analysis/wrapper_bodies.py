"""Read a function's role from its body."""

from dataclasses import replace
from typing import Protocol

from memshift.analysis.graph import Graph, is_local, is_shared, parameter_index
from memshift.analysis.role_model import Allocator, ByteOperation, Deallocator
from memshift.analysis.wrapper_sizes import Leaf, WrapperSizes
from memshift.facts import Argument, Call, Nodes, Value

_NO_REAL_LIMIT = 2**31 - 1
_LARGEST_MINIMUM = 1 << 16


class KnownRoles(Protocol):
    def allocator_at(self, call: Call) -> Allocator | None: ...
    def deallocator_at(self, call: Call, argument: int) -> Deallocator | None: ...
    def byte_operation(self, call: Call) -> ByteOperation | None: ...


class Bodies:
    def __init__(self, graph: Graph, roles: KnownRoles) -> None:
        self._graph, self._roles = graph, roles
        self._sizes = WrapperSizes(graph, self._leaves)

    def _leaves(self, nodes: Nodes, seen: set[str]) -> list[Leaf]:
        """Where values come from, behind one function's copies and casts."""
        graph = self._graph
        found: list[Leaf] = []
        for node in nodes:
            if node in seen:
                continue
            seen.add(node)
            if not is_local(node):
                found.append(node)
                continue
            edges = graph.edges_to.get(node, ())
            copies = tuple(e.source for e in edges if e.kind == "copy" and e.source[0] != "c")
            found += self._leaves(copies, seen)
            for value in graph.made_by.get(node, ()):
                is_cast = value.operation == "cast"
                found += self._leaves(value.operands, seen) if is_cast else [value]
            for call in () if copies else graph.result_of.get(node, ()):
                passed = self._passed_back(call)
                found += self._leaves(passed.nodes, seen) if passed else [call]
            found += self._stored_into(node)
        return found

    def _stored_into(self, node: str) -> list[Call | Value]:
        """`posix_memalign(&p, ...)`, without the cells that may not be linked yet."""
        graph = self._graph
        return [
            call if (role := self._roles.allocator_at(call)) and role.stores == index else address
            for address in graph.addresses_of.get(node, ())
            for pointer in graph.local_closure([address.node])
            for call, index in graph.passed_to.get(pointer, ())
        ]

    def returned(self, function: str, seen: set[str]) -> list[Leaf]:
        sources = tuple(edge.source for edge in self._graph.edges_to.get("r:" + function, ()))
        return self._leaves(sources, seen)

    def _passed_back(self, call: Call) -> Argument | None:
        """The argument of a checker such as `must(malloc(n))`."""
        graph = self._graph
        returned = {edge.source for edge in graph.edges_to.get("r:" + call.callee, ())}
        for index, argument in enumerate(call.arguments if returned else ()):
            parameter = f"p:{index}:{call.callee}"
            copies = graph.local_closure([parameter])
            if returned <= copies and self._only_copies(copies, parameter):
                return argument
        return None

    def _only_copies(self, block: set[str], parameter: str) -> bool:
        edges_to = self._graph.edges_to
        return all(e.source in block for n in block - {parameter} for e in edges_to.get(n, ()))

    def _parameter(self, argument: Argument) -> int | None:
        """The parameter that is passed on unchanged."""
        match self._leaves(argument.nodes, set()):
            case [str(node)] if node[0] == "p":
                return parameter_index(node)
        return None

    def allocator(self, function: str) -> Allocator | None:
        graph = self._graph
        result = graph.type_of("r:" + function)
        record = graph.record(result[1:])
        if result[0] == "*" and record and record.last_field:
            return None
        pointers: set[str] = set()
        stores, outputs = (None, set()) if result[0] == "*" else self._output(function)
        if result[0] == "*":
            leaves = self.returned(function, pointers)
        else:
            sources = (
                edge.source for node in sorted(outputs) for edge in graph.edges_to.get(node, ())
            )
            leaves = self._leaves(tuple(node for node in sources if node[0] != "c"), pointers)
        calls = [leaf for leaf in leaves if isinstance(leaf, Call)]
        roles = [role for call in calls if (role := self._roles.allocator_at(call))]
        if not calls or len(roles) < len(calls) or any(r.copies is not None for r in roles):
            return None
        if len({role.fill for role in roles}) > 1 or (
            outputs and any(r.resizes is not None for r in roles)
        ):
            return None
        pairs = list(zip(calls, roles, strict=True))
        sizes = {self._sizes.of([c.arguments[i] for i in r.size]) for c, r in pairs}
        old = [c.arguments[r.resizes].nodes for c, r in pairs if r.resizes is not None]
        resized = set(self._leaves(sum(old, ()), set()))
        parameters = {leaf for leaf in resized if isinstance(leaf, str) and leaf[0] == "p"}
        size = sizes.pop()
        if sizes or not size or size.least < 0 or len(size.factors) > 2 or len(parameters) > 1:
            return None
        if (resized | set(leaves)) - parameters - set(calls):
            return None
        role = Allocator(
            size=size.factors,
            zeroes=any(role.zeroes for role in roles),
            fill=roles[0].fill,
            stores=stores,
            resizes=next(map(parameter_index, parameters), None),
            slack=size.most + max(role.slack for role in roles),
            minimum=max(role.minimum for role in roles),
            drops=any(role.drops for role in roles),
            inner=(*calls, *(call for role in roles for call in role.inner)),
            fills=tuple(call for role in roles for call in role.fills),
            keeps=any(role.keeps for role in roles),
            observes=any(role.observes for role in roles),
            counters=sum((role.counters for role in roles), ()),
            nodes=(*pointers, "r:" + function, *(n for r in roles for n in r.nodes)),
        )
        block = graph.local_closure([*filter(is_local, pointers), *outputs])
        if any(self._is_dropped(node, block) for node in graph.local_closure(parameters)):
            role = replace(role, drops=True)
        filled = self._with_block_uses(role, block)
        return self._with_size_uses(filled, function, block) if filled else None

    def _output(self, function: str) -> tuple[int | None, set[str]]:
        """The one `void **` parameter, and what it points at, if that is set before it is read."""
        graph, definitions = self._graph, self._graph.functions[function]
        parameters = (f"p:{index}:{function}" for index in range(len(definitions[0].parameters)))
        match [node for node in parameters if graph.type_of(node) == "**void"]:
            case [parameter]:
                pointers = graph.local_closure([parameter])
            case _:
                return None, set()
        outputs = {"*" + node for node in pointers}
        copies = graph.local_closure(outputs)
        calls = graph.calls_in.get(function, ())
        first = min((c.site.offset for c in calls if self._roles.allocator_at(c)), default=0)
        reads = [use.site for node in copies for use in graph.used_in.get(node, ())]
        reads += [call.site for node in copies for call, _ in graph.passed_to.get(node, ())]
        is_passed_on = any(graph.passed_to.get(node) for node in pointers) or any(
            edge.target not in pointers for n in pointers for edge in graph.edges_from.get(n, ())
        )
        if is_passed_on or any(site.offset < first for site in reads):
            return None, set()
        return parameter_index(parameter), outputs

    def _is_dropped(self, old: str, block: set[str]) -> bool:
        return any(
            self._roles.deallocator_at(call, index) and block.intersection(call.if_null)
            for call, index in self._graph.passed_to.get(old, ())
        )

    def _with_block_uses(self, role: Allocator, block: set[str]) -> Allocator | None:
        graph = self._graph
        for node in sorted(block):
            copies = (edge for edge in graph.edges_from.get(node, ()) if edge.kind == "copy")
            escapes = (
                e.target for e in copies if e.target not in block and e.target[0] not in "rc"
            )
            if any(not is_local(target) for target in escapes) or any(
                use.operation == "member" for use in graph.used_in.get(node, ())
            ):
                role = replace(role, keeps=True)
            for call, index in graph.passed_to.get(node, ()):
                if call in role.inner or self._roles.deallocator_at(call, index):
                    continue
                operation = self._roles.byte_operation(call)
                if operation and call.arguments[operation.length].constant is None:
                    filled = self._filled(role, call, operation, index)
                    if filled is None:
                        return None
                    role = filled
                elif not (operation or graph.rule_for(call.callee) or self._passed_back(call)):
                    role = replace(role, keeps=True)
        return role

    def _filled(
        self, role: Allocator, call: Call, operation: ByteOperation, index: int
    ) -> Allocator | None:
        length = self._sizes.of([call.arguments[operation.length]])
        if not length or length.factors != role.size or index != operation.objects[0]:
            return None
        role = replace(role, fills=(*role.fills, call), nodes=(*role.nodes, *operation.nodes))
        if operation.name == "memmove":
            source = self._parameter(call.arguments[operation.objects[1]])
            is_exact = source is not None and not role.slack and role.resizes is None
            return replace(role, copies=source) if is_exact else None
        byte = 0 if operation.byte is None else call.arguments[operation.byte].constant
        if byte is None or operation.name == "memcmp" or role.fill not in (None, byte):
            return None
        if not byte:
            return replace(role, zeroes=True)
        return replace(role, fill=byte) if role.resizes is None and not role.zeroes else None

    def _with_size_uses(self, role: Allocator, function: str, block: set[str]) -> Allocator:
        graph = self._graph
        derived = {f"p:{index}:{function}" for index in role.size}
        pending, observes, counters = list(derived), role.observes, list(role.counters)
        while pending:
            node = pending.pop()
            following = [e.target for e in graph.edges_from.get(node, ()) if e.kind == "copy"]
            following += [v.node for v in graph.used_in.get(node, ()) if v.operation != "test"]
            counters += [target for target in following if not is_local(target)]
            fresh = {target for target in following if is_local(target)} - derived
            derived |= fresh
            pending += fresh
        limits = []
        for node in derived:
            for call, _ in graph.passed_to.get(node, ()):
                expected = call in role.inner or call in role.fills
                observes |= not (expected or block.intersection(call.if_null))
            for test in (use for use in graph.used_in.get(node, ()) if use.operation == "test"):
                if test.constant is None:
                    observes |= not derived.issuperset(test.operands)
                elif 1 < test.constant < _NO_REAL_LIMIT:
                    limits.append(test.constant)
        return replace(
            role,
            minimum=max([role.minimum, *(n for n in limits if n <= _LARGEST_MINIMUM)]),
            observes=observes or bool(counters or limits),
            counters=tuple(counters),
            nodes=(*role.nodes, *derived),
        )

    def deallocator(self, function: str, argument: int) -> Deallocator | None:
        graph = self._graph
        parameter = f"p:{argument}:{function}"
        if graph.type_of(parameter) not in ("*void", "*i1"):
            return None
        block = graph.local_closure([parameter])
        frees: list[tuple[Call, Deallocator]] = []
        for node in sorted(block):
            edges = (e for e in graph.edges_from.get(node, ()) if e.kind == "copy")
            uses = {use.operation for use in graph.used_in.get(node, ())}
            if any(edge.target not in block for edge in edges) or uses - {"cast", "test"}:
                return None
            if graph.type_of(node) not in ("*void", "*i1"):
                return None
            for call, index in graph.passed_to.get(node, ()):
                if (role := self._roles.deallocator_at(call, index)) and not role.declared:
                    frees.append((call, role))
                elif not (rule := graph.rule_for(call.callee)) or rule.length or rule.keeps:
                    return None
        if not frees:
            return None
        last = max(call.site.offset for call, _ in frees)
        always = all(role.always for _, role in frees) and all(
            len(test.operands) == 1 and test.operands[0] in block and not test.constant
            for test in graph.tests_in.get(function, ())
            if test.site.offset <= last
        )
        nodes = (*block, "r:" + function, *(node for _, role in frees for node in role.nodes))
        inner = tuple(leaf for call, role in frees for leaf in role.inner or (call,))
        return Deallocator(argument, always and self._only_copies(block, parameter), nodes, inner)

    def byte_operation(self, function: str) -> ByteOperation | None:
        graph = self._graph
        calls = graph.calls_in.get(function, [])
        inner = self._roles.byte_operation(calls[0]) if len(calls) == 1 else None
        if (
            not inner
            or graph.tests_in.get(function)
            or graph.functions[function][0].result != "void"
        ):
            return None
        arguments = calls[0].arguments
        fills_zero = inner.byte is None or arguments[inner.byte].constant == 0
        places = (*inner.objects, inner.length, *([] if fills_zero else [inner.byte or 0]))
        passed = [i for i in (self._parameter(arguments[p]) for p in places) if i is not None]
        nodes = graph.local_closure(f"p:{index}:{function}" for index in passed)
        edges = (edge for node in nodes for edge in graph.edges_from.get(node, ()))
        if len(passed) < len(places) or any(is_shared(edge.target) for edge in edges):
            return None
        count = len(inner.objects)
        byte = None if fills_zero else passed[-1]
        return ByteOperation(inner.name, tuple(passed[:count]), passed[count], byte, tuple(nodes))
