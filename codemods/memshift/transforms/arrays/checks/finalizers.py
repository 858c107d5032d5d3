"""A declared deallocator gets an object whose array is gone, and may still run its finalizer."""

from collections.abc import Iterator

from memshift.flow.bodies import Body
from memshift.ir.ops import Call, Member, Value
from memshift.transforms.arrays.checks.headers import access_path
from memshift.transforms.arrays.checks.registry import Solved, check
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.uses.ways_back import step_back
from memshift.transforms.arrays.verdicts import Unproved, Verdict
from memshift.transforms.diagnostics import Diagnostic

_REMEDY = "Move the release of the block into a function of its own, and declare that one."


@check
def finalizers(target: Target, solved: Solved) -> Iterator[Verdict]:
    """No token goes into such a function, so its parameter is followed by name."""
    usage = target.usage
    frees = (*usage.typed_frees.values(), *usage.declared_frees.values())
    declared = {(c.callee, role.argument) for _, c, role in frees if role.declared and c.callee}
    declared |= {(each.function, each.argument) for each in usage.hooked_frees}
    for symbol, index in () if target.inline else sorted(declared):
        for body in target.program.functions.get(symbol, ()):
            if any(_reaches_array(target, body, v) for v in body.function.parameters[index:][:1]):
                message = f"`{symbol.name}` runs code that may use the array, which would be gone"
                yield Unproved(Diagnostic("custom-allocator", body.function.site, message, _REMEDY))


def _reaches_array(target: Target, start: Body, block: Value) -> bool:
    pending = [(start, block)]
    for body, value in pending:
        copies = body.copies([value])
        for op in body.users_of(copies):
            if isinstance(op, Member) and op.field.trailing and op.field.owner is target.type:
                return True
            if isinstance(op, Call):
                for callee in _callees(target, body, op):
                    pairs = zip(callee.function.parameters, op.arguments, strict=False)
                    given = [(callee, parameter) for parameter, each in pairs if each in copies]
                    pending += (each for each in given if each not in pending)
    return False


def _callees(target: Target, body: Body, call: Call) -> list[Body]:
    """A pointer that is kept in a prefix shows no targets, and may be any function of its shape."""
    frames, program = target.graph.frames_of.get(body, ()), target.program
    if (
        call.callee
        or any(target.graph.is_resolved(e, call) for e in frames)
        or not _is_in_prefix(body, call)
    ):
        return [callee.body for each in frames for callee in each.callees.get(call, ())]
    bodies = (each for symbol in program.addresses_of for each in program.functions.get(symbol, ()))
    return [each for each in bodies if len(each.function.parameters) == len(call.arguments)]


def _is_in_prefix(body: Body, call: Call) -> bool:
    root = access_path(body, call.pointer).root
    return isinstance(root, int) and step_back(body, body.definitions.get(root)) is not None
