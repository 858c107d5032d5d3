"""Read a function's role from its body."""

from dataclasses import replace
from typing import Protocol

from memshift.flow.bodies import Body, same_address
from memshift.flow.fill_loops import zeroing_loop
from memshift.flow.program import Program
from memshift.flow.roles import Allocator, ByteOperation, Deallocator, Wipe
from memshift.flow.wrapper_sizes import Requests, either
from memshift.ir.ops import (
    Call,
    Cast,
    Compare,
    Load,
    Local,
    Math,
    Op,
    Phi,
    Return,
    Shift,
    Store,
    Value,
)
from memshift.ir.types import VOID, VOID_POINTER, Floating, Pointer, is_byte, is_untyped, target_of

_PARTS = ("&", ">>", "/", "%")
_NO_REAL_LIMIT = 2**31 - 1
_LARGEST_MINIMUM = 1 << 16
_NOT_POSITIVE = (("<=", 0, True), ("<", 1, True), (">", 0, False), (">=", 1, False))
_LONGEST = 400
"""In operations. Nothing longer is only a wrapper."""


class KnownRoles(Protocol):
    def allocator_at(self, body: Body, call: Call) -> Allocator | None: ...
    def deallocator_at(self, call: Call, argument: int) -> Deallocator | None: ...
    def byte_operation(self, call: Call) -> ByteOperation | None: ...


