"""Which functions allocate or free: libc's by name, the project's by config or by their bodies."""

from memshift.analysis.graph import Graph, is_local
from memshift.analysis.role_model import (
    LIBRARY_ALLOCATORS,
    LIBRARY_BYTE_OPERATIONS,
    LIBRARY_FREES,
    Allocator,
    ByteOperation,
    Deallocator,
    libc_name,
    pointer_name,
)
from memshift.analysis.wrapper_bodies import Bodies
from memshift.facts import Call, plain_name
from memshift.project.function_rules import DeclaredRoles, shipped_roles

__all__ = ["LIBRARY_ALLOCATORS", "LIBRARY_FREES", "Allocator", "Roles", "libc_name"]


class Roles:
    def __init__(self, graph: Graph, declared: DeclaredRoles) -> None:
        shipped, own = shipped_roles(), set(map(plain_name, graph.functions))
        self._graph = graph
        self._declared = DeclaredRoles(
            {
                **{n: r for n, r in shipped.allocators.items() if n not in own},
                **declared.allocators,
            },
            {
                **{n: r for n, r in shipped.deallocators.items() if n not in own},
                **declared.deallocators,
            },
        )
        self._bodies = Bodies(graph, self)
        self._through_pointers = False
        self._allocators: dict[str, Allocator | None] = {}
        self._deallocators: dict[tuple[str, int], Deallocator | None] = {}
        self._operations: dict[str, ByteOperation | None] = {}

    def see_through_pointers(self) -> None:
        """Once calls through pointers are resolved, a hook may turn out to be an allocator."""
        targets = {name for names in self._graph.targets.values() for name in names}
        if any(map(self.allocator, targets)):
            self._through_pointers = True
            self._allocators.clear()

    def allocator(self, function: str) -> Allocator | None:
        if function not in self._allocators:
            self._allocators[function] = None  # what a recursive call of it will see
            role: Allocator | None
            if self._needs_cxx(function):
                role = None
            elif plain_name(function) in self._declared.allocators:
                role = self._declared_allocator(plain_name(function), function)
            elif self._graph.is_ours(function):
                role = self._bodies.allocator(function)
            else:
                role = LIBRARY_ALLOCATORS.get(libc_name(self._graph.library_name(function)))
            self._allocators[function] = role
        return self._allocators[function]

    def _needs_cxx(self, function: str) -> bool:
        """It can have no twin, so it is followed as any other function is."""
        return any(each.needs_cxx for each in self._graph.functions.get(function, ()))

    def allocator_at(self, call: Call) -> Allocator | None:
        role = self.allocator(call.callee) if call.callee else self._allocator_behind(call)
        fits = role and max(*role.size, role.resizes or 0, role.copies or 0) < len(call.arguments)
        return role if fits else None

    def _allocator_behind(self, call: Call) -> Allocator | None:
        if pointer_name(call) in self._declared.allocators:
            return self._declared_allocator(pointer_name(call), "")
        targets = self._graph.callees(call) if self._through_pointers else []
        roles = [role for name in targets if (role := self.allocator(name)) and role.stores is None]
        shapes = {(role.size, role.resizes, role.copies, role.drops, role.fill) for role in roles}
        if len(roles) < len(targets) or len(shapes) != 1:
            return None
        return Allocator(
            size=roles[0].size,
            zeroes=any(role.zeroes for role in roles),
            fill=roles[0].fill,
            resizes=roles[0].resizes,
            copies=roles[0].copies,
            drops=roles[0].drops,
            slack=max(role.slack for role in roles),
            minimum=max(role.minimum for role in roles),
            inner=sum((role.inner for role in roles), ()),
            fills=sum((role.fills for role in roles), ()),
            keeps=any(role.keeps for role in roles),
            observes=any(role.observes for role in roles),
            counters=sum((role.counters for role in roles), ()),
            nodes=sum((role.nodes for role in roles), ()),
        )

    def _declared_allocator(self, name: str, function: str) -> Allocator:
        rule = self._declared.allocators[name]
        blocks: set[str] = set()
        self._bodies.returned(function, blocks)
        sized = any(each.size is not None for each in self._declared.deallocators.values())
        return Allocator(
            size=(rule.size,) if isinstance(rule.size, int) else rule.size,
            zeroes=rule.zeroes,
            resizes=rule.resizes,
            keeps=True,
            observes=rule.counts or sized,
            declared=True,
            blocks=tuple(sorted(filter(is_local, blocks))),
        )

    def deallocator(self, function: str, argument: int) -> Deallocator | None:
        """Its role, if freeing is all that it does with the argument."""
        if self._needs_cxx(function):
            return None
        if rule := self._declared.deallocators.get(plain_name(function)):
            declared = Deallocator(argument, declared=True, size=rule.size)
            return declared if argument == rule.block else None
        if not self._graph.is_ours(function):
            is_free = self._graph.library_name(function) in LIBRARY_FREES and argument == 0
            return Deallocator(0) if is_free else None
        if (function, argument) not in self._deallocators:
            self._deallocators[function, argument] = None
            self._deallocators[function, argument] = self._bodies.deallocator(function, argument)
        return self._deallocators[function, argument]

    def deallocator_at(self, call: Call, argument: int) -> Deallocator | None:
        name = call.callee or pointer_name(call)
        known = call.callee or name in self._declared.deallocators
        role = self.deallocator(name, argument) if known else None
        return role if role and (role.size or 0) < len(call.arguments) else None

    def byte_operation(self, call: Call) -> ByteOperation | None:
        if not self._graph.is_ours(call.callee) or not call.callee:
            operation = LIBRARY_BYTE_OPERATIONS.get(self._graph.library_name(call.callee))
        else:
            if call.callee not in self._operations:
                self._operations[call.callee] = None
                if not self._needs_cxx(call.callee):
                    self._operations[call.callee] = self._bodies.byte_operation(call.callee)
            operation = self._operations[call.callee]
        places = (*operation.objects, operation.length, operation.byte or 0) if operation else ()
        return operation if max(places, default=0) < len(call.arguments) else None
