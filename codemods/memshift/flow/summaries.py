"""Which functions allocate or free: libc's by name, the project's by config or by their bodies."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

from memshift.flow.bodies import Body
from memshift.flow.program import Program
from memshift.flow.roles import (
    LIBRARY_ALLOCATORS,
    LIBRARY_BYTE_OPERATIONS,
    LIBRARY_FREES,
    Allocator,
    ByteOperation,
    Deallocator,
    libc_name,
)
from memshift.flow.wrappers.allocators import Allocators
from memshift.flow.wrappers.byte_operations import byte_operation
from memshift.flow.wrappers.common import KnownRoles
from memshift.flow.wrappers.deallocators import deallocator
from memshift.flow.wrappers.operators import delete_deallocator, new_allocator
from memshift.flow.wrappers.prefixes import prefix_allocator, prefix_deallocator
from memshift.ir.declarations import Symbol
from memshift.ir.ops import Call, FunctionAddress, Global, Load, Store, Value
from memshift.ir.types import Code, target_of
from memshift.project.function_rules import shipped_roles

_Role = TypeVar("_Role", Allocator, Deallocator)


class Summaries:
    def __init__(self, program: Program, reads_prefixes: bool = False) -> None:
        """With `reads_prefixes`, a wrapper with a prefix or a `new` counts as declared."""
        self._reads_prefixes = reads_prefixes
        shipped, own = shipped_roles(), {symbol.name for symbol in program.functions}
        self.program = program
        self._declared_allocators = {
            **{name: rule for name, rule in shipped.allocators.items() if name not in own},
            **program.declared_roles.allocators,
        }
        self._declared_deallocators = {
            **{name: rule for name, rule in shipped.deallocators.items() if name not in own},
            **program.declared_roles.deallocators,
        }
        self.declared_names = {*self._declared_allocators, *self._declared_deallocators}
        self._wrappers = Allocators(program, self)
        self._allocators: dict[Symbol, Allocator | None] = {}
        self._deallocators: dict[Symbol, tuple[Deallocator, ...]] = {}
        self._operations: dict[Symbol, ByteOperation | None] = {}

    def _plain_bodies(self, function: Symbol) -> list[Body]:
        """None of a function that takes C++ to call, since it can have no twin."""
        bodies = self.program.functions.get(function, [])
        return [] if any(body.function.needs_cxx for body in bodies) else bodies

    def allocator(self, function: Symbol) -> Allocator | None:
        if function not in self._allocators:
            self._allocators[function] = None  # what a recursive call of it will see
            if function.name in self._declared_allocators and not function.scope:
                role = self._declared_allocator(function.name)
            elif function in self.program.functions:
                role = _common([*map(self._wrappers.role_of, self._plain_bodies(function))])
                role = role or self._as_declared(function, prefix_allocator)
                role = role or self._as_declared(function, new_allocator)
            else:
                role = LIBRARY_ALLOCATORS.get(libc_name(self.program.library_name(function)))
            self._allocators[function] = role
        return self._allocators[function]

    def _as_declared(
        self, function: Symbol, read: Callable[[Program, KnownRoles, Body], _Role | None]
    ) -> _Role | None:
        bodies = self._plain_bodies(function) if self._reads_prefixes else []
        role = read(self.program, self, bodies[0]) if len(bodies) == 1 else None
        if (
            isinstance(role, Deallocator)
            and role.prefixed
            and not self._has_prefix_allocator(bodies[0])
        ):
            return None  # it steps back for another reason, as `container_of` does
        if role:
            self.declared_names.add(function.name)
        return role

    def _has_prefix_allocator(self, beside: Body) -> bool:
        functions = (body.function for body in self.program.bodies)
        own = (f.symbol for f in functions if f.symbol and f.site.path == beside.function.site.path)
        return any(role and role.prefixed for role in map(self.allocator, own))

    def _declared_allocator(self, name: str) -> Allocator | None:
        rule = self._declared_allocators[name]
        is_sized = any(each.size is not None for each in self._declared_deallocators.values())
        return Allocator(
            size=(rule.size,) if isinstance(rule.size, int) else rule.size,
            zeroes=rule.zeroes,
            resizes=rule.resizes,
            keeps=True,
            observes=rule.counts or is_sized,
            declared=True,
        )

    def allocator_at(self, body: Body, call: Call) -> Allocator | None:
        """For a call through a pointer this is a guess, which the solved targets must bear out."""
        if call.callee:
            role = self.allocator(call.callee)
        elif call.pointer_name in self._declared_allocators:
            role = self._declared_allocator(call.pointer_name)
        else:
            targets = dict.fromkeys(self._likely_targets(body, call.pointer, set()))
            role = _common([*map(self.allocator, targets)])
            role = role if role and role.stores is None else None
        return role if role and role.takes(call) else None

    def _likely_targets(self, body: Body, pointer: Value, seen: set[object]) -> Iterator[Symbol]:
        for value in body.sources(pointer):
            op, function = body.definitions.get(value), body.function
            place = _place_of(body, op) if isinstance(op, Load) else (body, value)
            if isinstance(op, FunctionAddress):
                yield op.symbol
            elif place not in seen:
                seen.add(place)
                stored = list(self._stored_functions.get(place, ()))
                if (index := body.parameter_index(value)) is not None and function.symbol:
                    calls = self.program.calls_to.get(function.symbol, ())
                    stored += [(b, v) for b, c in calls for v in c.arguments[index : index + 1]]
                for source in stored:
                    yield from self._likely_targets(*source, seen)

    @cached_property
    def _stored_functions(self) -> dict[object, list[tuple[Body, Value]]]:
        found: dict[object, list[tuple[Body, Value]]] = {}
        for body in self.program.bodies:
            for op in body.function.ops:
                if isinstance(op, Store) and isinstance(target_of(op.type), Code):
                    found.setdefault(_place_of(body, op), []).append((body, op.source))
        return found

    def deallocators(self, function: Symbol) -> tuple[Deallocator, ...]:
        """Its role for each argument that it does nothing with but free."""
        if function not in self._deallocators:
            self._deallocators[function] = ()
            self._deallocators[function] = tuple(self._find_deallocators(function))
        return self._deallocators[function]

    def has_role(self, function: Symbol) -> bool:
        return bool(self.allocator(function) or self.deallocators(function))

    def _find_deallocators(self, function: Symbol) -> Iterator[Deallocator]:
        bodies, name = self._plain_bodies(function), self.program.library_name(function)
        if not function.scope and (rule := self._declared_deallocators.get(function.name)):
            yield Deallocator(rule.block, declared=True, size=rule.size)
        elif name in LIBRARY_FREES:
            yield Deallocator(LIBRARY_FREES[name])
        elif prefixed := self._as_declared(function, prefix_deallocator):
            yield prefixed
        elif deleting := self._as_declared(function, delete_deallocator):
            yield deleting
        elif bodies and not ((allocator := self.allocator(function)) and allocator.size):
            for index in range(min(len(body.function.parameters) for body in bodies)):
                found = (deallocator(self.program, self, body, index) for body in bodies)
                roles = [role for role in found if role]
                if len(roles) == len(bodies) and len({role.wipe for role in roles}) == 1:
                    inner = tuple(call for role in roles for call in role.inner)
                    yield replace(roles[0], always=all(role.always for role in roles), inner=inner)

    def deallocator_at(self, call: Call, argument: int) -> Deallocator | None:
        if not call.callee and call.pointer_name not in self._declared_deallocators:
            return None
        roles = self.deallocators(call.callee or Symbol(call.pointer_name))
        fitting = (role for role in roles if (role.size or 0) < len(call.arguments))
        return next((role for role in fitting if role.argument == argument), None)

    def byte_operation(self, call: Call) -> ByteOperation | None:
        function = call.callee
        if function is None:
            return None
        if function not in self._operations:
            self._operations[function] = LIBRARY_BYTE_OPERATIONS.get(
                self.program.library_name(function)
            )
            found = {byte_operation(self, body) for body in self._plain_bodies(function)}
            if len(found) == 1:
                self._operations[function] = found.pop()
        operation = self._operations[function]
        places = (*operation.objects, operation.length, operation.byte or 0) if operation else ()
        return operation if max(places, default=0) < len(call.arguments) else None


def _place_of(body: Body, op: Load | Store) -> object:
    if op.field:
        return op.field.owner, op.field.name
    base = body.definitions.get(op.base)
    return base.symbol if isinstance(base, Global) else (body, op.base)


def _common(roles: list[Allocator | None]) -> Allocator | None:
    """The role that covers each of several definitions, or of a pointer's targets."""
    known = [role for role in roles if role]
    if len(known) < len(roles) or len({replace(role, fill=None).shape for role in known}) != 1:
        return None
    # Where one leaves the block as it comes, any byte will do.
    fills = {0 if role.zeroes else role.fill for role in known} - {None}
    if len(fills) > 1:
        return None
    return replace(
        known[0],
        fill=next(filter(None, fills), None),
        zeroes=any(role.zeroes for role in known),
        slack=max(role.slack for role in known),
        minimum=max(role.minimum for role in known),
        inner=tuple(call for role in known for call in role.inner),
        fills=tuple(call for role in known for call in role.fills),
        prefixed=tuple(each for role in known for each in role.prefixed),
        keeps=any(role.keeps for role in known),
        observes=any(role.observes for role in known),
        unvouched=any(role.unvouched for role in known),
        counts=any(role.counts for role in known),
        ignores_zero=any(role.ignores_zero for role in known),
    )
