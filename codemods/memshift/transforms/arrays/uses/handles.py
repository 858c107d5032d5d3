"""A header that a library only holds as user data, and hands back."""

import re

from memshift.flow.graph import Exit, View
from memshift.flow.origins import origins
from memshift.flow.roles import callee_name
from memshift.flow.tokens import Fixed
from memshift.flow.tokens import Target as CallTarget
from memshift.ir.declarations import Field
from memshift.ir.ops import Call, Load
from memshift.ir.types import VOID_POINTER, Code, Integer, Pointer, Type, target_of
from memshift.transforms.arrays.target import Target

_USER_DATA = re.compile(r"user_?(data|pointer|ptr)|opaque|cookie", re.IGNORECASE)
_MAYBE_USER_DATA = ("data", "user", "arg", "context", "ctx", "priv")


def is_only_held(target: Target, field: Field) -> bool:
    """Whether a `void *` in a library's struct is user data, and no buffer."""
    record = target.program.record(field.owner)
    if record is None or field.type is not VOID_POINTER or field not in record.fields:
        return False
    index = record.fields.index(field)
    beside = record.fields[max(index - 1, 0) : index + 2]
    has_length = not all(isinstance(each.type, Pointer) for each in beside)
    return bool(_USER_DATA.search(field.name)) or (
        field.name in _MAYBE_USER_DATA and not has_length
    )


def is_user_data(target: Target, exit_: Exit) -> bool:
    """It goes as `void *` with no length, to be given to a callback that takes it as the struct."""
    frame, call = exit_.frame, exit_.call
    if isinstance(exit_.through, Field):
        return call is not None and is_only_held(target, exit_.through)
    if not (frame and call) or exit_.through or exit_.value.type is not VOID_POINTER:
        return False
    index = next(
        (i for i, v in enumerate(call.arguments) if frame.base + v == exit_.value.node), -1
    )
    if index < 0 or index in call.read_only or _has_length(target, exit_, index):
        return False
    nodes = (frame.base + each for each in call.arguments)
    is_announced = _USER_DATA.search(exit_.name) or any(_takes_back(target, n) for n in nodes)
    return bool(is_announced)


def _has_length(target: Target, exit_: Exit, index: int) -> bool:
    assert exit_.frame and exit_.call
    body, arguments = exit_.frame.body, exit_.call.arguments
    for place, value in enumerate(arguments):
        number = body.constant(value)
        if not isinstance(body.types[value], Integer):
            continue
        if target.is_sized_by(body, [value]):
            return True
        if number is not None and number <= target.split.fixed_size:
            continue
        before = target_of(body.types[arguments[place - 1]]) if place else None
        counts_another = before is not None and not isinstance(before, Code) and place < index
        if place == index + 1 or (_is_size(target, body.types[value]) and not counts_another):
            return True
    return False


def _is_size(target: Target, type_: Type) -> bool:
    return isinstance(type_, Integer) and type_.size >= target.pointer_size


def _takes_back(target: Target, node: int) -> bool:
    graph, own = target.graph, target.graph.tokens[Fixed(target.split, 0)]
    for token in graph.tokens.among(graph.solver[node], CallTarget):
        assert isinstance(token, CallTarget)
        for body in target.program.functions.get(token.symbol, ()):
            untyped = [v for v in body.function.parameters if body.types[v] is VOID_POINTER]
            if any(graph.solver[f.base + v] & own for f in graph.frames_of[body] for v in untyped):
                return True
    return False


def may_be_handle(target: Target, view: View) -> bool:
    """Whether what comes from outside comes as user data does, and not as a buffer."""
    if not target.usage.handles or view.frame is None:
        return False
    for frame, value, op in origins(target.graph, view.frame, view.source.node):
        index, parameters = frame.body.parameter_index(value), frame.body.function.parameters
        following = () if index is None else parameters[index + 1 : index + 2]
        if any(_is_size(target, frame.body.types[each]) for each in following):
            return False
        is_unknown = isinstance(op, Call) and op not in target.graph.allocations
        if is_unknown and isinstance(op, Call) and not _USER_DATA.search(callee_name(op)):
            return False
        field = op.field if isinstance(op, Load) else None
        if (
            field
            and field.owner.path not in target.program.paths
            and not is_only_held(target, field)
        ):
            return False
    return True
