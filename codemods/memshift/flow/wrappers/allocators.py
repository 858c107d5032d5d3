"""Functions that only allocate."""

from collections.abc import Iterator
from dataclasses import replace

from memshift.flow.bodies import Body
from memshift.flow.program import Program
from memshift.flow.roles import Allocator, ByteOperation
from memshift.flow.wrappers.common import LONGEST, KnownRoles, can_skip, finds_zero, is_variable
from memshift.flow.wrappers.size_uses import with_size_uses
from memshift.flow.wrappers.sizes import Requests, either
from memshift.ir.ops import (
    Call,
    Cast,
    Compare,
    Load,
    Math,
    Op,
    Phi,
    Return,
    Shift,
    Store,
    Value,
)
from memshift.ir.types import VOID_POINTER, Pointer, is_byte, target_of


class Allocators:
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
            elif isinstance(op, Load) and is_variable(body, op):
                for user in self._writers(body, op.base):
                    if isinstance(user, Store) and user.base == op.base:
                        pending.append(user.source)
                    else:
                        found.append(user)
            else:
                found.append(op or value)
        return list(dict.fromkeys(found))

    def _writers(self, body: Body, variable: Value) -> list[Op]:
        users = body.users_of(body.copies([variable]))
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

    def _only_looks(self, call: Call) -> bool:
        """Whether it is a library's function that keeps nothing, or only a checker."""
        if rule := self._program.rule_for(call.callee):
            return not rule.keeps
        passed = self._passed_back(call)
        if passed is None or call.callee is None:
            return False
        index = call.arguments.index(passed)
        return all(
            isinstance(op, (Cast, Phi, Compare, Return))
            for body in self._program.functions[call.callee]
            for op in body.users_of(body.copies(body.function.parameters[index:][:1]))
        )

    def _holders(self, body: Body, starts: list[Value]) -> set[Value]:
        """The values that are the same pointer as these."""
        found: set[Value] = set()
        while starts:
            fresh = body.copies(starts) - found
            found |= fresh
            starts = []
            for op in body.users_of(fresh):
                if isinstance(op, Store) and op.source in found and is_variable(body, op):
                    starts += _loads(body, op.base)
                elif isinstance(op, Call) and op.value and self._passed_back(op) in found:
                    starts.append(op.value)
        return found

    def role_of(self, body: Body) -> Allocator | None:
        function = body.function
        record = self._program.record(target_of(self._program.resolve(function.result)))
        if (record and record.last_field) or len(function.ops) > LONGEST or not body.calls:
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
        sizes = body.copies(function.parameters[index] for index in role.size)
        if parameters and not _always_resizes(body, pairs, frees, block, resized | sizes):
            return None
        if any(body.runs_if_null(call, block) for call in frees):
            role = replace(role, drops=True)
        for start in (at for at in range(len(function.blocks)) if finds_zero(body, at, sizes)):
            if can_skip(body, start, [*calls, *frees], resized):
                role = replace(role, ignores_zero=True)
        filled = self._with_block_uses(body, role, block, outputs)
        return with_size_uses(self._program, body, filled, block) if filled else None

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
        is_changed = False
        for op in body.users_of(block):
            is_held = isinstance(op, Store) and (op in outputs or is_variable(body, op))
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
            elif not (operation or self._roles.deallocator_at(op, index) or self._only_looks(op)):
                role = replace(role, keeps=True)
            is_changed |= bool(operation) and op not in role.fills
        if role.copies is None:
            return role
        # A twin makes the copy again, which needs the source, and undoes what else was written.
        others = {value for call in body.calls for value in call.arguments} - block
        source = body.users_of(body.copies([body.function.parameters[role.copies]]))
        is_handed_on = any(isinstance(op, Call) and op not in role.fills for op in source)
        is_lost = is_handed_on or self._frees(body, others)
        return None if role.keeps or is_changed or is_lost else role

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
            is_exact = is_exact and not length.least and _always_follows(body, role, call)
            return replace(role, copies=source) if is_exact else None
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


def _always_resizes(
    body: Body,
    pairs: list[tuple[Call, Allocator]],
    frees: list[Call],
    result: set[Value],
    given: set[Value],
) -> bool:
    """Whether only a null block, a size of 0 or a failure decides what becomes of the old block."""
    usual = body.reachable(0, lambda at: finds_zero(body, at, given))
    if any(role.resizes is None and call.block in usual for call, role in pairs):
        return False
    if not usual.isdisjoint(_returning_an_argument(body)):
        return False
    for call in (each for each in frees if each.block in usual):
        failure = next((b for b in body.dominators(call.block) if body.finds_null(b, result)), None)
        if failure is None or can_skip(body, failure, frees, given):
            return False
    return len({role.drops for _, role in pairs if role.resizes is not None}) == 1


def _returning_an_argument(body: Body) -> Iterator[int]:
    """The blocks from which one goes on to be the result."""
    ways = [(op.operand, op.block) for op in body.function.ops if isinstance(op, Return)]
    for value, block in ways:
        op = body.definitions.get(value := body.plain(value))
        if isinstance(op, Phi):
            ways += [way for way in zip(op.operands, op.sources, strict=True) if way not in ways]
        elif value in body.function.parameters:
            yield block


def _always_follows(body: Body, role: Allocator, copy: Call) -> bool:
    """Whether each block that is not empty gets the copy, as a twin's array would."""
    own = [call for call in body.calls if call in role.inner]
    sizes = (body.function.parameters[index] for index in role.size)
    excuses = body.copies([*sizes, *(call.value for call in own)])
    return not any(can_skip(body, call.block, [copy], excuses) for call in own)


def _loads(body: Body, address: Value) -> list[Value]:
    return [op.value for op in body.users.get(address, ()) if isinstance(op, Load)]
