"""Which functions allocate or free: libc's by name, and the project's from their bodies."""

from dataclasses import dataclass, replace

from memshift.analysis.graph import Graph, is_local
from memshift.facts import Argument, Call, Nodes, Value

_Factors = tuple[int, ...]
_NO_REAL_LIMIT = 2**31 - 1


@dataclass(frozen=True)
class Allocator:
    size: _Factors
    """The arguments whose product is the size."""
    zeroes: bool = False
    resizes: int | None = None
    alignment: int | None = None
    stores: int | None = None
    """The block comes back through this argument."""
    inner: tuple[Call, ...] = ()
    """For a wrapper: the allocations that it passes on, at every depth."""
    fills: tuple[Call, ...] = ()
    """Its calls that zero the block."""
    keeps: bool = False
    """It remembers the block, so the block may not move."""
    observes: bool = False
    """It does more with the size than pass it on."""
    counters: Nodes = ()
    """The fields and globals that the size goes into."""
    nodes: Nodes = ()
    """Everything that these conclusions rest on."""


@dataclass(frozen=True)
class Deallocator:
    argument: int
    always: bool = True
    nodes: Nodes = ()
    inner: tuple[Call, ...] = ()
    """For a wrapper: the calls of `free` itself."""


LIBRARY_ALLOCATORS = {
    "malloc": Allocator((0,)),
    "calloc": Allocator((0, 1), zeroes=True),
    "realloc": Allocator((1,), resizes=0),
    "reallocarray": Allocator((1, 2), resizes=0),
    "aligned_alloc": Allocator((1,), alignment=0),
    "memalign": Allocator((1,), alignment=0),
    "posix_memalign": Allocator((2,), alignment=1, stores=0),
}
LIBRARY_FREES = ("free", "memshift_free")


def _product(parts: list[_Factors | None]) -> _Factors | None:
    return tuple(sorted(sum(filter(None, parts), ()))) if all(parts) else None


def libc_name(name: str) -> str:
    """What a function of our runtime stands in for; any other name as it is."""
    for prefix in ("memshift_aligned_", "memshift_usm_", "memshift_placed_", "memshift_"):
        if name.removeprefix(prefix) in LIBRARY_ALLOCATORS:
            return name.removeprefix(prefix)
    return name