class Wrappers:
    def __init__(self, program: Program, roles: KnownRoles) -> None:
        self._program, self._roles = program, roles

    def _origins(self, body: Body, values: list[Value]) -> list[Op | Value]:
        """The operations and parameters behind some pointers."""
        found: list[Op | Value] = []
        seen, pending = set(), list(values)
        for value in (source for each in pending for source in body.sources(each)):
            op = body.definitions.get(value)
            if value in seen:
                continue
            seen.add(value)
            if isinstance(op, Call) and (passed := self._passed_back(op)):
                pending.append(passed)
            elif isinstance(op, Load) and _is_variable(body, op):
                for user in self._writers(body, op.base):
                    if isinstance(user, Store) and user.base == op.base:
                        pending.append(user.source)
                    else:
                        found.append(user)
            else:
                found.append(op or value)
        return list(dict.fromkeys(found))

    def _writers(self, body: Body, variable: Value) -> list[Op]:
        users = (
            op for value in sorted(body.copies([variable])) for op in body.users.get(value, ())
        )
        return [op for op in users if not isinstance(op, (Load, Cast, Phi))]

    def _passed_back(self, call: Call) -> Value | None:
        """The argument of a checker such as `must(malloc(n))`, or of `memset`."""
        if rule := self._program.rule_for(call.callee):
            return (
                next(iter(call.arguments[rule.returns :]), None)
                if rule.returns is not None
                else None
            )
        callees = self._program.functions.get(call.callee, ()) if call.callee else ()
        indices = {b.parameter_index(v) for b in callees for r in b.returned for v in b.sources(r)}
        index = indices.pop() if len(indices) == 1 else None
        return None if index is None else next(iter(call.arguments[index:]), None)

    def _holders(self, body: Body, starts: list[Value]) -> set[Value]:
        """The values that are the same pointer as these."""
        found: set[Value] = set()
        while starts:
            fresh = body.copies(starts) - found
            found |= fresh
            starts = []
            for op in (op for value in fresh for op in body.users.get(value, ())):
                if isinstance(op, Store) and op.source in found and _is_variable(body, op):
                    starts += _loads(body, op.base)
                elif isinstance(op, Call) and op.value and self._passed_back(op) in found:
                    starts.append(op.value)
        return found

    def allocator(self, body: Body) -> Allocator | None:
        function = body.function
        record = self._program.record(target_of(self._program.resolve(function.result)))
        if (record and record.last_field) or len(function.ops) > _LONGEST or not body.calls:
            return None
        returns_it = isinstance(function.result, Pointer)
        stores, outputs = (None, []) if returns_it else self._output(body)
        origins = self._origins(
            body, body.returned if returns_it else [op.source for op in outputs]
        )
        calls = [origin for origin in origins if isinstance(origin, Call)]
        roles = [role for call in calls if (role := self._roles.allocator_at(body, call))]
        if not calls or len(roles) < len(calls) or any(r.copies is not None for r in roles):
            return None
        pairs = list(zip(calls, roles, strict=True))
        old = [call.arguments[role.resizes] for call, role in pairs if role.resizes is not None]
        given = set(self._origins(body, old))
        parameters = [value for value in function.parameters if value in given]
        # An empty block has nothing to fill.
        fills = {
            r.fill for c, r in pairs if 0 not in (body.constant(c.arguments[i]) for i in r.size)
        }
        if len(fills) > 1 or (outputs and old) or len(parameters) > 1:
            return None
        if (given | set(origins)) - {*parameters, *calls}:
            return None
        requests = Requests(self._program, body)
        size = either([requests.product([c.arguments[i] for i in r.size]) for c, r in pairs])
        is_text = not any(role.size for role in roles)
        if not size or size.least < 0 or len(size.factors) > 2 or not (size.factors or is_text):
            return None
        role = Allocator(
            size=size.factors,
            zeroes=any(role.zeroes for role in roles),
            fill=next(iter(fills), None),
            stores=stores,
            resizes=body.parameter_index(parameters[0]) if parameters else None,
            slack=size.most + max(role.slack for role in roles),
            minimum=max(size.minimum * (size.minimum > 1), *(role.minimum for role in roles)),
            drops=any(role.drops for role in roles),
            inner=(*calls, *(call for role in roles for call in role.inner)),
            fills=tuple(call for role in roles for call in role.fills),
            keeps=any(role.keeps for role in roles),
            observes=any(role.observes for role in roles),
            unvouched=any(role.unvouched for role in roles),
            counts=any(role.counts for role in roles),
            ignores_zero=any(role.ignores_zero for role in roles),
            terminates=roles[0].terminates,
            prefixed=tuple(each for role in roles for each in role.prefixed),
        )
        if any(each.terminates or each.clears_from is not None for each in roles):
            if len(roles) > 1 or size.most or size.minimum or len(size.factors) > 1:
                return None
            if (old_size := roles[0].clears_from) is not None:
                index = body.parameter_index(body.plain(calls[0].arguments[old_size]))
                if index is None or len(body.users[function.parameters[index]]) > 1:
                    return None
                role = replace(role, clears_from=index)
        starts = [c.value for c, r in pairs if r.stores is None]
        for call, inner in pairs:
            if inner.stores is not None:
                starts += _loads(body, body.plain(call.arguments[inner.stores]))
        block = self._holders(
            body, [*starts, *(v for op in outputs for v in _loads(body, op.base))]
        )
        frees = self._frees(body, resized := body.copies(parameters))
        if any(body.runs_if_null(call, block) for call in frees):
            role = replace(role, drops=True)
        sizes = body.copies(function.parameters[index] for index in role.size)
        for start in (at for at in range(len(function.blocks)) if _finds_zero(body, at, sizes)):
            if can_skip(body, start, [*calls, *frees], resized):
                role = replace(role, ignores_zero=True)
        filled = self._with_block_uses(body, role, block, outputs)
        return self._with_size_uses(body, filled, block) if filled else None

    def _frees(self, body: Body, values: set[Value]) -> list[Call]:
        return [
            call
            for call in body.calls
            for index, argument in enumerate(call.arguments)
            if argument in values and self._roles.deallocator_at(call, index)
        ]

    def _output(self, body: Body) -> tuple[int | None, list[Store]]:
        """The one `void **` parameter and the stores through it, if it is set before it is read."""
        parameters = body.function.parameters
        match [value for value in parameters if body.types[value] is Pointer(VOID_POINTER)]:
            case [parameter]:
                users = body.users.get(parameter, [])
            case _:
                return None, []
        stores = [op for op in users if isinstance(op, Store) and op.base == parameter]
        others = [op for op in users if op not in stores and not isinstance(op, Compare)]
        first = min((users.index(op) for op in stores), default=0)
        if any(not isinstance(op, Load) or users.index(op) < first for op in others):
            return None, []
        return parameters.index(parameter), stores

    def _with_block_uses(
        self, body: Body, role: Allocator, block: set[Value], outputs: list[Store]
    ) -> Allocator | None:
        for op in dict.fromkeys(op for value in sorted(block) for op in body.users.get(value, ())):
            is_held = isinstance(op, Store) and (op in outputs or _is_variable(body, op))
            if is_held or isinstance(op, (Cast, Phi, Compare, Return)) or op in role.inner:
                continue
            if isinstance(op, Shift) and (extended := self._with_zeros(body, role, op)):
                role = extended
                continue
            if not isinstance(op, Call):
                role = replace(role, keeps=True)
                continue
            index = next((i for i, each in enumerate(op.arguments) if each in block), 0)
            operation = self._roles.byte_operation(op)
            if operation and role.size and body.constant(op.arguments[operation.length]) is None:
                filled = self._filled(body, role, op, operation, index)
                if filled is None:
                    return None
                role = filled
            elif not (
                operation
                or self._roles.deallocator_at(op, index)
                or self._program.rule_for(op.callee)
                or self._passed_back(op)
            ):
                role = replace(role, keeps=True)
        return role

    def _with_zeros(self, body: Body, role: Allocator, at: Shift) -> Allocator | None:
        """For `block[size] = 0`, and for `memset(block + old, 0, size - old)`."""
        start = body.plain(at.amount)
        index, places = body.parameter_index(start), body.copies([at.value])
        users = [op for v in places for op in body.users.get(v, ()) if op.value not in places]
        if index is None or at.stride != 1 or len(users) != 1 or len(role.size) != 1:
            return None
        op = users[0]
        if isinstance(op, Store) and role.size == (index,) and role.slack:
            is_zero = is_byte(op.type) and body.constant(op.source) == 0
            return replace(role, terminates=True, fills=(*role.fills, op)) if is_zero else None
        fill = self._roles.byte_operation(op) if isinstance(op, Call) else None
        if not isinstance(op, Call) or not fill or len(fill.objects) > 1 or role.resizes is None:
            return None
        length = body.definitions.get(body.plain(op.arguments[fill.length]))
        size = body.function.parameters[role.size[0]]
        is_rest = isinstance(length, Math) and (
            (length.operator, body.plain(length.left), body.plain(length.right))
            == ("-", size, start)
        )
        is_zero = fill.byte is None or body.constant(op.arguments[fill.byte]) == 0
        others = (each for v in body.copies([start]) for each in body.users.get(v, ()))
        is_private = all(e in (at, length) or isinstance(e, (Compare, Cast)) for e in others)
        if is_rest and is_zero and is_private:
            return replace(role, clears_from=index, fills=(*role.fills, op))
        return None

    def _filled(
        self, body: Body, role: Allocator, call: Call, operation: ByteOperation, index: int
    ) -> Allocator | None:
        length = Requests(self._program, body).of(call.arguments[operation.length])
        if not length or length.factors != role.size or index != operation.objects[0]:
            return None
        role = replace(role, fills=(*role.fills, call))
        if operation.name == "memmove":
            source = body.parameter_index(body.plain(call.arguments[operation.objects[1]]))
            is_exact = source is not None and not role.slack and role.resizes is None
            return replace(role, copies=source) if is_exact and not length.least else None
        byte = 0 if operation.byte is None else body.constant(call.arguments[operation.byte])
        if byte is None or operation.name == "memcmp" or role.fill not in (None, byte):
            return None
        if role.resizes is not None and not body.runs_if_null(
            call, body.copies([body.function.parameters[role.resizes]])
        ):
            return None
        if not byte:
            return replace(role, zeroes=True)
        return replace(role, fill=byte) if role.resizes is None and not role.zeroes else None

    def _with_size_uses(self, body: Body, role: Allocator, block: set[Value]) -> Allocator:
        derived = {body.function.parameters[index] for index in role.size}
        pending, observes, counts, limits = sorted(derived), role.unvouched, role.counts, []
        users: dict[Op, None] = {}
        old = {role.clears_from} - {None}
        for value in pending:
            for op in body.users.get(value, ()):
                users[op] = None
                is_helper = isinstance(op, Call) and Requests(self._program, body).of(op.value)
                is_derived = isinstance(op, (Math, Cast, Phi, Load)) or is_helper
                onward = [op.value] if is_derived else self._variables_set_by(body, op)
                pending += (each for each in onward if each not in derived)
                derived.update(onward)
        # A test of some of its bits, or a `switch`, tells one size from another.
        parts = {op.value for op in users if isinstance(op, Math) and op.operator in _PARTS}
        parts = body.copies(parts)
        observes |= any(
            each.condition in (derived if each.holds is None else parts)
            for each in body.function.blocks
        )
        for op in users:
            if isinstance(op, Shift):
                observes |= body.plain(op.base) not in block
            elif isinstance(op, Store):
                counts |= not _is_variable(body, op)
            elif isinstance(body.types[op.value], Floating) and isinstance(op, Cast):
                counts |= not body.runs_if_null(op, block)
            elif isinstance(op, Call) and op.value not in derived:
                is_expected = op in role.inner or op in role.fills or body.runs_if_null(op, block)
                observes |= not (
                    is_expected or "_overflow" in self._program.library_name(op.callee)
                )
            elif isinstance(op, Compare):
                other = op.right if op.left in derived else op.left
                number = body.constant(other)
                if number is None:
                    observes |= other not in derived and body.parameter_index(other) not in old
                elif 1 < number < _NO_REAL_LIMIT:
                    limits.append(number)
                elif number <= 1:
                    observes |= not parts.isdisjoint((op.left, op.right))
        return replace(
            role,
            minimum=max([role.minimum, *(n for n in limits if n <= _LARGEST_MINIMUM)]),
            observes=role.observes or observes or counts or bool(limits),
            unvouched=observes or counts or bool(limits),
            counts=counts,
        )

    def _variables_set_by(self, body: Body, op: Op) -> list[Value]:
        """The addresses of the locals that a store or an overflow check puts a size in."""
        if isinstance(op, Store):
            return [op.base] if _is_variable(body, op) else []
        if isinstance(op, Call) and "_overflow" in self._program.library_name(op.callee):
            return [each for each in op.arguments if isinstance(body.definitions.get(each), Local)]
        return []

    def deallocator(self, body: Body, argument: int) -> Deallocator | None:
        parameter = body.function.parameters[argument]
        if not is_untyped(target_of(body.types[parameter])) or len(body.function.ops) > _LONGEST:
            return None
        block, frees, wipes = body.copies([parameter]), [], []
        if role := self._wiping_loop(body, argument):
            return role
        if not all(is_untyped(target_of(body.types[value])) for value in block):
            return None
        for op in dict.fromkeys(op for value in sorted(block) for op in body.users.get(value, ())):
            if isinstance(op, (Cast, Phi, Compare)):
                continue
            if not isinstance(op, Call):
                return None
            for index in (i for i, each in enumerate(op.arguments) if each in block):
                if (role := self._roles.deallocator_at(op, index)) and not role.declared:
                    frees.append((op, role))
                    if role.wipe:
                        wipes.append(_wipe(body, op, role.wipe.length, role.wipe.byte))
                elif (fill := self._roles.byte_operation(op)) and fill.objects == (index,):
                    byte = 0 if fill.byte is None else body.constant(op.arguments[fill.byte])
                    wipes.append(_wipe(body, op, fill.length, byte))
                elif not (rule := self._program.rule_for(op.callee)) or rule.length or rule.keeps:
                    return None
        if not frees or len(wipes) > 1 or None in wipes:
            return None
        always = not can_skip(body, 0, [call for call, role in frees if role.always], block)
        merged = (v for value in block for v in same_address(body.definitions.get(value)))
        always &= all(v in block or not v or body.constant(v) == 0 for v in merged)
        inner = tuple(leaf for call, role in frees for leaf in role.inner or (call,))
        return Deallocator(argument, always, inner, wipe=next(iter(wipes), None))

    def _wiping_loop(self, body: Body, argument: int) -> Deallocator | None:
        parameter = body.function.parameters[argument]
        call = body.calls[0] if len(body.calls) == 1 else None
        inner = self._roles.deallocator_at(call, 0) if call else None
        if not call or inner != Deallocator(0) or body.plain(call.arguments[0]) != parameter:
            return None
        loop, always = zeroing_loop(body, call), not can_skip(body, 0, [call], {parameter})
        return Deallocator(argument, always, (call,), wipe=Wipe(loop.length, 0)) if loop else None

    def byte_operation(self, body: Body) -> ByteOperation | None:
        function = body.function
        if not body.calls:
            return zeroing_loop(body)
        inner = self._roles.byte_operation(body.calls[0]) if len(body.calls) == 1 else None
        is_plain = all(isinstance(op, (Cast, Call, Compare, Phi, Return)) for op in function.ops)
        if not inner or not is_plain or function.result is not VOID:
            return None
        arguments = body.calls[0].arguments
        fills_zero = inner.byte is None or body.constant(arguments[inner.byte]) == 0
        places = (*inner.objects, inner.length, *([] if fills_zero else [inner.byte or 0]))
        indices = (body.parameter_index(body.plain(arguments[place])) for place in places)
        passed, count = [index for index in indices if index is not None], len(inner.objects)
        if len(passed) < len(places):
            return None
        if can_skip(
            body, 0, body.calls, body.copies(function.parameters[i] for i in passed[: count + 1])
        ):
            return None
        skips_null = inner.skips_null or any(block.condition for block in function.blocks)
        byte = None if fills_zero else passed[-1]
        return ByteOperation(inner.name, tuple(passed[:count]), passed[count], byte, skips_null)


