"""Macros and functions that only hand their arguments to `clSetKernelArg`, and check it."""

from collections.abc import Iterable

from memshift.flow.bodies import Body
from memshift.flow.program import Program
from memshift.ir import ops
from memshift.ir.ops import Call, Op, Value
from memshift.transforms.device.syntax import is_written, type_before
from memshift.transforms.device.tokens import Token
from memshift.transforms.local_memory import api
from memshift.transforms.local_memory.handles import Context
from memshift.transforms.local_memory.hosts import Host
from memshift.transforms.local_memory.paths import definitions, tests_a_setter
from memshift.transforms.local_memory.setters import Case, Setter
from memshift.transforms.local_memory.spelling import expanded, may_vary

Arguments = list[list[Token]]
"""The kernel, the index and the size."""


def through_macro(host: Host, setter: Setter) -> Arguments | None:
    site, name = setter.call.site, host.spelling.token_at(setter.call.site)
    macros = host.corpus.macros(name) if name and name.next.text == b"(" else []
    calls = [token for each in macros for token in each.body if token.text == b"clSetKernelArg"]
    if len(calls) != 1 or may_vary(host.corpus, name):
        return None
    given = dict(zip(macros[0].parameter_names, name.next.items(), strict=False))
    inner = [[t for t in each if t.text not in b"()"] for each in calls[0].next.items()[:3]]
    if [len(each) for each in inner] != [1, 1, 1] or not all(e[0].text in given for e in inner[1:]):
        return None
    assigned = (t for t in expanded(host.corpus, macros[0].body) if t.is_name and is_written(t))
    if not all(
        type_before(t) or (t.next.next is calls[0] and t.text not in given) for t in assigned
    ):
        return None
    sited = (op for op in setter.body.function.ops if not isinstance(op, ops.Phi | ops.Size))
    own = [op for op in sited if op.site.in_macro and op.site.offset == site.offset]
    is_plain = _only_checks(host.program, setter.body, own, setter.call)
    return [given.get(each[0].text, each) for each in inner] if is_plain else None


def through_function(
    host: Host, setter: Setter, context: Context, case: Case
) -> tuple[Setter, Arguments] | None:
    """The caller's call stands for the one inside."""
    body, (caller, call) = setter.body, context[-1]
    inner = [body.parameter_index(body.plain(value)) for value in setter.call.arguments[:3]]
    positions, name = [at for at in inner if at is not None], host.spelling.token_at(call.site)
    given = name.next.items() if name.next.text == b"(" and not call.site.in_macro else []
    is_always = all(body.constant(test) is not None for test, _ in body.guards(setter.call.block))
    if len(positions) < 3 or len(given) != len(call.arguments) or not is_always:
        return None
    if api.name_of(setter.call) != "clSetKernelArg" or name.label != body.function.name:
        return None
    variants = host.program.functions[call.callee] if call.callee else []
    if [each for each in variants if host.program.can_call(caller, each)] != [body]:
        return None
    if not _only_checks(host.program, body, body.function.ops, setter.call):
        return None
    kernel, _, size = (call.arguments[at] for at in positions)
    return Setter(caller, call, [((), case)], kernel, size), [given[at] for at in positions]


def _only_checks(program: Program, body: Body, own: Iterable[Op], setter: Call) -> bool:
    """Whether to leave the call out changes nothing else, as long as it succeeds."""

    def is_harmless(op: Op) -> bool:
        if op is setter or not isinstance(op, ops.Store | ops.Copy | ops.Opaque | Call):
            return True
        if any(tests_a_setter(body, test) for test in _failures(body, op)):
            return True
        if isinstance(op, ops.Store):
            is_one_place = isinstance(body.definitions.get(op.base), ops.Local | ops.Global)
            return is_one_place and body.plain(op.source) == setter.value
        callees = program.functions.get(op.callee, ()) if isinstance(op, Call) and op.callee else ()
        told = [at for at, v in enumerate(ops.operands_of(op)) if body.plain(v) == setter.value]
        return bool(told and callees) and all(_acts_only_on_failure(b, told[0]) for b in callees)

    return all(map(is_harmless, own))


def _failures(body: Body, op: Op) -> list[Value]:
    """The tests on the way to an operation that a status of zero would not pass."""
    guards = ((test, holds, _on_success(body, test)) for test, holds in body.guards(op.block))
    return [
        test for test, holds, value in guards if None not in (holds, value) and holds != bool(value)
    ]


def _on_success(body: Body, value: Value) -> int | None:
    """What it comes to, if all that varies in it is a status of zero."""
    if (number := body.constant(value)) is not None:
        return number
    match op := body.definitions.get(body.plain(value)):
        case ops.Compare() if {body.constant(op.left), body.constant(op.right)} != {None}:
            left, right = _on_success(body, op.left), _on_success(body, op.right)
            if left is None or right is None:
                return None
            sign = "<" if left < right else ">" if left > right else "="
            return left != right if op.operator == "!=" else sign in op.operator
        case Call():
            return 0 if api.name_of(op) in api.SETTERS else None
        case ops.Compare():
            return None
        case ops.Math():
            return 0 if op.operator in ("|", "+") else None
    return 0


def _acts_only_on_failure(body: Body, index: int) -> bool:
    """Of a function that is given the status as this argument."""
    status = set(body.function.parameters[index:][:1])

    def tests_status(test: Value) -> bool:
        operands = (value for op in definitions(body, [test]) for value in ops.operands_of(op))
        return not status.isdisjoint((test, *operands))

    effects = (op for op in body.function.ops if isinstance(op, ops.Store | ops.Opaque | Call))
    return all(any(map(tests_status, _failures(body, op))) for op in effects)