class Roles:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._allocators: dict[str, Allocator | None] = {}
        self._deallocators: dict[tuple[str, int], Deallocator | None] = {}

    def allocator(self, function: str) -> Allocator | None:
        if not self._graph.is_ours(function):
            return LIBRARY_ALLOCATORS.get(libc_name(self._graph.library_name(function)))
        if function not in self._allocators:
            self._allocators[function] = None
            self._allocators[function] = self._infer_allocator(function)
        return self._allocators[function]

    def allocator_at(self, call: Call) -> Allocator | None:
        role = self.allocator(call.callee) if call.callee else None
        return role if role and max(role.size) < len(call.arguments) else None

    def deallocator(self, function: str, argument: int) -> Deallocator | None:
        """Its role, if freeing is all that it does with the argument."""
        if not self._graph.is_ours(function):
            is_free = self._graph.library_name(function) in LIBRARY_FREES and argument == 0
            return Deallocator(0) if is_free else None
        if (function, argument) not in self._deallocators:
            self._deallocators[function, argument] = None
            self._deallocators[function, argument] = self._infer_deallocator(function, argument)
        return self._deallocators[function, argument]

    def _leaves(self, nodes: Nodes, seen: set[str]) -> list[Call | Value | str]:
        """Where values come from, behind one function's copies and casts."""
        graph = self._graph
        found: list[Call | Value | str] = []
        for node in nodes:
            if node in seen:
                continue
            seen.add(node)
            if not is_local(node):
                found.append(node)
                continue
            copies = tuple(e.source for e in graph.edges_to.get(node, ()) if e.kind == "copy")
            found += self._leaves(copies, seen)
            for value in graph.made_by.get(node, ()):
                is_cast = value.operation == "cast"
                found += self._leaves(value.operands, seen) if is_cast else [value]
            for call in () if copies else graph.result_of.get(node, ()):
                passed = self._passed_back(call)
                found += self._leaves(passed.nodes, seen) if passed else [call]
            # `posix_memalign(&p, ...)`, without the cells that are not linked yet
            found += self._stored_into(node)
        return found

    def _stored_into(self, node: str) -> list[Call | Value]:
        graph = self._graph
        return [
            call if (role := self.allocator_at(call)) and role.stores == index else address
            for address in graph.addresses_of.get(node, ())
            for pointer in graph.local_closure([address.node])
            for call, index in graph.passed_to.get(pointer, ())
        ]

    def _returned(self, function: str, seen: set[str]) -> list[Call | Value | str]:
        sources = tuple(edge.source for edge in self._graph.edges_to.get("r:" + function, ()))
        return self._leaves(sources, seen)

    def _passed_back(self, call: Call) -> Argument | None:
        """The argument of a checker such as `must(malloc(n))`."""
        graph = self._graph
        returned = {edge.source for edge in graph.edges_to.get("r:" + call.callee, ())}
        for index, argument in enumerate(call.arguments):
            parameter = f"p:{index}:{call.callee}"
            copies = graph.local_closure([parameter]) if returned else set()
            if returned and returned <= copies and self._only_copies(copies, parameter):
                return argument
        return None

    def _factors(self, nodes: Nodes, within: Nodes = ()) -> _Factors | None:
        """The parameters whose product a value is."""
        choices: set[_Factors | None] = set()
        for leaf in self._leaves(nodes, set()):
            if isinstance(leaf, str) and leaf[0] == "p":
                choices.add((int(leaf.split(":")[1]),))
            elif isinstance(leaf, Value) and leaf.detail == "*" and leaf.node not in within:
                parts = [self._factors((o,), (*within, leaf.node)) for o in leaf.operands]
                choices.add(_product(parts) if len(parts) == 2 else None)
            else:
                choices.add(None)
        return choices.pop() if len(choices) == 1 else None

    def _size_of(self, arguments: list[Argument]) -> _Factors | None:
        return _product([self._factors(a.nodes) for a in arguments if a.constant != 1])

    def _infer_allocator(self, function: str) -> Allocator | None:
        graph = self._graph
        result = graph.type_of("r:" + function)
        record = graph.record(result[1:])
        if result[0] != "*" or (record and record.last_field):
            return None
        pointers: set[str] = set()
        leaves = self._returned(function, pointers)
        calls = [leaf for leaf in leaves if isinstance(leaf, Call)]
        roles = [role for call in calls if (role := self.allocator_at(call))]
        if not calls or len(roles) < len(calls):
            return None
        pairs = list(zip(calls, roles, strict=True))
        factors = {self._size_of([c.arguments[i] for i in r.size]) for c, r in pairs}
        old = [c.arguments[r.resizes].nodes for c, r in pairs if r.resizes is not None]
        resized = set(self._leaves(sum(old, ()), set()))
        others = {leaf for leaf in leaves if not isinstance(leaf, Call)}
        parameters = {leaf for leaf in resized if isinstance(leaf, str) and leaf[0] == "p"}
        size = factors.pop()
        if factors or not size or len(size) > 2 or len(parameters) > 1 or others - parameters:
            return None
        if resized - parameters - set(calls):
            return None
        role = Allocator(
            size=size,
            zeroes=any(role.zeroes for role in roles),
            resizes=next((int(node.split(":")[1]) for node in parameters), None),
            inner=(*calls, *(call for role in roles for call in role.inner)),
            fills=tuple(call for role in roles for call in role.fills),
            keeps=any(role.keeps for role in roles),
            observes=any(role.observes for role in roles),
            counters=sum((role.counters for role in roles), ()),
            nodes=(*pointers, "r:" + function, *(n for r in roles for n in r.nodes)),
        )
        block = graph.local_closure(node for node in pointers if is_local(node))
        filled = self._with_block_uses(role, block)
        return self._with_size_uses(filled, function, block) if filled else None

    def _with_block_uses(self, role: Allocator, block: set[str]) -> Allocator | None:
        graph = self._graph
        for node in block:
            copies = (edge for edge in graph.edges_from.get(node, ()) if edge.kind == "copy")
            if any(not is_local(e.target) and e.target[0] != "r" for e in copies) or any(
                use.operation == "member" for use in graph.used_in.get(node, ())
            ):
                role = replace(role, keeps=True)
            for call, index in graph.passed_to.get(node, ()):
                name, rule = graph.library_name(call.callee), graph.rule_for(call.callee)
                length = [call.arguments[i] for i in rule.length] if rule else []
                if call in role.inner or self.deallocator(call.callee, index):
                    continue
                if not length:
                    role = replace(role, keeps=role.keeps or not (rule or self._passed_back(call)))
                elif any(argument.constant is None for argument in length):
                    zeroes = name == "bzero" or (
                        name == "memset" and call.arguments[1].constant == 0
                    )
                    if not zeroes or self._size_of(length) != role.size:
                        return None
                    role = replace(role, zeroes=True, fills=(*role.fills, call))
        return role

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
        for node in derived:
            for call, _ in graph.passed_to.get(node, ()):
                expected = call in role.inner or call in role.fills
                observes |= not (expected or block.intersection(call.if_null))
            for test in graph.used_in.get(node, ()):
                is_limit = test.constant is not None and 1 < test.constant < _NO_REAL_LIMIT
                if test.operation == "test":
                    observes |= is_limit or not derived.issuperset(test.operands)
        return replace(
            role,
            observes=observes or bool(counters),
            counters=tuple(counters),
            nodes=(*role.nodes, *derived),
        )

    def _infer_deallocator(self, function: str, argument: int) -> Deallocator | None:
        graph = self._graph
        parameter = f"p:{argument}:{function}"
        block = graph.local_closure([parameter])
        if graph.type_of(parameter)[0] != "*" or any(
            graph.type_of(node) not in ("*void", "*i1") for node in block
        ):
            return None
        frees: list[tuple[Call, Deallocator]] = []
        for node in block:
            edges = (e for e in graph.edges_from.get(node, ()) if e.kind == "copy")
            uses = {use.operation for use in graph.used_in.get(node, ())}
            if any(edge.target not in block for edge in edges) or uses - {"cast", "test"}:
                return None
            for call, index in graph.passed_to.get(node, ()):
                if role := self.deallocator(call.callee, index) if call.callee else None:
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

    def _only_copies(self, block: set[str], parameter: str) -> bool:
        edges_to = self._graph.edges_to
        return all(e.source in block for n in block - {parameter} for e in edges_to.get(n, ()))