def can_skip(body: Body, start: int, calls: list[Call], unless_null: set[Value]) -> bool:
    """Whether a way leads from a block to a return, with none of the calls or null values on it."""
    calling = {call.block for call in calls}

    def is_done(at: int) -> bool:
        return at in calling or _finds_zero(body, at, unless_null)

    reached = set() if is_done(start) else body.reachable(start, is_done)
    return any(isinstance(op, Return) and op.block in reached for op in body.function.ops)


def _finds_zero(body: Body, block: int, values: set[Value]) -> bool:
    entry = body.function.blocks[block]
    op = body.definitions.get(entry.condition)
    return body.finds_null(block, values) or (
        isinstance(op, Compare)
        and op.left in values
        and (op.operator, body.constant(op.right), entry.holds) in _NOT_POSITIVE
    )


def _wipe(body: Body, call: Call, length: int, byte: int | None) -> Wipe | None:
    """A twin gives the wrapper a shorter length, so that may serve nothing else."""
    parameter = body.plain(call.arguments[length])
    index, copies = body.parameter_index(parameter), body.copies([parameter])
    for op in (op for value in copies for op in body.users.get(value, ())):
        is_test = isinstance(op, Compare) and body.constant(op.right) == 0
        if not (op is call or is_test or isinstance(op, (Cast, Phi))):
            return None
    return None if index is None or byte is None else Wipe(index, byte)


def _is_variable(body: Body, op: Load | Store) -> bool:
    return op.field is None and isinstance(body.definitions.get(op.base), Local)


def _loads(body: Body, address: Value) -> list[Value]:
    return [op.value for op in body.users.get(address, ()) if isinstance(op, Load)]
